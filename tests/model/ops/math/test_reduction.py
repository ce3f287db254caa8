import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import UNKNOWN, OpenDim, symbol
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


def reducing(names, axes, keep_dims):
    listed = np.array(axes, np.int64)
    return lambda x: [getattr(ops, f"reduce_{n}")(x, listed, keep_dims) for n in names.split()]


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("axes", [1, [-1, 0], [0, 1, 2]])
def test_reductions(axes, keep_dims):
    data = random(2, 3, 4)
    assert_like_openvino(reducing("sum prod mean max min l1 l2", axes, keep_dims), data)
    assert_like_openvino(reducing("logical_and logical_or", axes, keep_dims), data > 0)


def test_no_axes_reduce_nothing():
    assert_like_openvino(reducing("sum mean max", [], False), random(2, 3))


def test_integers():
    data = (5 * random(4, 3)).astype(np.int32)
    assert_like_openvino(reducing("sum prod mean max min l1", [1], False), data)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumulative_sum(exclusive, reverse):
    assert_like_openvino(lambda x: ops.cum_sum(x, -2, exclusive, reverse), random(2, 3, 4))


def test_open_dims_and_unknown_axes():
    assert infer("ReduceMean", tensor(N, 8, 7), ints(-1)).shape == (N, 8)
    unknown = tensor(1, dtype="i64")
    assert infer("ReduceMean", tensor(1, 8), unknown, keep_dims=True).shape == (1, OpenDim(1, 8))
    assert infer("ReduceMean", tensor(2, 8), unknown).shape == (UNKNOWN,)


@pytest.mark.parametrize("name", ["ReduceSum", "CumSum"])
def test_refuses_an_axis_out_of_range(name):
    with pytest.raises(ShapeProblem):
        infer(name, tensor(2, 3), ints(2))
