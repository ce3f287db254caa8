from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .blockers import report_blockers


@rule("batch-mismatch", "batch", "warning")
def check(context: Context) -> Iterator[Report]:
    """The shapes at a layer fit together only at the present batch size.

    This is what remains when no other rule of the category knows the cause, such as a table of
    indices that was made for one sample. There is no fix: export the model with an open batch.
    """
    return report_blockers(context, "other")
