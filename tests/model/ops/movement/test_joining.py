import numpy as np
import pytest
from openvino import opset1
from openvino import opset16 as ops

from irlens.model.core.dims import UNKNOWN, symbol
from irlens.model.core.tensor import TensorInfo
from irlens.model.problems import ShapeProblem, TypeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.concat([x, ops.negative(x), x], -2),
        lambda x: ops.concat([x, ops.slice(x, [0], [0], [1])], 0),
        lambda x: ops.split(x, -1, 2),
        lambda x: ops.variadic_split(x, 2, [1, -1, 2]),
        lambda x: ops.variadic_split(x, [0], [2]),
        lambda x: ops.tile(x, [2, 3]),
        lambda x: ops.tile(x, [2, 1, 1, 3, 1]),
        lambda x: opset1.broadcast(x, [3, 2, 5, 6, 4]),
        lambda x: opset1.broadcast(x, [2, 7, 3, 6, 4], [0, 2, 3, 4], "EXPLICIT"),
        lambda x: ops.broadcast(x, [2, 3, 6, 4, 5], [0, 1, 2, 3], "EXPLICIT"),
        lambda x: ops.broadcast(x, [3, 1, 5, 1, 1], broadcast_spec="BIDIRECTIONAL"),
        lambda x: ops.broadcast(ops.constant(np.float32(2)), ops.shape_of(x)),
        lambda x: opset1.pad(x, [0, 1, 2, 0], [1, 0, 0, 3], "constant", np.float32(7)),
        lambda x: ops.pad(x, [0, 1, -2, 0], [1, 0, 1, -3], "constant"),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(2, 1, 6, 4))


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
@pytest.mark.parametrize("pads", [([0, 2, 1], [1, 0, 3]), ([0, -1, 2], [0, 2, -1])])
def test_pad_modes(mode, pads):
    assert_like_openvino(lambda x: ops.pad(x, *pads, mode), random(2, 5, 4))


def test_open_dims_stay_exact():
    assert infer("Concat", tensor(N, 3), tensor(N, UNKNOWN), axis=0).shape == (2 * N, 3)
    assert infer("Split", tensor(4 * N, 3), ints(0), num_splits=2).shape == (2 * N, 3)
    assert infer("VariadicSplit", tensor(N + 2), ints(0), ints(-1, 2)).shape == (N,)
    assert infer("Tile", tensor(1, 3), ints(N, 2)).shape == (N, 6)
    assert infer("Broadcast", tensor(1, 3), ints(N, 3)).shape == (N, 3)
    assert infer("Pad", tensor(N, 3), ints(1, 0), ints(1, 0)).shape == (N + 2, 3)


def test_much_is_known_without_the_constants():
    unread = tensor(2, dtype="i64")
    assert infer("Broadcast", tensor(1, 3), unread).shape == (UNKNOWN, 3)
    assert infer("VariadicSplit", tensor(N, 8), ints(1), unread).shape == (N, UNKNOWN)
    assert infer("Pad", tensor(N, 8), unread, unread).shape == (UNKNOWN, UNKNOWN)
    assert infer("Concat", TensorInfo(), tensor(N, 8), axis=1).dims[0] == N


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "guilty"),
    [
        ("Concat", [tensor(1, 3), tensor(1, 4), tensor(2, 3)], {"axis": 1}, 2),
        ("Concat", [tensor(1, 3), tensor(3)], {"axis": 1}, 1),
        ("Split", [tensor(7), ints(0)], {"num_splits": 2}, None),
        ("Split", [tensor(8), ints(1)], {"num_splits": 2}, 1),
        ("VariadicSplit", [tensor(7), ints(0), ints(3, 3)], {}, 2),
        ("VariadicSplit", [tensor(7), ints(0), ints(8, -1)], {}, 2),
        ("VariadicSplit", [tensor(7), ints(0), ints(-1, -1)], {}, 2),
        ("Broadcast", [tensor(2, 3), ints(2, 4)], {}, 0),
        ("Broadcast", [tensor(2, 3), ints(3)], {}, 0),
        ("Broadcast", [tensor(3), ints(3, 4)], {"mode": "explicit"}, None),
        ("Broadcast", [tensor(2, 1), ints(-1, 3)], {"mode": "bidirectional"}, 1),
        ("Pad", [tensor(2, 3), ints(0, 0), ints(1)], {}, 2),
        ("Pad", [tensor(3), ints(3), ints(0)], {"pad_mode": "reflect"}, 1),
    ],
)
def test_refusals_blame_the_cause(name, inputs, attributes, guilty):
    with pytest.raises(ShapeProblem) as raised:
        infer(name, *inputs, **attributes)
    assert raised.value.input == guilty


def test_concat_takes_one_element_type():
    with pytest.raises(TypeProblem):
        infer("Concat", tensor(2), tensor(2, dtype="f16"), axis=0)
