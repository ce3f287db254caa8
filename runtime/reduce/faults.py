"""Finds out how a model fails, and whether a part of it fails in the same way."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.problems import IrlensError
from ..backends.registry import choose_engine
from ..load.blame import attempt_loading, failure_kind, named_layers, seconds_allowed
from ..options import RunOptions
from ..worker.client import WorkerCrash, WorkerStopped, WorkerTimeout, run_program
from ..worker.protocol import ModelSource
from .candidates import Candidate, Candidates
from .messages import INPUTS_FILE, Capture, CaptureRequest, EngineRequest, Trial, TrialRequest
from .reproducer import command_line, command_script, engine_script

_NOT_STARTED = (126, 127, 9009)
"""What shells exit with if they cannot find or start a program."""
# A part has to be clearly wrong, or the search could drift to a tensor that rounding moves.
_MARGIN = 10


@dataclass(frozen=True)
class ReduceSetup:
    options: RunOptions
    is_backend_named: bool = False
    """Whether `options.backend` was asked for, and is not just the settings' choice for runs."""
    reference: str | None = None
    """What has the right values: a backend, or the path of a model or of a recording."""
    test: str | None = None
    timeout: float | None = None
    suspect: str | None = None
    """The key of a layer to try first."""


class Fault(ABC):
    """How the whole model fails. Making one raises `IrlensError` if it does not."""

    whole: Trial
    trials: int
    """How many it took to find that out."""

    def __init__(
        self, model: Model, setup: ReduceSetup, candidates: Candidates, call: Callable[[Any], Any]
    ) -> None:
        self.capture = Capture()
        self.versions: list[str] = []
        self._model, self._setup, self._candidates, self._call = model, setup, candidates, call

    @abstractmethod
    def attempt(self, candidate: Candidate) -> Trial | None:
        """None for a candidate that cannot show the fault, and so is not tried."""

    @abstractmethod
    def describe(self, trial: Trial) -> str:
        """A sentence."""

    @abstractmethod
    def script(self, candidate: Candidate, trial: Trial) -> str: ...

    def is_same(self, trial: Trial) -> bool:
        kinds = (failure_kind(each.verdict, each.detail) for each in (trial, self.whole))
        return len(set(kinds)) == 1

    def suspects(self) -> Iterable[Layer]:
        """The layers to try first."""
        keys = filter(None, (*self.capture.suspects, self._setup.suspect))
        return filter(None, map(self._model.find, keys))

    def ensure_captured(self) -> None:
        """A part can do without the tensors after a layer that does not run."""
        if not self.capture.origin:
            try:
                self._capture(timeout=seconds_allowed(self._model))
            except WorkerStopped:
                raise
            except IrlensError as error:
                self.capture = Capture(failure=str(error))

    def _capture(self, **settings: Any) -> None:
        source, folder = ModelSource.of(self._model), str(self._candidates.tensors.folder)
        self.capture = self._call(CaptureRequest(source, self._setup.options, folder, **settings))


class CommandFault(Fault):
    def __init__(
        self, model: Model, setup: ReduceSetup, candidates: Candidates, call: Callable[[Any], Any]
    ) -> None:
        super().__init__(model, setup, candidates, call)
        self._command = command = setup.test or ""
        if "{}" not in command:
            raise IrlensError("expected {} in the --test command, to stand for a model's path")
        candidates.needs_values = "{inputs}" in command
        if candidates.needs_values or setup.options.files:
            self._capture(only_inputs=True)
        self.whole, self.trials = self.attempt(candidates.original()), 1
        if self.whole.verdict == "passed":
            raise IrlensError(
                f"the test command exits with 0 for {model.path}, so there is nothing to reduce; "
                "it has to exit with another status while the fault is there"
            )

    def attempt(self, candidate: Candidate) -> Trial:
        if self._candidates.needs_values:
            self._candidates.add_arrays(candidate)
        line = command_line(self._command, candidate.path, candidate.folder / INPUTS_FILE)
        status, said = run_program(line, self._setup.timeout)
        if status is None:
            return Trial("hung", f"{self._setup.timeout:g} s")
        last = said.strip().rpartition("\n")[2][-300:]
        if status in _NOT_STARTED and candidate.is_original:
            raise IrlensError(f"cannot start the test command: {last}")
        detail = f"exits with {status}" + (f' and says "{last}"' if last else "")
        return Trial("failed", detail) if status else Trial("passed")

    def describe(self, trial: Trial) -> str:
        if trial.verdict == "hung":
            return f"The test command had not finished after {trial.detail}."
        return f"The test command {trial.detail}."

    def script(self, candidate: Candidate, trial: Trial) -> str:
        return command_script(candidate.path.name, self._command, Path.cwd(), self._setup.timeout)


class EngineFault(Fault):
    def __init__(
        self, model: Model, setup: ReduceSetup, candidates: Candidates, call: Callable[[Any], Any]
    ) -> None:
        super().__init__(model, setup, candidates, call)
        self._backend = backend = choose_engine(
            model, setup.options, is_named=setup.is_backend_named
        )
        self._timeout = setup.timeout or backend.patience * seconds_allowed(model)
        self._tolerance = setup.options.tolerance
        self._runs = candidates.needs_values = False
        original = candidates.original()
        self.whole, self.trials = self._load(original), 1
        if self.whole.verdict == "passed":
            self._runs = candidates.needs_values = True
            # The inputs are kept first, so the engine can show the crash in its own run.
            with suppress(WorkerCrash):
                self._capture(reference=setup.reference)
            self.whole, self.trials = self._run(original), 2
            self._ensure_it_fails(original)
            least = self.whole.tolerance
            self._tolerance = max(least, min(self.whole.error / _MARGIN, least * _MARGIN))
        precision = setup.options.precision if self._runs else "declared"
        self._engine = call(EngineRequest(ModelSource.of(model), str(backend), precision))
        self.versions = [f"{backend.loader} {self._engine.version}"]

    def attempt(self, candidate: Candidate) -> Trial | None:
        if not self._runs:
            return self._load(candidate)
        has_expected = bool(self._candidates.add_arrays(candidate))
        return self._run(candidate) if has_expected or self.whole.verdict != "differs" else None

    def suspects(self) -> Iterable[Layer]:
        is_worded = self.whole.verdict == "refused"
        named = named_layers(self.whole.detail, self._model.layers()) if is_worded else []
        return [*super().suspects(), *named]

    def ensure_captured(self) -> None:
        if not self._runs:
            super().ensure_captured()

    def describe(self, trial: Trial) -> str:
        engine, verb = self._backend.loader, "run" if self._runs else "load"
        if trial.verdict == "differs":
            return f"On {engine}, {trial.detail}, against {self.capture.origin}."
        if trial.verdict == "crashed":
            return f"{engine} crashes ({trial.detail}) as it {verb}s the model."
        if trial.verdict == "hung":
            return f"{engine} had not managed to {verb} the model after {trial.detail}."
        words = re.sub(r"^[^:]*(cannot run the model[^:]*|says): ", "", trial.detail)
        return f'{engine} refuses to {verb} the model: "{" ".join(words.split()).rstrip(".")}".'

    def script(self, candidate: Candidate, trial: Trial) -> str:
        name, engine = candidate.path.name, self._engine.script
        return engine_script(name, engine, trial.limits, self._timeout, runs=self._runs)

    def _load(self, candidate: Candidate) -> Trial:
        source = ModelSource.of(candidate.model)
        attempt = attempt_loading(source, self._backend, self._timeout, self._call)
        return Trial("passed" if attempt.verdict == "loaded" else attempt.verdict, attempt.detail)

    def _run(self, candidate: Candidate) -> Trial:
        request = TrialRequest(
            ModelSource.of(candidate.model),
            str(self._backend),
            self._setup.options.precision,
            str(candidate.folder),
            self._candidates.add_arrays(candidate),
            self.capture.number_format,
            self._tolerance,
            [n for n, each in enumerate(candidate.outputs) if each in self._model.graph.outputs],
        )
        try:
            return self._call(replace(request, timeout=self._timeout))
        except WorkerCrash as crash:
            return Trial("crashed", crash.cause)
        except WorkerTimeout:
            return Trial("hung", f"{self._timeout:g} s")

    def _ensure_it_fails(self, original: Candidate) -> None:
        if self.whole.verdict != "passed":
            return
        runs = f"{self._backend.loader} loads and runs {self._model.path}"
        if not original.expected:
            reason = self.capture.failure or "no output has values that it could be held against"
            raise IrlensError(
                f"{runs}, and its outputs cannot be checked: {reason}. Give --reference or --test"
            )
        raise IrlensError(
            f"{runs}, and its outputs are within {100 * self.whole.tolerance:g}% of those of "
            f"{self.capture.origin}, so there is nothing to reduce. Give the --input that shows "
            "the fault, a smaller --tolerance, a --reference or a --test command"
        )
