"""Finds the layers that a device has to compile, once constants are folded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...model.core.graph import VARYING_SOURCES, Layer, Lowered, Node, View

# Lowerings put these around the op that a framework's layer is about.
_PLUMBING = ("Transpose", "Reshape", "Squeeze", "Unsqueeze", "Convert", "Broadcast", "Pad")


class Work(NamedTuple):
    layer: Layer
    nodes: tuple[Node, ...]
    """The nodes that do the layer's job. There are none if the layer is opaque or faulty."""
    varying: frozenset[int]
    """The slots, of inputs and of node outputs, that depend on the contents of a model input."""

    @property
    def legacy_type(self) -> str:
        """The type as the legacy engine sees it, in lower case."""
        source = self.layer.source
        kind = source.type.lower()
        return source.attributes.get("type", kind).lower() if kind == "activation" else kind


def find_work(view: View) -> Iterator[Work]:
    """Leaves out what is computed from constants and shapes alone."""
    graph, varying_layers = view.graph, set[int]()
    for position in graph.wiring.order:
        lowered = graph.lowered[position]
        varying = {
            slot
            for slot, source in enumerate(graph.sources[position])
            if source is None or source.layer in varying_layers
        }
        is_source = not lowered.op_names.isdisjoint(VARYING_SOURCES)
        if not (is_source or varying):
            continue
        nodes = [] if lowered.results is None else lowered.varying_nodes(varying)
        if is_source or not _gives_only_shapes(lowered, varying):
            varying_layers.add(position)
            main = tuple(node for node in nodes if node.op.name not in _PLUMBING)
            yield Work(view.layer(position), main or tuple(nodes[-1:]), frozenset(varying))


def _gives_only_shapes(lowered: Lowered, varying: set[int]) -> bool:
    if not lowered.results:
        return [node.op.name for node in lowered.nodes] == ["ShapeOf"]
    return all(value.info.is_constant or value.slot not in varying for value in lowered.results)
