"""Finds and applies the fixes for what a run shows, and verifies them by running again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from ...model.core.dtypes import FLOAT16_TYPES
from ...model.core.model import Model
from ...model.problems import IrlensError
from ...model.text import plural
from ...runtime.measures import finite
from ...runtime.options import RunOptions
from ...runtime.verify.engines import STATE_STEPS, has_state
from ...runtime.verify.requests import VerifyPrecisionRequest, VerifyPrecisionResult
from ...runtime.verify.verdict import Status, Verdict
from ...runtime.worker.protocol import ModelSource, RunRequest, RunResult
from ..analyses.observations import describe_error
from ..config.settings import Settings
from ..engine.check import run_rules
from ..engine.context import Context
from ..engine.evidence import Evidence
from ..engine.finding import Finding
from .apply import Fixed

CallWorker: TypeAlias = Callable[[Any], Any]
"""Has the worker answer a request."""

_ABOUT_F16 = ("epsilon-lost", "constant-overflow")


def numeric_findings(model: Model, result: RunResult, settings: Settings) -> list[Finding]:
    """What the run has shown, and nothing that `check` finds without one."""
    context = Context(model, settings, run=Evidence(model, result))
    # The device still decides which fixes have an effect on it.
    context.profile = replace(context.profile, computes_in_f16=False)
    return run_rules(context, using="run")


def fix_numerics(
    fixed: Fixed, settings: Settings, options: RunOptions, call: CallWorker, *, unsafe: bool
) -> None:
    """Runs `fixed.after` and adds the fixes for what that shows, until none is left."""
    options = _with_enough_steps(options, fixed.after)

    def find(model: Model) -> list[Finding]:
        tried = set(map(_identity, fixed.applied))
        result = call(RunRequest(ModelSource.of(model), options))
        return [
            finding
            for finding in numeric_findings(model, result, settings)
            if finding.is_fixed_in_bulk(unsafe=unsafe)
            if _identity(finding) not in tried and finding.severity != "info"
        ]

    fixed.settle(find)


def is_numeric(fixed: Fixed) -> bool:
    return {
        finding.offered_fix and finding.offered_fix.verified_by for finding in fixed.applied
    } == {"precision"}


def verify_numerics(
    fixed: Fixed,
    settings: Settings,
    options: RunOptions,
    call: CallWorker,
) -> Verdict:
    """The findings must be gone from a new run, and its outputs close to the original's in f32.

    Without any fix, it is the outputs alone that are judged.
    """
    options = _with_enough_steps(options, fixed.after)
    if options.precision not in FLOAT16_TYPES and any(f.rule in _ABOUT_F16 for f in fixed.applied):
        options = replace(options, precision="f16")

    def attempt(model: Model) -> VerifyPrecisionResult:
        return call(
            VerifyPrecisionRequest(
                ModelSource.of(fixed.before), RunRequest(ModelSource.of(model), options)
            )
        )

    try:
        result = attempt(fixed.after)
    except IrlensError as error:
        return Verdict("not-run", str(error))
    real, engines = result.real, (result.run.backend, *(result.real.engines if result.real else ()))

    def verdict(status: Status, detail: str) -> Verdict:
        difference = None if result.error is None else finite(result.error)
        return Verdict(status, detail, difference, tuple(dict.fromkeys(engines)))

    if result.run.failure:
        return verdict("failed" if fixed.applied else "not-run", result.run.failure)
    if real and real.status == "failed":
        return verdict("failed", real.detail)
    run = (
        f"a run simulated in {options.precision}"
        if options.precision in FLOAT16_TYPES
        else "a new run"
    )
    left = [f for f in numeric_findings(fixed.after, result.run, settings) if f.severity != "info"]
    addressed = set(map(_identity, fixed.applied))
    if still := next((finding for finding in left if _identity(finding) in addressed), None):
        return verdict("failed", f"{run} still shows {still.rule} at '{still.layer}'")
    if result.fault or (result.error is None and left):
        detail = f"in {run}, {result.fault} against the original in f32" if result.fault else run
        if left:
            shown = f"shows {plural(len(left), 'finding')}, first at '{left[0].layer}'"
            detail += f"; the run {shown}" if result.fault else f" {shown}"
        # One fault may hide another, so that the outputs gain nothing until both are fixed.
        if fixed.applied and (left or _is_closer(result, attempt(fixed.before))):
            return verdict("incomplete", detail)
        return verdict("changed" if fixed.may_differ else "failed", detail)
    if result.error is None and not fixed.applied:
        return verdict("not-run", "the outputs hold NaN or Inf in f32 too")
    if result.error is None:
        detail = f"{run} is clean; the original's outputs held NaN"
    else:
        outputs = f"against the original in f32 the outputs are {describe_error(result.error)}"
        detail = f"{run} no longer shows it, and" if fixed.applied else f"in {run},"
        detail += f" {outputs}"
    return verdict(real.status, f"{detail}; {real.detail}") if real else verdict("verified", detail)


def _with_enough_steps(options: RunOptions, model: Model) -> RunOptions:
    return replace(options, steps=max(options.steps, STATE_STEPS)) if has_state(model) else options


def _is_closer(after: VerifyPrecisionResult, before: VerifyPrecisionResult) -> bool:
    return after.error is not None and (before.error is None or after.error < before.error)


def _identity(finding: Finding) -> tuple[str, str | None]:
    return finding.rule, finding.layer
