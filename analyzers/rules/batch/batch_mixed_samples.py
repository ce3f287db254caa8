from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .blockers import report_blockers


@rule("batch-mixed-samples", "batch", "warning")
def check(context: Context) -> Iterator[Report]:
    """A layer works across the samples, so each one's result depends on the others.

    At batch 1 a reduction over every axis is harmless. At batch 3 it runs without an error, and
    every row is wrong.

    The fix leaves the batch axis out. It is unsafe where that changes what the model computes
    today: for a Softmax along the batch, and in a model whose batch is not 1.
    """
    return report_blockers(context, "mixing")
