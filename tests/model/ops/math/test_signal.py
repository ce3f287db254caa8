import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import symbol
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)
WINDOW = np.hamming(6).astype(np.float32)


@pytest.mark.parametrize("transform", [ops.dft, ops.idft, ops.rdft, ops.irdft])
@pytest.mark.parametrize(
    ("axes", "sizes"), [([1], None), ([-1, 0], None), ([1, 2], [4, 6]), ([1], [3])]
)
def test_transforms(transform, axes, sizes):
    data = random(3, 5, 6) if transform is ops.rdft else random(3, 5, 6, 2)
    lengths = sizes and np.array(sizes)
    assert_like_openvino(lambda x: transform(x, np.array(axes), lengths), data)


@pytest.mark.parametrize("transform", [ops.dft, ops.idft])
def test_a_larger_size_pads_and_minus_one_keeps(transform):
    axes, sizes = np.array([0, 1]), np.array([-1, 8])
    assert_like_openvino(lambda x: transform(x, axes, sizes), random(3, 5, 2))


@pytest.mark.parametrize("shape", [(30,), (2, 30)])
@pytest.mark.parametrize("transpose", [False, True])
def test_stft(shape, transpose):
    assert_like_openvino(lambda x: ops.stft(x, WINDOW, 9, 4, transpose), random(*shape))


@pytest.mark.parametrize("size", [8, 9])
@pytest.mark.parametrize("length", [None, 12, 40])
@pytest.mark.parametrize(("center", "normalized"), [(False, True), (True, False)])
def test_istft(size, length, center, normalized):
    def build(x):
        return ops.istft(x, WINDOW, size, 3, center, normalized, length)

    assert_like_openvino(build, random(2, 5, 6, 2))


def test_keeps_the_batch():
    assert infer("RDFT", tensor(N, 16), ints(1)).shape == (N, 9, 2)
    assert infer("IRDFT", tensor(N, 3, 5, 2), ints(1, 2), ints(4, -1)).shape == (N, 4, 8)
    assert infer("STFT", tensor(N, 48), tensor(16), ints(16), ints(8)).shape == (N, 5, 9, 2)


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("DFT", [tensor(4, 3), ints(0)]),
        ("DFT", [tensor(4, 2), ints(1)]),
        ("RDFT", [tensor(4, 4), ints(0, 1), ints(4)]),
        ("STFT", [tensor(8), tensor(16), ints(16), ints(4)]),
        ("STFT", [tensor(32), tensor(16), ints(16), ints(0)]),
    ],
)
def test_refuses(name, inputs):
    with pytest.raises(ShapeProblem):
        infer(name, *inputs)
