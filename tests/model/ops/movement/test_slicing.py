import itertools

import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import UNKNOWN, between, bounds, substitute, symbol
from irlens.model.problems import AttributeProblem, ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)
LAST, FIRST = 2**63 - 1, -(2**63)


@pytest.mark.parametrize(
    "limits",
    [
        ([1], [LAST], [1]),
        ([0, -3], [2, 100], [1, 2]),
        ([-1, 1], [FIRST, 3], [-2, 1], [-1, 1]),
        ([100], [1], [-1], [2]),
        ([-100], [FIRST], [-1], [1]),
        ([3], [1], [1], [1]),
    ],
)
def test_slice_matches_openvino(limits):
    assert_like_openvino(lambda x: ops.slice(x, *map(np.array, limits)), random(3, 5, 6))


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 1], [3, -1], [1, 2], [0, 0], [0, 0]),
        ([1, 1, 1], [0, 0, 0], [1, -1, -2], [0, 1, 0], [1, 1, 1]),
        ([0, -1], [0, 0], [1, 1], [1, 0], [1, 0], [], [0, 1]),
        ([0, 0, 1], [0, 0, 4], [1, 1, 1], [0, 0, 0], [0, 0, 0], [1, 0, 0], [0, 0, 0], [0, 1, 0]),
        ([1, 0, 0], [2, 0, 0], [1, 1, 1], [0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]),
        ([1, 2, 3], [2, 3, 4], [1, 1, 1], [0, 0, 0], [], [], [1, 1, 1]),
        ([1, 2], [2, 3], [1, 1], [1, 0], [0, 0], [], [1, 0]),
    ],
)
def test_strided_slice_matches_openvino(arguments):
    assert_like_openvino(lambda x: ops.strided_slice(x, *arguments), random(3, 5, 6))


def test_slice_scatter_matches_openvino():
    limits = [np.array(each) for each in ([4, 0], [0, 3], [-2, 1], [-1, 0])]
    assert_like_openvino(lambda x, y: ops.slice_scatter(x, y, *limits), random(4, 5), random(3, 2))


def length(size, start, stop, step=1):
    return infer("Slice", tensor(size), ints(start), ints(stop), ints(step)).dims[0]


@pytest.mark.parametrize(
    ("size", "limits", "expected"),
    [
        (N, (0, LAST), N),
        (N, (0, 2**31 - 1), N),
        (N, (1, LAST), N - 1),
        (N, (0, -1), N - 1),
        (N, (-1, LAST), 1),
        (N, (0, 1), 1),
        (N, (-1, FIRST, -1), N),
        (N, (0, N), N),
        (2 * N, (N, LAST), N),
        (2 * N, (1, LAST, 2), N),
        (N + 5, (-N, LAST), N),
        (512, (0, symbol("L", 1, 512)), symbol("L", 1, 512)),
        (512, (0, N), between(1, 512)),
        (UNKNOWN, (-3, LAST), between(0, 3)),
    ],
)
def test_open_lengths(size, limits, expected):
    assert length(size, *limits) == expected


@pytest.mark.parametrize("size", [N, between(2, 6)])
def test_open_lengths_hold_for_every_size(size):
    limits = [FIRST, -5, -2, -1, 0, 1, 4, LAST]
    for run in itertools.product(limits, limits, [1, 2, -1, -3]):
        for actual in (2, 3, 6):
            low, high = bounds(substitute(length(size, *run), "N", actual))
            assert low <= length(actual, *run) <= high, (run, actual)


def test_masks_alone_give_the_rank_and_the_untouched_dims():
    unread = tensor(2, dtype="i64")
    masks = {"begin_mask": (1, 0), "end_mask": (1, 0), "shrink_axis_mask": (0, 1)}
    assert infer("StridedSlice", tensor(N, 5, 6), unread, unread, **masks).shape == (N, 6)


@pytest.mark.parametrize(
    "limits",
    [
        ([0], [1], [0]),
        ([0, 0], [1], [1, 1]),
        ([0, 0, 0], [1, 1, 1], [1, 1, 1]),
        ([0], [1], [1], [2]),
        ([0, 0], [1, 1], [1, 1], [1, -1]),
    ],
)
def test_slice_refuses(limits):
    with pytest.raises(ShapeProblem):
        infer("Slice", tensor(4, 4), *(ints(*each) for each in limits))


def test_strided_slice_refuses():
    with pytest.raises(ShapeProblem, match="which has size 4, found 4"):
        infer("StridedSlice", tensor(4), ints(4), ints(5), shrink_axis_mask=(1,))
    with pytest.raises(AttributeProblem, match="ellipsis_mask"):
        infer("StridedSlice", tensor(4), ints(0, 0), ints(0, 0), ellipsis_mask=(1, 1))
    with pytest.raises(AttributeProblem, match="end_mask"):
        infer("StridedSlice", tensor(4), ints(0), ints(0), begin_mask=(1,), end_mask=(1, 0))
