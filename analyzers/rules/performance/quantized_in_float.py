from collections.abc import Iterator

from ....model.core.dtypes import is_float
from ....model.core.graph import Layer
from ....model.ops.traits import Trait
from ....runtime.number_formats import constant_format, is_quantizer
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule
from .costs import are_costly, current_costs, describe_others, other_notes, profile_of

_MAX_STEPS = 8


@rule("quantized-in-float", "performance", "warning", needs="timings")
def check(context: Context) -> Iterator[Report]:
    """A convolution or matrix product has both inputs quantized, yet ran in floating point.

    The model then has the error of quantization without its speed. Engines take the integer path
    only for some quantizers: usually 8 bits, one range for the whole activation, and weights with
    one range for each output channel. Weights that are only compressed are not reported.
    """
    profile = profile_of(context)
    costs = [
        cost
        for cost in current_costs(context)
        if cost.node.is_product and is_float(cost.node.precision) and _is_quantized(cost.layer)
    ]
    if are_costly(profile, costs):
        layer, node = costs[0]
        message = (
            f"both its inputs are quantized, but {profile.engine} ran it in {node.precision} "
            f"({node.kernel}), for {profile.describe_cost([node])}."
            f"{describe_others(profile, costs)} Quantize it to 8 bits, with one range for its data "
            "and one for each output channel of its weights; or leave it unquantized."
        )
        yield Report(layer, message, related=other_notes(costs))


def _is_quantized(layer: Layer) -> bool:
    operands = layer.producers[:2]
    return layer.does(Trait.WEIGHTED) and len(operands) == 2 and all(map(_gives_levels, operands))


def _gives_levels(layer: Layer | None) -> bool:
    """Whether it gives a quantizer's values, at most moved or scaled back to real numbers."""
    for _ in range(_MAX_STEPS):
        if layer is None:
            break
        formats = (constant_format(layer, node) for node in layer.lowered.nodes)
        if is_quantizer(layer) or layer.source.type == "DequantizeLinear" or "quantized" in formats:
            return True
        if not (layer.producers and layer.does_only(Trait.MOVES, "Multiply", "Subtract")):
            break
        layer, *others = layer.producers
        if not all(each and each.is_constant for each in others):
            break
    return False
