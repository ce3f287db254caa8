import numpy as np
import pytest
from openvino import opset1, opset5, opset7
from openvino import opset16 as ops

from irlens.model.core.dims import symbol
from irlens.model.problems import ShapeProblem, TypeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


def indices(*shape):
    return np.random.default_rng(0).integers(0, 2, shape)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: opset1.gather(x, indices(2, 2), 1),
        lambda x: opset7.gather(x, indices(2, 3, 2), 3, batch_dims=-1),
        lambda x: ops.gather(x, np.array(-1), -2),
        lambda x: ops.gather(x, np.array([[0, 9], [-9, -1]]), 1),
        lambda x: ops.gather(x, np.array([[0, 9, 3], [-9, -1, 2]]), 2, batch_dims=1),
        lambda x: ops.gather(x, indices(2, 3), 2, batch_dims=2),
        lambda x: ops.gather_elements(x, indices(2, 3, 7, 5), -2),
        lambda x: opset5.gather_nd(x, indices(2, 3, 6, 1), batch_dims=2),
        lambda x: ops.gather_nd(x, indices(2, 3, 6, 1), batch_dims=2),
        lambda x: ops.gather_nd(x, indices(2, 2), batch_dims=1),
        lambda x: ops.gather_nd(x, indices(6, 7, 4)),
        lambda x: ops.gather_nd(x, indices(2)),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(2, 3, 4, 5))


def test_gather_tree_matches_openvino():
    steps, parents = np.random.default_rng(1).integers(0, 4, (2, 6, 3, 4), np.int32)
    assert_like_openvino(
        lambda *inputs: ops.gather_tree(*inputs, np.int32(3)),
        *(steps, parents, np.array([6, 2, 9], np.int32)),
    )


def test_gather_picks_open_dims():
    assert infer("Gather", ints(N, 3, 2 * N), ints(-1, 1), ints(0)).values == (2 * N, 3)


def test_refusals():
    with pytest.raises(TypeProblem):
        infer("Gather", tensor(4), tensor(2), ints(0))
    with pytest.raises(ShapeProblem, match="batch axis 0"):
        infer("Gather", tensor(2, 4), tensor(3, 1, dtype="i32"), ints(1), batch_dims=1)
    with pytest.raises(ShapeProblem, match="at most 2 coordinates"):
        infer("GatherND", tensor(2, 4), ints(0, 0, 0))
    with pytest.raises(ShapeProblem, match="indices of shape"):
        infer("GatherElements", tensor(2, 4), ints(0), axis=0)
