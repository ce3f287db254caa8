"""All the quantizers of a model, and how they belong together."""

from __future__ import annotations

from functools import cached_property
from typing import TypeAlias

from ..core.graph import Layer
from ..core.model import Model
from ..core.traversal import reach
from ..ops.data.state import ReadValue
from .constants import is_stored
from .neighbours import bias_uses, keeps_levels, origins, value_uses
from .parts import ActivationQuantizer, Bias, Rounding, WeightQuantizer

Quantizer: TypeAlias = ActivationQuantizer | WeightQuantizer


def varying_layers(model: Model) -> set[int]:
    """Those that depend on an input or on state."""
    graph = model.graph
    return graph.downstream([*graph.inputs, *graph.positions_of(ReadValue)])


class Inventory:
    """Those outside bodies that an output needs. Their layers are of the unfolded `model`."""

    def __init__(self, original: Model) -> None:
        self.original, self.scheme = original, original.format.quantization()
        self.model, self._origins, self.fold = self.scheme.unfolded(original)
        graph, file = self.model.graph, self.model.weights
        self._varying = varying_layers(self.model)
        self.weights: list[WeightQuantizer] = []
        self._by_end: dict[Layer, list[Rounding]] = {}
        groups: list[list[Rounding]] = []
        needed = graph.wiring.upstream([output.layer for output in graph.outputs])
        for layer in (self.model.top.layer(at) for at in graph.wiring.order if at in needed):
            if weights := self.scheme.weights_at(layer, file):
                self.weights.append(weights)
            elif rounding := self.scheme.rounding_at(layer, file):
                if is_stored(layer.producers[0]):
                    continue
                if (group := self._repeated(rounding)) is None:
                    groups.append(group := [])
                group.append(rounding)
                self._by_end |= dict.fromkeys(rounding.ends, group)
        self.activations = [ActivationQuantizer(group) for group in groups]

    @cached_property
    def quantizers(self) -> list[Quantizer]:
        """In the order in which a run comes to them."""
        order = {at: place for place, at in enumerate(self.model.graph.wiring.order)}
        found = [*self.activations, *self.weights]
        return sorted(found, key=lambda each: order[self.layer_of(each).position])

    def layer_of(self, quantizer: Quantizer) -> Layer:
        """For weights, the last layer that computes with them: an embedding may share a head's."""
        if isinstance(quantizer, ActivationQuantizer):
            return quantizer.layer
        layer = max((layer for layer, _ in quantizer.uses), key=lambda each: each.position)
        while layer.position not in self._varying and (uses := value_uses(layer)):
            layer = uses[0][0]
        return layer

    def shown(self, layer: Layer) -> Layer:
        """The layer of the user's file that this one is, or is part of."""
        return self.original.find(self._origins.get(layer.key, layer.key)) or layer

    def users(self, quantizer: ActivationQuantizer) -> list[Layer]:
        """The layers that compute with its levels."""
        own = {layer for rounding in quantizer.roundings for layer in rounding.layers}

        def onward(layer: Layer) -> list[Layer]:
            is_passing = layer in own or keeps_levels(layer)
            return [user for user, _ in value_uses(layer)] if is_passing else []

        found = (each for each in reach([quantizer.layer], onward) if each.source.outputs)
        return [each for each in found if not (each in own or keeps_levels(each))]

    def feeding(self, weights: WeightQuantizer) -> ActivationQuantizer | None:
        """The quantizer of the data that these weights are multiplied by."""
        layer = self.layer_of(weights)
        group = next(filter(None, map(self._by_end.get, origins(layer))), None)
        return self._by_head[group[0].head] if group else None

    def bias(self, weights: WeightQuantizer) -> Bias | None:
        uses = bias_uses(self.layer_of(weights))
        return self.scheme.bias_at(uses[0], self.model.weights) if uses else None

    @cached_property
    def _by_head(self) -> dict[Layer, ActivationQuantizer]:
        return {each.layer: each for each in self.activations}

    def _repeated(self, rounding: Rounding) -> list[Rounding] | None:
        group = next(filter(None, map(self._by_end.get, origins(rounding.head))), None)
        grid, earlier = rounding.grid, group[0].grid if group else None
        return group if grid and earlier and grid.low.size == 1 and grid.equals(earlier) else None
