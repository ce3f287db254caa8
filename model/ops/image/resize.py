"""Interpolate and GridSample."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, cast

import numpy as np

from ...core.attributes import Ints
from ...core.dims import UNKNOWN, Dim, Shape, between, bounds, format_shape, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem, Undecided
from ..base import Op
from ..checks import (
    as_size,
    expect_dim,
    expect_floats,
    expect_integers,
    expect_rank,
    expect_shape,
    normalize_axes,
    normalize_axis,
)
from ..onnx_kernel import run_onnx
from ..registry import register
from . import resampling
from .resampling import NearestMode, Stretch, Taps, Transformation

_FLOPS_PER_ELEMENT = {"nearest": 0, "cubic": 32, "bicubic": 32, "bicubic_pillow": 32}
_LINEAR_FLOPS = 8

# OpenVINO adds this to a scale, so that 3 * 0.333333 is 1.
_SCALE_SLACK = np.float32(1e-6)


class Sampling(Op):
    is_foldable = False

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        mode = self.spelled()["mode"]
        return _FLOPS_PER_ELEMENT.get(mode, _LINEAR_FLOPS) * product(outputs[0].dims)

    def mixed_axes(self, data: TensorInfo, *others: TensorInfo) -> Sequence[int]:
        resized = cast(TensorInfo, self.infer(data, *others)).dims
        return [axis for axis, dim in enumerate(data.dims) if dim != resized[axis]]


class Resizing(Sampling):
    """What Interpolate has been since opset 4."""

    mode: Literal["nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"]
    shape_calculation_mode: Literal["sizes", "scales"] = "sizes"
    coordinate_transformation_mode: Transformation = "half_pixel"
    nearest_mode: NearestMode = "round_prefer_floor"
    antialias: bool = False
    pads_begin: Ints = ()
    pads_end: Ints = ()
    cube_coeff: float = -0.75

    @property
    def by_scales(self) -> bool:
        return self.shape_calculation_mode == "scales"

    def resized(
        self, data: TensorInfo, target: TensorInfo, axes: TensorInfo | None, inputs: tuple[int, int]
    ) -> TensorInfo:
        """`inputs` holds the positions of `target`, the scales or sizes, and of `axes`."""
        if axes is not None:
            expect_integers(axes, "axes", inputs[1])
        if data.shape is None:
            return TensorInfo(data.dtype)
        if axes is not None and not axes.is_constant:
            return data.with_shape((UNKNOWN,) * data.rank)
        listed = range(data.rank) if axes is None else normalize_axes(axes, data.rank, inputs[1])
        padded = [dim + sum(pads) for dim, pads in zip(data.dims, self._pads(data.rank))]
        return data.with_shape(_new_dims(padded, listed, target, self.by_scales, inputs[0]))

    def resize(self, data: Array, target: Array, axes: Array | None) -> Array:
        described = TensorInfo(None, data.shape), TensorInfo.of(target)
        shape = self.resized(*described, None if axes is None else TensorInfo.of(axes), (1, 2)).dims
        if any(map(any, pads := self._pads(data.ndim))):
            data = np.pad(data, pads)
        if not data.size or 0 in shape:
            return np.zeros(cast(Ints, shape), data.dtype)
        listed = range(data.ndim) if axes is None else (axes.ravel() % data.ndim).tolist()
        stretches: dict[int, Stretch] = {}
        for axis, wanted in zip(listed, target.ravel().tolist()):
            old, new = data.shape[axis], cast(int, shape[axis])
            stretches[axis] = Stretch(old, new, wanted if self.by_scales else new / old)
        shrinks = any(stretch.scale < 1 for stretch in stretches.values())
        taps = {a: self._taps(s, shrinks) for a, s in stretches.items() if s.old != s.new}
        return _resample(data, taps)

    def _pads(self, rank: int) -> list[tuple[int, int]]:
        zeros = (0,) * rank
        return list(zip(self.pads_begin + zeros, self.pads_end + zeros))[:rank]

    def _taps(self, stretch: Stretch, any_axis_shrinks: bool) -> Taps:
        is_cubic = "cubic" in self.mode
        shape = resampling.cubic(self.cube_coeff) if is_cubic else resampling.triangle
        radius = 2 if is_cubic else 1
        if self.mode.endswith("pillow"):
            width = stretch.old / stretch.new
            centers = (np.arange(stretch.new) + 0.5) * width - 0.5
            return resampling.normalized(centers, stretch.old, shape, radius, max(width, 1))
        sources = stretch.sources(self.coordinate_transformation_mode)
        if self.mode == "nearest":
            return resampling.nearest(sources, self.nearest_mode, stretch.scale < 1)
        if self.mode == "linear":
            width = 1 / stretch.scale if self.antialias and any_axis_shrinks else 1
            return resampling.normalized(sources, stretch.old, shape, radius, width)
        return resampling.clamped(sources, shape, radius)


@register("Interpolate")
class Interpolate(Sampling):
    axes: Ints
    mode: Literal["nearest", "linear", "cubic", "area"]
    align_corners: bool = True
    antialias: bool = False
    pads_begin: Ints = ()
    pads_end: Ints = ()

    def infer(self, data: TensorInfo, sizes: TensorInfo) -> TensorInfo:
        expect_integers(sizes, "sizes", 1)
        if data.shape is None:
            return TensorInfo(data.dtype)
        return data.with_shape(_new_dims(data.dims, self._axes(data.rank), sizes, False, 1))

    def compute(self, data: Array, sizes: Array) -> Array:
        axes = self._axes(data.ndim)
        if self.mode == "area":
            pairs = zip(axes, sizes.tolist())
            stretches = {a: Stretch(data.shape[a], new, new / data.shape[a]) for a, new in pairs}
            return _resample(data, {a: resampling.area(s) for a, s in stretches.items()})
        # This is how OpenVINO itself runs the first version.
        later = Interpolate11(
            mode="linear_onnx" if self.mode == "linear" else self.mode,
            coordinate_transformation_mode="align_corners" if self.align_corners else "asymmetric",
            nearest_mode="simple",
            pads_begin=self.pads_begin,
            pads_end=self.pads_end,
        )
        return later.compute(data, sizes, np.array(axes, np.int64))

    def _axes(self, rank: int) -> list[int]:
        return sorted({normalize_axis(axis, rank, attribute="axes") for axis in self.axes})


@register("Interpolate", since=4)
class Interpolate4(Resizing):
    def infer(
        self,
        data: TensorInfo,
        sizes: TensorInfo,
        scales: TensorInfo,
        axes: TensorInfo | None = None,
    ) -> TensorInfo:
        expect_floats(scales, "scales", 2)
        target, position = (scales, 2) if self.by_scales else (sizes, 1)
        return self.resized(data, target, axes, (position, 3))

    def compute(self, data: Array, sizes: Array, scales: Array, axes: Array | None = None) -> Array:
        return self.resize(data, scales if self.by_scales else sizes, axes)


@register("Interpolate", since=11)
class Interpolate11(Resizing):
    def infer(
        self, data: TensorInfo, scales_or_sizes: TensorInfo, axes: TensorInfo | None = None
    ) -> TensorInfo:
        expect_type = expect_floats if self.by_scales else expect_integers
        expect_type(scales_or_sizes, self.shape_calculation_mode, 1)
        return self.resized(data, scales_or_sizes, axes, (1, 2))

    def compute(self, data: Array, scales_or_sizes: Array, axes: Array | None = None) -> Array:
        return self.resize(data, scales_or_sizes, axes)


@register("GridSample", since=9)
class GridSample(Sampling):
    align_corners: bool = False
    mode: Literal["bilinear", "bicubic", "nearest"] = "bilinear"
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros"

    def infer(self, data: TensorInfo, grid: TensorInfo) -> TensorInfo:
        expect_floats(grid, "coordinates", 1)
        batch, channels, _, _ = expect_shape(data, (UNKNOWN,) * 4, "data", 0)
        grids, height, width, _ = expect_shape(grid, (UNKNOWN, UNKNOWN, UNKNOWN, 2), "a grid", 1)
        batch = expect_dim(grids, batch, "grids, one for each sample", 1)
        return data.with_shape((batch, channels, height, width))

    def compute(self, data: Array, grid: Array) -> Array:
        if not data.size or not grid.size:
            return np.zeros((*data.shape[:2], *grid.shape[1:3]), data.dtype)
        return run_onnx(
            "GridSample",
            data.astype(np.float32, copy=False),
            grid.astype(np.float32, copy=False),
            align_corners=int(self.align_corners),
            mode=self.mode.removeprefix("bi"),
            padding_mode=self.padding_mode,
        )[0]

    def mixed_axes(self, data: TensorInfo, *others: TensorInfo) -> Sequence[int]:
        return (2, 3)


def _new_dims(
    dims: Sequence[Dim], axes: Sequence[int], target: TensorInfo, by_scales: bool, input: int
) -> Shape:
    what = "scales" if by_scales else "sizes"
    if target.shape is not None:
        expect_rank(target, (0, 1), what, input)
        # OpenVINO ignores what is left over.
        if bounds(count := product(target.dims))[1] < len(axes):
            raise ShapeProblem(
                f"expected {len(axes)} {what}, for the axes {format_shape(axes)}, found {count}",
                input=input,
            )
    try:
        if by_scales:
            sizes = [_scaled(dims[a], scale, input) for a, scale in zip(axes, target.numbers())]
        else:
            sizes = [as_size(size, "the sizes", input) for size in target.elements()]
    except Undecided:
        sizes = [UNKNOWN] * len(axes)
    changed = dict(zip(axes, sizes))
    return tuple(changed.get(axis, dim) for axis, dim in enumerate(dims))


def _scaled(dim: Dim, scale: float, input: int) -> Dim:
    if not 0 <= scale < math.inf:
        raise ShapeProblem(f"expected positive scales, found {scale:g}", input=input)
    if float(scale).is_integer():
        return dim * int(scale)
    if not isinstance(dim, int) and (1 / scale).is_integer():
        return dim // int(1 / scale)
    factor = np.float32(scale) + _SCALE_SLACK
    low, high = (end if math.isinf(end) else int(np.float32(end) * factor) for end in bounds(dim))
    return between(low, high)


def _resample(data: Array, taps: dict[int, Taps]) -> Array:
    is_rounded = data.dtype.kind != "f" and any(t.weights is not None for t in taps.values())
    result = data.astype(np.float32) if is_rounded else data

    # Gathering along the last axis is the slowest, so it is done when the tensor is smallest.
    def turn(axis: int) -> tuple[bool, int]:
        grows = taps[axis].indices.shape[1] > data.shape[axis]
        return grows, -axis if grows else axis

    for axis in sorted(taps, key=turn):
        result = taps[axis].apply(result, axis)
    if is_rounded and data.dtype.kind in "iu":
        limits = np.iinfo(data.dtype)
        return np.rint(result).clip(limits.min, limits.max)
    return result
