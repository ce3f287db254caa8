from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .faults import report_faults


@rule("quantization-error", "quantization", "error", needs="comparison")
def check(context: Context) -> Iterator[Report]:
    """Quantization takes an output past its tolerance, and this quantizer does the most harm.

    Its range fits and no channel stands out: the outputs are simply sensitive to this tensor. The
    comparison's table ranks the others. `irlens fix --source` leaves the fewest of them in float.
    """
    return report_faults(context, "quantization-error")
