import numpy as np
import pytest
from openvino import opset1, opset2
from openvino import opset16 as ops

from irlens.model.core.tensor import TensorInfo
from irlens.model.problems import Problem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

GAMMA, BETA, MEAN = (random(6, seed=seed) for seed in range(3))
VARIANCE = np.abs(random(6, seed=3))


@pytest.mark.parametrize(
    "build",
    [
        lambda x: opset1.batch_norm_inference(x, GAMMA, BETA, MEAN, VARIANCE, 0.01),
        lambda x: ops.batch_norm_inference(x, GAMMA, BETA, MEAN, VARIANCE, 0.01),
        lambda x: ops.group_normalization(x, GAMMA, BETA, 3, 0.1),
        lambda x: ops.lrn(x, np.array([1]), 0.5, 0.75, 2.0, 5),
        lambda x: ops.lrn(x, np.array([1]), 0.5, 0.75, 2.0, 4),
        lambda x: ops.lrn(x, np.array([2, 3]), 0.5, 0.6, 1.0, 3),
        lambda x: ops.mvn(x, np.array([-1]), True, 0.1, "inside_sqrt"),
        lambda x: ops.mvn(x, np.array([2, 3]), True, 0.1, "outside_sqrt"),
        lambda x: ops.mvn(x, np.array([0, 2]), False, 0.1, "inside_sqrt"),
        lambda x: ops.normalize_l2(x, np.array([1]), 0.5, "add"),
        lambda x: ops.normalize_l2(x, np.array([2, 3]), 20.0, "max"),
        lambda x: ops.normalize_l2(x, np.array([], np.int64), 1e-9, "add"),
        lambda x: ops.grn(x, 0.3),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(2, 6, 4, 5))


@pytest.mark.parametrize("across_channels", [False, True])
@pytest.mark.parametrize("variance", [False, True])
@pytest.mark.parametrize("shape", [(6,), (2, 6), (2, 3, 4), (2, 3, 4, 5)])
def test_first_mvn(shape, variance, across_channels):
    assert_like_openvino(lambda x: opset2.mvn(x, across_channels, variance, 0.1), random(*shape))


def test_the_shape_is_known_without_the_axes():
    assert infer("MVN", tensor(2, 3), TensorInfo("i64", (1,)), eps=0.1).shape == (2, 3)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "message"),
    [
        ("BatchNormInference", [tensor(6), tensor(5)] * 2, {"epsilon": 0.1}, r"beta .*\[6\]"),
        ("GroupNormalization", [tensor(6)] * 2, {"epsilon": 0.1, "num_groups": 4}, "4 groups"),
        ("NormalizeL2", [ints(3)], {"eps": 0.1}, "axis from -3 to 2"),
        ("LRN", [ints(1)], {"alpha": 1, "beta": 1, "size": 0}, "1 or more in 'size'"),
    ],
)
def test_refuses(name, inputs, attributes, message):
    with pytest.raises(Problem, match=message):
        infer(name, tensor(1, 6, 4), *inputs, **attributes)
