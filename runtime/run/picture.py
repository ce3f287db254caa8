"""Reduces a tensor to what a screen can show: a histogram, and a page of feature maps."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...model.core.dtypes import Array
from ..worker.protocol import message
from .statistics import Statistics, summarize

_BINS = 64
_CHANNELS_PER_PAGE = 32
_PIXELS_PER_PAGE = 32 * 96 * 96
_MAX_PIXELS_ALONG = 512


@message
@dataclass(frozen=True)
class Framing:
    """Which part of the tensor to show. Numbers out of range give the nearest part."""

    sample: int = 0
    page: int = 0
    channels_last: bool = False
    worst_first: bool | None = False
    """None starts with the sample and the channels that hold NaN or Inf, if any do."""


@message
@dataclass(frozen=True)
class PictureSide:
    title: str
    statistics: Statistics
    low: float
    high: float
    counts: Sequence[int]
    """The finite values of the whole tensor, in bins of equal width from `low` to `high`."""
    maps: bytes
    """Little-endian float32, by channel, row and column."""


@message
@dataclass(frozen=True)
class Picture:
    framing: Framing
    has_channel_axis: bool
    samples: int
    pages: int
    channel_count: int
    channels: Sequence[int]
    height: int
    width: int
    step: tuple[int, int]
    """The rows and columns that one pixel stands for."""
    sides: Sequence[PictureSide]
    row_tokens: Sequence[str] = ()
    column_tokens: Sequence[str] = ()
    """One for each pixel, where the axis runs along a text."""


def take_picture(
    tensors: Mapping[str, Array], framing: Framing, texts: Sequence[Sequence[str]] = ()
) -> Picture:
    """`tensors` has one array by its title; or two of one shape, whose difference is then added.

    An axis that is as long as one of the `texts` is labelled with its tokens.
    """
    arrays = list(tensors.values())
    limits = [_limits(*arrays)] * len(arrays)
    if len(arrays) == 2:
        arrays.append(_difference(*arrays))
        limits.append(_limits(arrays[-1]))
    stacks = [_as_maps(array, framing.channels_last) for array in arrays]
    samples, count, height, width = stacks[0].shape
    if framing.worst_first is None:
        faulty = np.flatnonzero(~np.isfinite(stacks[0]).all(axis=(1, 2, 3)))
        first = framing.sample or int(next(iter(faulty), 0))
        framing = replace(framing, sample=first, worst_first=bool(faulty.size))
    pages = -(-count // _CHANNELS_PER_PAGE)
    sample, page = min(max(framing.sample, 0), samples - 1), min(max(framing.page, 0), pages - 1)

    order = np.arange(count)
    if framing.worst_first:
        # Where both sides have the same Inf, their difference does not show it.
        order = _by_badness(np.where(np.isfinite(stacks[0][sample]), stacks[-1][sample], np.nan))
    channels = order[page * _CHANNELS_PER_PAGE :][:_CHANNELS_PER_PAGE]
    room = min(math.isqrt(_PIXELS_PER_PAGE // len(channels)), _MAX_PIXELS_ALONG)
    step = -(-height // room), -(-width // room)
    pictures = [_shrunk(stack[sample][channels], step) for stack in stacks]
    sides = [
        PictureSide(title, summarize(array), *ends, _histogram(array, *ends), maps.tobytes())
        for title, array, ends, maps in zip([*tensors, "difference"], arrays, limits, pictures)
    ]
    return Picture(
        Framing(sample, page, framing.channels_last, framing.worst_first),
        arrays[0].ndim >= 4,
        samples,
        pages,
        count,
        channels.tolist(),
        pictures[0].shape[1],
        pictures[0].shape[2],
        step,
        sides,
        _tokens(texts, height if arrays[0].ndim > 2 or width > height > 1 else 0)[:: step[0]],
        _tokens(texts, width if width > 1 or arrays[0].size == 1 else 0)[:: step[1]],
    )


def _tokens(texts: Sequence[Sequence[str]], size: int) -> Sequence[str]:
    return next((text for text in texts if len(text) == size), ())


def _as_maps(array: Array, channels_last: bool) -> Array:
    """As [sample, channel, row, column]. The slices of a volume go one below the other."""
    if array.ndim < 4:
        return array.reshape((1,) * (4 - array.ndim) + array.shape)
    array = np.moveaxis(array, -1, 1) if channels_last else array
    samples, count, *space = array.shape
    if math.prod(space) == 1:
        return array.reshape(samples, 1, 1, count)
    return array.reshape(samples, count, -1, space[-1])


def _difference(own: Array, other: Array) -> Array:
    """Where both sides have the same NaN or Inf, they do not differ."""
    is_same = (own == other) | (np.isnan(own) & np.isnan(other))
    with np.errstate(all="ignore"):
        return np.where(is_same, 0, np.subtract(own, other, dtype=np.float64))


def _limits(*arrays: Array) -> tuple[float, float]:
    found = [summarize(array) for array in arrays]
    ends = [end for each in found for end in (each.min, each.max) if end is not None]
    return min(ends, default=0.0), max(ends, default=0.0)


def _histogram(array: Array, low: float, high: float) -> list[int]:
    values = array[np.isfinite(array)].astype(np.float64)
    width = high / _BINS - low / _BINS
    bins = values / width - low / width if width else np.full(values.size, _BINS // 2)
    return np.bincount(bins.clip(0, _BINS - 1).astype(np.intp), minlength=_BINS).tolist()


def _by_badness(maps: Array) -> Array:
    """The channels with the most NaN and Inf first, then those with the largest values."""
    is_finite = np.isfinite(maps)
    largest = np.abs(np.where(is_finite, maps, 0).astype(np.float64)).max(axis=(1, 2))
    return np.lexsort((-largest, is_finite.sum(axis=(1, 2))))


def _shrunk(maps: Array, step: tuple[int, int]) -> Array:
    """Each block becomes its extreme value, so that a single NaN or spike stays in sight."""
    most = np.finfo(np.float32).max
    high = low = maps.astype(np.float64)
    for axis, size in enumerate(step, 1):
        starts = np.arange(0, maps.shape[axis], size)
        high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    extreme = np.where(-low > high, low, high)
    return np.where(np.isfinite(extreme), extreme.clip(-most, most), extreme).astype("<f4")
