"""DeformableConvolution: each tap of the kernel reads where a learned offset sends it."""

from __future__ import annotations

import numpy as np

from ...core.dims import UNKNOWN
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..checks import common_type, expect_positive, expect_shape
from ..image.bilinear import channels_last, sample, within
from ..registry import register
from .convolution import Filtering


class Deforming(Filtering):
    group: int = 1
    deformable_group: int = 1
    weights_input = 2

    def deformed(
        self, data: TensorInfo, offsets: TensorInfo, weights: TensorInfo, mask: TensorInfo | None
    ) -> TensorInfo:
        made, taken, *kernel = expect_shape(weights, (UNKNOWN,) * 4, "weights", 2)
        for attribute, channels in (("group", made), ("deformable_group", taken * self.group)):
            expect_positive(groups := getattr(self, attribute), attribute)
            if isinstance(channels, int) and channels % groups:
                raise ShapeProblem(
                    f"expected channels that divide into {groups} groups, found {channels}",
                    attribute=attribute,
                )
        wanted = (UNKNOWN, taken * self.group, UNKNOWN, UNKNOWN)
        batch, _, *sizes = expect_shape(data, wanted, "data", 0)
        sizes = self.slide(tuple(sizes), tuple(kernel))
        taps = self.deformable_group * kernel[0] * kernel[1]
        batch, _, *sizes = expect_shape(offsets, (batch, 2 * taps, *sizes), "offsets", 1)
        if mask is not None:
            expect_shape(mask, (batch, taps, *sizes), "a mask", 3)
        return TensorInfo(common_type(data, offsets, weights, mask), (batch, made, *sizes))

    def deform(
        self, data: Array, offsets: Array, weights: Array, mask: Array | None, fades: bool
    ) -> Array:
        """With `fades`, the image is surrounded by zeros; without, it ends at its edge."""
        rows, columns = self.windows(data.shape[2:], weights.shape[2:])
        grid = (rows.kernel, columns.kernel, rows.positions, columns.positions)
        tap_y, tap_x, y, x = np.indices(grid, sparse=True)
        moves = offsets.reshape(len(data), self.deformable_group, *grid[:2], 2, *grid[2:])
        ys = moves[..., 0, :, :] + (y * rows.stride + tap_y * rows.dilation - rows.before)
        xs = moves[..., 1, :, :] + (x * columns.stride + tap_x * columns.dilation - columns.before)
        result = np.zeros((len(data), len(weights), *grid[2:]), np.float32)
        filters = weights.reshape(self.group, len(weights) // self.group, -1)
        for index, image in enumerate(channels_last(data.astype(np.float32, copy=False))):
            parts = zip(np.split(image, self.deformable_group, -1), ys[index], xs[index])
            taps = np.stack([_read(*part, fades) for part in parts])
            if mask is not None:
                taps *= mask[index].reshape(*taps.shape[:-1], 1)
            patches = np.moveaxis(taps, -1, 1).reshape(self.group, filters.shape[2], -1)
            result[index] = (filters @ patches).reshape(result.shape[1:])
        return result


@register("DeformableConvolution")
class DeformableConvolution(Deforming):
    def infer(self, data: TensorInfo, offsets: TensorInfo, weights: TensorInfo) -> TensorInfo:
        return self.deformed(data, offsets, weights, None)

    def compute(self, data: Array, offsets: Array, weights: Array) -> Array:
        return self.deform(data, offsets, weights, None, fades=False)


@register("DeformableConvolution", since=8)
class DeformableConvolution8(Deforming):
    bilinear_interpolation_pad: bool = False

    def infer(
        self,
        data: TensorInfo,
        offsets: TensorInfo,
        weights: TensorInfo,
        mask: TensorInfo | None = None,
    ) -> TensorInfo:
        return self.deformed(data, offsets, weights, mask)

    def compute(
        self, data: Array, offsets: Array, weights: Array, mask: Array | None = None
    ) -> Array:
        return self.deform(data, offsets, weights, mask, self.bilinear_interpolation_pad)


def _read(image: Array, ys: Array, xs: Array, fades: bool) -> Array:
    if fades:
        return sample(np.pad(image, [(1, 1), (1, 1), (0, 0)]), ys + 1, xs + 1)
    return sample(image, ys, xs, within(image, np.floor(ys), np.floor(xs), 0))
