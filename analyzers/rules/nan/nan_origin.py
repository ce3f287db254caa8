from collections.abc import Iterator

from ...analyses.domains import report_undefined
from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("nan-origin", "nan", "error", needs="run")
def check(context: Context) -> Iterator[Report]:
    """In a run, this layer is the first to give NaN or Inf, and 16-bit floats are not the reason.

    The layers that inherit the values are not reported. An input or a constant that already holds
    them is blamed itself. A mask of -Inf is no fault unless some layer makes NaN of it, and neither
    is a value that a Select or a slice leaves out. If another layer hides a NaN, this is a warning.

    The fix clamps the operand, makes the mask finite, or uses Softmax, LogSoftmax or SoftPlus in
    the place of the steps that spell it out.
    """
    for observed in observations_of(context, "given", "undefined"):
        if observed.seen.kind == "given":
            is_stored = observed.layer.is_constant
            advice = "Export the weights again." if is_stored else "Fix the data that it is given."
            message = f"{observed.counts} before anything is computed. {advice}"
            severity = "warning" if observed.seen.fate == "hidden" else "error"
            yield observed.report(message, severity, observed.later_notes)
        elif not observed.seen.is_16_bit_only:
            yield report_undefined(context, observed)
