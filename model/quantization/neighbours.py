"""What lies around a quantizer or a layer with weights."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.graph import Layer
from ..core.traversal import reach
from ..ops.math.linear import MatMul
from ..ops.traits import Trait
from .parts import Use


def value_uses(layer: Layer) -> list[Use]:
    """Those that take its values, and not just its shape."""
    return [use for use in layer.consumers() if "ShapeOf" not in use[0].active_ops]


def keeps_levels(layer: Layer) -> bool:
    """Whether each value that it gives is one of those of its first input."""
    is_fed = bool(layer.source.inputs and layer.lowered.outputs)
    return is_fed and layer.does_only(Trait.MOVES | Trait.SELECTS, "MaxPool")


def origins(layer: Layer, index: int = 0) -> Iterator[Layer]:
    """The layer that feeds an input, and those before it for as long as they keep its levels."""
    first = layer.producers[index]
    return reach(
        [first] if first else [],
        lambda each: filter(None, each.producers[:1]) if keeps_levels(each) else (),
    )


def channel_axes(use: Use) -> tuple[int, int, int] | None:
    """For weights: the data's axis of channels, and their own for inputs and for outputs."""
    layer, index = use
    rank = len(layer.lowered.inputs[index].shape or ())
    if index != 1:
        return None
    if "Convolution" in layer.active_ops:
        return 1, 1, 0
    node = layer.node(MatMul)
    if node and isinstance(node.op, MatMul) and rank == 2 and not node.op.transpose_a:
        return (-1, 1, 0) if node.op.transpose_b else (-1, 0, 1)
    return None


def bias_uses(layer: Layer) -> list[Use]:
    """Where a layer with weights may take a bias: as its third input, or in the Add after it."""
    if not layer.does(Trait.WEIGHTED):
        return []
    if len(layer.source.inputs) > 2:
        return [(layer, 2)]
    uses = value_uses(layer)
    is_added = len(uses) == 1 and uses[0][0].active_ops == {"Add"}
    return [(uses[0][0], 1 - uses[0][1])] if is_added and len(uses[0][0].producers) == 2 else []
