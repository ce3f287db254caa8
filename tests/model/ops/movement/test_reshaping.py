import numpy as np
import pytest
from openvino import opset1, opset15
from openvino import opset16 as ops

from irlens.model.core.dims import UNKNOWN, symbol
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.reshape(x, [0, -1], special_zero=True),
        lambda x: ops.reshape(x, [4, 6], special_zero=False),
        lambda x: ops.reshape(x, ops.shape_of(x, "i32"), special_zero=False),
        lambda x: opset1.squeeze(x, np.array([-3])),
        lambda x: opset15.squeeze(x),
        lambda x: opset15.squeeze(x, np.array([0, 1]), allow_axis_skip=True),
        lambda x: ops.unsqueeze(x, np.array([0, -1])),
        lambda x: opset1.shape_of(x),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(2, 1, 3, 4))


def test_reshape_keeps_symbols_exact():
    assert infer("Reshape", tensor(N, 28, 28), ints(-1)).shape == (784 * N,)
    assert infer("Reshape", tensor(N, 28, 28), ints(N, -1)).shape == (N, 784)


def test_a_copied_unknown_hides_nothing():
    reshaped = infer("Reshape", tensor(UNKNOWN, 4, 4), ints(0, -1), special_zero=True)
    assert reshaped.shape == (UNKNOWN, 16)


@pytest.mark.parametrize("target", [(5, 5), (-1, 5), (-1, -1), (0, 0, 0), (-2, 12)])
def test_reshape_refuses(target):
    with pytest.raises(ShapeProblem):
        infer("Reshape", tensor(4, 6), ints(*target), special_zero=True)
