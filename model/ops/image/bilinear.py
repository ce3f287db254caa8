"""Reads an image between its pixels. Images are [H,W,C], so that one read fetches all channels."""

from __future__ import annotations

import numpy as np

from ...core.dtypes import Array


def channels_last(images: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(images, -3, -1))


def sample(image: Array, ys: Array, xs: Array, is_inside: Array | bool = True) -> Array:
    """The channels at each point. A point is moved onto the image, or is 0 unless `is_inside`."""
    height, width = image.shape[:2]
    (top, bottom, down), (left, right, across) = _neighbors(ys, height), _neighbors(xs, width)
    upper = _blend(image[top, left], image[top, right], across)
    lower = _blend(image[bottom, left], image[bottom, right], across)
    values = _blend(upper, lower, down)
    values[~np.broadcast_to(is_inside, values.shape[:-1])] = 0
    return values


def within(image: Array, ys: Array, xs: Array, margin: float) -> Array:
    """Whether each point is at most `margin` away from the outermost pixels' centers."""
    bottom, right = (size - 1 + margin for size in image.shape[:2])
    return ((ys >= -margin) & (ys <= bottom)) & ((xs >= -margin) & (xs <= right))


def _neighbors(places: Array, size: int) -> tuple[Array, Array, Array]:
    places = places.clip(0, size - 1)
    first = np.nan_to_num(places).astype(np.intp)
    return first, np.minimum(first + 1, size - 1), (places - first).astype(np.float32)[..., None]


def _blend(first: Array, second: Array, share: Array) -> Array:
    """Overwrites both arrays."""
    first *= 1 - share
    second *= share
    first += second
    return first
