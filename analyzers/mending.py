"""Changes a model in stages, each checked by a run of its own, so that none can hide another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..model.model import Model
from ..runtime.compare.messages import CompareSetup
from ..runtime.inputs import InputOptions, input_sets
from ..runtime.messages import ModelSource, RunRequest, RunSetup
from ..runtime.verdict import Verdict
from .config import Config
from .context import Settings
from .drift import fix_drift, is_drift, prove_drift
from .findings import Finding
from .fixing import Fixed, fix_all
from .numerics.proving import Call, fix_numerics, is_numeric, prove
from .rebatching import Batch, rebatch


class Stage(NamedTuple):
    """What one run has checked."""

    verdict: Verdict
    applied: Sequence[Finding] = ()
    changes: Sequence[str] = ()
    """What was changed that is not the fix of a finding, such as an input's shape."""
    remarks: Sequence[str] = ()
    """What the user should know besides, in sentences."""
    may_differ: bool = False
    """Whether the fixes do not claim to keep the outputs."""

    def describe_verdict(self) -> str:
        if self.verdict.status == "failed" and self.may_differ:
            return f"The outputs change, as those of an unsafe fix may: {self.verdict.detail}."
        return str(self.verdict)


class Mending:
    """Nothing is written. Once there is a `refusal`, nothing more is done."""

    def __init__(
        self,
        model: Model,
        config: Config,
        call: Call,
        *,
        unsafe: bool,
        run: RunSetup | None = None,
        comparison: CompareSetup | None = None,
    ) -> None:
        """Numeric fixes are checked by repeating `run`, and those for a divergence `comparison`."""
        self.original = self.model = model
        self.stages: list[Stage] = []
        self.refusal: str | None = None
        self.obstacles: list[Finding] = []
        self._config = config
        self._call = call
        self._unsafe = unsafe
        self._run = run or RunSetup(config.inputs, config.precision)
        self._comparison = comparison

    @property
    def has_changed(self) -> bool:
        return self.model is not self.original

    def fixes_json(self) -> list[dict[str, Any]]:
        return [
            {"rule": f.rule, "layer": f.layer, "verified": stage.verdict.status == "verified"}
            for stage in self.stages
            for f in stage.applied
        ]

    def apply_one(self, finding: Finding) -> None:
        fixed = Fixed(self.model, self.model)
        fixed.apply([finding])
        self._check(fixed)

    def apply_fixes(self, settings: Settings | None = None) -> None:
        for unsafe in (False, True) if self._unsafe else (False,):
            if self.refusal:
                return
            fixed = fix_all(self.model, settings or self._config.settings, unsafe=unsafe)
            if fixed.applied:
                self._check(fixed)

    def apply_numeric_fixes(self) -> None:
        """For what a run at the configured precision shows."""
        fixed = Fixed(self.model, self.model)
        if not self.refusal:
            fix_numerics(fixed, self._config.settings, self._run, self._call, unsafe=self._unsafe)
        if fixed.applied:
            self._check(fixed)

    def match_source(self, source: Path) -> None:
        """Applies the fixes for the causes that a comparison with `source` proves."""
        fixed, setup = Fixed(self.model, self.model), CompareSetup(str(source), self._config.inputs)
        if verdict := fix_drift(fixed, self._config.settings, setup, self._call):
            self._add(fixed.after, Stage(verdict, fixed.applied))

    def resize(self, batch: Batch | None, shapes: Mapping[str, Sequence[int]]) -> None:
        if self.refusal:
            return
        result = rebatch(self.model, batch, shapes, self._inputs)
        if result.obstacles:
            self._refuse_for(result.obstacles)
            return
        if result.verification is None and result.after is self.model:
            return
        verdict = self._call(result.verification) if result.verification else None
        is_untried = verdict is not None and verdict.status == "not-run"
        # The batch is tried at the old size, which proves nothing about a new one.
        if verdict is None or (result.has_new_size and verdict.status == "verified"):
            verdict = self._try_to_run(result.after)
        self._add(result.after, Stage(verdict, changes=result.changes, remarks=result.remarks))
        if result.unfollowed and is_untried and not self._unsafe:
            self.refusal = (
                f"only a run can tell whether {result.unfollowed[0].label} takes another batch. "
                "--unsafe changes the inputs all the same."
            )

    @property
    def _inputs(self) -> InputOptions:
        return input_sets(self._config.inputs)[0]

    def _check(self, fixed: Fixed) -> None:
        if self._comparison and is_drift(fixed):
            verdict = prove_drift(fixed, self._comparison, self._call)
            self._add(fixed.after, Stage(verdict, fixed.applied))
            return
        if is_numeric(fixed):
            verdict = prove(fixed, self._config.settings, self._run, self._call)
        else:
            verdict = self._call(fixed.verification(self._inputs))
        may_differ = any(finding.fix == "unsafe" for finding in fixed.applied)
        self._add(fixed.after, Stage(verdict, fixed.applied, may_differ=may_differ))

    def _add(self, model: Model, stage: Stage) -> None:
        self.model = model
        self.stages.append(stage)
        if stage.verdict.status == "failed" and not stage.may_differ:
            self.refusal = "a change that should keep the outputs failed its check."

    def _refuse_for(self, obstacles: list[Finding]) -> None:
        self.obstacles = obstacles
        names = ", ".join(dict.fromkeys(f"'{each.layer}'" for each in obstacles[:3]))
        self.refusal = f"the change cannot get past {names}."
        if all(each.fix == "unsafe" for each in obstacles):
            self.refusal += " --unsafe mends that."

    def _try_to_run(self, model: Model) -> Verdict:
        inputs = replace(self._inputs, files=(), shapes={})
        failure = self._call(RunRequest(ModelSource.of(model), inputs)).failure
        reason = "the model runs, but outputs of another size have nothing to be compared with"
        return Verdict("not-run", failure or reason)
