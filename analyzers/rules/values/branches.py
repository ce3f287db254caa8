"""Whether a layer is sure to run. A branch that inference never takes may hold anything."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ....model.core.graph import Layer, Output
from ....model.core.traversal import reach
from ...engine.context import Context

_MAX_VISITED = 64


def always_runs(context: Context, layer: Layer) -> bool:
    return not (context.is_dead(layer) or _is_in_branch(layer) or _is_switched_off(layer))


def _is_in_branch(layer: Layer) -> bool:
    owner = layer.view.owner
    return owner is not None and (owner.source.type == "If" or _is_in_branch(owner))


def _is_switched_off(layer: Layer) -> bool:
    """A TF1 branch lies between Switch and Merge. A constant condition decides which one runs."""
    graph = layer.view.graph

    def sources(tensor: Output) -> Iterator[Output]:
        if graph.lowered[tensor.layer].source.type != "Merge":
            yield from filter(None, graph.sources[tensor.layer])

    for position, port in islice(reach([Output(layer.position, 0)], sources), _MAX_VISITED):
        lowered = graph.lowered[position]
        is_switch = lowered.source.type in ("Switch", "RefSwitch") and len(lowered.inputs) == 2
        if is_switch and lowered.inputs[1].values != (bool(port),):
            return True
    return False
