import numpy as np
import pytest
from openvino import opset3, opset4
from openvino import opset16 as ops

from irlens.model.problems import ShapeProblem, TypeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

DISTINCT = np.array([[0, 2], [3, 1]])
REPEATED = np.array([[1, 1, -1], [0, 2, 0]])


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.scatter_update(x, DISTINCT, random(4, 2, 2), -1),
        lambda x: ops.scatter_update(x, np.array([1]), random(1, 5), 0),
        lambda x: opset3.scatter_elements_update(x, DISTINCT, random(2, 2), 0),
        lambda x: ops.scatter_elements_update(x, DISTINCT, random(2, 2), -1),
        lambda x: opset4.scatter_nd_update(x, DISTINCT, random(2)),
        lambda x: ops.scatter_nd_update(x, DISTINCT[..., None], random(2, 2, 5)),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(4, 5))


@pytest.mark.parametrize("reduction", ["sum", "prod", "min", "max", "mean"])
@pytest.mark.parametrize("use_init_val", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_element_reductions_match_openvino(reduction, use_init_val, dtype):
    assert_like_openvino(
        lambda x, y: ops.scatter_elements_update(x, REPEATED, y, 1, reduction, use_init_val),
        *((9 * random(*shape)).astype(dtype) for shape in [(3, 4), (2, 3)]),
    )


@pytest.mark.parametrize("reduction", ["sum", "sub", "prod", "min", "max"])
def test_nd_reductions_match_openvino(reduction):
    assert_like_openvino(
        lambda x, y: ops.scatter_nd_update(x, REPEATED[..., None], y, reduction),
        *(random(4, 5), random(2, 3, 5)),
    )


def test_refusals():
    with pytest.raises(ShapeProblem, match=r"updates of shape \[2,5\]"):
        infer("ScatterUpdate", tensor(4, 5), ints(0, 1), tensor(3, 5), ints(0))
    with pytest.raises(ShapeProblem, match="which has size 4, found 4"):
        infer("ScatterElementsUpdate", tensor(4), ints(4), tensor(1), ints(0))
    with pytest.raises(TypeProblem):
        infer("ScatterNDUpdate", tensor(4), ints(0), tensor(dtype="i32"))
