"""Ops that join, split, repeat and pad tensors."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...core.dims import UNKNOWN, Dim, Shape, differ, format_shape, less, maximum, merge
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem, Undecided
from ..base import Op
from ..checks import (
    as_size,
    broadcast_shapes,
    common_type,
    expect_dim,
    expect_integers,
    expect_positive,
    expect_rank,
    normalize_axes,
    normalize_axis,
)
from ..registry import register
from ..traits import Trait
from .indexing import divide_evenly, integer_list, single_axis, with_dim

# A half-typed count must not fill the memory with outputs.
_MAX_PARTS = 100_000


@register("Concat")
class Concat(Op):
    axis: int
    symbolic_inputs = slice(None)
    traits = Trait.JOINS

    def infer(self, first: TensorInfo, *others: TensorInfo) -> TensorInfo:
        parts = (first, *others)
        dtype = common_type(*parts)
        ranked = [(at, part.dims) for at, part in enumerate(parts) if part.shape is not None]
        if not ranked:
            return TensorInfo(dtype)
        model = dims = ranked[0][1]
        axis = normalize_axis(self.axis, len(dims), attribute="axis")
        for at, shape in ranked[1:]:
            aligned = with_dim(shape, axis, dims[axis])
            if len(shape) != len(dims) or any(map(differ, dims, aligned)):
                raise ShapeProblem(
                    f"expected inputs that differ only along axis {axis}, "
                    f"found {format_shape(model)} and {format_shape(shape)}",
                    input=at,
                )
            dims = tuple(map(merge, dims, aligned))
        total = sum(UNKNOWN if part.shape is None else part.dims[axis] for part in parts)
        return TensorInfo(dtype, with_dim(dims, axis, total))

    def compute(self, first: Array, *others: Array) -> Array:
        return np.concatenate((first, *others), self.axis)


@register("Split")
class Split(Op):
    num_splits: int
    symbolic_inputs = slice(1)
    traits = Trait.SELECTS

    def infer(self, data: TensorInfo, axis: TensorInfo) -> list[TensorInfo]:
        expect_positive(self.num_splits, "num_splits")
        if self.num_splits > _MAX_PARTS:
            raise Undecided
        at = single_axis(axis, data.rank, 1)
        if at is None:
            return [data.with_shape([UNKNOWN] * data.rank)] * self.num_splits
        size = divide_evenly(data.dims[at], self.num_splits, at, attribute="num_splits")
        return [data.with_shape(with_dim(data.dims, at, size))] * self.num_splits

    def compute(self, data: Array, axis: Array) -> list[Array]:
        return np.split(data, self.num_splits, int(axis.item()))


@register("VariadicSplit")
class VariadicSplit(Op):
    symbolic_inputs = slice(1)
    traits = Trait.SELECTS

    def infer(self, data: TensorInfo, axis: TensorInfo, lengths: TensorInfo) -> list[TensorInfo]:
        listed = integer_list(lengths, "lengths", 2)
        at = single_axis(axis, data.rank, 1)
        if at is None:
            return [data.with_shape([UNKNOWN] * data.rank)] * len(listed)
        sizes = _part_sizes(listed, data.dims[at], at)
        return [data.with_shape(with_dim(data.dims, at, size)) for size in sizes]

    def compute(self, data: Array, axis: Array, lengths: Array) -> list[Array]:
        at = int(axis.item())
        sizes = _part_sizes(tuple(lengths.ravel().tolist()), data.shape[at], at)
        return np.split(data, np.cumsum(np.array(sizes[:-1], np.int64)), at)


def _part_sizes(lengths: Shape, total: Dim, axis: int) -> list[Dim]:
    shown = format_shape(lengths)
    if lengths.count(-1) > 1 or any(less(length, -1) for length in lengths):
        raise ShapeProblem(
            f"expected at most one -1 and no other negative length, found {shown}", input=2
        )
    taken = sum(length for length in lengths if length != -1)
    if less(total, taken) if -1 in lengths else differ(total, taken):
        raise ShapeProblem(
            f"expected lengths that add up to {total}, the size of axis {axis}, found {shown}",
            input=2,
        )
    sizes = (total - taken if length == -1 else length for length in lengths)
    return [UNKNOWN if less(size, 0) else as_size(size, "the lengths", 2) for size in sizes]


@register("Tile")
class Tile(Op):
    symbolic_inputs = slice(1)
    traits = Trait.REPEATS

    def infer(self, data: TensorInfo, repeats: TensorInfo) -> TensorInfo:
        counts = integer_list(repeats, "repeats", 1)
        rank = max(data.rank, len(counts))
        pairs = zip(_with_rank(data.dims, rank), _with_rank(counts, rank))
        return data.with_shape(dim * maximum(count, 0) for dim, count in pairs)

    def compute(self, data: Array, repeats: Array) -> Array:
        return np.tile(data, np.maximum(repeats, 0).ravel().tolist())


def _with_rank(dims: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(dims)) + dims


@register("Broadcast")
class Broadcast(Op):
    mode: Literal["numpy", "explicit", "none", "pdpd", "bidirectional"] = "numpy"
    symbolic_inputs = slice(1)
    traits = Trait.REPEATS

    def infer(
        self, data: TensorInfo, target: TensorInfo, axes: TensorInfo | None = None
    ) -> TensorInfo:
        listed = integer_list(target, "a target shape", 1)
        wanted = tuple(as_size(size, "the target shape", 1) for size in listed)
        if self.mode == "bidirectional":
            return data.with_shape(broadcast_shapes(data.dims, wanted))
        try:
            aligned = self._aligned(data.dims, len(wanted), axes)
        except Undecided:
            return data.with_shape(wanted)
        if len(aligned) > len(wanted) or any(
            differ(dim, 1) and differ(dim, size) for dim, size in zip(aligned, wanted)
        ):
            raise ShapeProblem(
                f"expected an input that broadcasts to {format_shape(wanted)}, "
                f"found {format_shape(data.shape)}",
                input=0,
            )
        return data.with_shape(
            merge(size, dim) if differ(dim, 1) else size for dim, size in zip(aligned, wanted)
        )

    def compute(self, data: Array, target: Array, axes: Array | None = None) -> Array:
        wanted = tuple(target.ravel().tolist())
        if self.mode == "bidirectional":
            return np.broadcast_to(data, np.broadcast_shapes(data.shape, wanted))
        mapping = None if axes is None else TensorInfo.of(axes)
        aligned = self._aligned(data.shape, len(wanted), mapping)
        return np.broadcast_to(data.reshape(np.array(aligned, np.int64)), wanted)

    def _aligned(self, dims: Shape, rank: int, axes: TensorInfo | None) -> Shape:
        """The input's dims, with a 1 for each axis that only the target has."""
        if self.mode not in ("explicit", "none"):
            return _with_rank(dims, rank)
        if axes is None:
            raise ShapeProblem(
                "expected a third input that maps the axes in explicit mode, found none",
                attribute="mode",
            )
        places = normalize_axes(axes, rank, 2)
        if dims:
            expect_dim(len(places), len(dims), "mapped axes, one for each axis of the input", 2)
        if places != sorted(set(places)):
            raise ShapeProblem(f"expected rising axes, found {format_shape(places)}", input=2)
        placed = dict(zip(places, dims))
        return tuple(placed.get(axis, 1) for axis in range(rank))


@register("Broadcast", since=3)
class Broadcast3(Broadcast):
    """The first version in which the bidirectional mode is specified."""


@register("Pad")
class Pad(Op):
    pad_mode: Literal["constant", "edge", "reflect", "symmetric"] = "constant"
    symbolic_inputs = slice(1)

    def infer(
        self, data: TensorInfo, begin: TensorInfo, end: TensorInfo, value: TensorInfo | None = None
    ) -> TensorInfo:
        if value is not None and self.pad_mode == "constant":
            common_type(data, None, None, value)
            if value.shape is not None:
                expect_rank(value, (0, 1), "a fill value", 3)
        sides = []
        for input, pads in enumerate((begin, end), 1):
            expect_integers(pads, "pads", input)
            sides.append(pads.elements())
            expect_dim(len(sides[-1]), data.rank, "pads, one for each axis", input)
        return data.with_shape(
            self._padded(axis, *each) for axis, each in enumerate(zip(data.dims, *sides))
        )

    def _padded(self, axis: int, size: Dim, before: Dim, after: Dim) -> Dim:
        limits = {"reflect": size - 1, "symmetric": size, "edge": 0 if size == 0 else UNKNOWN}
        most = limits.get(self.pad_mode, UNKNOWN)
        for input, pad in enumerate((before, after), 1):
            if less(0, pad) and less(most, pad):
                raise ShapeProblem(
                    f"expected a pad of at most {most} on axis {axis}, which has size {size}, "
                    f"in {self.pad_mode} mode, found {pad}",
                    input=input,
                )
        return as_size(size + before + after, "the padded shape", 1)

    def compute(self, data: Array, begin: Array, end: Array, value: Array | None = None) -> Array:
        pads = list(zip(begin.ravel().tolist(), end.ravel().tolist()))
        if not pads:
            return data
        if self.pad_mode in ("constant", "edge"):
            pads = [_without_waste(*pad, size) for pad, size in zip(pads, data.shape)]
        grown = [(max(before, 0), max(after, 0)) for before, after in pads]
        if self.pad_mode == "constant":
            padded = np.pad(data, grown, constant_values=0 if value is None else value.item())
        else:
            padded = np.pad(data, grown, self.pad_mode)
        kept = (slice(max(-before, 0), after if after < 0 else None) for before, after in pads)
        return padded[tuple(kept)]


def _without_waste(before: int, after: int, size: int) -> tuple[int, int]:
    """The same padding, less what is added on one side only to be cropped from the other."""
    if before < -size:
        return -size, after + before + size
    return (before + after + size, -size) if after < -size else (before, after)


@register("Pad", since=12)
class Pad12(Pad):
    """The first version in which negative pads, which crop, are specified."""
