"""Whether an output depends on a layer, found without visiting the whole model."""

from __future__ import annotations

from ...model.core.graph import Graph


class Liveness:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known = dict.fromkeys([*graph.roots, *graph.inputs], True)

    def is_live(self, position: int) -> bool:
        """Follows one way downstream, and remembers it for the next question."""
        known, consumers = self._known, self._graph.wiring.consumers
        path = [position]
        while path and not (known.get(path[-1]) or self._is_sink(path[-1])):
            # The last consumer tends to be the furthest on.
            onward = (at for at in reversed(consumers[path[-1]]) if known.get(at, True))
            if (following := next(onward, None)) is None:
                known[path.pop()] = False
            else:
                path.append(following)
        known.update(dict.fromkeys(path, True))
        return bool(path)

    def _is_sink(self, position: int) -> bool:
        # A faulty layer without outputs has no node, but may well be meant as a Result.
        lowered = self._graph.lowered[position]
        return not lowered.outputs or lowered.source.type == "Assign"
