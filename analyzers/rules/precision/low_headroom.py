from collections.abc import Iterator

from ....runtime.formatting import format_number
from ....runtime.numerics.precision import LARGEST
from ...analyses.observations import observations_of
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .stable_ops import avoid_overflow

_CLOSE = 0.85


@rule("low-headroom", "precision", "warning", needs="run")
def check(context: Context) -> Iterator[Report]:
    """In an f16 run, this layer's values come within a factor of two of 65504.

    Nothing has overflowed yet, but another input may do it. Up to 85% of the limit this is
    only information. The layer at which the large values first appear is reported, and masks
    are not. The fix is that of `overflow`.
    """
    for observed in observations_of(context, "headroom"):
        peak = observed.seen.peak
        severity = "warning" if peak > _CLOSE * LARGEST["f16"] else "info"
        message = (
            f"its values reach {format_number(peak)}, which is {peak / LARGEST['f16']:.0%} of the "
            "largest f16 number, so another input may overflow. Keep this part in f32, or scale "
            "the values down."
        )
        yield observed.report(message, severity, fix=avoid_overflow(context, observed))
