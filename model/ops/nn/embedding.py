"""Ops on bags, segments and sparse rows: groups of rows that differ in length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...core.dims import UNKNOWN, Dim, between, bounds, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem
from ..base import Op
from ..checks import (
    as_size,
    common_type,
    expect_integers,
    expect_rank,
    expect_rank_from,
    expect_shape,
)
from ..movement.indexing import single_number
from ..registry import register


class _Embedding(Op):
    """Adds up rows of a table, one sum for each bag."""

    is_foldable = False

    def is_mean(self) -> bool:
        return False

    def bags(
        self,
        table: TensorInfo,
        indices: TensorInfo,
        count: Dim,
        weights: TensorInfo | None,
        weights_input: int,
    ) -> TensorInfo:
        expect_integers(indices, "indices", 1)
        expect_rank_from(table, 1, "a table")
        if weights is not None:
            if self.is_mean():
                raise AttributeProblem(
                    "expected the reduction sum where weights are given, found mean",
                    attribute="reduction",
                )
            common_type(table, *[None] * (weights_input - 1), weights)
            expect_shape(weights, indices.dims, "weights", weights_input)
        return table.with_shape((count, *table.dims[1:]))

    def pooled(self, table: Array, rows: Array, sizes: Array, default: Array | None) -> Array:
        """`rows` holds the bags one after the other, and `sizes` their lengths."""
        result = np.zeros((len(sizes), *table.shape[1:]), table.dtype)
        is_filled, starts = sizes > 0, np.cumsum(sizes) - sizes
        sums = np.add.reduceat(rows, starts[is_filled], axis=0)
        result[is_filled] = (sums.T / sizes[is_filled]).T if self.is_mean() else sums
        if default is not None and default.item() != -1:
            result[~is_filled] = table[default.item()]
        return result

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return product(inputs[1].dims + inputs[0].dims[1:])


def _rows(table: Array, indices: Array, weights: Array | None) -> Array:
    rows = table[indices.ravel()]
    return rows if weights is None else (rows.T * weights.ravel()).T


@register("EmbeddingBagOffsetsSum", since=3)
class EmbeddingBagOffsetsSum(_Embedding):
    def infer(
        self,
        table: TensorInfo,
        indices: TensorInfo,
        offsets: TensorInfo,
        default_index: TensorInfo | None = None,
        weights: TensorInfo | None = None,
    ) -> TensorInfo:
        expect_shape(indices, [UNKNOWN], "indices", 1)
        expect_integers(offsets, "offsets", 2)
        (count,) = expect_rank(offsets, 1, "offsets", 2)
        if default_index is not None:
            single_number(default_index, "the default index", 3)
        return self.bags(table, indices, count, weights, 4)

    def compute(
        self,
        table: Array,
        indices: Array,
        offsets: Array,
        default_index: Array | None = None,
        weights: Array | None = None,
    ) -> Array:
        rows = _rows(table, indices, weights)[offsets[0] if offsets.size else 0 :]
        return self.pooled(table, rows, np.diff(offsets, append=len(indices)), default_index)


@register("EmbeddingBagPackedSum", since=3)
class EmbeddingBagPackedSum(_Embedding):
    def infer(
        self, table: TensorInfo, indices: TensorInfo, weights: TensorInfo | None = None
    ) -> TensorInfo:
        return self.bags(table, indices, expect_rank(indices, 2, "indices", 1)[0], weights, 2)

    def compute(self, table: Array, indices: Array, weights: Array | None = None) -> Array:
        return self.pooled(table, _rows(table, indices, weights), np.full(*indices.shape), None)


class _Reducing(_Embedding):
    reduction: Literal["sum", "mean"] = "sum"

    def is_mean(self) -> bool:
        return self.reduction == "mean"


@register("EmbeddingBagOffsets", since=15)
class EmbeddingBagOffsets(_Reducing, EmbeddingBagOffsetsSum):
    pass


@register("EmbeddingBagPacked", since=15)
class EmbeddingBagPacked(_Reducing, EmbeddingBagPackedSum):
    pass


@register("EmbeddingSegmentsSum", since=3)
class EmbeddingSegmentsSum(_Embedding):
    def infer(
        self,
        table: TensorInfo,
        indices: TensorInfo,
        segment_ids: TensorInfo,
        segment_count: TensorInfo,
        default_index: TensorInfo | None = None,
        weights: TensorInfo | None = None,
    ) -> TensorInfo:
        expect_integers(segment_ids, "segment ids", 2)
        expect_shape(segment_ids, expect_shape(indices, [UNKNOWN], "indices", 1), "segment ids", 2)
        if default_index is not None:
            single_number(default_index, "the default index", 4)
        return self.bags(table, indices, _segment_count(segment_count, 3), weights, 5)

    def compute(
        self,
        table: Array,
        indices: Array,
        segment_ids: Array,
        segment_count: Array,
        default_index: Array | None = None,
        weights: Array | None = None,
    ) -> Array:
        count = segment_count.item()
        sizes = np.bincount(segment_ids, minlength=count)[:count]
        order = np.argsort(segment_ids, stable=True)[: sizes.sum()]
        return self.pooled(table, _rows(table, indices, weights)[order], sizes, default_index)


def _segment_count(info: TensorInfo, input: int) -> Dim:
    what = "the number of segments"
    expect_integers(info, what, input)
    return as_size(single_number(info, what, input), what, input)


@register("SegmentMax", since=16)
class SegmentMax(Op):
    fill_mode: Literal["zero", "lowest"] = "zero"
    is_foldable = False

    def infer(
        self, data: TensorInfo, segment_ids: TensorInfo, segment_count: TensorInfo | None = None
    ) -> TensorInfo:
        expect_rank_from(data, 1, "an input")
        expect_integers(segment_ids, "segment ids", 1)
        expect_shape(segment_ids, data.dims[:1], "segment ids", 1)
        if segment_count is not None:
            count = _segment_count(segment_count, 2)
        else:
            count = max(segment_ids.ints(), default=-1) + 1 if segment_ids.is_constant else UNKNOWN
        return data.with_shape((count, *data.dims[1:]))

    def compute(self, data: Array, segment_ids: Array, segment_count: Array | None = None) -> Array:
        count = segment_ids.max(initial=-1) + 1 if segment_count is None else segment_count.item()
        lowest = np.finfo(data.dtype).min if data.dtype.kind == "f" else np.iinfo(data.dtype).min
        fill = lowest if self.fill_mode == "lowest" else 0
        result = np.full((count, *data.shape[1:]), fill, data.dtype)
        ids, rows = segment_ids[segment_ids < count], data[segment_ids < count]
        result[ids] = rows
        np.maximum.at(result, ids, rows)
        return result

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return product(inputs[0].dims)

    def mixed_axes(self, *inputs: TensorInfo) -> list[int]:
        return [0]


@register("SparseFillEmptyRows", since=16)
class SparseFillEmptyRows(Op):
    """Gives the indices and values of a sparse matrix with no empty row, and which rows were."""

    output_count = 3
    is_foldable = False

    def infer(
        self, values: TensorInfo, dense_shape: TensorInfo, indices: TensorInfo, default: TensorInfo
    ) -> list[TensorInfo]:
        (given,) = expect_shape(values, [UNKNOWN], "values", 0)
        expect_shape(dense_shape, [2], "a dense shape", 1)
        expect_shape(indices, [given, 2], "indices", 2)
        expect_integers(indices, "indices", 2)
        single_number(default, "the default value", 3)
        rows = as_size(dense_shape.elements()[0], "the dense shape", 1)
        count = between(bounds(given)[0], bounds(given + rows)[1])
        if indices.is_constant:
            count = given + rows - len(set(indices.ints()[::2]))
        return [
            TensorInfo(indices.dtype, (count, 2)),
            values.with_shape([count]),
            TensorInfo("boolean", (rows,)),
        ]

    def compute(
        self, values: Array, dense_shape: Array, indices: Array, default: Array
    ) -> list[Array]:
        is_empty = np.ones(dense_shape[0], bool)
        is_empty[indices[:, 0]] = False
        added = np.flatnonzero(is_empty)
        indices = np.concatenate([indices, np.stack([added, np.zeros_like(added)], axis=1)])
        values = np.concatenate([values, default.repeat(len(added))])
        order = np.lexsort(indices.T[::-1])
        return [indices[order], values[order], is_empty]

    def mixed_axes(self, *inputs: TensorInfo) -> list[int]:
        return [0]
