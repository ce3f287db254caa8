"""Ops that take, or replace, evenly spaced runs of elements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from ...core.attributes import Ints
from ...core.dims import (
    ANY_NUMBER,
    Dim,
    OpenDim,
    Shape,
    between,
    bounds,
    ceil_div,
    format_shape,
    is_anonymous,
    less,
    maximum,
    minimum,
    substitute,
    symbol,
)
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, ShapeProblem, Undecided
from ..base import Op
from ..checks import common_type, expect_dim, expect_shape, normalize_axes
from ..registry import register
from ..traits import Trait
from .indexing import integer_list, updatable_copy

# Converters write the limits of i32 or i64, give or take one, for "up to the end".
_FAR = 2**31 - 2
_OWN_SIZE = "(sliced size)"


class Run(NamedTuple):
    """A slice of one axis. None stands for the end of the axis, as in Python."""

    start: Dim | None = None
    stop: Dim | None = None
    step: Dim = 1

    def length(self, size: Dim) -> Dim:
        if isinstance(size, int) and not any(isinstance(part, OpenDim) for part in self):
            return len(range(size)[self.as_slice(size)])
        if is_anonymous(size):
            # A name lets the size cancel: the last three of any number are at most three.
            low, high = bounds(size)
            named = symbol(_OWN_SIZE, int(max(low, 0)), high)
            return substitute(self.length(named), _OWN_SIZE, size)
        if isinstance(self.step, OpenDim):
            return _at_most(size)
        if self.step > 0:
            first, end = _position(self.start, size, 0), _position(self.stop, size, size)
        else:
            first = _position(self.stop, size, -1, shift=1)
            end = _position(self.start, size, size - 1, shift=1)
            end = None if end is None else maximum(end, 1)
        if first is None or end is None:
            return _at_most(size)
        covered = _least([end - first, size - first, end, size])
        return ceil_div(maximum(covered, 0), abs(self.step))

    def as_slice(self, size: int) -> slice:
        start = self.start
        # Unlike NumPy, OpenVINO begins a backward run that starts too early at element 0.
        if isinstance(start, int) and start < -size:
            start = 0
        return slice(start, self.stop, self.step)


def _position(bound: Dim | None, size: Dim, default: Dim, shift: int = 0) -> Dim | None:
    """Where a bound lies, counted from the front and not clamped; None if its sign is unknown."""
    if bound is None:
        return default + shift
    low, high = bounds(bound)
    if low >= _FAR:
        return size
    if high <= -_FAR:
        return 0
    if high < 0:
        return size + bound + shift
    return bound + shift if low >= 0 else None


def _least(dims: Sequence[Dim]) -> Dim:
    # Folding pair by pair could blur the one exact answer before reaching it.
    for dim in dims:
        if all(dim == other or bounds(dim - other)[1] <= 0 for other in dims):
            return dim
    return reduce(minimum, dims)


def _at_most(size: Dim) -> Dim:
    return between(0, bounds(size)[1])


def _expect_moving(steps: Shape, input: int) -> None:
    if 0 in steps:
        raise ShapeProblem(f"expected no step of 0, found {format_shape(steps)}", input=input)


def _runs(rank: int, lists: Sequence[TensorInfo | None], first_input: int) -> list[Run]:
    """One run per axis, from the inputs start, stop, step and axes."""
    *limits, axes = lists
    starts, stops, steps = (
        integer_list(info, what, input)
        for input, (info, what) in enumerate(zip(limits, ("starts", "stops", "steps")), first_input)
        if info is not None
    )
    expect_dim(len(stops), len(starts), "stops, one for each start", first_input + 1)
    expect_dim(len(steps), len(starts), "steps, one for each start", first_input + 2)
    _expect_moving(steps, first_input + 2)
    if len(starts) > rank:
        raise ShapeProblem(
            f"expected at most {rank} starts for rank {rank}, found {len(starts)}",
            input=first_input,
        )
    if axes is not None and not axes.is_constant:
        return [Run(step=ANY_NUMBER)] * rank
    listed = range(len(starts)) if axes is None else normalize_axes(axes, rank, first_input + 3)
    expect_dim(len(set(listed)), len(starts), "different axes, one for each start", first_input + 3)
    runs = dict(zip(listed, map(Run, starts, stops, steps)))
    return [runs.get(axis, Run()) for axis in range(rank)]


def _index(data: Array, lists: Sequence[Array | None]) -> tuple[slice, ...]:
    runs = _runs(data.ndim, [None if each is None else TensorInfo.of(each) for each in lists], 1)
    return tuple(map(Run.as_slice, runs, data.shape))


@register("Slice", since=8)
class Slice(Op):
    symbolic_inputs = slice(1)
    traits = Trait.SELECTS

    def infer(
        self,
        data: TensorInfo,
        start: TensorInfo,
        stop: TensorInfo,
        step: TensorInfo,
        axes: TensorInfo | None = None,
    ) -> TensorInfo:
        runs = _runs(data.rank, (start, stop, step, axes), 1)
        return data.with_shape(map(Run.length, runs, data.dims))

    def compute(
        self, data: Array, start: Array, stop: Array, step: Array, axes: Array | None = None
    ) -> Array:
        return data[_index(data, (start, stop, step, axes))]


@register("SliceScatter", since=15)
class SliceScatter(Op):
    symbolic_inputs = slice(2)

    def infer(
        self,
        data: TensorInfo,
        updates: TensorInfo,
        start: TensorInfo,
        stop: TensorInfo,
        step: TensorInfo,
        axes: TensorInfo | None = None,
    ) -> TensorInfo:
        dtype = common_type(data, updates)
        try:
            runs = _runs(data.rank, (start, stop, step, axes), 2)
        except Undecided:
            return TensorInfo(dtype, data.shape)
        expect_shape(updates, list(map(Run.length, runs, data.dims)), "updates", 1)
        return TensorInfo(dtype, data.shape)

    def compute(
        self,
        data: Array,
        updates: Array,
        start: Array,
        stop: Array,
        step: Array,
        axes: Array | None = None,
    ) -> Array:
        result = updatable_copy(data, updates)
        result[_index(data, (start, stop, step, axes))] = updates
        return result


@register("StridedSlice")
class StridedSlice(Op):
    """A 1 in a mask applies it at that position of the bounds. Short masks end in zeros."""

    begin_mask: Ints = ()
    end_mask: Ints = ()
    new_axis_mask: Ints = ()
    shrink_axis_mask: Ints = ()
    ellipsis_mask: Ints = ()
    symbolic_inputs = slice(1)
    traits = Trait.SELECTS

    def infer(
        self,
        data: TensorInfo,
        begin: TensorInfo,
        end: TensorInfo,
        strides: TensorInfo | None = None,
    ) -> TensorInfo:
        self._check_masks()
        dims: list[Dim] = []
        sizes = enumerate(data.dims)
        for item in self._subscript(data.rank, begin, end, strides):
            if item is None:
                dims.append(1)
                continue
            axis, size = next(sizes)
            if isinstance(item, Run):
                dims.append(item.length(size))
            elif less(size - 1, item) or less(item, -size):
                raise ShapeProblem(
                    f"expected an index within axis {axis}, which has size {size}, found {item}",
                    input=1,
                )
        return data.with_shape(dims)

    def compute(self, data: Array, begin: Array, end: Array, strides: Array | None = None) -> Array:
        steps = None if strides is None else TensorInfo.of(strides)
        index: list[Any] = []
        sizes = iter(data.shape)
        for item in self._subscript(data.ndim, TensorInfo.of(begin), TensorInfo.of(end), steps):
            size = 1 if item is None else next(sizes)
            index.append(item.as_slice(size) if isinstance(item, Run) else item)
        return data[(*index, ...)]

    def _check_masks(self) -> None:
        for name in self.fields():
            mask = getattr(self, name)
            if mask and self.begin_mask and len(mask) != len(self.begin_mask):
                raise AttributeProblem(
                    f"expected {len(self.begin_mask)} numbers in '{name}', as in 'begin_mask', "
                    f"found {len(mask)}",
                    attribute=name,
                )
            if not set(mask) <= {0, 1}:
                raise AttributeProblem(
                    f"expected only 0 and 1 in '{name}', found {format_shape(mask)}", attribute=name
                )
        if sum(self.ellipsis_mask) > 1:
            raise AttributeProblem(
                f"expected at most one 1 in 'ellipsis_mask', found {sum(self.ellipsis_mask)}",
                attribute="ellipsis_mask",
            )

    def _subscript(
        self, rank: int, begin: TensorInfo, end: TensorInfo, strides: TensorInfo | None
    ) -> Iterator[Run | Dim | None]:
        """The slice as NumPy spells it: a run or an index for each axis, None for a new one."""
        starts, stops = integer_list(begin, "starts", 1), integer_list(end, "stops", 2)
        steps = (1,) * len(starts) if strides is None else integer_list(strides, "steps", 3)
        expect_dim(len(stops), len(starts), "stops, one for each start", 2)
        expect_dim(len(steps), len(starts), "steps, one for each start", 3)
        used = sum(
            not (_is_set(self.ellipsis_mask, at) or _is_set(self.new_axis_mask, at))
            for at in range(len(starts))
        )
        if used > rank:
            raise ShapeProblem(
                f"expected bounds for at most {rank} axes, the input's rank, found {used}", input=1
            )
        whole = [Run()] * (rank - used)
        for at, (start, stop, step) in enumerate(zip(starts, stops, steps)):
            if _is_set(self.ellipsis_mask, at):
                yield from whole
                whole = []
            elif _is_set(self.new_axis_mask, at):
                yield None
            elif _is_set(self.shrink_axis_mask, at):
                yield 0 if _is_set(self.begin_mask, at) else start
            else:
                _expect_moving((step,), 3)
                yield Run(
                    None if _is_set(self.begin_mask, at) else start,
                    None if _is_set(self.end_mask, at) else stop,
                    step,
                )
        yield from whole


def _is_set(mask: Ints, position: int) -> bool:
    return position < len(mask) and mask[position] == 1
