"""Ops that make a tensor from a few numbers."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from ...core.dims import ANY_NUMBER, UNKNOWN, Dim, OpenDim, bounds, ceil_div, maximum
from ...core.dtypes import Array, ElementType, compute_type, is_integer
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import as_size, common_type, expect_integers, normalize_axis
from ..movement.indexing import integer_list, single_number
from ..registry import register


@register("Range")
class Range(Op):
    symbolic_inputs = slice(2)

    def result_type(self, *inputs: TensorInfo) -> str | None:
        return common_type(*inputs)

    def limit(self, number: Any) -> Any:
        """A start, stop or step as the op reads it."""
        return number

    def infer(self, start: TensorInfo, stop: TensorInfo, step: TensorInfo) -> TensorInfo:
        limits = []
        for input, (info, what) in enumerate(zip((start, stop, step), ("start", "stop", "step"))):
            single_number(info, f"the {what}", input)
            number = info.values[0] if info.values else ANY_NUMBER
            if isinstance(number, float) and not math.isfinite(number):
                raise ShapeProblem(f"expected a finite {what}, found {number}", input=input)
            limits.append(self.limit(number))
        return TensorInfo(self.result_type(start, stop, step), (_range_length(*limits),))

    def compute(self, start: Array, stop: Array, step: Array) -> Array:
        first, end, stride = (self.limit(each.item()) for each in (start, stop, step))
        count = int(bounds(_range_length(first, end, stride))[0])
        if isinstance(first, OpenDim):
            return np.array([first + index * stride for index in range(count)], object)
        return first + np.arange(count) * stride


@register("Range", since=4)
class Range4(Range):
    output_type: ElementType

    def result_type(self, *inputs: TensorInfo) -> str | None:
        return self.output_type

    def limit(self, number: Any) -> Any:
        return int(number) if isinstance(number, float) and is_integer(self.output_type) else number


def _range_length(start: Any, stop: Any, step: Any) -> Dim:
    if step == 0:
        raise ShapeProblem("expected a step other than 0, found 0", input=2)
    span = stop - start
    if isinstance(step, OpenDim):
        return UNKNOWN
    if isinstance(span, float) or (isinstance(span, int) and isinstance(step, float)):
        return max(math.ceil(span / step), 0)
    return maximum(ceil_div(span, int(step)), 0) if step == int(step) else UNKNOWN


@register("Eye", since=9)
class Eye(Op):
    output_type: ElementType

    def infer(
        self,
        rows: TensorInfo,
        columns: TensorInfo,
        diagonal: TensorInfo,
        batch: TensorInfo | None = None,
    ) -> TensorInfo:
        listed = () if batch is None else integer_list(batch, "a batch shape", 3)
        dims = [as_size(size, "the batch shape", 3) for size in listed]
        for input, (info, what) in enumerate([(rows, "the rows"), (columns, "the columns")]):
            expect_integers(info, what, input)
            dims.append(as_size(single_number(info, what, input), what, input))
        single_number(diagonal, "the diagonal's index", 2)
        return TensorInfo(self.output_type, tuple(dims))

    def compute(
        self, rows: Array, columns: Array, diagonal: Array, batch: Array | None = None
    ) -> Array:
        eye = np.eye(rows.item(), columns.item(), diagonal.item(), compute_type(self.output_type))
        return np.broadcast_to(eye, (*(() if batch is None else batch.ravel()), *eye.shape))


@register("OneHot")
class OneHot(Op):
    axis: int = -1

    def infer(
        self, indices: TensorInfo, depth: TensorInfo, on_value: TensorInfo, off_value: TensorInfo
    ) -> TensorInfo:
        expect_integers(indices, "indices", 0)
        expect_integers(depth, "the depth", 1)
        single_number(on_value, "the on value", 2)
        single_number(off_value, "the off value", 3)
        dims = list(indices.dims)
        size = as_size(single_number(depth, "the depth", 1), "the depth", 1)
        dims.insert(normalize_axis(self.axis, len(dims) + 1, attribute="axis"), size)
        return TensorInfo(common_type(None, None, on_value, off_value), tuple(dims))

    def compute(self, indices: Array, depth: Array, on_value: Array, off_value: Array) -> Array:
        is_hot = np.moveaxis(indices[..., None] == np.arange(depth.item()), -1, self.axis)
        return np.where(is_hot, on_value.reshape(()), off_value.reshape(()))


@register("OneHot", since=16)
class OneHot16(OneHot):
    negative_indices_mode: Literal["ignore_negative", "normalize"] = "ignore_negative"

    def compute(self, indices: Array, depth: Array, on_value: Array, off_value: Array) -> Array:
        if self.negative_indices_mode == "normalize":
            indices = np.where(indices < 0, indices + depth.item(), indices)
        return super().compute(indices, depth, on_value, off_value)
