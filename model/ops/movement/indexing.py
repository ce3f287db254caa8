"""Index helpers for the gather, scatter and slice ops."""

from __future__ import annotations

import numpy as np

from ...core.dims import ANY_NUMBER, Dim, Shape, differ, format_shape, less, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem, Undecided
from ..checks import expect_integers, expect_rank, normalize_axis

# Lists of lengths can be far longer than the tensors whose contents are tracked.
_MAX_LIST_LENGTH = 100_000


def with_dim(dims: Shape, axis: int, dim: Dim) -> Shape:
    return (*dims[:axis], dim, *dims[axis + 1 :])


def integer_list(info: TensorInfo, what: str, input: int) -> Shape:
    """The elements of a list of integers, with `ANY_NUMBER` for each that is unknown."""
    expect_integers(info, what, input)
    length = product(expect_rank(info, (0, 1), what, input))
    if info.values is not None:
        return info.elements()
    if not isinstance(length, int) or length > _MAX_LIST_LENGTH:
        raise Undecided
    return (ANY_NUMBER,) * length


def single_number(info: TensorInfo, what: str, input: int) -> Dim:
    """The one element of an input, or `ANY_NUMBER`."""
    if info.shape is not None and differ(product(info.shape), 1):
        raise ShapeProblem(
            f"expected one number as {what}, found shape {format_shape(info.shape)}", input=input
        )
    return info.elements()[0] if info.values else ANY_NUMBER


def single_axis(info: TensorInfo, rank: int, input: int) -> int | None:
    """The axis that an input names, counted from the front; None when it is not known."""
    axis = single_number(info, "the axis", input)
    return normalize_axis(axis, rank, input=input) if isinstance(axis, int) else None


def index_depth(indices: TensorInfo, most: int) -> int | None:
    """How many coordinates each index holds, if that is known: the size of the last axis."""
    if not indices.rank or less(most, indices.dims[-1]):
        raise ShapeProblem(
            f"expected indices whose last axis holds at most {most} coordinates, "
            f"found {format_shape(indices.shape)}",
            input=1,
        )
    return depth if isinstance(depth := indices.dims[-1], int) else None


def divide_evenly(
    size: Dim, parts: Dim, axis: int, *, attribute: str | None = None, input: int | None = None
) -> Dim:
    if isinstance(size, int) and isinstance(parts, int) and size % parts:
        raise ShapeProblem(
            f"expected a multiple of {parts} as the size of axis {axis}, found {size}",
            attribute=attribute,
            input=input,
        )
    return size // parts


def updatable_copy(data: Array, updates: Array) -> Array:
    """A copy of `data` that can hold the updates, even when they are open dims."""
    return data.astype(np.result_type(data, updates))
