"""Arithmetic on boxes that the detection ops share. A box is its last axis: two corners."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...core.dtypes import Array

Overlaps: TypeAlias = Callable[[Array, Array], Array]

# Candidates are compared a block at a time, as most searches end long before the last one.
_BLOCK = 256


def overlaps(first: Array, second: Array, extra: int = 0) -> Array:
    """Intersection over union of every pair. `extra` is 1 where both end pixels count."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width, height = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    shared = np.where((width >= 0) & (height >= 0), (width + extra) * (height + extra), 0)
    return share_of_union(shared, areas(first, extra), areas(second, extra))


def share_of_union(shared: Array, first_areas: Array, second_areas: Array) -> Array:
    union = first_areas[:, None] + second_areas - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=(shared > 0) & (union > 0))


def sizes(boxes: Array, extra: int = 0) -> Array:
    return boxes[..., 2:] - boxes[..., :2] + extra


def areas(boxes: Array, extra: int = 0) -> Array:
    return sizes(boxes, extra).prod(-1)


def from_centers(centers: Array, extents: Array) -> Array:
    return np.concatenate([centers - extents / 2, centers + extents / 2], -1)


def shifted(anchors: Array, deltas: Array, extra: int = 0, max_growth: float = math.inf) -> Array:
    """Moves the centers by a share of the sizes, and grows the sizes by a logarithm."""
    extents = sizes(anchors, extra)
    centers = deltas[..., :2] * extents + (anchors[..., :2] + extents / 2)
    return from_centers(centers, np.exp(np.minimum(deltas[..., 2:], max_growth)) * extents)


def best_first(scores: Array, eligible: Array | None = None, limit: int = -1) -> Array:
    """Indices by falling score; of equals the earlier comes first. A negative limit is none."""
    indices = np.arange(len(scores)) if eligible is None else np.flatnonzero(eligible)
    order = indices[np.argsort(-scores[indices], kind="stable")]
    return order if limit < 0 else order[:limit]


def suppress(
    boxes: Array,
    order: Array,
    threshold: float,
    *,
    limit: int = -1,
    measure: Overlaps = overlaps,
    inclusive: bool = False,
    eta: float = 1,
) -> Array:
    """Those of the indices `order` whose box overlaps no earlier survivor by over `threshold`.

    With `inclusive`, reaching the threshold is enough. Each survivor multiplies a threshold
    that is above one half by `eta`.
    """
    kept: list[int] = []
    bar = np.float32(threshold)
    for start in range(0, len(order), _BLOCK):
        indices = order[start : start + _BLOCK]
        block = boxes[indices]
        worst = measure(boxes[kept], block).max(0, initial=-math.inf)
        for position, row in enumerate(measure(block, block)):
            if len(kept) == limit:
                return np.array(kept, np.int64)
            if worst[position] > bar or (inclusive and worst[position] == bar):
                continue
            kept.append(indices[position])
            np.maximum(worst, row, out=worst)
            if eta < 1 and bar > 0.5:
                bar *= np.float32(eta)
    return np.array(kept, np.int64)


def filled(rows: Array, count: int, value: float = 0) -> Array:
    """Exactly `count` rows: the first of `rows`, then rows of `value`."""
    result = np.full((count, *rows.shape[1:]), value, rows.dtype)
    result[: len(rows)] = rows[:count]
    return result


def rotated_overlaps(first: Array, second: Array) -> Array:
    """As `overlaps`, for boxes given as center, size and clockwise angle in radians."""
    shared = np.zeros((len(first), len(second)))
    reach = [np.hypot(boxes[:, 2], boxes[:, 3]) / 2 for boxes in (first, second)]
    distance = np.linalg.norm(first[:, None, :2] - second[:, :2], axis=-1)
    rows, columns = np.nonzero(distance <= reach[0][:, None] + reach[1])
    shared[rows, columns] = _rotated_intersections(first[rows], second[columns])
    return share_of_union(shared, first[:, 2] * first[:, 3], second[:, 2] * second[:, 3])


def _rotated_intersections(first: Array, second: Array) -> Array:
    """Points are complex numbers, seen from the second box, whose sides then follow the axes."""
    (x, y, width, height, angle), other = first.T.astype(float), second.T.astype(float)
    corners = (
        np.outer(width, [-0.5, 0.5, 0.5, -0.5]) + np.outer(height, [-0.5, -0.5, 0.5, 0.5]) * 1j
    )
    offset = x - other[0] + (y - other[1]) * 1j
    corners = corners * np.exp(1j * angle)[:, None] + offset[:, None]
    corners = (corners * np.exp(-1j * other[4])[:, None])[..., None]
    edges = np.roll(corners, -1, 1) - corners
    half_width, half_height = np.abs(other[2:4, :, None, None]) / 2
    # Squeezing the outline into the other box leaves an outline of just the shared part. An
    # edge bends where it crosses a side's line, so it is cut there first.
    with np.errstate(divide="ignore", invalid="ignore"):
        cuts = [(side - corners.real) / edges.real for side in (-half_width, half_width)]
        cuts += [(side - corners.imag) / edges.imag for side in (-half_height, half_height)]
    shares = np.nan_to_num(np.concatenate([np.zeros(corners.shape), *cuts], -1)).clip(0, 1)
    points = corners + edges * np.sort(shares, -1)
    xs = points.real.clip(-half_width, half_width).reshape(-1, 20)
    ys = points.imag.clip(-half_height, half_height).reshape(-1, 20)
    return np.abs((xs * np.roll(ys, -1, 1) - ys * np.roll(xs, -1, 1)).sum(1)) / 2
