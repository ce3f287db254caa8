"""Ops that put the same elements in another order."""

from __future__ import annotations

from functools import reduce
from typing import Literal

import numpy as np

from ...core.dims import format_shape, widen
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem, TypeProblem
from ..base import Op
from ..checks import (
    expect_dim,
    expect_integers,
    expect_positive,
    expect_shape,
    normalize_axes,
    normalize_axis,
)
from ..registry import register
from ..traits import Trait
from .indexing import divide_evenly, integer_list, with_dim


@register("Transpose")
class Transpose(Op):
    """An empty order reverses the axes."""

    symbolic_inputs = slice(1)
    traits = Trait.TRANSPOSES

    def infer(self, data: TensorInfo, order: TensorInfo) -> TensorInfo:
        listed = integer_list(order, "an order of axes", 1)
        if not listed:
            return data.with_shape(reversed(data.dims))
        axes = order.ints() if order.is_constant else range(len(listed))
        if sorted(axes) != list(range(data.rank)):
            raise ShapeProblem(
                f"expected an order that lists each axis of {format_shape(data.shape)} once, "
                f"found {format_shape(listed)}",
                input=1,
            )
        if not order.is_constant:
            return data.with_shape([reduce(widen, data.dims)] * data.rank)
        return data.with_shape(data.dims[axis] for axis in axes)

    def compute(self, data: Array, order: Array) -> Array:
        return data.transpose(order.ravel().tolist() or None)


@register("Reverse")
class Reverse(Op):
    mode: Literal["index", "mask"] = "index"
    symbolic_inputs = slice(1)

    def infer(self, data: TensorInfo, axes: TensorInfo) -> TensorInfo:
        if self.mode == "index":
            expect_integers(axes, "axes", 1)
        elif axes.dtype not in (None, "boolean"):
            raise TypeProblem(f"expected booleans as the mask, found {axes.dtype}", input=1)
        else:
            expect_shape(axes, (data.rank,), "a mask", 1)
        if axes.is_constant:
            self.mixed_axes(data, axes)
        return data.with_shape(data.dims)

    def compute(self, data: Array, axes: Array) -> Array:
        listed = self.mixed_axes(TensorInfo(None, data.shape), TensorInfo.of(axes))
        return np.flip(data, tuple(listed))

    def mixed_axes(self, data: TensorInfo, axes: TensorInfo) -> list[int]:
        if self.mode == "mask":
            return [axis for axis, is_set in enumerate(axes.ints()) if is_set]
        return sorted(set(normalize_axes(axes, data.rank, 1)))


@register("ReverseSequence")
class ReverseSequence(Op):
    batch_axis: int = 0
    seq_axis: int = 1

    def infer(self, data: TensorInfo, lengths: TensorInfo) -> TensorInfo:
        batch = normalize_axis(self.batch_axis, data.rank, attribute="batch_axis")
        normalize_axis(self.seq_axis, data.rank, attribute="seq_axis")
        (count,) = expect_shape(lengths, [data.dims[batch]], "sequence lengths", 1)
        return data.with_shape(with_dim(data.dims, batch, count))

    def compute(self, data: Array, lengths: Array) -> Array:
        axes = (self.batch_axis, self.seq_axis)
        ends, times = lengths.astype(np.int64)[:, None], np.arange(data.shape[self.seq_axis])
        sources = np.where(times < ends, ends - 1 - times, times)
        turned = np.moveaxis(data, axes, (0, 1))[np.arange(len(ends))[:, None], sources]
        return np.moveaxis(turned, (0, 1), axes)

    def mixed_axes(self, data: TensorInfo, lengths: TensorInfo) -> list[int]:
        return [self.seq_axis % data.rank]


@register("Roll", since=7)
class Roll(Op):
    symbolic_inputs = slice(1)

    def infer(self, data: TensorInfo, shifts: TensorInfo, axes: TensorInfo) -> TensorInfo:
        count, listed = len(integer_list(shifts, "shifts", 1)), integer_list(axes, "axes", 2)
        if shifts.rank:
            expect_dim(len(listed), count, "axes, one for each shift", 2)
        if axes.is_constant:
            self.mixed_axes(data, shifts, axes)
        return data.with_shape(data.dims)

    def compute(self, data: Array, shifts: Array, axes: Array) -> Array:
        return np.roll(data, shifts.ravel().tolist(), axes.ravel().tolist())

    def mixed_axes(self, data: TensorInfo, shifts: TensorInfo, axes: TensorInfo) -> list[int]:
        return normalize_axes(axes, data.rank, 2)


@register("ShuffleChannels")
class ShuffleChannels(Op):
    axis: int = 1
    group: int = 1

    def infer(self, data: TensorInfo) -> TensorInfo:
        expect_positive(self.group, "group")
        axis = normalize_axis(self.axis, data.rank, attribute="axis")
        divide_evenly(data.dims[axis], self.group, axis, attribute="group")
        return data.with_shape(data.dims)

    def compute(self, data: Array) -> Array:
        order = np.arange(data.shape[self.axis]).reshape(self.group, -1).T.ravel()
        return data.take(order, self.axis)

    def mixed_axes(self, data: TensorInfo) -> list[int]:
        return [self.axis % data.rank]
