from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .faults import report_faults


@rule("range-clips", "quantization", "error", needs="comparison")
def check(context: Context) -> Iterator[Report]:
    """A quantizer's range cuts off values that the outputs depend on.

    The model was most likely calibrated on other data than it gets, such as pixels of another
    scale. The cause is named only if a simulation with a range that fits the values takes most of
    this quantizer's harm away. `irlens fix --source` gives it such a range.
    """
    return report_faults(context, "range-clips")
