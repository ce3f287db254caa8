"""The worker's jobs on the engine: one run of a candidate, and the script that repeats it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...model.core.dtypes import FLOAT16_TYPES, Array
from ...model.core.model import Model
from ...model.problems import IrlensError
from ..backends.registry import find_backend
from ..inputs.array_files import read_npz
from ..inputs.prepare import find_input
from ..measures import is_numeric, output_difference, peak, relative_error
from ..outputs import meanings_of
from ..tolerances import TOLERANCES, coarsest
from ..verify.engines import has_state
from ..worker.protocol import ReportProgress
from .messages import EXPECTED_FILE, INPUTS_FILE, EngineFacts, EngineRequest, Trial, TrialRequest


def describe_engine(request: EngineRequest, report: ReportProgress) -> EngineFacts:
    backend = find_backend(request.backend)
    return EngineFacts(backend.version(), backend.script(request.model.read(), request.precision))


def run_trial(request: TrialRequest, report: ReportProgress) -> Trial:
    backend, model = find_backend(request.backend), request.model.read()
    given = read_npz(INPUTS_FILE, request.folder) if model.inputs else ()
    inputs = {find_input(model, name).position: array for name, array in given}
    if backend.is_device:
        runner = backend.create_runner(model, request.precision)
    else:
        runner = backend.create_deployed_runner(model)
    report(0, f"{backend.loader} is running {len(model.graph.lowered):,} layers")
    try:
        outputs = runner.infer(model.top, inputs, model.graph.outputs)
    except IrlensError as error:
        return Trial("refused", str(error))
    formats = [request.number_format]
    formats += (name for name in (runner.used_precision or "").split() if name in FLOAT16_TYPES)
    # Left to itself, a plugin keeps a decoder's cache in 8 bits.
    formats += ["quantized"] if request.precision == "declared" and has_state(model) else []
    tolerance = TOLERANCES[coarsest(*formats)] if request.tolerance is None else request.tolerance
    with np.errstate(all="ignore"):
        return _judge(request, model, inputs, outputs, tolerance)


def _judge(
    request: TrialRequest,
    model: Model,
    inputs: Mapping[int, Array],
    outputs: Sequence[Array],
    tolerance: float,
) -> Trial:
    """An output that a cut has made is measured as a tensor inside a model is."""
    meanings = meanings_of(model, inputs)
    worst, limits = (0.0, ""), dict[str, tuple[int, float]]()
    for name, expected in read_npz(EXPECTED_FILE, request.folder) if request.expected else ():
        number = request.expected[name]
        actual = outputs[number]
        is_final = number in request.final
        meaning = meanings[model.graph.outputs[number]] if is_final else None
        difference = output_difference(expected, actual, meaning)
        error = difference.error if is_final else relative_error(expected, actual)
        # Only narrow formats may change a few labels.
        is_strict = is_final and tolerance < TOLERANCES["f16"]
        differs = difference.exceeds(tolerance) if is_strict else error > tolerance
        if differs:
            worst = max(worst, (error, f"'{name}' {difference.describe()}"))
            limits[name] = number, _limit(expected, difference.max_difference, tolerance)
    return Trial("differs" if limits else "passed", worst[1], worst[0], tolerance, limits)


def _limit(expected: Array, largest: float | None, tolerance: float) -> float:
    """A script has only NumPy, and a bound on the largest difference needs no explaining."""
    if not is_numeric(expected) or expected.dtype.kind != "f":
        return (largest or 0) // 2 if expected.dtype.itemsize == 1 else 0
    allowed = tolerance * peak(expected[np.isfinite(expected)].astype(np.float64))
    return min(allowed, math.inf if largest is None else largest / 2)
