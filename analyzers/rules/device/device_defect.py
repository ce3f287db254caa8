from collections.abc import Iterator

from ...devices.match_limits import report_restrictions
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("device-defect", "device", "warning")
def check(context: Context) -> Iterator[Report]:
    """The layer is valid, but the device named by `--device` is reported to get it wrong.

    On NCSDK a final Concat can give NaN. The fix puts a 1x1 max pool, which changes no value, on
    each input that also feeds another layer, or else on the first. NCSDK's wrong shape for Tanh
    has no fix, because another activation makes another model.

    The NPU ignores `precise` marks unless the model is compiled with
    `EXECUTION_MODE_HINT=ACCURACY`, and OpenVINO advises against asymmetric 4-bit weights on it.
    """
    return report_restrictions(context, context.profile.bugs)
