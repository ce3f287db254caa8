from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .blockers import report_blockers


@rule("batch-squeeze", "batch", "warning")
def check(context: Context) -> Iterator[Report]:
    """A Squeeze removes the batch axis, which it can only do when the batch is 1.

    Without axes, a Squeeze removes every axis of size 1, so the rank of its output depends on
    the batch. The layers after it then fail, or silently work on the wrong axes.

    The fix names the other axes, and adapts the later layers up to the one that brings the
    batch axis back. If none does, an output gains that axis, and the fix is unsafe.
    """
    return report_blockers(context, "squeeze")
