"""The top-5 lists and mvNCCheck's four marks, which are shown and decide nothing."""

from __future__ import annotations

import math

import numpy as np

from ....model.core.dtypes import Array
from ...measures import finite, is_numeric, peak
from ...run.statistics import rms
from ..messages import Mark, OutputMarks


def check_output(reference: Array, candidate: Array) -> OutputMarks | None:
    """Both top-5 lists, and the four marks of mvNCCheck, which any NaN fails."""
    if not reference.size or not (is_numeric(reference) and is_numeric(candidate)):
        return None
    expected, actual = (each.astype(np.float64).ravel() for each in (reference, candidate))
    difference, largest = np.abs(expected - actual), peak(expected)
    shares = difference / largest if largest else np.where(difference == 0, 0, np.inf)
    wrong = math.nan if np.isnan(difference).any() else float(np.mean(shares > 0.02))
    figures = (
        ("Min Pixel Accuracy", float(shares.max()), 2.0),
        ("Average Pixel Accuracy", float(shares.mean()), 1.0),
        ("Percentage of wrong values", wrong, 0.0),
        ("Pixel-wise L2 error", rms(shares), 1.0),
    )
    marks = [Mark(name, finite(100 * x), limit, 100 * x <= limit) for name, x, limit in figures]
    return OutputMarks(_top(expected), _top(actual), marks)


def _top(values: Array) -> list[tuple[int, float | None]]:
    order = np.argsort(-values, kind="stable")[:5]
    return [(int(index), finite(float(values[index]))) for index in order]
