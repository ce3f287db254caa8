from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .faults import report_faults


@rule("shifted-bias", "quantization", "error", needs="comparison")
def check(context: Context) -> Iterator[Report]:
    """A quantized layer's bias is far from the source's, and that harms the outputs.

    Bias correction makes up for the mean error on the calibration data. Given other data than the
    model gets, it adds an error instead. The cause is named only if a simulation with the source's
    bias takes most of the layer's harm away. `irlens fix --source` puts that bias back.
    """
    return report_faults(context, "shifted-bias")
