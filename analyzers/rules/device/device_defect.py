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
    """
    return report_restrictions(context, context.profile.bugs)
