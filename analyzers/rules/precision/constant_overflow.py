from collections.abc import Iterator

from ....runtime.formatting import format_number
from ....runtime.numerics.precision import EXTREME
from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.report import Note, Report, summarized
from ...engine.rule import rule
from ...fixes.numeric import shrink_mask
from .constants import ConstantUse, core_name, overflowing_constants, uses_of


@rule("constant-overflow", "precision", "warning", uses="run")
def check(context: Context) -> Iterator[Report]:
    """A constant, such as an attention mask of -1e9, is too large for f16.

    Recent OpenVINO releases clamp it to 65504. Plain rounding, the old Model Optimizer and the
    simulation make it Inf, and then `0 * mask` or a fully masked row is NaN. Only the largest and
    the lowest f32 number, which stand for "as far as possible", are clamped in the simulation.

    `check` reports it for the devices that compute in f16: `gpu`, `npu`, `myriad` and `ncsdk`. It
    reads the first 16,384 values of each constant. A run reports it where it has done harm,
    and mentions a factor that it has clamped.

    The fix makes a mask -10000, which changes the results only in rows that are fully masked.
    """
    seen = set()
    for observed in observations_of(context, "constant"):
        uses = list(uses_of(observed.layer, observed.seen.peak))
        if not uses:
            continue
        seen.add(observed.layer)
        first = next((use for use in uses if use.layer == observed.later), uses[0])
        report = _report(context, first, uses)
        is_nan = observed.later is not None and observed.seen.fate == "output"
        related = [
            *report.related,
            *(observed.later_notes if observed.later != first.layer else ()),
        ]
        severity = "warning" if is_nan else "error"
        yield observed.report(report.message, severity, related, report.fix, first.layer)
    by_value: dict[float, list[ConstantUse]] = {}
    is_static = context.profile.computes_in_f16
    has_run = context.run is not None and context.run.result.options.precision == "f16"
    for use in overflowing_constants(context.model) if is_static or has_run else ():
        is_relevant = is_static or (
            abs(use.value) >= EXTREME and core_name(use.layer) == "Multiply"
        )
        if is_relevant and use.constant not in seen and not context.is_dead(use.layer):
            by_value.setdefault(use.value, []).append(use)
    for first, *others in by_value.values():
        report = _report(context, first, [first, *others])
        if not is_static:
            message = f"{report.message} The simulation has clamped it."
            report = report._replace(message=message, severity="info")
        yield summarized(report, [use.layer for use in others])


def _report(context: Context, first: ConstantUse, uses: list[ConstantUse]) -> Report:
    fix = shrink_mask(context, uses)
    advice = "Use -10000 for a mask." if first.is_mask else "Rescale the model."
    message = (
        f"its constant {format_number(first.value)} does not fit f16, which ends at 65504: it "
        f"becomes Inf, or 65504 where the converter clamps. {advice}"
    )
    return Report(first.layer, message, related=[Note(first.constant, "holds it")], fix=fix)
