"""Turns a comparison into findings, applies their fixes, and verifies those by comparing again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...model.core.model import Model
from ...model.problems import IrlensError
from ...runtime.backends.registry import choose_backend
from ...runtime.compare.messages import CompareRequest, CompareSetup, Comparison, is_recording
from ...runtime.verify.engines import describe_engines, own_engine, real_engine
from ...runtime.verify.verdict import Verdict
from ...runtime.worker.protocol import ModelSource
from ..config.settings import Settings
from ..engine.check import run_rules
from ..engine.context import Context
from ..engine.evidence import Evidence
from ..engine.finding import Finding
from .apply import Fixed
from .verify_precision import CallWorker, numeric_findings


def comparison_findings(model: Model, comparison: Comparison, settings: Settings) -> list[Finding]:
    """What the comparison has shown, and nothing that `check` finds without one."""
    drift = run_rules(
        Context(model, settings, comparison=Evidence(model, comparison)), using="comparison"
    )
    order = {each.key or each.seen_at: at for at, each in enumerate(comparison.divergences)}
    drift.sort(key=lambda finding: order.get(finding.subject and finding.subject.key, len(order)))
    numeric = numeric_findings(model, comparison.run, settings) if comparison.run else []
    if comparison.verdict == "agree":
        # There is one verdict: what leaves the outputs within their tolerance is no error here.
        numeric = [replace(f, severity="warning") if f.severity == "error" else f for f in numeric]
    return drift + numeric


def fix_divergences(
    fixed: Fixed, settings: Settings, setup: CompareSetup, call: CallWorker
) -> Verdict:
    """Compares `fixed.after` with the reference, and adds the fixes for what that proves.

    The verdict is on the model that results, also if there was nothing to fix.
    """
    count, comparisons = len(fixed.applied), list[Comparison]()

    def find(model: Model) -> list[Finding]:
        comparisons[:] = [_compare(model, setup, call)]
        findings = comparison_findings(model, comparisons[0], settings)
        # One at a time, since a fault that changes a shape hides those after it.
        return [f for f in findings if f.offered_fix and f.offered_fix.verified_by == "comparison"][
            :1
        ]

    last = comparisons[0] if fixed.settle(find) else _compare(fixed.after, setup, call)
    return _verdict(fixed.after, fixed.applied[count:], setup, last, call)


def is_for_divergence(fixed: Fixed) -> bool:
    return any(
        finding.offered_fix and finding.offered_fix.verified_by == "comparison"
        for finding in fixed.applied
    )


def verify_comparison(fixed: Fixed, setup: CompareSetup, call: CallWorker) -> Verdict:
    try:
        return _verdict(fixed.after, fixed.applied, setup, _compare(fixed.after, setup, call), call)
    except IrlensError as error:
        return Verdict("not-run", str(error))


def _compare(model: Model, setup: CompareSetup, call: CallWorker) -> Comparison:
    return call(CompareRequest(replace(setup, ranks_quantizers=False), ModelSource.of(model)))


def _verdict(
    model: Model,
    applied: Sequence[Finding],
    setup: CompareSetup,
    first: Comparison,
    call: CallWorker,
) -> Verdict:
    """`first` has compared the model as it is now, on the inputs that its fixes were fitted to."""
    engines = (str(choose_backend(model, setup.options.backend)),)
    if first.verdict != "agree":
        return _shortfall(model, applied, first, engines)
    are_models = not (setup.recording or is_recording(setup.reference))
    if applied and setup.options.has_inputs and are_models:
        fresh = _on_generated_inputs(model, setup, call)
        if fresh and not all(each.is_rounding for each in fresh.divergences):
            detail = f"the model agrees on the given input, but on another {_left(fresh)}"
            return Verdict("incomplete", detail, None, engines)
    if (engine := real_engine(model)) and not (setup.options.backend or setup.recording):
        engines = tuple(dict.fromkeys([*engines, engine.name]))
        try:
            real = _compare(
                model,
                replace(
                    setup, options=replace(setup.options, precision="f32"), is_on_real_engine=True
                ),
                call,
            )
        except IrlensError as error:
            return Verdict("failed" if applied else "not-run", str(error), None, engines)
        if real.verdict != "agree":
            detail = f"the model agrees layer by layer, but {engine.place} {_left(real)}"
            return Verdict(
                "failed" if real.verdict == "differ" else "not-run", detail, None, engines
            )
    difference = _largest_difference(first)
    detail = (
        f"the model {'now' if applied else 'already'} agrees with the reference "
        f"{describe_engines(engines, model)} (largest difference {difference:.2g})"
    )
    return Verdict("verified", detail, difference, engines)


def _shortfall(
    model: Model, applied: Sequence[Finding], comparison: Comparison, engines: Sequence[str]
) -> Verdict:
    difference = _largest_difference(comparison)
    left = f"{own_engine(model).place}, {_left(comparison)}"
    if comparison.verdict == "inconclusive":
        return Verdict("not-run", left, difference, engines)
    fixed = {finding.subject.key for finding in applied if finding.subject}
    # A layer may have had two faults, and keep the one that has no fix.
    is_back = any(each.key in fixed and each.edits for each in comparison.divergences)
    return Verdict("failed" if is_back or not applied else "incomplete", left, difference, engines)


def _on_generated_inputs(model: Model, setup: CompareSetup, call: CallWorker) -> Comparison | None:
    """None for a model that generated inputs do not suit."""
    try:
        return _compare(
            model, replace(setup, options=setup.options.without_inputs(), all_inputs=None), call
        )
    except IrlensError:
        return None


def _left(comparison: Comparison) -> str:
    """What is wrong or in doubt, as a clause."""
    summary = comparison.summary.removeprefix("Inconclusive: ").rstrip(".")
    return summary[0].lower() + summary[1:]


def _largest_difference(comparison: Comparison) -> float:
    outputs = (pair.metrics for pair in comparison.pairs if pair.output and pair.metrics)
    return max(filter(None, (metrics.max_difference for metrics in outputs)), default=0.0)
