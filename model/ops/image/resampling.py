"""The arithmetic of resizing. Every mode works on one axis at a time, as a weighted gather."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ...core.dtypes import Array

Transformation: TypeAlias = Literal[
    "half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"
]
NearestMode: TypeAlias = Literal[
    "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"
]
Filter: TypeAlias = Callable[[Array], Array]


class Stretch(NamedTuple):
    """What happens to one axis."""

    old: int
    new: int
    scale: float

    def sources(self, transformation: Transformation) -> Array:
        """Where each new position lies in the input. Ties fall as in OpenVINO only in float32."""
        places, scale = np.arange(self.new, dtype=np.float32), np.float32(self.scale)
        if self.old == self.new or scale == 1:
            return places
        if self.new == 1 and transformation in ("pytorch_half_pixel", "align_corners"):
            return places
        if transformation == "align_corners":
            return places * (np.float32(self.old - 1) / np.float32(self.new - 1))
        if transformation == "asymmetric":
            return places / scale
        centers = (places + 0.5) / scale
        return centers if transformation == "tf_half_pixel_for_nn" else centers - 0.5


class Taps(NamedTuple):
    """One row for each element that a new position is made from."""

    indices: Array
    weights: Array | None = None

    def apply(self, data: Array, axis: int) -> Array:
        """Indices beyond an edge stand for the edge."""
        parts = (data.take(row.astype(np.intp), axis, mode="clip") for row in self.indices)
        total = next(parts)
        if self.weights is not None:
            weights = self.weights.astype(data.dtype)[..., *[None] * (data.ndim - axis - 1)]
            total *= weights[0]
            for part, weight in zip(parts, weights[1:]):
                part *= weight
                total += part
        return total


def nearest(sources: Array, mode: NearestMode, shrinks: bool) -> Taps:
    if mode == "round_prefer_floor":
        indices = np.ceil(sources.astype(np.float64) - 0.5)
    elif mode == "round_prefer_ceil":
        indices = np.floor(sources.astype(np.float64) + 0.5)
    elif mode == "ceil" or (mode == "simple" and shrinks):
        indices = np.ceil(sources)
    else:
        indices = np.floor(sources)
    return Taps(indices[None])


def clamped(sources: Array, shape: Filter, radius: int) -> Taps:
    """A filter that sees the edges repeated."""
    indices = np.floor(sources) + np.arange(1 - radius, radius + 1)[:, None]
    return Taps(indices, shape(np.abs(indices - sources)))


def normalized(sources: Array, size: int, shape: Filter, radius: int, width: float) -> Taps:
    """A filter made `width` times wider, whose part inside the axis sums to 1."""
    indices = clamped(sources, shape, math.ceil(radius * width)).indices
    weights = shape(np.abs(indices - sources) / width) * ((indices >= 0) & (indices < size))
    total = weights.sum(0)
    return Taps(indices, weights / np.where(total == 0, 1, total))


def area(stretch: Stretch) -> Taps:
    """Each element counts by how much of it the new position covers."""
    width = stretch.old / stretch.new
    starts = np.arange(stretch.new) * width
    indices = np.floor(starts) + np.arange(math.ceil(width) + 1)[:, None]
    covered = np.minimum(indices + 1, starts + width) - np.maximum(indices, starts)
    return Taps(indices, np.maximum(covered, 0) / width)


def triangle(distance: Array) -> Array:
    return np.maximum(1 - distance, 0)


def cubic(coefficient: float) -> Filter:
    def weigh(distance: Array) -> Array:
        near = ((coefficient + 2) * distance - (coefficient + 3)) * distance**2 + 1
        far = (((distance - 5) * distance + 8) * distance - 4) * coefficient
        return np.where(distance < 1, near, np.where(distance < 2, far, 0))

    return weigh
