"""How far apart two tensors of one shape are."""

from __future__ import annotations

import math

import numpy as np

from ...model.dtypes import Array
from ..statistics import rms
from .messages import Mark, Metrics, OutputCheck

# A lone score may lie near zero by chance, which says nothing about its scale.
_FEW_VALUES = 4
_LEAST_SCALE_OF_FEW = 0.1
# A few wrong values vanish in the L2 of a large tensor, so the worst one counts too, at a discount.
_PEAK_WEIGHT = 0.25


def relative_error(one: Array, other: Array) -> float:
    """The figure that limits are set on: 0 for equal tensors, about 1 for unrelated ones.

    It is infinite if the shapes, or the places of NaN and Inf, differ.
    """
    if one.shape != other.shape:
        return math.inf
    if np.array_equal(one, other):
        return 0.0
    one, other, mismatched = _finite_parts(one, other)
    if mismatched:
        return math.inf
    difference = one - other
    if not difference.any():
        return 0.0
    floor = _LEAST_SCALE_OF_FEW if one.size <= _FEW_VALUES else 0.0
    peak, typical = max(_peak(one), _peak(other), floor), max(rms(one), rms(other), floor)
    return max(_PEAK_WEIGHT * _peak(difference) / peak, rms(difference) / (typical or peak))


def is_reordered(one: Array, other: Array, limit: float) -> bool:
    """Whether two tensors that differ hold the same values."""
    in_order = relative_error(np.sort(one, axis=None), np.sort(other, axis=None))
    # Two large samples of one distribution look alike too, but not this much.
    return in_order <= min(limit, 0.1 / math.sqrt(max(one.size, 1)) + limit / 10)


def measure(reference: Array, candidate: Array) -> Metrics:
    expected, actual, mismatched = _finite_parts(reference, candidate)
    difference = np.abs(expected - actual)
    size, other_size, error = rms(expected), rms(actual), rms(difference)
    product = float(np.einsum("i,i", expected, actual)) / max(expected.size, 1)
    return Metrics(
        _peak(difference),
        float(difference.mean()) if difference.size else 0.0,
        _finite(error / size) if size else (None if error else 0.0),
        _finite(min(product / size / other_size, 1.0)) if size and other_size else None,
        mismatched,
    )


def check_output(reference: Array, candidate: Array) -> OutputCheck | None:
    """Both top-5 lists, and the four marks of mvNCCheck, which any NaN fails."""
    if not reference.size or not (is_numeric(reference) and is_numeric(candidate)):
        return None
    expected, actual = (each.astype(np.float64).ravel() for each in (reference, candidate))
    difference, largest = np.abs(expected - actual), _peak(expected)
    shares = difference / largest if largest else np.where(difference == 0, 0, np.inf)
    wrong = math.nan if np.isnan(difference).any() else float(np.mean(shares > 0.02))
    figures = (
        ("Min Pixel Accuracy", float(shares.max()), 2.0),
        ("Average Pixel Accuracy", float(shares.mean()), 1.0),
        ("Percentage of wrong values", wrong, 0.0),
        ("Pixel-wise L2 error", rms(shares), 1.0),
    )
    marks = [Mark(name, _finite(100 * x), limit, 100 * x <= limit) for name, x, limit in figures]
    return OutputCheck(_top(expected), _top(actual), marks)


def is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biuf"


def _top(values: Array) -> list[tuple[int, float | None]]:
    order = np.argsort(-values, kind="stable")[:5]
    return [(int(index), _finite(float(values[index]))) for index in order]


def _finite_parts(one: Array, other: Array) -> tuple[Array, Array, int]:
    """The values where both are finite, flat, and the number of other places that differ."""
    if not (is_numeric(one) and is_numeric(other)):
        differing = np.count_nonzero(one.astype(str) != other.astype(str))
        return np.zeros(0), np.zeros(0), int(differing)
    one, other = (np.asarray(each, np.float64, order="C").ravel() for each in (one, other))
    is_finite = np.isfinite(one) & np.isfinite(other)
    if is_finite.all():
        return one, other, 0
    is_same = (one == other) | (np.isnan(one) & np.isnan(other))
    return one[is_finite], other[is_finite], int(np.count_nonzero(~is_finite & ~is_same))


def _peak(values: Array) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
