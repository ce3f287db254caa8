"""Turns what a comparison has found out about quantizers into reports."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report

if TYPE_CHECKING:
    from ....runtime.quantization.messages import QuantizationCause

# The worker makes the edits, as it searches for the mildest that are enough.
_FIX = Fix("Fix the quantization until the outputs agree", tuple, "unsafe", "quantization")


def report_faults(
    context: Context, cause: QuantizationCause, static: Iterable[Report] = ()
) -> Iterator[Report]:
    """Those that no edit has outdated, and the `static` reports on other layers."""
    evidence, model, reported = context.comparison, context.model, set()
    result = evidence.result.quantization if evidence else None
    # An impact depends on every layer up to the outputs.
    if evidence and result and evidence.is_current(model):
        is_fixable = result.is_to_blame and result.is_fixable
        for fault in (each for each in result.faults if each.cause == cause):
            if layer := model.find(fault.key):
                related = [Note(model.find(key), text) for key, text in fault.related]
                severity = "error" if result.is_to_blame else "warning"
                reported.add(layer)
                yield Report(
                    layer, fault.message, None, related, _FIX if is_fixable else None, severity
                )
    yield from (each for each in static if each.layer not in reported)
