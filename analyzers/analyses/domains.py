"""Says why a layer gave NaN or Inf from the operands that it had, and what would prevent it."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...runtime.formatting import format_number
from ...runtime.run.statistics import Statistics
from ..engine.context import Context
from ..engine.finding import Fix
from ..engine.report import Note, Report
from ..fixes.numeric import LARGEST_F32, SAFE_EPSILON, clamp, keep_epsilons, shrink_mask
from ..rules.precision.constants import core_name, lost_epsilons, uses_of
from ..rules.precision.stable_ops import stable_op
from .observations import LayerObservation, describe_error

_UNIT_DOMAIN = ("Acos", "Asin", "Atanh")
_TINY_F32 = 1e-12


class _Cause(NamedTuple):
    reason: str
    advice: str
    fix: Fix | None = None
    related: tuple[Note, ...] = ()


def report_undefined(context: Context, observed: LayerObservation) -> Report:
    """For a layer that is the first to give NaN or Inf, without an overflow."""
    seen = observed.seen
    cause = _from_mask(context, observed) or _from_operands(context, observed)
    outcome, severity = "They reach the model's output.", "error"
    if seen.fate == "hidden":
        outcome, severity = "A later layer hides them, so the output only looks sound.", "warning"
        if seen.is_16_bit_only:
            outcome = f"A later layer hides them, and is {describe_error(seen.error)}."
    contrast = ", though none in f32" if seen.is_16_bit_only else ""
    message = f"{observed.counts}{contrast}: {cause.reason}. {outcome} {cause.advice}"
    return observed.report(message, severity, [*cause.related, *observed.later_notes], cause.fix)


def _from_mask(context: Context, observed: LayerObservation) -> _Cause | None:
    source, name = observed.source, core_name(observed.layer)
    if source is None:
        return None
    reason = "it computes with an infinite mask"
    if name == "Multiply":
        reason = "0 times an infinite mask is NaN"
    elif name in ("Softmax", "LogSoftmax", "ScaledDotProductAttention"):
        reason = "a whole row is masked with -Inf"
    uses = list(uses_of(source, -math.inf)) if source.is_constant else []
    note = Note(source, "supplies the Inf")
    if uses and not any(use.is_mask for use in uses):
        return _Cause("its constant holds Inf", "Rescale the model.", related=(note,))
    return _Cause(reason, "Use a finite mask, such as -10000.", shrink_mask(context, uses), (note,))


def _from_operands(context: Context, observed: LayerObservation) -> _Cause:
    layer, operands = observed.layer, observed.seen.operands
    for op, inputs, _ in layer.lowered.nodes:
        if not inputs:
            continue
        # The slot of the divisor, or of the only operand. The layer's own inputs take the first.
        index = inputs[1 if op.name == "Divide" else 0].slot
        if index >= len(operands) or operands[index].min is None:
            continue
        operand = operands[index]
        low, high = operand.min or 0.0, operand.max or 0.0
        is_nan = bool(observed.seen.output and observed.seen.output.nan)
        if op.name in ("Sqrt", "Power", "Log") and low < 0 and is_nan:
            return _negative(context, observed, op.name, index, operand)
        is_inverse = op.name == "Power" and min(inputs[1].info.values or (0,)) < 0
        if operand.zeros and (is_inverse or op.name in ("Divide", "Log")):
            return _zero(context, observed, op.name, index, operand)
        if op.name in _UNIT_DOMAIN:
            reason = f"expected an input within -1 and 1, found {low:.8g} to {high:.8g}"
            fix = clamp(context, layer, index, (-1, 1), "unsafe") if op.name != "Atanh" else None
            return _Cause(reason, "Clamp the input.", fix)
        if op.name == "Exp":
            reason = f"its input reaches {format_number(high)}, and f32 ends at exp(88.7)"
            advice = "Subtract the maximum first, or use Softmax or SoftPlus."
            return _Cause(reason, advice, stable_op(context, layer))
    spans = [f"{format_number(o.min)} to {format_number(o.max)}" for o in operands[:4]]
    reason = f"its inputs are finite ({'; '.join(spans)})" if spans else "its inputs are finite"
    return _Cause(reason, "Keep them within what this operation is defined for.")


def _negative(
    context: Context, observed: LayerObservation, name: str, index: int, operand: Statistics
) -> _Cause:
    layer, what = observed.layer, "logarithm" if name == "Log" else "root"
    lowest, producer = format_number(operand.min), layer.producers[index]
    reason = f"its input goes down to {lowest}, and a negative number has no {what}"
    related = ()
    if producer and core_name(producer) in ("Subtract", "Add"):
        related = (Note(producer, f"gives {lowest}; a difference can round to below zero"),)
    # Where only rounding has made the input negative, 0 is its true value.
    is_rounding = observed.seen.is_16_bit_only or (related and (operand.min or 0) > -1e-3)
    floor = _floor(observed) if name == "Log" else 0.0
    safety = "safe" if is_rounding and not floor else "unsafe"
    fix = clamp(context, layer, index, (floor, LARGEST_F32), safety)
    return _Cause(reason, f"Clamp the input at {format_number(floor)}.", fix, related)


def _zero(
    context: Context, observed: LayerObservation, name: str, index: int, operand: Statistics
) -> _Cause:
    layer = observed.layer
    reason = "it takes the logarithm of 0" if name == "Log" else "it divides by 0"
    epsilons = lost_epsilons(context.model) if observed.seen.dtype == "f16" else ()
    if lost := [use for use in epsilons if use.path[-1] == layer]:
        note = Note(lost[0].layer, f"has the epsilon {lost[0].value:.3g}, which is 0 in f16")
        advice = "Keep its epsilon in f32, or raise it."
        return _Cause(reason, advice, keep_epsilons(context, lost), (note,))
    if fix := stable_op(context, layer):
        return _Cause(reason, "Use LogSoftmax, which needs no tiny probabilities.", fix)
    if (operand.min or 0) >= 0:
        fix = clamp(context, layer, index, (_floor(observed), LARGEST_F32), "unsafe")
    return _Cause(reason, "Keep that input from 0 with an epsilon.", fix)


def _floor(observed: LayerObservation) -> float:
    return SAFE_EPSILON if observed.seen.dtype == "f16" else _TINY_F32
