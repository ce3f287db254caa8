from collections.abc import Iterator

from ...analyses.domains import report_undefined
from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("precision-nan", "precision", "error", needs="run")
def check(context: Context) -> Iterator[Report]:
    """In a 16-bit run, rounding has given this layer an operand for which it is not defined.

    A variance has fallen below zero, a divisor or a probability has become 0, or a mask has become
    infinite. The same layer is sound in f32.

    The fix keeps the epsilon in f32 or raises it, clamps the operand, makes the mask finite, or
    uses LogSoftmax.
    """
    for observed in observations_of(context, "undefined"):
        if observed.seen.is_16_bit_only:
            yield report_undefined(context, observed)
