"""The top-5 lists and mvNCCheck's four marks, which are shown and decide nothing."""

from __future__ import annotations

import math

import numpy as np

from ....model.core.dtypes import Array
from ...decoding.generation import token_label
from ...measures import Meaning, finite, is_numeric, peak
from ...run.statistics import rms
from ...text.tokenizer import Tokenizer
from ..messages import Mark, OutputMarks


def check_output(
    reference: Array,
    candidate: Array,
    meaning: Meaning | None = None,
    tokenizer: Tokenizer | None = None,
) -> OutputMarks | None:
    """Both top-5 lists, and the four marks of mvNCCheck, which any NaN fails.

    `tokenizer` is for an output that scores tokens.
    """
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
    meaning = meaning or Meaning()
    are_scores = meaning.kind != "values"
    if (are_scores or tokenizer) and reference.ndim == 3 and reference.shape[-1] > 1:
        valid = meaning.valid
        is_padded = valid is not None and valid.shape == reference.shape[:2]
        last = np.flatnonzero(valid[0])[-1] if valid is not None and is_padded else -1
        expected, actual = (
            reference[0, last].astype(np.float64),
            candidate[0, last].astype(np.float64),
        )
    elif tokenizer:
        expected, actual = expected[: reference.shape[-1]], actual[: reference.shape[-1]]
    tops = _top(expected), _top(actual)
    shown = dict.fromkeys(index for top in tops for index, _ in top) if tokenizer else ()
    tokens = [(index, token_label(index, tokenizer)) for index in shown]
    is_list = sum(size > 1 for size in reference.shape) <= 1
    return OutputMarks(*tops, marks, tokens, are_scores or is_list or bool(tokenizer))


def _top(values: Array) -> list[tuple[int, float | None]]:
    order = np.argsort(-values, kind="stable")[:5]
    return [(int(index), finite(float(values[index]))) for index in order]
