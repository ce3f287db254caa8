import numpy as np
import pytest
from openvino import opset1
from openvino import opset16 as ops

from irlens.model.core.dims import UNKNOWN, symbol
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino

N = symbol("N", 1)
ON, OFF = np.float32(5), np.float32(-1)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: opset1.range(np.int32(9), np.int32(1), np.int32(-3)),
        lambda x: opset1.range(np.float32(0.5), np.float32(3), np.float32(0.3)),
        lambda x: ops.range(np.float32(1.7), np.float32(8.9), np.float32(2.5), "i32"),
        lambda x: ops.range(np.int64(0), ops.reduce_max(x, [0, 1]), np.int64(1), "f32"),
        lambda x: ops.range(np.int64(5), np.int64(2), np.int64(1), "i64"),
        lambda x: ops.eye(3, 4, 1, "f32"),
        lambda x: ops.eye(3, 2, -1, "i32", np.array([2, 1])),
        lambda x: opset1.one_hot(x, 4, ON, OFF, 1),
        lambda x: ops.one_hot(x, 4, ON, OFF, -1),
        lambda x: ops.one_hot(x, 4, ON, OFF, -3, "normalize"),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, np.array([[0, 3, -1], [7, -4, 2]]))


def arange(start, stop, step):
    return infer("Range", start, stop, step, output_type="i64")


def test_ranges_over_open_dims():
    assert arange(ints(0), ints(N), ints(1)).shape == (N,)
    assert arange(ints(2 * N), ints(0), ints(-2)).shape == (N,)
    assert arange(ints(N), ints(N + 2), ints(1)).values == (N, N + 1)
    assert arange(ints(0), tensor(dtype="i64"), ints(1)).shape == (UNKNOWN,)


def test_refusals():
    with pytest.raises(ShapeProblem, match="step other than 0"):
        arange(ints(0), ints(4), ints(0))
    with pytest.raises(ShapeProblem, match="one number as the stop"):
        arange(ints(0), ints(4, 5), ints(1))
    with pytest.raises(ShapeProblem, match="negative size in the depth"):
        infer("OneHot", ints(1), ints(-2), tensor(), tensor())
