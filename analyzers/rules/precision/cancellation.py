import math
from collections.abc import Iterator

from ....runtime.formatting import format_number
from ...analyses.observations import describe_error, observations_of
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule
from ...fixes.numeric import keep_in_f32, subtract_offset

_FRACTION_BITS = {"f16": 10, "bf16": 7}


@rule("cancellation", "precision", "error", needs="run")
def check(context: Context) -> Iterator[Report]:
    """In a 16-bit run, a small result is taken from large values whose digits are rounded away.

    Typical are features with an offset that a bias removes, and a variance computed as the mean
    square less the squared mean. It is reported where the difference from f32 grows at least
    sixteenfold in one layer, and both that layer and an output are off by 2% in f16 or 5% in bf16.

    The fix subtracts the offset before a MatMul, or else keeps the layers in f32. Marks are not
    offered for bf16, because OpenVINO's CPU plugin does not heed them there.
    """
    for observed in observations_of(context, "cancellation"):
        seen, later = observed.seen, observed.later
        step = 2.0 ** (math.floor(math.log2(seen.peak)) - _FRACTION_BITS[seen.dtype])
        whose, result = ("its", "the bias leaves") if later else ("its inputs'", "it computes")
        message = (
            f"{whose} values reach {format_number(seen.peak)}, where {seen.dtype} numbers lie "
            f"{format_number(step)} apart, so the small difference that {result} is "
            f"{describe_error(seen.error)}. The output is {describe_error(seen.output_error)}. "
            "Subtract the offset earlier, or run this part in f32."
        )
        fix = later and subtract_offset(context, observed.layer, later, seen.offset, seen.dtype)
        fix = fix or keep_in_f32(context, observed.region, seen.dtype)
        notes = [Note(later, "cancels the large part")] if later else []
        # Where the output is NaN, the error is on the layer that gives it.
        severity = "warning" if math.isinf(seen.output_error) else "error"
        yield observed.report(message, severity, notes, fix)
