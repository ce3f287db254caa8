from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .divergences import report_divergences


@rule("device-divergence", "drift", "error", needs="comparison")
def check(context: Context) -> Iterator[Report]:
    """In a comparison, a device's output for this layer is further off than rounding explains.

    The device's tensor is held against the model in f32, and against the model simulated in the
    device's precision. Where the simulation is close and the device is not, the device or its
    plugin is the likely cause. The more layers a recording holds, the narrower the blame.
    """
    return report_divergences(context, lambda cause: cause == "device")
