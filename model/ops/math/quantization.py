"""Ops that imitate the rounding of a narrow type while staying in floating point."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...core.dims import format_shape
from ...core.dtypes import Array, rounded
from ...core.tensor import TensorInfo, shapes_conflict
from ...problems import ShapeProblem
from ..checks import broadcast_shapes, common_type, expect_floats
from ..registry import register
from ..traits import Trait
from .elementwise import Broadcasting
from .unary import Elementwise

_LARGEST = {"f8e4m3": 448, "f8e5m2": 57344}


@register("FakeQuantize")
class FakeQuantize(Broadcasting):
    levels: int

    traits = Trait.DECIDES

    def infer(
        self,
        data: TensorInfo,
        input_low: TensorInfo,
        input_high: TensorInfo,
        output_low: TensorInfo,
        output_high: TensorInfo,
    ) -> TensorInfo:
        self.broadcast(data, input_low, input_high, output_low, output_high)
        return TensorInfo(data.dtype, data.shape)

    def compute(self, data: Array, *limits: Array) -> Array:
        real = np.float64 if data.dtype == np.float64 else np.float32
        aligned = (self.aligned(limit, data).astype(real) for limit in limits)
        low, high, first, last = np.broadcast_arrays(*aligned)
        steps = self.levels - 1
        # In place, since quantised models pass every activation through here.
        result = np.asarray((data - low) / (high - low))
        np.clip(result, 0, 1, out=result)
        result *= steps
        np.rint(result, out=result)
        result /= steps
        result *= last - first
        result += first
        if (low < high).all():
            return result.reshape(data.shape)
        result = np.where(data > np.maximum(low, high), last, result)
        return np.where(data <= np.minimum(low, high), first, result).reshape(data.shape)


@register("FakeConvert", since=13)
class FakeConvert(Elementwise):
    destination_type: Literal["f8e4m3", "f8e5m2"] = "f8e4m3"

    def infer(
        self, data: TensorInfo, scale: TensorInfo, shift: TensorInfo | None = None
    ) -> TensorInfo:
        expect_floats(data, "data", 0)
        if data.shape is not None:
            for index, info in enumerate((scale, shift or scale), 1):
                if shapes_conflict(broadcast_shapes(data.dims, info.shape or ()), data.dims):
                    raise ShapeProblem(
                        f"expected a shape that broadcasts to {format_shape(data.shape)}, "
                        f"found {format_shape(info.shape)}",
                        input=index,
                    )
        return TensorInfo(common_type(data, scale, shift), data.shape)

    def compute(self, data: Array, scale: Array, shift: Array | float = 0) -> Array:
        largest = _LARGEST[self.destination_type]
        scaled = np.asarray(np.clip(data * scale - shift, -largest, largest))
        return (rounded(scaled, self.destination_type) + shift) / scale
