import numpy as np
import pytest
from openvino import opset1
from openvino import opset16 as ops

from irlens.model.core.dims import OpenDim, symbol
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("mode", ["max", "min"])
@pytest.mark.parametrize("sort", ["value", "index"])
def test_matches_openvino(k, mode, sort):
    assert_like_openvino(lambda x: opset1.topk(x, k, 1, mode, sort), random(2, 6, 3))


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("mode", ["max", "min"])
def test_the_earlier_of_equal_elements_wins(k, mode):
    ties = np.int32([[1, 3, 3, 1, 3, 1, 1, 3]])
    assert_like_openvino(lambda x: ops.topk(x, k, -1, mode, "value", "i64", stable=True), ties)


def test_an_unknown_k_is_bounded_by_the_axis():
    assert infer("TopK", tensor(N, 9), tensor(dtype="i64"), axis=1).shape == (N, OpenDim(0, 9))


@pytest.mark.parametrize(
    ("k", "axis"), [(ints(-1), 0), (ints(1, 2), 0), (ints(1), 2), (ints(5), 0)]
)
def test_refuses(k, axis):
    with pytest.raises(ShapeProblem):
        infer("TopK", tensor(4, 4), k, axis=axis)
