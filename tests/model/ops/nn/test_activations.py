import numpy as np
import pytest
from openvino import opset1, opset2
from openvino import opset16 as ops

from irlens.model.problems import AttributeProblem, ShapeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

HALF = np.float32(0.5)


@pytest.mark.parametrize(
    "build",
    [
        *(ops.relu, ops.sigmoid, ops.hswish, ops.hsigmoid, ops.mish, ops.softplus, ops.softsign),
        *(ops.swish, opset2.gelu),
        lambda x: ops.gelu(x, "erf"),
        lambda x: ops.gelu(x, "tanh"),
        lambda x: ops.swish(x, HALF),
        lambda x: ops.elu(x, 0.3),
        lambda x: ops.selu(x, np.float32([1.7]), np.float32([1.1])),
        lambda x: ops.hard_sigmoid(x, np.float32(0.2), HALF),
        lambda x: ops.clamp(x, -1, np.inf),
        lambda x: opset1.softmax(x, 1),
        lambda x: ops.softmax(x, -1),
        lambda x: ops.log_softmax(x, 0),
    ],
)
def test_matches_openvino(build):
    data = 3 * random(2, 3, 4)
    data[0, 0, :2] = -200, 200
    assert_like_openvino(build, data)


@pytest.mark.parametrize("slope", [(1,), (3,), (3, 1, 1), (1, 3, 1, 1), (2, 3)])
def test_prelu(slope):
    assert_like_openvino(ops.prelu, random(2, 3, 2, 3), random(*slope))


def test_clamp_rounds_its_limits_inwards_for_integers():
    assert_like_openvino(lambda x: ops.clamp(x, -1.5, 2.5), np.arange(-4, 5, dtype=np.int32))


def test_refusals():
    with pytest.raises(AttributeProblem):
        infer("Clamp", tensor(2), min=6.0, max=0.0)
    with pytest.raises(ShapeProblem, match="axis"):
        infer("Softmax", tensor(2, 3), axis=2)
    with pytest.raises(AttributeProblem, match="0 or more"):
        infer("Softmax", tensor(2, 3), axis=-1, opset=1)
    with pytest.raises(ShapeProblem, match="slope"):
        infer("PRelu", tensor(1, 8, 4, 4), tensor(5))
    with pytest.raises(ShapeProblem, match="one number"):
        infer("Swish", tensor(4), tensor(4))
