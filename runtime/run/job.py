"""Carries out a run request: one inference for each set of inputs, with the results pooled."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...model.core.dtypes import Array
from ...model.problems import IrlensError
from ..backends.computed import Computed, LayerError
from ..backends.registry import choose_backend
from ..decoding.analysis import CacheCheck
from ..decoding.generation import Generation
from ..inputs.prepare import input_sets, name_inputs
from ..numerics.diagnosis import Diagnosis
from ..numerics.integers import IndexRanges, Int64Overflow
from ..numerics.observations import Observation, pool_observations
from ..options import RunOptions
from ..worker.protocol import ReportProgress, RunRequest, RunResult
from .analysis import RunAnalysis
from .cache import RunCache
from .metrics import COSTS
from .recording import recording
from .session import LayerResult, RunSession
from .statistics import pool

ANALYSES: tuple[type[RunAnalysis], ...] = (Diagnosis, IndexRanges, Int64Overflow, CacheCheck)


def run(request: RunRequest, report: ReportProgress, last: RunCache | None = None) -> RunResult:
    runs = Runs(request, report, last)
    for options in input_sets(request.options):
        if runs.add(options) is None:
            break
    return runs.result()


class Runs:
    def __init__(
        self, request: RunRequest, report: ReportProgress, last: RunCache | None = None
    ) -> None:
        self._request, self._report, self._last = request, report, last
        self._model = last.read(request.model) if last else request.model.read()
        self._options = options = request.options
        self._backend = choose_backend(self._model, options.backend, options.precision)
        self._sets = input_sets(options)
        if request.save and len(self._sets) > 1:
            raise IrlensError("--save takes the tensors of one input; name one file or one prompt")
        self._layers: dict[str, LayerResult] = {}
        self._observations: list[Observation] = []
        self._failure: str | None = None
        self._stopped_at: str | None = None
        self._used_precision: str | None = None
        self._notes: list[str] = []
        self._metrics = dict.fromkeys(COSTS)
        self._generated: list[Generation] = []
        self._count, self._step = 0, 1

    def add(
        self, options: RunOptions, prepared: Mapping[int, Array] | None = None
    ) -> list[Array] | None:
        """Runs one set of inputs and gives the outputs; None if the run stopped at a layer."""
        request, model = self._request, self._model
        record: Callable[[Computed], None] | None = None

        def on_layer(computed: Computed, fraction: float) -> None:
            self._report((self._count + fraction) / len(self._sets), computed.layer.name)
            if record and session.is_shown_step:
                record(computed)

        name = self._name(options)
        prefix = f"with {name}: " if len(self._sets) > 1 else ""
        session = RunSession(model, options, on_layer)
        analyses, stopped_at = self._start_analyses(session), None
        try:
            inputs = prepared or session.prepare(options)
        except IrlensError as error:
            raise IrlensError(f"{prefix}{error}") from None
        self._notes += getattr(inputs, "notes", ())
        if options.prompts and options.steps > 1 and getattr(inputs, "continuation", None) is None:
            self._notes.append("The model generates no tokens, so each step repeats the prompt.")
        saving = recording(Path(request.save), model, session) if request.save else nullcontext()
        last = self._last if self._is_resumable(session) else None
        trace = last and last.trace(model, self._options.precision, inputs)
        try:
            with saving as record:
                if trace:
                    session.resume(inputs, trace)
                else:
                    session.execute(inputs, self._options.steps)
        except LayerError as error:
            at = f"at step {session.steps.index + 1}, " if session.steps.index else ""
            self._failure, stopped_at = f"{prefix}{at}{error}", error.layer
            self._stopped_at = stopped_at.key
        if last and trace:
            trace.forget([layer for each in analyses for layer in each.must_see_again])
            last.remember(trace)
        self._count += 1
        self._used_precision, self._step = session.used_precision, session.run.step
        self._generated += filter(None, [session.run.generated])
        measured: dict[str, dict[str, float]] = {}
        for analysis in analyses:
            found, notes, metrics = analysis.conclude(inputs, self._options.steps, stopped_at)
            self._notes += (f"{prefix}{note}" for note in notes)
            self._observations += [replace(each, files=[name] if name else []) for each in found]
            for key, values in metrics.items():
                measured.setdefault(key, {}).update(values)
        for layer in session.run.layers:
            self._pool(replace(layer, metrics=own) if (own := measured.get(layer.key)) else layer)
        return None if stopped_at else session.run.outputs

    def result(self) -> RunResult:
        return RunResult(
            list(self._layers.values()),
            str(self._backend),
            self._failure,
            pool_observations(self._observations),
            self._options,
            self._count,
            self._used_precision,
            list(dict.fromkeys(self._notes)),
            list(self._metrics),
            self._step,
            self._generated,
            self._stopped_at,
        )

    def _start_analyses(self, session: RunSession) -> list[RunAnalysis]:
        analyses = [
            kind(self._model, session) for kind in ANALYSES if kind.applies(self._model, session)
        ]
        for analysis in analyses:
            session.watch(analysis.see)
            session.watch_steps(analysis.see_step)
            self._metrics |= dict.fromkeys(analysis.metrics)
        return analyses

    def _is_resumable(self, session: RunSession) -> bool:
        """Not in 16 bits: what is rounded depends on later layers, and every layer is compared."""
        request = self._request
        is_single = self._options.steps == 1 and len(self._sets) == 1 and not request.save
        is_single = is_single and not self._options.has_prompts
        # The cache holds only the formats that the simulator runs by default, and only costs.
        is_default = self._backend == choose_backend(self._model)
        is_cached = is_default and self._backend.uses_own_kernels and tuple(self._metrics) == COSTS
        return is_single and is_cached and not session.is_narrow

    def _name(self, options: RunOptions) -> str:
        """The files or the prompt that set this inference apart from the others."""
        own = [file for file in options.files if file not in self._options.files]
        return name_inputs(replace(options, files=own or options.files))

    def _pool(self, layer: LayerResult) -> None:
        if earlier := self._layers.get(layer.key):
            values: dict[str, Any] = {
                each.name: each.pooled(
                    earlier.metric(each.name), layer.metric(each.name), self._count
                )
                for each in self._metrics
            }
            costs = {each.name: values.pop(each.name) for each in COSTS}
            outputs = tuple(map(pool, earlier.outputs, layer.outputs))
            steps = tuple(map(pool, earlier.all_steps, layer.all_steps))
            layer = replace(earlier, outputs=outputs, all_steps=steps, metrics=values, **costs)
        self._layers[layer.key] = layer
