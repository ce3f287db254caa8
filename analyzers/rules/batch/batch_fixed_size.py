from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .blockers import report_blockers


@rule("batch-fixed-size", "batch", "warning")
def check(context: Context) -> Iterator[Report]:
    """A resize, a broadcast or a slice has the batch size among its constants.

    A slice that ends at 1 on the batch axis silently drops every other sample. An Interpolate or
    a Broadcast with sizes for all axes fails, or gives one sample. A Gather or a GatherND whose
    indices were folded at batch 1 gives every row the first sample's mask, and has no fix.

    The fix lets the slice run to the end, or takes the batch from the shape of the model's input.
    """
    return report_blockers(context, "size")
