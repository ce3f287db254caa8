from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .divergences import report_divergences


@rule("model-divergence", "drift", "error", needs="comparison")
def check(context: Context) -> Iterator[Report]:
    """In a comparison, this layer gives other numbers than the reference from the same inputs.

    Layers that only pass an error on are not reported, nor is a difference that later layers
    undo, such as a flattening in another order before weights that were sorted to match. An
    output that is lost, swapped or wrong is reported even if no one layer can be blamed.

    A cause is named only if a new run without it agrees with the reference: a scrambled layout, RGB
    against BGR, a mean or a scale, the padding side, pooling that counts padding, a rounding mode,
    a resize mode, another attribute, or other weights. The fix is the change that this run had. It
    is unsafe because it changes the model's numbers, and is checked by comparing again.
    """
    return report_divergences(
        context, lambda cause: cause not in ("device", "rounding", "quantization")
    )
