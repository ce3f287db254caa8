from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .faults import report_faults


@rule("range-too-wide", "quantization", "error", needs="comparison")
def check(context: Context) -> Iterator[Report]:
    """A quantizer's range is so wide that the values use few of its levels.

    The model was most likely calibrated on other data than it gets, such as pixels from 0 to 255
    where it takes normalised ones. The cause is named only if a simulation with a range that fits
    the values takes most of this quantizer's harm away. `irlens fix --source` gives it such
    a range.
    """
    return report_faults(context, "range-too-wide")
