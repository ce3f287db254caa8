import math
from collections.abc import Iterator

from ....runtime.formatting import format_number
from ....runtime.numerics.precision import SMALLEST_NORMAL
from ...analyses.observations import describe_error, observations_of
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from ...fixes.numeric import keep_in_f32
from .constants import lost_epsilons


@rule("underflow", "precision", "error", needs="run")
def check(context: Context) -> Iterator[Report]:
    """In an f16 run, this layer's values are so small that they lose their digits or become 0.

    The squares in a norm of small values are the usual case. It is reported only if an output is
    off by 2% or more. The fix keeps the layers in f32 up to where the values are large again.
    """
    found = list(observations_of(context, "underflow"))
    # Those have a finding of `epsilon-lost`.
    guards = {use.layer for use in lost_epsilons(context.model)} if found else set()
    for observed in found:
        seen = observed.seen
        if observed.layer in guards:
            continue
        message = (
            f"its values are at most {format_number(seen.peak)}, and {seen.dtype} loses digits "
            f"below {SMALLEST_NORMAL[seen.dtype]:.2g}, so they are {describe_error(seen.error)}. "
            f"The output is {describe_error(seen.output_error)}. Keep this part in f32, or scale "
            "the values up."
        )
        severity = "warning" if math.isinf(seen.output_error) else "error"
        fix = keep_in_f32(context, observed.region, seen.dtype)
        yield observed.report(message, severity, fix=fix)
