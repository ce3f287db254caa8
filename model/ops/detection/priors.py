"""Ops that lay the same few boxes on every cell of a grid."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...core.attributes import Floats
from ...core.dims import UNKNOWN, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, Undecided
from ..base import Op
from ..checks import as_size, expect_integers, expect_shape
from ..registry import register
from .boxes import filled, from_centers

_DEFAULT_VARIANCE = 0.1
# Boxes of a fixed size may not begin before the image or end after it.
_INNER_LIMITS = (0, 0, -math.inf, -math.inf), (math.inf, math.inf, 1, 1)


class Priors(Op):
    """The output's first row holds the boxes, as shares of the image; the second, variances."""

    step: float = 0.0
    offset: float = 0.0
    variance: Floats = ()
    is_foldable = False

    def described(self, grid_size: TensorInfo, image_size: TensorInfo, count: int) -> TensorInfo:
        for index, (info, what) in enumerate([(grid_size, "grid"), (image_size, "image")]):
            expect_integers(info, f"the {what}'s size", index)
            expect_shape(info, (2,), f"the {what}'s height and width in a tensor", index)
        if len(self.variance) not in (0, 1, 4):
            raise AttributeProblem(
                f"expected 1 or 4 values in 'variance', found {len(self.variance)}",
                attribute="variance",
            )
        try:
            cells = product(as_size(size, "the grid's size", 0) for size in grid_size.elements())
        except Undecided:
            cells = UNKNOWN
        return TensorInfo("f32", (2, 4 * count * cells))

    def with_variances(self, boxes: Array, clip: bool) -> Array:
        variances = np.broadcast_to(self.variance or _DEFAULT_VARIANCE, boxes.shape)
        return np.stack([(boxes.clip(0, 1) if clip else boxes).ravel(), variances.ravel()])


@register("PriorBox")
class PriorBox(Priors):
    min_size: Floats = ()
    max_size: Floats = ()
    aspect_ratio: Floats = ()
    density: Floats = ()
    fixed_ratio: Floats = ()
    fixed_size: Floats = ()
    clip: bool = False
    flip: bool = False
    scale_all_sizes: bool = True
    """When false, as in MXNet, sizes and the step are shares of the image's height."""

    def infer(self, grid_size: TensorInfo, image_size: TensorInfo) -> TensorInfo:
        for attribute in ("aspect_ratio", "fixed_ratio", "density"):
            if not all(0 < value < math.inf for value in getattr(self, attribute)):
                found = self.spelled()[attribute]
                raise AttributeProblem(
                    f"expected positive numbers in '{attribute}', found {found}",
                    attribute=attribute,
                )
        return self.described(grid_size, image_size, self.boxes_per_cell())

    def compute(self, grid_size: Array, image_size: Array) -> Array:
        unit = 1 if self.scale_all_sizes else int(image_size[0])
        step = self.step * unit
        if self.step == -1 and not self.scale_all_sizes:
            step = unit / grid_size[0]
        if step:
            centers = cell_centers(grid_size, (step, step), self.offset)
        else:
            centers = cell_centers(grid_size, (image_size / grid_size)[::-1], 0.5)
        dense = np.reshape(list(self._dense_boxes()), (-1, 4))
        extents = np.reshape(list(self._extents(unit)), (-1, 2))
        image = np.tile(image_size[::-1], 2)
        parts = [
            ((centers + from_centers(dense[:, :2], dense[:, 2:])) / image).clip(*_INNER_LIMITS),
            (centers + from_centers(np.zeros(2), extents)) / image,
        ]
        boxes = np.concatenate(parts, 1).reshape(-1, 4)
        return self.with_variances(filled(boxes, len(centers) * self.boxes_per_cell()), self.clip)

    def boxes_per_cell(self) -> int:
        ratios = len(self._ratios())
        if self.fixed_size:
            count = ratios * len(self.fixed_size)
        elif self.scale_all_sizes:
            count = ratios * len(self.min_size) + len(self.max_size)
        else:
            count = ratios + len(self.min_size) - 1
        copies = sum(int(density) ** 2 - 1 for density in self.density)
        return count + (len(self.fixed_ratio) or ratios) * copies

    def lists_max_size_first(self) -> bool:
        return True

    def _ratios(self) -> list[float]:
        """The distinct aspect ratios, starting with 1."""
        ratios = [1.0]
        for ratio in self.aspect_ratio:
            for each in (ratio, 1 / ratio) if self.flip else (ratio,):
                if all(abs(each - known) >= 1e-6 for known in ratios):
                    ratios.append(each)
        return ratios

    def _dense_boxes(self) -> Iterator[Floats]:
        """The center, relative to the cell's, and the extents of each box of a fixed size."""
        for size, density in zip(self.fixed_size, map(int, self.density)):
            gap = size // density
            shifts = [(gap - int(size)) / 2 + gap * index for index in range(density)]
            for ratio in self.fixed_ratio or self._ratios():
                yield from ((x, y, *_stretched(size, ratio)) for y in shifts for x in shifts)

    def _extents(self, unit: int) -> Iterator[Floats]:
        sizes = [size * unit for size in self.min_size]
        for index, size in enumerate(sizes):
            larger = [_stretched(math.sqrt(size * most), 1) for most in self.max_size[index:][:1]]
            base = size if self.scale_all_sizes else sizes[0]
            has_ratios = self.scale_all_sizes or index == len(sizes) - 1
            oblong = [_stretched(base, ratio) for ratio in self._ratios()[1:] if has_ratios]
            yield size, size
            yield from larger + oblong if self.lists_max_size_first() else oblong + larger


@register("PriorBox", since=8)
class PriorBox8(PriorBox):
    min_max_aspect_ratios_order: bool = True

    def lists_max_size_first(self) -> bool:
        return self.min_max_aspect_ratios_order


@register("PriorBoxClustered")
class PriorBoxClustered(Priors):
    width: Floats
    height: Floats
    clip: bool = True
    step_w: float = 0.0
    step_h: float = 0.0

    def infer(self, grid_size: TensorInfo, image_size: TensorInfo) -> TensorInfo:
        if len(self.width) != len(self.height):
            raise AttributeProblem(
                f"expected as many heights as widths ({len(self.width)}), found {len(self.height)}",
                attribute="height",
            )
        return self.described(grid_size, image_size, len(self.width))

    def compute(self, grid_size: Array, image_size: Array) -> Array:
        steps = (self.step_w or self.step, self.step_h or self.step)
        even = (image_size / grid_size)[::-1]
        centers = cell_centers(grid_size, steps if any(steps) else even, self.offset)
        boxes = centers + from_centers(np.zeros(2), np.transpose([self.width, self.height]))
        return self.with_variances(boxes / np.tile(image_size[::-1], 2), self.clip)


def cell_centers(grid_size: Array | Floats, steps: Array | Floats, offset: float) -> Array:
    """For each cell, row by row, the [1,4] shift x,y,x,y. `steps` is x,y; the size, h,w."""
    rows, columns = np.indices([int(size) for size in grid_size]).reshape(2, -1, 1)
    return np.tile((np.stack([columns, rows], -1) + offset) * np.asarray(steps), 2)


def _stretched(size: float, ratio: float) -> Floats:
    return size * math.sqrt(ratio), size / math.sqrt(ratio)
