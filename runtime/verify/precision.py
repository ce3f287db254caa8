"""Verifies a numeric fix: the changed model in 16 bits against the original in f32."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...model.core.dtypes import FLOAT16_TYPES, Array
from ...model.core.graph import Output
from ...model.core.model import Model
from ...model.names import find_outputs
from ...model.problems import IrlensError
from ..decoding.decoder import start_decoding
from ..inputs.prepare import Inputs, input_sets, prepare_inputs
from ..measures import Difference, Meaning, output_difference
from ..numerics.precision import SMALLEST_NORMAL
from ..options import RunOptions
from ..outputs import meanings_of
from ..run.job import Runs
from ..worker.protocol import ReportProgress
from .engine_check import ModelChange
from .engines import Engine, EngineSession, describe_engines, own_engine, real_engine
from .requests import VerifyPrecisionRequest, VerifyPrecisionResult
from .verdict import Verdict


class _Measured(NamedTuple):
    name: str
    difference: Difference
    is_fault: bool

    def __str__(self) -> str:
        return f"{self.name} {self.difference.describe()}"


def verify_precision(
    request: VerifyPrecisionRequest, report: ReportProgress
) -> VerifyPrecisionResult:
    run, is_changed = request.after, request.after.model != request.before
    change = ModelChange(
        request.before.read(), run.model.read(), run.options.tolerance, may_differ=False
    )
    check, runs, measured = (
        _PrecisionCheck(change, run.options),
        Runs(run, report),
        list[_Measured](),
    )
    for options in input_sets(run.options):
        expected = check.run(own_engine(change.before), change.before, options)
        if (actual := runs.add(options, check.inputs(change.after, options))) is None:
            return VerifyPrecisionResult(runs.result(), None)
        measured += check.measure(expected, actual, options)
    error = max((each.difference.error for each in measured), default=None)
    real = check.on_real_engine() if is_changed else None
    return VerifyPrecisionResult(runs.result(), error, _worst_fault(measured), real)


class _PrecisionCheck:
    def __init__(self, change: ModelChange, options: RunOptions) -> None:
        self._change, self._options = change, options
        self._continuations: dict[str, list[Array]] = {}

    def inputs(self, model: Model, options: RunOptions) -> Inputs:
        """A decoder is fed the same tokens in every run of one input."""
        inputs = prepare_inputs(model, options)
        if start_decoding(model, inputs, options.steps):
            inputs.continuation = self._continuations.setdefault(repr(options), [])
        return inputs

    def run(self, engine: Engine, model: Model, options: RunOptions) -> list[Array]:
        """The outputs of the last step, in f32."""
        session = EngineSession(engine, model, self._outputs(model))
        return session.run(self.inputs(model, options), self._options.steps)[-1]

    def measure(
        self, expected: Sequence[Array], actual: Sequence[Array], options: RunOptions
    ) -> Iterator[_Measured]:
        change, precision = self._change, self._options.precision
        meanings = meanings_of(change.after, prepare_inputs(change.after, options))
        for tensor, old, new in zip(self._outputs(change.after), expected, actual):
            # Beside a NaN, finite values are no reference either: a division by Inf gives 0.
            if old.dtype.kind == "f" and not np.isfinite(old).all():
                continue
            # What is nearly zero, as an unlikely class is, may round to zero.
            meaning = meanings.get(tensor, Meaning())._replace(min_scale=SMALLEST_NORMAL["f16"])
            difference = output_difference(old, new.astype(old.dtype), meaning)
            limit = change.limit(tensor, precision if precision in FLOAT16_TYPES else "f16")
            yield _Measured(change.name(tensor), difference, difference.exceeds(limit))

    def on_real_engine(self) -> Verdict | None:
        """It has to compute the changed model as irlens does, whose run is the evidence."""
        before, after = self._change.before, self._change.after
        if (real := real_engine(after)) is None:
            own = own_engine(after).backend
            ran = f"it was run {describe_engines([own.name], after)}"
            return Verdict("verified", ran) if own.uses_own_kernels else None
        if (fault := self._find_fault(real, after)) is None:
            detail = f"{real.place} the changed model gives its f32 outputs"
            return Verdict("verified", detail, engines=(real.name,))
        if self._find_fault(real, before):
            return Verdict("not-run", f"but {fault}, and the original fares no better there")
        return Verdict("failed", fault, engines=(real.name,))

    def _find_fault(self, real: Engine, model: Model) -> str | None:
        options = input_sets(self._options)[0]
        expected = self.run(own_engine(model), model, options)
        try:
            actual = self.run(real, model, options)
        except IrlensError as error:
            return str(error)
        fault = _worst_fault(list(self.measure(expected, actual, options)))
        return fault and f"{fault} {real.place}"

    def _outputs(self, model: Model) -> list[Output]:
        chosen = [output for name in self._options.outputs for output in find_outputs(model, name)]
        return chosen or model.graph.outputs


def _worst_fault(measured: Sequence[_Measured]) -> str | None:
    faults = [each for each in measured if each.is_fault]
    return str(max(faults, key=lambda each: each.difference.error)) if faults else None
