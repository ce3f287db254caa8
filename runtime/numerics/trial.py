"""Checks a numeric fix: the changed model in 16 bits against the original in f32."""

from __future__ import annotations

import numpy as np

from ...model.dtypes import Array
from ..inputs import input_sets, prepare_inputs
from ..measures import output_difference
from ..messages import Report
from ..running import Runs
from ..simulation import Simulation
from ..verify_requests import NumericTrial, TrialResult


def try_numeric_fix(request: NumericTrial, report: Report) -> TrialResult:
    before, run = request.before.read(), request.after
    runs, errors = Runs(run, report), list[float]()
    reference = Simulation(before, run.precision, run.outputs)
    for options in input_sets(run.inputs):
        expected = reference.run_in_f32(prepare_inputs(before, options), run.steps)
        actual = runs.add(options)
        if actual is None:
            break
        # Beside a NaN, finite values are no reference either: a division by Inf gives 0.
        errors += [
            output_difference(pair[0], pair[1].astype(pair[0].dtype)).error
            for pair in zip(expected, actual)
            if not _has_nan(pair[0])
        ]
    return TrialResult(runs.result(), max(errors, default=None))


def _has_nan(array: Array) -> bool:
    return array.dtype.kind == "f" and bool(np.isnan(array).any())
