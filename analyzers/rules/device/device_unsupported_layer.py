from collections.abc import Iterator

from ...devices.match_limits import report_restrictions
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("device-unsupported-layer", "device", "error")
def check(context: Context) -> Iterator[Report]:
    """The device named by `--device` cannot compile this layer.

    Layers that are computed from constants and shapes alone are folded before compilation, and
    are not reported. It is a warning where the limit is only reported, and in ONNX, TensorFlow
    and Caffe files, whose layers a converter may rewrite.

    The NPU also refuses ops for their types, their attributes, or an operand that is not constant.
    A comparison of 8-bit integers and a negative axis in LogSoftmax have fixes.

    For Myriad, a ScatterNDUpdate that writes constants at constant places has a fix: a Select
    with a mask, which gives the same values.
    """
    dropped, release = context.profile.dropped_in, context.release
    if dropped and release and release >= dropped:
        message = (
            f"OpenVINO {release} has no plugin for {context.settings.device}: it was dropped in "
            f"{dropped}. Use an earlier release."
        )
        yield Report(None, message)
    else:
        yield from report_restrictions(context, context.profile.layers)
