"""Ops that pick elements by index."""

from __future__ import annotations

import math

import numpy as np

from ...core.dims import UNKNOWN, Shape, format_shape, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem, Undecided
from ..base import Op
from ..checks import (
    common_type,
    expect_dim,
    expect_integers,
    expect_rank,
    expect_shape,
    normalize_axis,
)
from ..registry import register
from ..traits import Trait
from .indexing import index_depth, single_axis, single_number, with_dim


@register("Gather")
class Gather(Op):
    """An index outside the axis gives zeros."""

    symbolic_inputs = slice(1)
    traits = Trait.SELECTS

    def batch_rank(self, indices_rank: int) -> int:
        return 0

    def infer(self, data: TensorInfo, indices: TensorInfo, axis: TensorInfo) -> TensorInfo:
        expect_integers(indices, "indices", 1)
        at, batch = single_axis(axis, data.rank, 2), self.batch_rank(indices.rank)
        most = min(indices.rank, data.rank if at is None else at)
        if not 0 <= batch <= most:
            raise ShapeProblem(
                f"expected from 0 to {most} batch dims, found {batch}", attribute="batch_dims"
            )
        if at is None and data.rank != batch + 1:
            return data.with_shape([UNKNOWN] * (data.rank + indices.rank - 1 - batch))
        at = batch if at is None else at
        return data.with_shape(
            _shared_batch(data, indices, batch)
            + data.dims[batch:at]
            + indices.dims[batch:]
            + data.dims[at + 1 :]
        )

    def compute(self, data: Array, indices: Array, axis: Array) -> Array:
        at, batch = int(axis.item()) % data.ndim, self.batch_rank(indices.ndim)
        size, indices = data.shape[at], indices.astype(np.int64, copy=False)
        shape = data.shape[:at] + indices.shape[batch:] + data.shape[at + 1 :]
        if not size:
            return np.zeros(shape, data.dtype)
        outside = (indices < -size) | (indices >= size)
        indices = np.where(outside, 0, indices)
        picked = _take_per_batch(data, indices, at, batch) if batch else data.take(indices, at)
        if not outside.any():
            return picked
        spread = (*range(batch, at), *range(at + indices.ndim - batch, len(shape)))
        return np.where(np.expand_dims(outside, spread), np.zeros((), data.dtype), picked)

    def mixed_axes(self, data: TensorInfo, indices: TensorInfo, axis: TensorInfo) -> list[int]:
        return [int(axis.scalar()) % data.rank]


@register("Gather", since=7)
class Gather7(Gather):
    batch_dims: int = 0

    def batch_rank(self, indices_rank: int) -> int:
        return self.batch_dims + indices_rank if self.batch_dims < 0 else self.batch_dims


@register("Gather", since=8)
class Gather8(Gather7):
    """The first version in which negative indices are specified."""


def _shared_batch(data: TensorInfo, indices: TensorInfo, batch: int) -> Shape:
    return tuple(
        expect_dim(indices.dims[axis], data.dims[axis], f"indices along batch axis {axis}", 1)
        for axis in range(batch)
    )


def _take_per_batch(data: Array, indices: Array, axis: int, batch: int) -> Array:
    count, each = math.prod(data.shape[:batch]), math.prod(indices.shape[batch:])
    rows = data.reshape(count, math.prod(data.shape[batch:axis]), *data.shape[axis:])
    picked = rows[np.arange(count)[:, None], :, indices.reshape(count, each)].swapaxes(1, 2)
    return picked.reshape(data.shape[:axis] + indices.shape[batch:] + data.shape[axis + 1 :])


@register("GatherElements", since=6)
class GatherElements(Op):
    axis: int
    symbolic_inputs = slice(1)
    traits = Trait.SELECTS

    def infer(self, data: TensorInfo, indices: TensorInfo) -> TensorInfo:
        expect_integers(indices, "indices", 1)
        if data.shape is None:
            return data.with_shape(indices.dims)
        axis = normalize_axis(self.axis, data.rank, attribute="axis")
        expected = with_dim(data.dims, axis, UNKNOWN)
        return data.with_shape(expect_shape(indices, expected, "indices", 1))

    def compute(self, data: Array, indices: Array) -> Array:
        index = list(np.indices(indices.shape, sparse=True))
        index[self.axis] = indices
        return data[tuple(index)]

    def mixed_axes(self, data: TensorInfo, indices: TensorInfo) -> list[int]:
        return [self.axis % data.rank]


@register("GatherND", since=5)
class GatherND(Op):
    """This version flattens the batch dims into one."""

    batch_dims: int = 0
    symbolic_inputs = slice(1)
    traits = Trait.SELECTS

    def result_batch(self, dims: Shape) -> Shape:
        return (product(dims),) if dims else ()

    def infer(self, data: TensorInfo, indices: TensorInfo) -> TensorInfo:
        expect_integers(indices, "indices", 1)
        batch = self.batch_dims
        if not 0 <= batch < min(data.rank, indices.rank):
            raise ShapeProblem(
                f"expected fewer batch dims than {format_shape(data.shape)} and "
                f"{format_shape(indices.shape)} have axes, found {batch}",
                attribute="batch_dims",
            )
        if (depth := index_depth(indices, data.rank - batch)) is None:
            raise Undecided
        leading = self.result_batch(_shared_batch(data, indices, batch))
        return data.with_shape(leading + indices.dims[batch:-1] + data.dims[batch + depth :])

    def compute(self, data: Array, indices: Array) -> Array:
        batch = self.batch_dims
        samples = np.indices(indices.shape[:-1], sparse=True)[:batch]
        picked = np.asarray(data[(*samples, *np.moveaxis(indices, -1, 0))])
        leading = np.array(self.result_batch(data.shape[:batch]), np.int64)
        return picked.reshape((*leading, *picked.shape[batch:]))

    def mixed_axes(self, data: TensorInfo, indices: TensorInfo) -> range:
        depth = index_depth(indices, data.rank - self.batch_dims)
        return range(self.batch_dims, data.rank if depth is None else self.batch_dims + depth)


@register("GatherND", since=8)
class GatherND8(GatherND):
    def result_batch(self, dims: Shape) -> Shape:
        return dims


@register("GatherTree")
class GatherTree(Op):
    """Follows each beam of a beam search back from its last step."""

    def infer(
        self, steps: TensorInfo, parents: TensorInfo, lengths: TensorInfo, end_token: TensorInfo
    ) -> TensorInfo:
        dtype = common_type(steps, parents, lengths, end_token)
        dims = expect_shape(parents, expect_rank(steps, 3, "step ids", 0), "parent ids", 1)
        expect_shape(lengths, dims[1:2], "sequence lengths", 2)
        single_number(end_token, "the end token", 3)
        return TensorInfo(dtype, dims)

    def compute(self, steps: Array, parents: Array, lengths: Array, end_token: Array) -> Array:
        end = end_token.item()
        result = np.full_like(steps, end)
        beams = np.broadcast_to(np.arange(steps.shape[2]), steps.shape[1:])
        for time in reversed(range(len(steps))):
            is_live = (time < lengths)[:, None]
            result[time] = np.where(is_live, np.take_along_axis(steps[time], beams, 1), end)
            earlier = np.take_along_axis(parents[time], beams, 1).astype(np.int64)
            beams = np.where(is_live, earlier, beams)
        result[np.logical_or.accumulate(result == end, axis=0)] = end
        return result

    def mixed_axes(self, *inputs: TensorInfo) -> list[int]:
        return [0, 2]
