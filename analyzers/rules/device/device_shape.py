from collections.abc import Iterator

from ...devices.match_limits import report_restrictions
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("device-shape", "device", "error")
def check(context: Context) -> Iterator[Report]:
    """The device named by `--device` does not take this shape: it is open, or has too many dims.

    Myriad needs static inputs, the NPU an upper bound on every dim, and the GPU a known rank.
    Too high a rank is reported on the layer where it starts.
    """
    return report_restrictions(context, context.profile.shapes)
