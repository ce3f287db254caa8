"""Checks a change to a model by running it before and after."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..model.dims import format_shape
from ..model.dtypes import Array
from ..model.graph import Output
from ..model.model import Model
from ..model.problems import IrlensError
from .inputs import InputOptions, prepare_inputs
from .messages import BatchTrial, Probe, Report, Verdict, VerifyRequest
from .runners import create_runner

SAMPLES = 3
# Of the largest value. Another batch size changes the order of sums, and with it the last bits.
TOLERANCE = 1e-4


class _Mismatch(Exception):
    pass


def verify(request: VerifyRequest, report: Report) -> Verdict:
    before, after = request.before.read(), request.after.read()
    return compare_models(before, after, request.inputs, request.batch, report)


def compare_models(
    before: Model, after: Model, options: InputOptions, trial: BatchTrial | None, report: Report
) -> Verdict:
    try:
        report(0, "running the original")
        inputs = prepare_inputs(before, options)
        expected = _run(before, inputs, before.graph.outputs)
    except IrlensError as error:
        return Verdict("not-run", str(error))
    try:
        report(0.2, "running the changed model")
        if len(after.graph.inputs) != len(inputs) or len(after.graph.outputs) != len(expected):
            raise _Mismatch("the number of inputs or outputs changed")
        feeds = {new: inputs[old] for old, new in zip(before.graph.inputs, after.graph.inputs)}
        actual = _run(after, feeds, after.graph.outputs)
        names = [before.top.layer(output.layer).name for output in before.graph.outputs]
        if trial is not None:
            actual = [a[0] if a.shape == (1, *e.shape) else a for e, a in zip(expected, actual)]
        difference = max(map(_difference, names, expected, actual), default=0.0)
        if trial is None:
            return _passed("the outputs are the same", difference)
        if not trial.probes:
            reason = "the outputs are the same, but an earlier layer still blocks another batch"
            return Verdict("not-run", reason, difference)
        report(0.4, f"running a batch of {SAMPLES}")
        difference = max(difference, _compare_batch(before, trial, options))
    except (IrlensError, _Mismatch) as error:
        return Verdict("failed", str(error))
    return _passed(f"one batch gives the same rows as {SAMPLES} separate runs", difference)


def _passed(what: str, difference: float) -> Verdict:
    return Verdict("verified", f"{what} (largest difference {difference:.2g})", difference)


def _run(model: Model, inputs: Mapping[int, Array], outputs: Sequence[Output]) -> list[Array]:
    return create_runner(model, "f32").infer(model.top, inputs, outputs)


def _compare_batch(before: Model, trial: BatchTrial, options: InputOptions) -> float:
    """Doing nothing would pass at the present batch, so several runs are joined into one."""
    after = trial.model.read()
    ids = before.graph.wiring.ids
    first = prepare_inputs(before, options)
    samples = [first]
    for seed in range(options.seed + 1, options.seed + SAMPLES):
        shapes = {before.top.layer(at).name: array.shape for at, array in first.items()}
        fresh = prepare_inputs(
            before, dataclasses.replace(options, files=(), shapes=shapes, seed=seed)
        )
        samples.append({at: (fresh if ids[at] in trial.input_axes else first)[at] for at in first})
    singles = [_run(before, sample, _locate(before, trial.probes)) for sample in samples]
    joined = {
        after.graph.wiring.position[ids[at]]: (
            np.concatenate([sample[at] for sample in samples], trial.input_axes[ids[at]])
            if ids[at] in trial.input_axes
            else first[at]
        )
        for at in first
    }
    batched = _run(after, joined, _locate(after, trial.probes))
    return max(
        _difference(before.top.layer(output.layer).name, _join(parts, probe, actual), actual)
        for probe, output, parts, actual in zip(
            trial.probes, _locate(before, trial.probes), zip(*singles), batched
        )
    )


def _locate(model: Model, probes: Sequence[Probe]) -> list[Output]:
    return [Output(model.graph.wiring.position[probe.layer_id], probe.port) for probe in probes]


def _join(parts: Sequence[Array], probe: Probe, actual: Array) -> Array:
    # A fix may have given the tensor the batch axis that it lacked.
    parts = [part[None] if part.ndim == actual.ndim - 1 else part for part in parts]
    grown = (a for a, (old, new) in enumerate(zip(parts[0].shape, actual.shape)) if old != new)
    axis = next(grown, 0) if probe.axis is None else probe.axis
    before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
    blocks = [part.reshape(math.prod(before) * probe.outer, -1) for part in parts]
    return np.concatenate(blocks, axis=1).reshape(*before, -1, *after)


def _difference(name: str, expected: Array, actual: Array) -> float:
    if expected.shape != actual.shape:
        raise _Mismatch(
            f"expected '{name}' to give {format_shape(expected.shape)}, "
            f"found {format_shape(actual.shape)}"
        )
    if expected.dtype.hasobject or not expected.size:
        is_finite, difference, limit = np.zeros(expected.shape, bool), 0.0, 0.0
    else:
        expected, actual = expected.astype(np.float64), actual.astype(np.float64)
        is_finite = np.isfinite(expected) & np.isfinite(actual)
        difference = float(np.abs(expected[is_finite] - actual[is_finite]).max(initial=0))
        limit = TOLERANCE * float(np.abs(expected[is_finite]).max(initial=0))
    rest = expected[~is_finite], actual[~is_finite]
    if not np.array_equal(*rest, equal_nan=not expected.dtype.hasobject):
        raise _Mismatch(f"'{name}' gives NaN, Inf or text in other places")
    if difference > limit:
        raise _Mismatch(f"'{name}' differs by up to {difference:.3g}, where {limit:.2g} is allowed")
    return difference
