import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.model.problems import ShapeProblem
from irlens.runtime import simulate
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random, save_ir
from support.oracles.reference import evaluate_openvino

PER_CHANNEL = np.float32([0.5, 1, 2]).reshape(1, 3, 1, 1)


@pytest.mark.parametrize(
    ("limits", "levels"),
    [
        ((-1, 1.5, 0, 255), 256),
        ((-PER_CHANNEL, PER_CHANNEL, -PER_CHANNEL, PER_CHANNEL), 255),
        ((-1, 1, 5, -5), 2),
    ],
)
def test_fake_quantize(limits, levels):
    constants = [np.float32(limit) for limit in limits]
    assert_like_openvino(lambda x: ops.fake_quantize(x, *constants, levels), random(2, 3, 4, 4))


def test_equal_limits_binarize(tmp_path):
    data, limits = random(8), np.float32([0.25, 0.25, -1, 1])
    path = save_ir(lambda x: ops.fake_quantize(x, *limits, 2), data, folder=tmp_path)
    actual = simulate(load(path), {"x0": data}).outputs
    np.testing.assert_array_equal(actual, evaluate_openvino(path, [data]))


@pytest.mark.parametrize("dtype", ["f8e4m3", "f8e5m2"])
@pytest.mark.parametrize("shift", [None, PER_CHANNEL])
def test_fake_convert(dtype, shift):
    data = random(2, 3, 2, 2)
    data[0, 0, 0] = 1e6, -1e6
    assert_like_openvino(lambda x: ops.fake_convert(x, 3 * PER_CHANNEL, shift, dtype), data)


def test_blames_the_limit_that_does_not_fit():
    with pytest.raises(ShapeProblem) as raised:
        infer("FakeQuantize", tensor(1, 3), tensor(), tensor(), tensor(4), tensor(), levels=256)
    assert raised.value.input == 3
