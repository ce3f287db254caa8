from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.ops.math.quantization import FakeQuantize
from ....model.quantization.constants import is_stored, stored_input
from ....runtime.formatting import format_number
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from ..values.lookup import condensed, examined, framework_layers

_ADVICE = "Calibration saw only one value here. Calibrate on real inputs."


@rule("empty-range", "quantization", "warning")
def check(context: Context) -> Iterator[Report]:
    """A quantizer of activations has a range of no width, so nothing of its input is left.

    Calibration on zeros or on one constant input does that. A FakeQuantize with two levels is a
    threshold, and is not reported. Nor is one empty channel among others, which may be dead.
    """
    model, reports = context.model, list(examined(context, FakeQuantize, _of_fake_quantize))
    for layer in framework_layers(model, ["QuantizeLinear"]):
        scale = stored_input(layer, 1, model.weights) if len(layer.source.inputs) > 1 else None
        if scale is not None and scale.size and not (scale.any() or is_stored(layer.producers[0])):
            reports.append(Report(layer, f"its scale is 0, and it divides by that. {_ADVICE}"))
    yield from condensed(reports)


def _of_fake_quantize(layer: Layer) -> Report | None:
    node = layer.node(FakeQuantize)
    if node is None or not isinstance(node.op, FakeQuantize) or node.op.levels <= 2:
        return None
    low, high = (value.info.values for value in node.inputs[1:3])
    if not low or low != high or is_stored(layer.producers[0]):
        return None
    return Report(layer, f"its range starts and ends at {format_number(low[0])}. {_ADVICE}")
