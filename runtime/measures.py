"""How far apart two tensors are. Runs, comparisons and fixes all measure here."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..model.core.dims import format_shape
from ..model.core.dtypes import Array
from .formatting import format_error
from .run.statistics import rms

# A few wrong values vanish in the L2 of a large tensor, so the worst one counts too, at a discount.
_PEAK_WEIGHT = 0.25
# Most of a classifier's scores belong to classes that nobody reads. A well-calibrated INT8
# ResNet-50 moves them by a quarter of their spread, and by a KL of 0.35, and still chooses well.
_SCORE_WEIGHT = 0.4
_KL_WEIGHT = 0.25
_MIN_KL_SHOWN = 0.01
# Inside a model, a lone value may lie near zero by chance, which says nothing about its scale.
_FEW_VALUES = 4
_MIN_SCALE_OF_FEW = 0.1
# Another top class counts if the reference gives it this much less probability than its own.
_CLEAR_LEAD = 0.15
# Values that spread further are no logits: a Softmax of them would be 0 or 1.
MAX_LOGIT_SPREAD = 20
# Scores that are nearly equal are measured against this share of their offset.
_MIN_SPREAD = 0.01
# A part has a range of its own if it is this many times smaller than all the rest.
_RANGE_GAP = 16
_MIN_SLICE_SIZE = 8
_MAX_VALUES_PER_SCORE = 100
# Values below this share of the largest are what rounding leaves of zero.
_NOISE_FLOOR = 1e-5
# Engines compute a Sigmoid to about 1e-7, however small its value.
MIN_SCALE_OF_SCORES = 2e-4
MIN_MASK_VALUE = 9000
_MAX_EXACT_INTEGER = 2**24


class Meaning(NamedTuple):
    """What an output's values stand for, which decides how they are measured."""

    kind: Literal["values", "logits", "probabilities"] = "values"
    valid: Array | None = None
    """Which positions along the first axes are no padding."""
    min_scale: float = 0.0
    """Smaller values are measured against this, not against themselves."""
    are_levels: bool = False
    """Whether whole numbers are rounded amounts, like pixels, where near is nearly right."""


class Difference(NamedTuple):
    """How an output stands to its expected values. NaN on one side or another shape gives Inf."""

    error: float
    """By the measure that fits the output. Tolerances are set on this."""
    distance: float
    """By the most sensitive measure, to be held against what rounding alone gives."""
    max_difference: float | None
    clause: str
    is_discrete: bool = False
    """Whether the values are labels, indices or text. `error` is then the share that differs."""

    def describe(self) -> str:
        """To follow the output's name, such as "is 14% off"."""
        return self.clause

    def exceeds(self, tolerance: float) -> bool:
        """A near index is simply another, so no tolerance for rounding covers it."""
        return self.error > (0 if self.is_discrete else tolerance)


@dataclass(frozen=True)
class Metrics:
    """A row of a comparison's table. None where NaN or Inf differ, or a ratio has no divisor."""

    max_difference: float | None
    mean_difference: float | None
    relative_l2: float | None
    cosine: float | None
    mismatched: int = 0
    """The places at which NaN, Inf or text is not the same on both sides."""


def relative_error(one: Array, other: Array) -> float:
    """For tensors inside a model: 0 for equal ones, about 1 for unrelated ones.

    It is infinite if the shapes, or the places of NaN and Inf, differ.
    """
    if one.shape != other.shape:
        return math.inf
    if np.array_equal(one, other):
        return 0.0
    # 8-bit integers stand for real numbers; wider ones are indices.
    if all(each.dtype.kind in "iu" and each.dtype.itemsize > 1 for each in (one, other)):
        return 1.0
    one, other, mismatched = _finite_parts(one, other)
    if mismatched:
        return math.inf
    floor = _MIN_SCALE_OF_FEW if one.size <= _FEW_VALUES else 0.0
    expected, actual = (one, other) if rms(one) >= rms(other) else (other, one)
    return _relative(expected, actual, floor)


def output_difference(expected: Array, actual: Array, meaning: Meaning | None = None) -> Difference:
    """For a model's output, by the measure that fits it."""
    meaning = meaning or Meaning()
    if expected.shape != actual.shape:
        shapes = f"{format_shape(actual.shape)}, where {format_shape(expected.shape)} is expected"
        return Difference(math.inf, math.inf, None, f"has the shape {shapes}")
    if (valid := meaning.valid) is not None and expected.shape[: valid.ndim] == valid.shape:
        expected, actual = expected[valid], actual[valid]
    if not (is_numeric(expected) and is_numeric(actual)):
        return _discrete(expected.astype(str) != actual.astype(str), None)
    is_declared_whole = expected.dtype.kind in "biu" or actual.dtype.kind in "biu"
    # f64 cannot tell large hashes apart.
    if expected.dtype.kind == actual.dtype.kind in "iu" and peak(expected / 2**53) >= 1:
        return _discrete(expected != actual, peak(np.abs(expected - actual)))
    expected, actual = expected.astype(np.float64), actual.astype(np.float64)
    is_finite = np.isfinite(expected) & np.isfinite(actual)
    if not is_finite.all():
        if mismatched := _finite_parts(expected, actual)[2]:
            places = f"{mismatched:,} of its {expected.size:,} values"
            return Difference(math.inf, math.inf, None, f"has NaN or Inf on one side, in {places}")
        # Equal NaN and Inf become equal zeros, which leaves the rest in place.
        expected, actual = np.where(is_finite, expected, 0), np.where(is_finite, actual, 0)
    largest = peak(expected - actual)
    if not largest:
        return Difference(0.0, 0.0, 0.0, "is the same")
    if not meaning.are_levels and _are_whole(expected, actual, is_declared_whole=is_declared_whole):
        return _discrete(expected != actual, largest)
    error = _relative(expected, actual, meaning.min_scale)
    found = Difference(error, error, largest, f"is {format_error(error)} off")
    if meaning.kind != "values" and is_finite.all() and class_count(expected) > 1:
        found = _of_classes(expected, actual, meaning, found)
    for where, part in small_parts(expected) if meaning.kind != "probabilities" else ():
        # The scale of the whole output is that of its large values.
        scale = min(max(meaning.min_scale, MIN_SCALE_OF_SCORES), 1.0)
        error = _relative(expected[part], actual[part], scale)
        if error > found.error:
            clause = f"is {format_error(error)} off {where}"
            found = Difference(error, max(error, found.distance), largest, clause)
    return found


def kl_divergence(expected: Array, actual: Array) -> float:
    """In nats, of the distributions that rows of logits stand for; the mean over the rows."""
    return _divergence(*(log_softmax(each.astype(np.float64)) for each in (expected, actual)))


def _divergence(expected: Array, actual: Array) -> float:
    """Of logarithms. A class that the reference rules out adds nothing."""
    terms = np.where(np.isneginf(expected), 0, np.exp(expected) * (expected - actual))
    return max(float(terms.sum(1).mean()), 0.0)


def is_reordered(one: Array, other: Array, limit: float) -> bool:
    """Whether two tensors that differ hold the same values."""
    in_order = relative_error(np.sort(one, axis=None), np.sort(other, axis=None))
    # Two large samples of one distribution look alike too, but not this much.
    is_alike = in_order <= min(limit, 0.1 / math.sqrt(max(one.size, 1)) + limit / 10)
    return is_alike and 2 * in_order < relative_error(one, other)


def measure(reference: Array, candidate: Array) -> Metrics:
    expected, actual, mismatched = _finite_parts(reference, candidate)
    if mismatched or (reference.size and not expected.size and is_numeric(reference)):
        return Metrics(None, None, None, None, mismatched)
    difference = np.abs(expected - actual)
    size, other_size, error = rms(expected), rms(actual), rms(difference)
    product = float(np.einsum("i,i", expected, actual)) / max(expected.size, 1)
    return Metrics(
        finite(peak(difference)),
        finite(float(difference.mean())) if difference.size else 0.0,
        finite(error / size) if size else (None if error else 0.0),
        finite(min(product / size / other_size, 1.0)) if size and other_size else None,
    )


def is_numeric(array: Array) -> bool:
    """Types such as bfloat16 are of no kind that NumPy knows."""
    return array.dtype.kind not in "OSU"


def peak(values: Array) -> float:
    """The largest magnitude."""
    return float(max(values.max(initial=0), -values.min(initial=0)))


def finite(value: float) -> float | None:
    """For JSON, which has no NaN or Inf."""
    return value if math.isfinite(value) else None


def _relative(expected: Array, actual: Array, min_scale: float) -> float:
    """The relative L2, or the discounted largest difference if that is more."""
    difference = expected - actual
    if not difference.any():
        return 0.0
    largest, typical = max(peak(expected), min_scale), max(rms(expected), min_scale)
    if not typical:
        return 1.0
    error = max(_PEAK_WEIGHT * peak(difference) / largest, rms(difference) / typical)
    # Squares of the largest f64 values overflow.
    return error if math.isfinite(error) else math.inf


def _are_whole(expected: Array, actual: Array, *, is_declared_whole: bool) -> bool:
    """Ids and labels often travel as floats. Large floats are whole without being either."""
    if not all(np.array_equal(each, np.rint(each)) for each in (expected, actual)):
        return False
    return is_declared_whole or max(peak(expected), peak(actual)) < _MAX_EXACT_INTEGER / 32


def _discrete(differs: Array, largest: float | None) -> Difference:
    count = int(np.count_nonzero(differs))
    share = count / max(differs.size, 1)
    clause = f"differs in {count:,} of its {differs.size:,} values" if count else "is the same"
    if count == differs.size == 1:
        clause = "has another value"
    by = f", by up to {largest:g}" if largest else ""
    return Difference(share, share, largest, f"{clause}{by}", is_discrete=True)


def class_count(scores: Array) -> int:
    """The size of the last axis that is not 1: a convolution leaves [N,C,1,1]."""
    return next((size for size in reversed(scores.shape[1:] or scores.shape) if size != 1), 1)


def _of_classes(expected: Array, actual: Array, meaning: Meaning, plain: Difference) -> Difference:
    """Each row chooses a class. A common offset changes no choice, but dilutes a relative L2."""
    expected, actual = (each.reshape(-1, class_count(each)) for each in (expected, actual))
    if meaning.kind == "probabilities":
        if not all(np.allclose(each.sum(1), 1, atol=0.02) for each in (expected, actual)):
            return plain
        # f16 holds nothing smaller.
        logs = [np.log(np.maximum(each, 2.0**-24)) for each in (expected, actual)]
        moved = float(np.abs(expected - actual).sum(1).mean()) / 2
        error, distance = _SCORE_WEIGHT * moved, plain.distance
        facts = [f"{format_error(moved)} of the probability has moved"]
    else:
        centred = [each - each.mean(1, keepdims=True) for each in (expected, actual)]
        floor = max(_MIN_SPREAD * rms(expected), meaning.min_scale)
        if expected.shape[1] <= _FEW_VALUES:
            floor = max(floor, min(rms(expected), 1.0))
        moved = _relative(centred[0], centred[1], floor)
        error, distance = max(plain.error, _SCORE_WEIGHT * moved), max(plain.distance, moved)
        facts = (
            [f"{format_error(moved)} off without the common offset"] if error > plain.error else []
        )
        logs = list(map(log_softmax, centred)) if rms(centred[0]) <= MAX_LOGIT_SPREAD else []
    lead = ""
    if logs:
        chances = np.exp(logs[0])
        divergence = _divergence(logs[0], logs[1])
        error = max(error, min(_KL_WEIGHT * divergence, 1.0))
        if divergence >= _MIN_KL_SHOWN:
            facts.append(f"KL {divergence:.2g}")
        best, chosen = chances.argmax(1), actual.argmax(1)
        is_changed = chances.max(1) - chances[np.arange(len(chosen)), chosen] > _CLEAR_LEAD
        if is_changed.any() and is_changed.mean() >= error:
            error = float(is_changed.mean())
            lead = f"has another top class in {is_changed.sum():,} of its {len(chosen):,} rows"
            if len(chosen) == 1:
                lead = f"has the top class {chosen[0]} instead of {best[0]}"
    lead = lead or f"is {format_error(error)} off"
    clause = f"{lead} ({'; '.join(facts)})" if facts else lead
    return Difference(error, distance, plain.max_difference, clause)


def log_softmax(rows: Array) -> Array:
    shifted = rows - rows.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def small_parts(expected: Array) -> Iterator[tuple[str, tuple[slice | Array, ...]]]:
    """Parts that larger values would drown, such as scores beside pixel boxes, with their index."""
    sizes = np.abs(expected)
    if sizes.max() >= MIN_MASK_VALUE and (rest := _below_gap(np.unique(sizes))):
        is_small = sizes <= rest[0]
        is_masked = expected[~is_small].max() <= -MIN_MASK_VALUE
        fewest = 2 if is_masked else _MIN_SLICE_SIZE
        if np.count_nonzero(is_small) >= fewest and rest[0] < MIN_MASK_VALUE:
            yield f"in its values up to {rest[0]:.3g}", (is_small,)
    for axis, length in enumerate(expected.shape):
        if length == 1:
            continue
        peaks = sizes.max(axis=tuple(each for each in range(expected.ndim) if each != axis))
        for bound in _below_gap(np.unique(peaks)):
            index = (*[slice(None)] * axis, (peaks <= bound) & (peaks > 0))
            part = expected[index]
            # A few values, or those that barely pass a ReLU, can be small by chance.
            is_dense = 2 * np.count_nonzero(part) >= part.size
            are_scores = part.min() >= 0 and bound <= 1 and peaks.max() >= _RANGE_GAP
            # Among thousands of logits, one lies near zero by chance.
            are_scores = are_scores and part.size * _MAX_VALUES_PER_SCORE >= length
            is_wide = expected.size // length >= _MIN_SLICE_SIZE
            # What rounding leaves has either sign.
            is_noise = bound <= _NOISE_FLOOR * peaks.max() and not (are_scores and part.all())
            if not is_noise and (are_scores or (is_wide and is_dense)):
                yield f"in the part of axis {axis} whose values are at most {bound:.3g}", index


def _below_gap(ascending: Array) -> list[float]:
    """The sizes after which the next is far larger, from the largest down."""
    lower, upper = ascending[:-1], ascending[1:]
    return lower[(lower > 0) & (upper >= _RANGE_GAP * lower)][::-1].tolist()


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
