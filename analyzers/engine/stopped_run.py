"""Finds the faults of a model that made a run stop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...model.core.model import Model
from ..config.settings import Settings
from .check import run_rules, selected_rules
from .context import Context
from .finding import Finding

if TYPE_CHECKING:
    from ...runtime.worker.protocol import RunResult

# Such a model is sound for some inputs, so `check` only warns. This run has had another.
_AT_OTHER_SIZES = "size-baked"
_AT_LATER_STEPS = "cache-mismatch"


def findings_behind_failure(
    model: Model, result: RunResult, findings: Sequence[Finding], settings: Settings
) -> list[Finding]:
    """`findings` are the run's own. None explains a failure that is the input's or irlens's."""
    if (layer := model.find(result.stopped_at or "")) is None:
        return []
    if found := [each for each in findings if each.rule == _AT_LATER_STEPS]:
        return found
    if all(rule.name != _AT_OTHER_SIZES for rule in selected_rules(settings)):
        return []
    baked = run_rules(Context(model, replace(settings, select=[_AT_OTHER_SIZES])))
    places = {place.layer for each in baked for place in (each, *each.related)}
    return [replace(each, severity="error") for each in baked] if layer.name in places else []
