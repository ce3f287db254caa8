"""Finds the layer that a lost or mistyped edge was probably meant to come from."""

from __future__ import annotations

from bisect import bisect_left

from ...model.core.dims import Shape
from ...model.core.graph import Graph, Layer
from ...model.core.source import Port


class UnusedOutputs:
    """The layers whose only output nothing uses. A graph is indexed when first asked about."""

    def __init__(self) -> None:
        self._indexes: dict[Graph, dict[Shape | None, list[int]]] = {}

    def nearest_for(self, layer: Layer, port: Port) -> Layer | None:
        """The last of them before `layer` that has the dims which its input `port` declares."""
        graph = layer.view.graph
        if graph not in self._indexes:
            self._indexes[graph] = _positions_by_shape(graph)
        positions = self._indexes[graph].get(port.declared.shape, [])
        earlier = bisect_left(positions, layer.position)
        return layer.view.layer(positions[earlier - 1]) if earlier else None


def _positions_by_shape(graph: Graph) -> dict[Shape | None, list[int]]:
    index: dict[Shape | None, list[int]] = {}
    for position, consumers in enumerate(graph.wiring.consumers):
        if not consumers and len(outputs := graph.scope.layers[position].outputs) == 1:
            index.setdefault(outputs[0].declared.shape, []).append(position)
    return index
