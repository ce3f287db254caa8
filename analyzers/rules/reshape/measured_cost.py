"""Adds to a finding about Reshapes what they cost in the last profile."""

from __future__ import annotations

from collections.abc import Iterator
from functools import wraps

from ....model.core.graph import Layer
from ....model.ops.traits import Trait
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import Check


def with_measured_cost(check: Check) -> Check:
    """For a rule that `uses` the timings."""

    @wraps(check)
    def quoting(context: Context) -> Iterator[Report]:
        for report in check(context):
            cost = _describe(context, report) if context.timings else ""
            yield report._replace(message=report.message + cost) if cost else report

    return quoting


def _describe(context: Context, report: Report) -> str:
    """Counts the moves that the finding names, with the reorders that were added for them."""
    evidence = context.timings
    named = (report.layer, *(note.layer for note in report.related))
    layers = [each for each in dict.fromkeys(named) if each and _moves(each)]
    if evidence is None or any(evidence.is_outdated(each, context.model) for each in layers):
        return ""
    profile = evidence.result
    times = [profile.by_key[each.key] for each in layers if each.key in profile.by_key]
    if nodes := [node for time in times for node in (*time.own, *time.added)]:
        return f" Measured on {profile.engine}: {profile.describe_cost(nodes)}."
    return f" Measured on {profile.engine}: no time, since it is optimised away." if times else ""


def _moves(layer: Layer) -> bool:
    return layer.does(Trait.MOVES) and layer.does_only(Trait.MOVES)
