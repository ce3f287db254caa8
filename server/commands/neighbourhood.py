"""The part of a graph that is small enough to draw."""

from __future__ import annotations

from functools import lru_cache
from heapq import heappop, heappush

from ...model.core.graph import Graph, View
from ...model.ops.data.state import ReadValue

_MAX_NODES = 120


class Drawing:
    """One scope, perhaps with each constant folded into the first layer that uses it."""

    def __init__(self, graph: Graph, shows_constants: bool) -> None:
        self._graph = graph
        self.stand_in = list(range(len(graph.lowered)))
        """For each layer, the one that is drawn for it."""
        folded = set() if shows_constants else _constants(graph)
        for position in reversed(graph.wiring.order):
            if position in folded:
                self.stand_in[position] = self.stand_in[graph.wiring.consumers[position][0]]
        self.drawn = [position for position in graph.wiring.order if position not in folded]

    def producers(self, position: int) -> list[int]:
        fed = (source.layer for source in self._graph.sources[position] if source)
        return [each for each in dict.fromkeys(fed) if self.stand_in[each] == each]

    def neighbours(self, position: int) -> list[int]:
        return [*self.producers(position), *self._graph.wiring.consumers[position]]

    def around(self, centre: int) -> set[int]:
        """Everything if that fits; else a connected part, written as near `centre` as can be.

        Going by the number of edges would not do: one mask or shape feeds a whole transformer.
        """
        if len(self.drawn) <= _MAX_NODES:
            return set(self.drawn)
        frontier, found = [(0, centre)], set[int]()
        while frontier and len(found) < _MAX_NODES:
            distance, position = heappop(frontier)
            if position in found:
                continue
            found.add(position)
            for each in self.neighbours(position):
                is_close = position == centre or not self._graph.sources[each]
                heappush(frontier, (distance if is_close else abs(each - centre), each))
        return found

    def hidden(self, position: int, shown: set[int]) -> int:
        return sum(neighbour not in shown for neighbour in self.neighbours(position))


# The cursor moves far more often than the graph changes.
drawing_of = lru_cache(maxsize=2)(Drawing)


def _constants(graph: Graph) -> set[int]:
    """Stored data that some layer uses, and what is computed from it alone, as to decompress it."""
    view, found = View(graph), set[int]()
    state = set(graph.positions_of(ReadValue))
    for position in graph.wiring.order:
        sources = graph.sources[position]
        if graph.wiring.consumers[position] and position not in state:
            is_derived = sources and all(source and source.layer in found for source in sources)
            if is_derived or (not sources and view.layer(position).is_constant):
                found.add(position)
    return found
