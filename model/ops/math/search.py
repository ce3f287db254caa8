"""Ops that find where values are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...core.dims import UNKNOWN, Dim, between, bounds, format_shape, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, ShapeProblem
from ..base import Op
from ..checks import common_type, expect_positive, expect_rank, expect_shape
from ..movement.indexing import single_axis, with_dim
from ..registry import register
from ..traits import Trait
from .unary import NUMBERS, expect_kind


@register("NonZero", since=3)
class NonZero(Op):
    output_type: Literal["i64", "i32"] = "i64"

    traits = Trait.DECIDES

    def infer(self, data: TensorInfo) -> TensorInfo:
        if data.shape is None:
            return TensorInfo(self.output_type, (UNKNOWN, UNKNOWN))
        count = between(0, bounds(product(data.dims))[1])
        if data.is_constant:
            count = sum(map(bool, data.numbers()))
        return TensorInfo(self.output_type, (data.rank or count, count))

    def compute(self, data: Array) -> Array:
        if not data.ndim:
            return np.zeros((1, 1) if data else (0, 0), np.int64)
        return np.stack(np.nonzero(data))

    def mixed_axes(self, data: TensorInfo) -> range:
        return range(data.rank)


@register("Unique", since=10)
class Unique(Op):
    """Gives the distinct values, where each first occurs, which each element is, and counts."""

    sorted: bool = True
    index_element_type: Literal["i64", "i32"] = "i64"
    count_element_type: Literal["i64", "i32"] = "i64"
    output_count = 4
    traits = Trait.DECIDES

    def infer(self, data: TensorInfo, axis: TensorInfo | None = None) -> list[TensorInfo]:
        at = None if axis is None else single_axis(axis, max(data.rank, 1), 1)
        if axis is None or not data.rank:
            total = UNKNOWN if data.shape is None else product(data.dims)
            dims = (_distinct(total),)
        elif at is None:
            total, dims = UNKNOWN, tuple(map(_distinct, data.dims))
        else:
            total, dims = data.dims[at], with_dim(data.dims, at, _distinct(data.dims[at]))
        return [
            data.with_shape(dims),
            TensorInfo(self.index_element_type, (_distinct(total),)),
            TensorInfo(self.index_element_type, (total,)),
            TensorInfo(self.count_element_type, (_distinct(total),)),
        ]

    def compute(self, data: Array, axis: Array | None = None) -> list[Array]:
        at = int(axis.item()) if axis is not None and data.ndim > 1 else None
        values, firsts, inverse, counts = np.unique(
            data, return_index=True, return_inverse=True, return_counts=True, axis=at
        )
        if self.sorted:
            return [values, firsts, inverse.ravel(), counts]
        order = np.argsort(firsts)
        renumbered = np.argsort(order)[inverse.ravel()]
        return [values.take(order, at), firsts[order], renumbered, counts[order]]

    def mixed_axes(self, data: TensorInfo, axis: TensorInfo | None = None) -> range:
        return range(data.rank)


def _distinct(total: Dim) -> Dim:
    low, high = bounds(total)
    return between(min(low, 1), high)


@register("Bucketize", since=3)
class Bucketize(Op):
    output_type: Literal["i64", "i32"] = "i64"
    with_right_bound: bool = True

    traits = Trait.DECIDES

    def infer(self, data: TensorInfo, boundaries: TensorInfo) -> TensorInfo:
        if boundaries.shape is not None:
            expect_rank(boundaries, 1, "boundaries", 1)
        return TensorInfo(self.output_type, data.shape)

    def compute(self, data: Array, boundaries: Array) -> Array:
        return np.searchsorted(boundaries, data, "left" if self.with_right_bound else "right")


@register("SearchSorted", since=15)
class SearchSorted(Op):
    right_mode: bool = False
    output_type: Literal["i64", "i32"] = "i64"

    def infer(self, sequence: TensorInfo, values: TensorInfo) -> TensorInfo:
        common_type(sequence, values)
        if sequence.shape == ():
            raise ShapeProblem(
                f"expected a sorted sequence, found shape {format_shape(sequence.shape)}", input=0
            )
        if sequence.shape is None or sequence.rank == 1:
            return TensorInfo(self.output_type, values.shape)
        dims = expect_shape(values, (*sequence.dims[:-1], UNKNOWN), "values", 1)
        return TensorInfo(self.output_type, dims)

    def compute(self, sequence: Array, values: Array) -> Array:
        side = "right" if self.right_mode else "left"
        places = np.empty(values.shape, np.int64)
        for row in np.ndindex(sequence.shape[:-1]):
            places[row] = np.searchsorted(sequence[row], values[row], side)
        return places

    def mixed_axes(self, sequence: TensorInfo, values: TensorInfo) -> list[int]:
        return [sequence.rank - 1]


@register("Histc", since=17)
class Histc(Op):
    """Counts the elements in bins of equal width. With `min` equal to `max`, they span the data."""

    bins: int = 100
    min: float = 0
    max: float = 0
    preserve_input_type: bool = True
    traits = Trait.DECIDES

    def infer(self, data: TensorInfo) -> TensorInfo:
        expect_kind(data.dtype, NUMBERS)
        expect_positive(self.bins, "bins")
        if not -math.inf < self.min <= self.max < math.inf:
            raise AttributeProblem(
                f"expected a finite range from 'min' to 'max', found {self.min:g} to {self.max:g}",
                attribute="min",
            )
        return TensorInfo(data.dtype if self.preserve_input_type else "i32", (self.bins,))

    def compute(self, data: Array) -> Array:
        values, low, high = data[data == data], self.min, self.max
        if low == high and values.size:
            low, high = values.min().item(), values.max().item()
        if low == high:
            low, high = low - 1, high + 1
        inside = values[(low <= values) & (values <= high)].astype(np.float64)
        bins = ((inside - low) * self.bins / (high - low)).astype(np.int64)
        return np.bincount(bins.clip(0, self.bins - 1), minlength=self.bins)

    def mixed_axes(self, data: TensorInfo) -> Sequence[int]:
        return range(data.rank)
