from collections.abc import Iterator

from ....model.problems import BlobProblem, Part
from ...analyses.suspect_layers import needed_bytes
from ...engine.context import Context
from ...engine.report import Report, report_problem
from ...engine.rule import rule


@rule("weights-size", "weights", "error", spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """The `size` of a constant does not fit its shape and element type.

    In legacy IR the shape follows from the layer's attributes and its input's channels, so any
    of those may be the wrong one. From v10 on, OpenVINO accepts a size that is too large and
    ignores the rest; that is a warning.
    """
    for layer, problem in context.problems(BlobProblem):
        yield report_problem(
            layer, problem, "Correct the size, or the shape or type that it is for."
        )
    if context.model.format.is_source or not context.model.format.is_current:
        return
    for layer in context.suspects.layers():
        lowered = layer.lowered
        if not lowered.stale_outputs and (needed := needed_bytes(lowered)) is not None:
            message = (
                f"expected {needed:,} bytes for {lowered.outputs[0]}, found "
                f'size="{layer.source.blobs["data"].size}". OpenVINO ignores the rest; check the '
                "shape and type."
            )
            yield Report(layer, message, Part("attribute", "size"), severity="warning")
