"""Checks a change to a model by running it before and after."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..model.dims import format_shape
from ..model.dtypes import Array
from ..model.graph import Output
from ..model.model import Model
from ..model.problems import IrlensError
from .inputs import InputOptions, prepare_inputs
from .messages import Report
from .runners import create_runner
from .verdict import Verdict
from .verify_requests import BatchTrial, Probe, VerifyRequest

SAMPLES = 3
# Of the largest value. Another batch size changes the order of sums, and with it the last bits.
TOLERANCE = 1e-4


class _Mismatch(Exception):
    pass


def verify(request: VerifyRequest, report: Report) -> Verdict:
    before = request.before.read()
    after = before if request.after == request.before else request.after.read()
    return compare_models(before, after, request.inputs, request.batch, report)


def compare_models(
    before: Model, after: Model, options: InputOptions, trial: BatchTrial | None, report: Report
) -> Verdict:
    """Doing nothing would pass at the present batch, so a trial joins several runs into one."""
    outputs, probes = before.graph.outputs, _locate(before, trial.probes) if trial else []
    try:
        report(0, "running the original")
        samples = _samples(before, options, trial)
        wanted = list(dict.fromkeys([*outputs, *probes]))
        first = dict(zip(wanted, _run(before, samples[0], wanted)))
        singles = [[first[probe] for probe in probes]]
        singles += (_run(before, sample, probes) for sample in samples[1:])
    except IrlensError as error:
        return Verdict("not-run", str(error))
    expected, difference = [first[output] for output in outputs], 0.0
    try:
        if after is not before:
            report(0.5, "running the changed model")
            difference = _compare_outputs(before, after, samples[0], expected, trial is not None)
        if trial and probes:
            report(0.7, f"running a batch of {SAMPLES}")
            difference = max(difference, _compare_batch(before, trial, samples, singles))
    except (IrlensError, _Mismatch) as error:
        return Verdict("failed", str(error))
    if first and all(map(_is_all_nan, first.values())):
        return Verdict("not-run", "the original gives only NaN; name another input with --input")
    if trial is None:
        return _passed("the outputs are the same", difference)
    if not probes:
        reason = "the outputs are the same, but an earlier layer still blocks another batch"
        return Verdict("not-run", reason, difference)
    return _passed(f"one batch gives the same rows as {SAMPLES} separate runs", difference)


def _passed(what: str, difference: float) -> Verdict:
    return Verdict("verified", f"{what} (largest difference {difference:.2g})", difference)


def _run(model: Model, inputs: Mapping[int, Array], outputs: Sequence[Output]) -> list[Array]:
    return create_runner(model, "f32").infer(model.top, inputs, outputs)


def _samples(
    model: Model, options: InputOptions, trial: BatchTrial | None
) -> list[dict[int, Array]]:
    """The inputs of each run. Those of a trial differ only in the inputs that have a batch."""
    samples = [first := prepare_inputs(model, options)]
    if trial is None or not trial.probes:
        return samples
    ids = model.graph.wiring.ids
    shapes = {model.top.layer(at).name: array.shape for at, array in first.items()}
    for seed in range(options.seed + 1, options.seed + SAMPLES):
        fresh = prepare_inputs(model, replace(options, files=(), shapes=shapes, seed=seed))
        samples.append({at: (fresh if ids[at] in trial.input_axes else first)[at] for at in first})
    return samples


def _compare_outputs(
    before: Model,
    after: Model,
    inputs: Mapping[int, Array],
    expected: Sequence[Array],
    may_gain_batch: bool,
) -> float:
    if len(after.graph.inputs) != len(inputs) or len(after.graph.outputs) != len(expected):
        raise _Mismatch("the number of inputs or outputs changed")
    feeds = {new: inputs[old] for old, new in zip(before.graph.inputs, after.graph.inputs)}
    actual = _run(after, feeds, after.graph.outputs)
    if may_gain_batch:
        actual = [a[0] if a.shape == (1, *e.shape) else a for e, a in zip(expected, actual)]
    names = (before.top.layer(output.layer).name for output in before.graph.outputs)
    return max(map(_difference, names, expected, actual), default=0.0)


def _compare_batch(
    before: Model,
    trial: BatchTrial,
    samples: Sequence[Mapping[int, Array]],
    singles: Sequence[Sequence[Array]],
) -> float:
    """`singles` has the values of the probes for each sample."""
    after, joined = trial.model.read(), dict[int, Array]()
    for at, array in samples[0].items():
        layer_id = before.graph.wiring.ids[at]
        if layer_id in trial.input_axes:
            array = np.concatenate([sample[at] for sample in samples], trial.input_axes[layer_id])
        joined[after.graph.wiring.position[layer_id]] = array
    batched = _run(after, joined, _locate(after, trial.probes))
    names = (before.top.layer(output.layer).name for output in _locate(before, trial.probes))
    expected = map(_join, zip(*singles), trial.probes, batched)
    return max(map(_difference, names, expected, batched))


def _is_all_nan(array: Array) -> bool:
    return array.dtype.kind == "f" and array.size > 0 and bool(np.isnan(array).all())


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
        # Whole numbers are labels and indices, of which a near one is simply another.
        tolerance = TOLERANCE if expected.dtype.kind == "f" else 0
        expected, actual = expected.astype(np.float64), actual.astype(np.float64)
        is_finite = np.isfinite(expected) & np.isfinite(actual)
        difference = float(np.abs(expected[is_finite] - actual[is_finite]).max(initial=0))
        limit = tolerance * float(np.abs(expected[is_finite]).max(initial=0))
    rest = expected[~is_finite], actual[~is_finite]
    if not np.array_equal(*rest, equal_nan=not expected.dtype.hasobject):
        raise _Mismatch(f"'{name}' gives NaN, Inf or text in other places")
    if difference > limit:
        raise _Mismatch(f"'{name}' differs by up to {difference:.3g}, where {limit:.2g} is allowed")
    return difference
