from collections.abc import Iterator

from ...devices.match_limits import report_restrictions
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("device-shape", "device", "error")
def check(context: Context) -> Iterator[Report]:
    """The device named by `--device` does not take this shape: it is open, or has too many dims.

    Myriad needs static inputs, and the GPU a known rank. Too high a rank is reported on the layer
    where it starts.

    The NPU needs static shapes, but for a batch that each input's layout names. `fix --shape`
    gives the inputs fixed dims. Bounds are seldom enough, and the first layer that fails on them
    is reported. Its limit of 5 dims holds only for the model's inputs and outputs.
    """
    return report_restrictions(context, context.profile.shapes)
