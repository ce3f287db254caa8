"""Layers that resample an image. The engine took the new size from the output port."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from .....core.attributes import Floats, Ints
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import expect_rank
from .....problems import AttributeProblem, Undecided
from ..base import LegacyLayer, assumed_shape, declared_shape, layer_type
from ..values import floats, reshaped, sizes_of
from ..window import spatial_sizes

_MAX_SAMPLED_PIXELS = 1 << 22
"""A SpatialTransformer's grid is made at every check, so a mistyped dim must not size it."""
_NEAREST = {
    "mode": "nearest",
    "coordinate_transformation_mode": "half_pixel",
    "nearest_mode": "round_prefer_ceil",
}


class _Resizing(LegacyLayer):
    height: int = 0
    width: int = 0
    factor: Floats = ()

    def resize(
        self, b: Builder, data: Value, size: Value | None, factors: Floats, **attributes: Any
    ) -> Value:
        """`size` is a tensor with the size to take, or one that holds it."""
        expect_rank(data.info, (4, 5), "an image", 0)
        axes = range(2, data.rank)
        factors = factors * len(axes) if len(factors) == 1 else factors[-len(axes) :]
        by = "sizes"
        if size is not None and size.rank == data.rank:
            target = sizes_of(b, size, axes)
        elif size is None and self.height > 0 and self.width > 0 and data.rank == 4:
            target = b.constant([self.height, self.width])
        elif size is not None or len(factors) != len(axes):
            target = b.constant(assumed_shape(b)[2:])
        elif sizes := self._uneven_sizes(b, data, factors):
            target = b.constant(sizes)
        else:
            target, by = b.constant(factors, "f32"), "scales"
        inputs = (floats(b, data), target, b.constant(axes))
        return b.op("Interpolate", *inputs, shape_calculation_mode=by, **attributes)

    def readings(self, sizes: Ints, factors: Floats) -> Sequence[Ints]:
        """The sizes that converters derived from a factor, the engine's own first."""
        exact = [round(size * factor, 3) for size, factor in zip(sizes, factors)]
        return [tuple(map(rounding, exact)) for rounding in (math.floor, math.ceil, round)]

    def _uneven_sizes(self, b: Builder, data: Value, factors: Floats) -> Ints | None:
        """The new sizes, unless the factors give them exactly and so suit any input."""
        sizes = spatial_sizes(data)
        if sizes is None:
            return None
        readings, declared = self.readings(sizes, factors), (declared_shape(b) or ())[2:]
        chosen = declared if declared in readings else readings[0]
        exact = (size * float(np.float32(factor)) for size, factor in zip(sizes, factors))
        return None if chosen == tuple(exact) else chosen


def _positive(name: str, values: Floats) -> Floats:
    """The factors, with none for a 0, which converters wrote for one that they did not use."""
    if not all(0 <= value < math.inf for value in values):
        raise AttributeProblem(
            f"expected a positive number in '{name}', found {','.join(map(str, values))}",
            attribute=name,
        )
    return values if all(values) else ()


@layer_type("Interp")
class Interp(_Resizing):
    zoom_factor: float = 0
    shrink_factor: float = 0
    pad_beg: int = 0
    pad_end: int = 0
    align_corners: bool = True

    def lower(self, b: Builder, data: Value, size: Value | None = None) -> Value:
        if self.pad_beg or self.pad_end:
            expect_rank(data.info, 4, "an image", 0)
            pads = (b.constant([0, 0, pad, pad]) for pad in (self.pad_beg, self.pad_end))
            data = b.op("Pad", data, *pads, pad_mode="constant")
        corners = "align_corners" if self.align_corners else "asymmetric"
        return self.resize(
            b,
            data,
            size,
            self._factors(),
            mode="linear_onnx",
            coordinate_transformation_mode=corners,
        )

    def _factors(self) -> Floats:
        zoom = _positive("zoom_factor", (self.zoom_factor,))
        shrink = _positive("shrink_factor", (self.shrink_factor,))
        factor = _positive("factor", self.factor)
        # A zoom of 1 is Caffe's default, which converters also wrote beside a factor.
        growth = factor if factor and self.zoom_factor in (0, 1) else zoom
        if not shrink:
            return growth
        return tuple(each / self.shrink_factor for each in growth or (1,))

    def readings(self, sizes: Ints, factors: Floats) -> Sequence[Ints]:
        # Caffe scales the gaps between the pixels.
        zoom, shrink = self.zoom_factor or 1, self.shrink_factor or 1
        caffe = tuple(int((size - 1) // shrink * zoom) + 1 for size in sizes)
        return [*super().readings(sizes, factors), *([caffe] if zoom != 1 or shrink != 1 else [])]


@layer_type("Resample")
class Resample(_Resizing):
    type: Literal[
        "caffe.ResampleParameter.NEAREST",
        "caffe.ResampleParameter.LINEAR",
        "caffe.ResampleParameter.CUBIC",
    ]
    antialias: bool = False

    def lower(self, b: Builder, data: Value, size: Value | None = None) -> Value:
        mode = self.type.rpartition(".")[2].lower()
        attributes = _NEAREST if mode == "nearest" else {"mode": mode, "antialias": self.antialias}
        if mode == "linear" and self.antialias and data.rank == 4:
            # The same filter. In "linear" mode, today's CPU plugin ignores the antialiasing.
            attributes = {"mode": "bilinear_pillow"}
        factors = _positive("factor", self.factor)
        # Caffe's default factor, written beside sizes that come from elsewhere.
        return self.resize(b, data, size, () if factors == (1,) else factors, **attributes)


@layer_type("Upsampling")
class Upsampling(_Resizing):
    scale: float = 0
    sample_type: Literal["nearest", "bilinear"] = "nearest"

    def lower(self, b: Builder, data: Value) -> Value:
        attributes = _NEAREST if self.sample_type == "nearest" else {"mode": "linear_onnx"}
        return self.resize(b, data, None, _positive("scale", (self.scale,)), **attributes)


@layer_type("SpatialTransformer")
class SpatialTransformer(LegacyLayer):
    """Samples the image where an affine map sends each output pixel's (row, column) in -1..1."""

    def lower(self, b: Builder, data: Value, theta: Value) -> Value:
        expect_rank(data.info, 4, "an image", 0)
        sizes, new_sizes = spatial_sizes(data), assumed_shape(b)[2:]
        if sizes is None or len(new_sizes) != 2:
            raise Undecided
        if math.prod(new_sizes) > _MAX_SAMPLED_PIXELS:
            raise Undecided
        rows, columns = (np.linspace(-1, 1, size, endpoint=False) for size in new_sizes)
        pixels = np.stack(np.broadcast_arrays(rows[:, None], columns, 1), -1)
        maps = reshaped(b, floats(b, theta), (0, 1, 2, 3))
        places = b.op("MatMul", b.constant(pixels, "f32"), maps, transpose_b=True)
        # GridSample puts -1 on the first pixel's edge, not its center, and takes the column first.
        places = b.op("Add", places, b.constant([1 / size for size in sizes], "f32"))
        grid = b.op("Gather", places, b.constant([1, 0]), b.constant(3))
        return b.op("GridSample", floats(b, data), grid)
