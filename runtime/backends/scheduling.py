"""The order in which a run takes the layers that its outputs need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model.core.graph import Graph, Output, View
from ...model.core.traversal import dependencies_first
from ...model.ops.data.state import ReadValue
from ..kinds import is_random
from ..limits import find_excess
from .computed import LayerError


def fixed_layers(graph: Graph) -> set[int]:
    """Those that give the same in every inference: constants, and what is made of them alone."""
    sources = [*graph.inputs, *graph.positions_of(ReadValue), *graph.owners, *graph.roots]
    sources += (layer.position for layer in View(graph).layers() if is_random(layer))
    return set(range(len(graph.lowered))) - graph.downstream(sources)


def checked_schedule(view: View, outputs: Sequence[Output], given: frozenset[int]) -> list[int]:
    """The schedule, unless its shapes show that it passes a limit."""
    order = list(schedule(view.graph, outputs, given))
    if excess := find_excess(view.graph, order):
        raise LayerError(view.layer(excess[0]), excess[1])
    return order


def schedule(graph: Graph, outputs: Sequence[Output], given: frozenset[int]) -> Iterator[int]:
    """The layers that the outputs need: in file order, but constants only when they are used."""
    wanted = {output.layer for output in outputs}
    if list(outputs[: len(graph.outputs)]) == graph.outputs:
        wanted.update(graph.roots)

    def producers(position: int) -> list[int]:
        return [] if position in given else [s.layer for s in graph.sources[position] if s]

    needed, varying = set(wanted), set(given)
    for position in reversed(graph.wiring.order):
        if position in needed:
            needed.update(producers(position))
    done: set[int] = set()

    def waiting(position: int) -> list[int]:
        return [each for each in producers(position) if each not in done]

    for position in graph.wiring.order:
        if not varying.isdisjoint(producers(position)):
            varying.add(position)
        if position in wanted or (position in needed and position in varying):
            for ready in dependencies_first(position, waiting):
                if ready not in done:
                    done.add(ready)
                    yield ready
