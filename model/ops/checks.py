"""Conditions that many shape rules share. Each raises a `Problem` only when it has proof."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..core.dims import (
    Dim,
    OpenDim,
    Shape,
    between,
    bounds,
    differ,
    format_shape,
    is_anonymous,
    merge,
)
from ..core.dtypes import is_float, is_integer
from ..core.tensor import TensorInfo, shapes_conflict
from ..problems import AttributeProblem, ShapeProblem, TypeProblem


def common_type(*inputs: TensorInfo | None) -> str | None:
    """The element type that inputs must share. Pass None in the place of one that is exempt."""
    dtype = None
    for index, info in enumerate(inputs):
        if info is None or info.dtype is None:
            continue
        if dtype not in (None, info.dtype):
            raise TypeProblem(
                f"expected inputs of one element type, found {dtype} and {info.dtype}", input=index
            )
        dtype = info.dtype
    return dtype


def expect_integers(info: TensorInfo, what: str, input: int) -> None:
    if info.dtype is not None and not is_integer(info.dtype):
        raise TypeProblem(f"expected integers as {what}, found {info.dtype}", input=input)


def expect_floats(info: TensorInfo, what: str, input: int) -> None:
    if info.dtype is not None and not is_float(info.dtype):
        raise TypeProblem(f"expected floating-point {what}, found {info.dtype}", input=input)


def expect_rank(info: TensorInfo, ranks: int | Iterable[int], what: str, input: int) -> Shape:
    allowed = [ranks] if isinstance(ranks, int) else list(ranks)
    if info.rank not in allowed:
        raise ShapeProblem(
            f"expected {what} of rank {' or '.join(map(str, allowed))}, "
            f"found {format_shape(info.shape)}",
            input=input,
        )
    return info.dims


def expect_rank_from(info: TensorInfo, least: int, what: str) -> Shape:
    """For an op's first input."""
    if info.rank < least:
        raise ShapeProblem(
            f"expected {what} of rank {least} or more, found {format_shape(info.shape)}", input=0
        )
    return info.dims


def expect_dim(found: Dim, expected: Dim, what: str, input: int) -> Dim:
    """Reads as "expected 8 `what`, found 3"."""
    if differ(found, expected):
        raise ShapeProblem(f"expected {expected} {what}, found {found}", input=input)
    return merge(expected, found)


def expect_shape(info: TensorInfo, expected: Sequence[Dim], what: str, input: int) -> Shape:
    if shapes_conflict(info.shape, tuple(expected)):
        raise ShapeProblem(
            f"expected {what} of shape {format_shape(expected)}, found {format_shape(info.shape)}",
            input=input,
        )
    return tuple(map(merge, expected, expected if info.shape is None else info.shape))


def expect_positive(values: int | Sequence[int], attribute: str) -> None:
    expect_at_least(1, values, attribute)


def expect_at_least(least: int, values: int | Sequence[int], attribute: str) -> None:
    numbers = [values] if isinstance(values, int) else values
    if any(number < least for number in numbers):
        raise AttributeProblem(
            f"expected {least} or more in '{attribute}', found {','.join(map(str, numbers))}",
            attribute=attribute,
        )


def normalize_axis(
    axis: int, rank: int, *, attribute: str | None = None, input: int | None = None
) -> int:
    if not -rank <= axis < rank:
        expected = f"an axis from {-rank} to {rank - 1}" if rank else "no axis"
        raise ShapeProblem(
            f"expected {expected} for rank {rank}, found {axis}", attribute=attribute, input=input
        )
    return axis % rank


def normalize_axes(axes: TensorInfo, rank: int, input: int) -> list[int]:
    """The axes that a constant input lists, counted from the front."""
    return [normalize_axis(axis, rank, input=input) for axis in axes.ints()]


def as_size(element: Dim, what: str, input: int) -> Dim:
    """An element of a shape input, used as a dim."""
    low, high = bounds(element)
    if high < 0:
        raise ShapeProblem(f"expected no negative size in {what}, found {element}", input=input)
    return between(max(low, 0), high) if is_anonymous(element) else element


def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's rule. A problem points at the input whose position the offending shape has."""
    result: Shape = ()
    for index, shape in enumerate(shapes):
        rank = max(len(result), len(shape))
        pairs = zip((1,) * (rank - len(result)) + result, (1,) * (rank - len(shape)) + shape)
        dims = [_broadcast_dim(a, b) for a, b in pairs]
        if any(dim is None for dim in dims):
            raise ShapeProblem(
                f"expected shapes that broadcast together, "
                f"found {format_shape(result)} and {format_shape(shape)}",
                input=index,
            )
        result = tuple(dim for dim in dims if dim is not None)
    return result


def _broadcast_dim(a: Dim, b: Dim) -> Dim | None:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if differ(a, 1) and differ(b, 1):
        return None if differ(a, b) else merge(a, b)
    if differ(a, 1) or differ(b, 1):
        return a if differ(a, 1) else b
    return OpenDim(min(bounds(a)[0], bounds(b)[0]), max(bounds(a)[1], bounds(b)[1]))
