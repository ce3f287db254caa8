"""What a tensor's values look like, in a few numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from ...model.core.dtypes import Array, dtype_of

HISTOGRAM_BINS = 16
# Small enough to stay in the processor's cache through every pass.
_CHUNK = 1 << 16
# Sums of so few float32 values are good to six digits.
_ROW = 1 << 10
# From where it pays, to the longest row that an image of Pillow's can have.
_QUICK_SIZES = range(8 * _ROW, 2**30)
_ONES = np.ones(_ROW, np.float32)
# The number of a value's bin. The maximum gets one of its own, until `_closed`.
_CODES = HISTOGRAM_BINS + 1
_EDGES = np.linspace(0, 1, HISTOGRAM_BINS + 1)

_Distribution = tuple[float, float, tuple[int, ...]]
"""The mean, the standard deviation and the histogram."""


@dataclass(frozen=True)
class Statistics:
    """`min`, `max`, `mean`, `std` and the histogram cover the finite values; None without any."""

    shape: tuple[int, ...]
    dtype: str
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    nan: int = 0
    inf: int = 0
    zeros: int = 0
    histogram: tuple[int, ...] = ()
    """Counts in bins of equal width from `min` to `max`; one bin when those are equal."""
    pooled: int = 0
    """How many values there were, if they are those of several runs. `shape` is the first's."""

    @property
    def size(self) -> int:
        return self.pooled or math.prod(self.shape)

    @property
    def finite(self) -> int:
        return sum(self.histogram)


def summarize(array: Array, dtype: str | None = None) -> Statistics:
    dtype = dtype or dtype_of(array)
    if not array.size or dtype == "string":
        return Statistics(array.shape, dtype)
    values = array.ravel(order="K")
    if values.dtype.kind not in "iu" and values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float32)
    low, high, nan, inf = float(values.min()), float(values.max()), 0, 0
    if not (math.isfinite(low) and math.isfinite(high)):
        nan = int(np.count_nonzero(np.isnan(values)))
        values = values[np.isfinite(values)]
        inf = array.size - values.size - nan
        if not values.size:
            return Statistics(array.shape, dtype, nan=nan, inf=inf)
        low, high = float(values.min()), float(values.max())
    zeros = int(np.count_nonzero(values == 0)) if low <= 0 <= high else 0
    if high / HISTOGRAM_BINS == low / HISTOGRAM_BINS:
        mean, std, histogram = low, 0.0, (values.size,)
    else:
        quick = _quick_distribution(values, low, high)
        mean, std, histogram = quick or _distribution(values, low, high)
    return Statistics(array.shape, dtype, low, high, mean, std, nan, inf, zeros, histogram)


def pool(a: Statistics, b: Statistics) -> Statistics:
    """Of the values of both. Only the histogram is not exact: a bin's values are spread evenly."""
    counts = {"nan": a.nan + b.nan, "inf": a.inf + b.inf, "zeros": a.zeros + b.zeros}
    whole = replace(a if a.finite else b, shape=a.shape, pooled=a.size + b.size, **counts)
    if not (a.finite and b.finite):
        return whole
    (low_a, high_a, mean_a, std_a), (low_b, high_b, mean_b, std_b) = map(_moments, (a, b))
    low, high, share = min(low_a, low_b), max(high_a, high_b), b.finite / (a.finite + b.finite)
    between = (mean_b - mean_a) * math.sqrt(share * (1 - share))
    return replace(
        whole,
        min=low,
        max=high,
        mean=mean_a * (1 - share) + mean_b * share,
        std=math.hypot(std_a * math.sqrt(1 - share), std_b * math.sqrt(share), between),
        histogram=tuple((_rebinned(a, low, high) + _rebinned(b, low, high)).tolist()),
    )


def rms(values: Array) -> float:
    """The root of the mean square."""
    flat = values.ravel().astype(np.float64, copy=False)
    return math.sqrt(float(np.einsum("i,i", flat, flat)) / max(flat.size, 1))


def _moments(statistics: Statistics) -> list[float]:
    return [x or 0.0 for x in (statistics.min, statistics.max, statistics.mean, statistics.std)]


def _rebinned(statistics: Statistics, low: float, high: float) -> Array:
    if low == high:
        return np.array([statistics.finite])
    first, last = _moments(statistics)[:2]
    inner = (low * (1 - _EDGES) + high * _EDGES)[1:-1]
    if first == last:
        below = np.where(inner > first, statistics.finite, 0)
    else:
        shares = _EDGES if len(statistics.histogram) > 1 else _EDGES[::HISTOGRAM_BINS]
        edges = first * (1 - shares) + last * shares
        below = np.interp(inner, edges, [0, *accumulate(statistics.histogram)])
    counts = np.array([0, *map(round, below.tolist()), statistics.finite])
    return counts[1:] - counts[:-1]


def _quick_distribution(values: Array, low: float, high: float) -> _Distribution | None:
    """In float32; None where that would overflow or cancel, or would not pay."""
    if values.dtype != np.float32 or values.size not in _QUICK_SIZES:
        return None
    if not 1e-12 < max(-low, high) < 1e12:
        return None
    whole = values.size - values.size % _ROW
    rows, rest = values[:whole].reshape(-1, _ROW), values[whole:].astype(np.float64)
    mean = float(np.vecdot(rows, _ONES).sum(dtype=np.float64) + rest.sum()) / values.size
    power = float(np.vecdot(rows, rows).sum(dtype=np.float64) + rest @ rest) / values.size
    if mean**2 > 0.9 * power:
        return None
    return mean, math.sqrt(power - mean**2), _quick_histogram(values, low, high)


def _quick_histogram(values: Array, low: float, high: float) -> tuple[int, ...]:
    scale = np.float32(HISTOGRAM_BINS / (high - low))
    codes = np.empty(values.size, np.uint8)
    for start in range(0, values.size, _CHUNK):
        scaled = values[start : start + _CHUNK] - low
        scaled *= scale
        codes[start : start + _CHUNK] = scaled
    return _closed(_count_codes(codes))


def _count_codes(codes: Array) -> Array:
    """As `np.bincount`, in a third of the time: Pillow counts four channels side by side."""
    from PIL import Image

    pixels = codes.size // 4
    channels = Image.frombuffer("RGBA", (pixels, 1), codes, "raw", "RGBA", 0, 1).histogram()
    counts = [sum(channels[code::256]) for code in range(_CODES)]
    return counts + np.bincount(codes[4 * pixels :], minlength=_CODES)


def _closed(counts: Array) -> tuple[int, ...]:
    """The maximum belongs to the last bin."""
    counts[-2] += counts[-1]
    return tuple(counts[:-1].tolist())


def _distribution(values: Array, low: float, high: float) -> _Distribution:
    width = high / HISTOGRAM_BINS - low / HISTOGRAM_BINS
    # Measured in bins from the minimum, no sum can overflow or cancel.
    total = squares = 0.0
    counts = np.zeros(_CODES, np.int64)
    for start in range(0, values.size, _CHUNK):
        scaled = values[start : start + _CHUNK].astype(np.float64)
        scaled /= width
        scaled -= low / width
        total += float(scaled.sum())
        squares += float(np.einsum("i,i", scaled, scaled))
        bins = np.minimum(scaled, HISTOGRAM_BINS, out=scaled).astype(np.intp)
        counts += np.bincount(bins, minlength=_CODES)
    centre = total / values.size
    spread = math.sqrt(max(squares / values.size - centre**2, 0))
    return (low / width + centre) * width, spread * width, _closed(counts)
