from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .faults import report_faults


@rule("outlier-channel", "quantization", "error", needs="comparison")
def check(context: Context) -> Iterator[Report]:
    """A few channels are far larger than the rest, and take all the levels of a quantizer.

    Transformers often have such channels. No one range suits both them and the others.
    `irlens fix --source` divides the large channels before the quantizer and multiplies the next
    weights to match, as SmoothQuant does. Where no weights follow, it leaves the tensor in float.
    """
    return report_faults(context, "outlier-channel")
