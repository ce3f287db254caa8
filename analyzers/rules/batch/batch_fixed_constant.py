from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .blockers import report_blockers


@rule("batch-fixed-constant", "batch", "warning")
def check(context: Context) -> Iterator[Report]:
    """A constant or an initial state was made for one sample, and must match the whole batch.

    Class tokens in a Concat and the initial states of recurrent layers are the usual ones. They
    do not broadcast, so any other batch fails. Where a Broadcast or a Tile of fixed size makes
    the tensor, that layer is marked.

    The fix repeats the tensor once for each sample, with the count taken from the model's input.
    """
    return report_blockers(context, "constant")
