from collections.abc import Iterator

from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.report import Note, Report, summarized
from ...engine.rule import rule
from ...fixes.numeric import keep_epsilons
from .constants import ConstantUse, lost_epsilons


@rule("epsilon-lost", "precision", "warning", uses="run")
def check(context: Context) -> Iterator[Report]:
    """An epsilon that keeps a divisor or a logarithm's operand from zero is itself 0 in f16.

    `check` reports it for the devices that compute in f16: `gpu`, `npu`, `myriad` and `ncsdk`.
    It does harm only when the other operand is 0 too, and recent OpenVINO releases may keep such a
    division in f32 unasked. So a run reports it only where it has led to NaN or Inf.

    In an IR the fix marks the layers from the epsilon to the division as `precise`. In ONNX it
    raises the epsilon to the smallest normal f16 number, which changes the results a little.
    """
    failed = {
        observed.layer
        for observed in observations_of(context, "undefined")
        if observed.seen.dtype == "f16" and observed.seen.is_16_bit_only
    }
    is_static = context.profile.computes_in_f16
    by_value: dict[float, list[ConstantUse]] = {}
    for use in lost_epsilons(context.model) if failed or is_static else ():
        if (is_static or use.path[-1] in failed) and not context.is_dead(use.layer):
            by_value.setdefault(use.value, []).append(use)
    for first, *others in by_value.values():
        message = (
            f"its epsilon {first.value:.3g} becomes 0 in f16, so it no longer keeps "
            f"'{first.path[-1].name}' from giving Inf or NaN. Keep these layers in f32, or raise "
            "the epsilon to 6.1e-05."
        )
        notes = [Note(first.constant, "holds it"), Note(first.path[-1], "relies on it")]
        fix = keep_epsilons(context, [first, *others])
        report = Report(first.layer, message, related=notes, fix=fix)
        yield summarized(report, [use.layer for use in others])
