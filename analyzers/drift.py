"""Turns a comparison into findings, applies their fixes, and proves those by comparing again."""

from __future__ import annotations

from dataclasses import replace

from ..model.model import Model
from ..model.problems import IrlensError
from ..runtime.compare.messages import CompareRequest, CompareSetup, Comparison
from ..runtime.messages import ModelSource
from ..runtime.verdict import Verdict
from .checking import run_rules, selected_rules
from .context import Context, Settings
from .evidence import Evidence
from .findings import Finding
from .fixing import Fixed
from .numerics.proving import Call, numeric_findings

_RULES = ("model-divergence", "device-divergence", "rounding-divergence")
# A fault that changes a shape hides those after it.
_MOST_ROUNDS = 16


def comparison_findings(model: Model, comparison: Comparison, settings: Settings) -> list[Finding]:
    """What the comparison has shown, and nothing that `check` finds without one."""
    names = [rule.name for rule in selected_rules(settings) if rule.name in _RULES]
    context = Context(
        model, replace(settings, select=names), comparison=Evidence(model, comparison)
    )
    drift = run_rules(context) if names else []
    order = {each.key or each.seen_at: at for at, each in enumerate(comparison.divergences)}
    drift.sort(key=lambda finding: order.get(finding.subject and finding.subject.key, len(order)))
    return drift + (numeric_findings(model, comparison.run, settings) if comparison.run else [])


def fix_drift(fixed: Fixed, settings: Settings, setup: CompareSetup, call: Call) -> Verdict | None:
    """Compares `fixed.after` with the reference, and adds the fixes for what that proves.

    The last comparison is their check. None if there was nothing to fix.
    """
    count = len(fixed.applied)
    comparison: Comparison = call(CompareRequest(setup, ModelSource.of(fixed.after)))
    for _ in range(_MOST_ROUNDS):
        findings = comparison_findings(fixed.after, comparison, settings)
        first = next((f for f in findings if f.remedy and f.remedy.proof == "comparison"), None)
        if first is None:
            break
        fixed.apply([first])
        comparison = call(CompareRequest(setup, ModelSource.of(fixed.after)))
    return _verdict(fixed, comparison) if len(fixed.applied) > count else None


def is_drift(fixed: Fixed) -> bool:
    return any(finding.remedy and finding.remedy.proof == "comparison" for finding in fixed.applied)


def prove_drift(fixed: Fixed, setup: CompareSetup, call: Call) -> Verdict:
    try:
        return _verdict(fixed, call(CompareRequest(setup, ModelSource.of(fixed.after))))
    except IrlensError as error:
        return Verdict("not-run", str(error))


def _verdict(fixed: Fixed, comparison: Comparison) -> Verdict:
    mended = {finding.subject.key for finding in fixed.applied if finding.subject}
    if still := next((each for each in comparison.divergences if each.key in mended), None):
        return Verdict("failed", f"a new comparison still parts at '{still.layer}'")
    if comparison.divergences:
        layer = comparison.divergences[0].layer
        return Verdict("not-run", f"that difference is gone, but the models also part at '{layer}'")
    outputs = (pair.metrics for pair in comparison.pairs if pair.output and pair.metrics)
    difference = max((metrics.max_difference for metrics in outputs), default=0.0)
    detail = f"the model now agrees with the reference (largest difference {difference:.2g})"
    return Verdict("verified", detail, difference)
