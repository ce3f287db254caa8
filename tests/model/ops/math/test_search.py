import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import between
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino

DATA = np.array([[3, 0, 3, 1], [0, 5, 0, 1], [3, 0, 3, 1]], np.float32)
SORTED = np.array([[0, 1, 1], [1, 3, 5], [3, 3, 4]], np.float32)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.non_zero(x),
        lambda x: ops.non_zero(ops.constant(DATA), "i32"),
        lambda x: ops.unique(x),
        lambda x: ops.unique(x, sorted=False, index_element_type="i32"),
        lambda x: ops.unique(x, np.array(0)),
        lambda x: ops.unique(x, np.array(-1), sorted=False, count_element_type="i32"),
        lambda x: ops.bucketize(x, SORTED[1]),
        lambda x: ops.bucketize(x, SORTED[1], "i32", with_right_bound=False),
        lambda x: ops.search_sorted(ops.constant(SORTED[0]), x),
        lambda x: ops.search_sorted(ops.constant(SORTED), x, right_mode=True),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, DATA)


def test_counts_are_bounded_by_the_input():
    assert infer("NonZero", tensor(3, 4)).shape == (2, between(0, 12))
    assert infer("Unique", tensor(3, 4), ints(1)).shape == (3, between(1, 4))


def test_each_row_of_values_needs_a_sequence():
    with pytest.raises(ShapeProblem):
        infer("SearchSorted", tensor(3, 4), tensor(2, 4))
