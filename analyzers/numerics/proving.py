"""Runs the numeric rules on a run, applies their fixes, and proves those by running again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from ...model.model import Model
from ...model.problems import IrlensError
from ...runtime.messages import ModelSource, RunResult, RunSetup
from ...runtime.numerics.narrowing import HALVES
from ...runtime.tolerances import TOLERANCES
from ...runtime.verdict import Verdict
from ...runtime.verify_requests import NumericTrial, TrialResult
from ..checking import run_rules, selected_rules
from ..context import Context, Settings
from ..evidence import Evidence
from ..findings import Finding
from ..fixing import Fixed
from ..rule import plural
from .sightings import describe_error

Call: TypeAlias = Callable[[Any], Any]
"""Has the worker answer a request."""

CATEGORIES = ("nan", "precision")
_ABOUT_F16 = ("epsilon-lost", "constant-overflow")
# One overflow hides the next, so a deep model needs a round for each.
_MOST_ROUNDS = 32


def numeric_findings(model: Model, result: RunResult, settings: Settings) -> list[Finding]:
    """What the run has shown, and nothing that `check` finds without one."""
    names = [rule.name for rule in selected_rules(settings) if rule.category in CATEGORIES]
    if not names:
        return []
    own = replace(settings, select=names, device="cpu")
    return run_rules(Context(model, own, run=Evidence(model, result)))


def fix_numerics(
    fixed: Fixed, settings: Settings, setup: RunSetup, call: Call, *, unsafe: bool
) -> None:
    """Runs `fixed.after` and adds the fixes for what that shows, until none is left."""
    tried: set[tuple[str, str | None]] = set()
    for _ in range(_MOST_ROUNDS):
        findings = numeric_findings(fixed.after, call(setup.request(fixed.after)), settings)
        wanted = [
            finding
            for finding in findings
            if finding.fix == "safe" or (unsafe and finding.fix == "unsafe")
            if _identity(finding) not in tried and finding.severity != "info"
        ]
        if not wanted:
            return
        fixed.apply(wanted)
        tried.update(map(_identity, fixed.applied))


def is_numeric(fixed: Fixed) -> bool:
    return {finding.remedy and finding.remedy.proof for finding in fixed.applied} == {"precision"}


def prove(fixed: Fixed, settings: Settings, setup: RunSetup, call: Call) -> Verdict:
    """The findings must be gone from a new run, and its outputs close to the original's in f32."""
    if setup.precision not in HALVES and any(f.rule in _ABOUT_F16 for f in fixed.applied):
        setup = replace(setup, precision="f16")
    try:
        trial: TrialResult = call(
            NumericTrial(ModelSource.of(fixed.before), setup.request(fixed.after))
        )
    except IrlensError as error:
        return Verdict("not-run", str(error))
    if trial.run.failure:
        return Verdict("failed", trial.run.failure)
    run = f"a run simulated in {setup.precision}" if setup.precision in HALVES else "a new run"
    left = [f for f in numeric_findings(fixed.after, trial.run, settings) if f.severity != "info"]
    mended = set(map(_identity, fixed.applied))
    if still := next((finding for finding in left if _identity(finding) in mended), None):
        return Verdict("failed", f"{run} still shows {still.rule} at '{still.layer}'")
    if trial.error is None and not left:
        return Verdict("verified", f"{run} is clean; the original's outputs held NaN")
    outputs = f"against the original in f32 the outputs are {describe_error(trial.error or 0)}"
    if (
        trial.error is not None
        and trial.error < TOLERANCES["bf16" if setup.precision == "bf16" else "f16"]
    ):
        return Verdict("verified", f"{run} no longer shows it, and {outputs}", trial.error)
    if left:
        others = plural(len(left), "other finding")
        return Verdict(
            "not-run", f"it is gone, but {run} shows {others}, first at '{left[0].layer}'"
        )
    return Verdict("failed", f"in {run}, {outputs}")


def _identity(finding: Finding) -> tuple[str, str | None]:
    return finding.rule, finding.layer
