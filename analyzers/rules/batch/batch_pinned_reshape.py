from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .blockers import report_blockers


@rule("batch-pinned-reshape", "batch", "warning")
def check(context: Context) -> Iterator[Report]:
    """A Reshape's target ties the model to one batch size.

    Exporters write the batch into targets as a number. With `[1,128]` any other batch fails;
    with `[1,-1]` it runs, and returns one long row for all the samples. After a Transpose that
    moved the batch, a target can also fit in size and still interleave the samples.

    The fix puts 0 ("copy the input's dim") or -1 ("whatever is left") in the batch's place, and
    adds a Transpose where the order needs one. No weights change and nothing is retrained. It is
    verified by running three samples as one batch, against three separate runs of the original.
    """
    return report_blockers(context, "reshape")
