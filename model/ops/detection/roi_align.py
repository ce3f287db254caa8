"""Ops that sample a grid of points in each region of interest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from ...core.dims import UNKNOWN, Dim, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, ShapeProblem
from ..base import Op
from ..checks import common_type, expect_floats, expect_integers, expect_positive, expect_shape
from ..image.bilinear import channels_last, sample, within
from ..registry import register
from .boxes import sizes

# Bounds the memory that one wild box can ask for; real boxes need a few dozen.
_MAX_SAMPLES_PER_SIDE = 4096


class RegionOp(Op):
    """The first input is a batch of feature maps, and the second lists regions in them."""

    spatial_scale: float
    is_foldable = False
    region_length: ClassVar[int] = 5

    def match(self, data: TensorInfo, regions: TensorInfo) -> tuple[Dim, Dim]:
        """The numbers of regions and of channels."""
        expect_floats(data, "feature maps", 0)
        if not self.spatial_scale > 0:
            raise AttributeProblem(
                f"expected a positive 'spatial_scale', found {self.spatial_scale:g}",
                attribute="spatial_scale",
            )
        channels = expect_shape(data, (UNKNOWN,) * 4, "feature maps", 0)[1]
        return expect_shape(regions, (UNKNOWN, self.region_length), "regions", 1)[0], channels

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return 8 * product(outputs[0].dims)

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (2, 3)


class GridOfBins(RegionOp):
    pooled_h: int
    pooled_w: int

    def pooled(self, data: TensorInfo, regions: TensorInfo) -> TensorInfo:
        expect_positive(self.pooled_h, "pooled_h")
        expect_positive(self.pooled_w, "pooled_w")
        dims = (*self.match(data, regions), self.pooled_h, self.pooled_w)
        return TensorInfo(common_type(data, regions), dims)

    def blank(self, data: Array, regions: Array) -> Array:
        return np.zeros((len(regions), data.shape[1], self.pooled_h, self.pooled_w), data.dtype)


class Aligning(GridOfBins):
    sampling_ratio: int = 0

    def infer(self, data: TensorInfo, regions: TensorInfo, batch_indices: TensorInfo) -> TensorInfo:
        result = self.pooled(data, regions)
        expect_integers(batch_indices, "batch indices", 2)
        (count,) = expect_shape(batch_indices, result.dims[:1], "batch indices", 2)
        return result.with_shape((count, *result.dims[1:]))

    def compute(self, data: Array, regions: Array, batch_indices: Array) -> Array:
        images, result = channels_last(data), self.blank(data, regions)
        for pooled, region, image in zip(result, regions, image_numbers(batch_indices, data)):
            ys, xs = self.points(region)
            values = sample(images[image], ys, xs, within(images[image], ys, xs, 1))
            if values.size:
                bins = (self.pooled_h, len(values) // self.pooled_h, self.pooled_w, -1)
                pooled[...] = self.reduce(values.reshape(*bins, len(pooled))).transpose(2, 0, 1)
        return result

    def points(self, region: Array) -> tuple[Array, Array]:
        """The y and x of the samples, which broadcast to a grid."""
        raise NotImplementedError

    def reduce(self, samples: Array) -> Array:
        return samples.mean((1, 3))

    def grid(self, start: Array, extent: Array) -> tuple[Array, Array]:
        """Evenly spread points in a box. The arguments are x,y and the result is y,x."""
        axes = []
        for first, length, bins in zip(start, extent, (self.pooled_w, self.pooled_h)):
            per_bin = self.sampling_ratio or math.ceil(np.nan_to_num(length / bins, nan=1))
            count = min(per_bin, _MAX_SAMPLES_PER_SIDE // bins + 1) * bins
            axes.append(first + (np.arange(count) + 0.5) * length / max(count, 1))
        return axes[1][:, None], axes[0]


@register("ROIAlign", since=3)
class ROIAlign(Aligning):
    mode: Literal["avg", "max"] = "avg"
    region_length = 4

    def points(self, region: Array) -> tuple[Array, Array]:
        box = region * self.spatial_scale
        return self.grid(box[:2], np.maximum(sizes(box), 1))

    def reduce(self, samples: Array) -> Array:
        return samples.max((1, 3), initial=0) if self.mode == "max" else super().reduce(samples)


@register("ROIAlign", since=9)
class ROIAlign9(ROIAlign):
    aligned_mode: Literal["asymmetric", "half_pixel_for_nn", "half_pixel"] = "asymmetric"

    def points(self, region: Array) -> tuple[Array, Array]:
        if self.aligned_mode == "asymmetric":
            return super().points(region)
        box = (region + 0.5 * (self.aligned_mode == "half_pixel")) * self.spatial_scale - 0.5
        return self.grid(box[:2], sizes(box))


@register("ROIAlignRotated", since=15)
class ROIAlignRotated(Aligning):
    """A region is its center, its size and an angle in radians."""

    clockwise_mode: bool = False

    def points(self, region: Array) -> tuple[Array, Array]:
        (x, y), extent = region[:2] * self.spatial_scale - 0.5, region[2:4] * self.spatial_scale
        angle = -region[4] if self.clockwise_mode else region[4]
        ys, xs = self.grid(-extent / 2, extent)
        cosine, sine = np.cos(angle), np.sin(angle)
        return y + ys * cosine - xs * sine, x + ys * sine + xs * cosine


def image_numbers(column: Array, data: Array) -> list[int]:
    """The image of each region, up to the -1 with which a Proposal ends its list."""
    numbers = column[np.logical_and.accumulate(column != -1)]
    if len(wrong := numbers[~((numbers >= 0) & (numbers < len(data)))]):
        raise ShapeProblem(
            f"expected regions of images 0 to {len(data) - 1}, found one of image {wrong[0]:g}"
        )
    return numbers.astype(int).tolist()
