"""Ops that pool each region of interest into bins. A region is its image's number and a box."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...core.dims import UNKNOWN
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..checks import expect_dim, expect_positive, expect_shape
from ..image.bilinear import channels_last, sample, within
from ..registry import register
from .boxes import sizes
from .roi_align import GridOfBins, RegionOp, image_numbers


@register("ROIPooling", since=2)
class ROIPooling(GridOfBins):
    method: Literal["max", "bilinear"] = "max"

    def infer(self, data: TensorInfo, regions: TensorInfo) -> TensorInfo:
        return self.pooled(data, regions)

    def compute(self, data: Array, regions: Array) -> Array:
        images, result = channels_last(data), self.blank(data, regions)
        for pooled, box, image in zip(result, regions[:, 1:], image_numbers(regions[:, 0], data)):
            if self.method == "bilinear":
                pooled[...] = _crop(images[image], box, self.pooled_h, self.pooled_w)
                continue
            box = _nearest(box * self.spatial_scale)
            width, height = np.maximum(sizes(box, 1), 1)
            columns = _bins(0, width, self.pooled_w, box[0])
            for y, rows in enumerate(_bins(0, height, self.pooled_h, box[1])):
                for x, part in enumerate(images[image, rows, each] for each in columns):
                    pooled[:, y, x] = part.max((0, 1)) if part.size else 0
        return result


class PositionSensitive(RegionOp):
    """Each bin reads channels of its own."""

    output_dim: int
    group_size: int = 1
    spatial_bins_x: int = 1
    spatial_bins_y: int = 1

    def pooled(self, data: TensorInfo, regions: TensorInfo, bins: int) -> TensorInfo:
        expect_positive(self.output_dim, "output_dim")
        expect_positive(self.group_size, "group_size")
        count, channels = self.match(data, regions)
        what = f"channels ('output_dim' {self.output_dim} for each of {bins} bins)"
        expect_dim(channels, self.output_dim * bins, what, 0)
        return data.with_shape((count, self.output_dim, self.group_size, self.group_size))

    def check_spatial_bins(self) -> None:
        expect_positive(self.spatial_bins_x, "spatial_bins_x")
        expect_positive(self.spatial_bins_y, "spatial_bins_y")

    def blank(self, regions: Array) -> Array:
        return np.zeros((len(regions), self.output_dim, *[self.group_size] * 2), np.float32)

    def by_bin(self, data: Array) -> Array:
        """Of shape [N, bin row, bin column, H, W, output_dim]."""
        bins = (self.output_dim, self.group_size, self.group_size)
        return np.moveaxis(data.reshape(len(data), *bins, *data.shape[2:]), 1, -1)

    def placed(self, box: Array) -> tuple[Array, Array]:
        """The corner and the extent, x before y, of a box of whole pixels on the feature map."""
        box = (_nearest(box) + np.array([0, 0, 1, 1], box.dtype)) * self.spatial_scale
        return box[:2], np.maximum(sizes(box), 0.1)


@register("PSROIPooling")
class PSROIPooling(PositionSensitive):
    mode: Literal["average", "bilinear"] = "average"

    def infer(self, data: TensorInfo, regions: TensorInfo) -> TensorInfo:
        if self.mode == "average":
            return self.pooled(data, regions, self.group_size**2)
        self.check_spatial_bins()
        return self.pooled(data, regions, self.spatial_bins_x * self.spatial_bins_y)

    def compute(self, data: Array, regions: Array) -> Array:
        result = self.blank(regions)
        pool = self._average if self.mode == "average" else self._interpolate
        for pooled, box, image in zip(result, regions[:, 1:], image_numbers(regions[:, 0], data)):
            pool(data[image], box, pooled)
        return result

    def _average(self, image: Array, box: Array, pooled: Array) -> None:
        maps = self.by_bin(image[None])[0]
        columns, rows = (_bins(*axis, self.group_size) for axis in zip(*self.placed(box)))
        for y, x in np.ndindex(maps.shape[:2]):
            part = maps[y, x, rows[y], columns[x]]
            pooled[:, y, x] = part.mean((0, 1)) if part.size else 0

    def _interpolate(self, image: Array, box: Array, pooled: Array) -> None:
        box = box * self.spatial_scale
        maps = image.reshape(self.spatial_bins_y, self.spatial_bins_x, -1, *image.shape[1:])
        step = sizes(box) / np.array([self.spatial_bins_x, self.spatial_bins_y], box.dtype)
        for y, x in np.ndindex(maps.shape[:2]):
            part = np.concatenate([box[:2] + step * (x, y), box[:2] + step * (x + 1, y + 1)])
            pooled += _crop(maps[y, x].transpose(1, 2, 0), part, *pooled.shape[1:])
        pooled /= self.spatial_bins_x * self.spatial_bins_y


@register("DeformablePSROIPooling")
class DeformablePSROIPooling(PositionSensitive):
    mode: Literal["bilinear_deformable", "bilinear", "average"] = "bilinear_deformable"
    trans_std: float = 1.0
    part_size: int = 1

    def infer(
        self, data: TensorInfo, regions: TensorInfo, offsets: TensorInfo | None = None
    ) -> TensorInfo:
        self.check_spatial_bins()
        expect_positive(self.part_size, "part_size")
        if offsets is not None:
            expect_shape(offsets, (UNKNOWN,) * 4, "offsets", 2)
        return self.pooled(data, regions, self.group_size**2)

    def compute(self, data: Array, regions: Array, offsets: Array | None = None) -> Array:
        maps, result, bins = self.by_bin(data), self.blank(regions), self.group_size
        if offsets is None:
            offsets = np.zeros((len(regions), 2, self.part_size, self.part_size), np.float32)
        classes = offsets.shape[1] // 2
        if not classes or self.output_dim % classes:
            raise ShapeProblem(
                f"expected offsets for a number of classes that divides 'output_dim' "
                f"({self.output_dim}), found {classes}"
            )
        share = self.output_dim // classes
        for index, image in enumerate(image_numbers(regions[:, 0], data)):
            corner, extent = self.placed(regions[index, 1:])
            moves = offsets[index].reshape(classes, 2, self.part_size, -1) * self.trans_std
            for label, y, x in np.ndindex(classes, bins, bins):
                move = moves[label, :, y * self.part_size // bins, x * self.part_size // bins]
                start = corner - 0.5 + extent * (move + np.array([x, y]) / bins)
                channels = slice(label * share, (label + 1) * share)
                features = maps[image, y, x, ..., channels]
                result[index, channels, y, x] = self._mean(features, start, extent / bins)
        return result

    def _mean(self, features: Array, start: Array, extent: Array) -> Array:
        xs = start[0] + extent[0] * np.arange(self.spatial_bins_x) / self.spatial_bins_x
        ys = start[1] + extent[1] * np.arange(self.spatial_bins_y)[:, None] / self.spatial_bins_y
        is_inside = within(features, ys, xs, 0.5)
        return sample(features, ys, xs, is_inside).sum((0, 1)) / max(is_inside.sum(), 1)


def _nearest(numbers: Array) -> Array:
    """Halves round away from zero."""
    return np.trunc(numbers + np.copysign(np.float32(0.5), numbers))


def _bins(start: float, length: float, count: int, shift: float = 0) -> list[slice]:
    """The pixels that each of `count` equal parts touches. Ties fall as they do in float32."""
    edges = np.arange(count + 1, dtype=np.float32) * (np.float32(length) / count) + start
    firsts, ends = np.floor(edges[:-1]) + shift, np.ceil(edges[1:]) + shift
    return [slice(max(int(first), 0), max(int(end), 0)) for first, end in zip(firsts, ends)]


def _crop(image: Array, box: Array, height: int, width: int) -> Array:
    """[C,height,width] points from corner to corner of a box given in shares of the image."""
    ys, xs = (
        (np.linspace(first, last, count) if count > 1 else np.array([first + last]) / 2)
        * (size - 1)
        for first, last, count, size in zip(box[1::-1], box[:1:-1], (height, width), image.shape)
    )
    return sample(image, ys[:, None], xs, within(image, ys[:, None], xs, 0)).transpose(2, 0, 1)
