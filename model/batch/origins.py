"""Which of a model's inputs and states each layer depends on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..core.graph import Graph
from ..core.traversal import dependencies_first
from ..ops.data.boundary import Parameter
from ..ops.data.state import ReadValue


class Origin(NamedTuple):
    inputs: tuple[int, ...] = ()
    """The positions of at most two inputs, which is enough to tell one from several."""
    has_unbatched_input: bool = False
    has_state: bool = False


class Origins:
    """Each layer is visited once, and only if it lies upstream of one that is asked about."""

    def __init__(self, graph: Graph, batched: Collection[int]) -> None:
        """`batched` are the inputs that have a batch axis."""
        self._graph = graph
        self._batched = batched
        self._known: dict[int, Origin] = {}

    def of(self, positions: Sequence[int]) -> Origin:
        known = self._known

        def producers(position: int) -> list[int]:
            return [source.layer for source in self._graph.sources[position] if source]

        def waiting(position: int) -> list[int]:
            return [] if position in known else [p for p in producers(position) if p not in known]

        for start in positions:
            for at in dependencies_first(start, waiting):
                if at not in known:
                    known[at] = _merged([self._own(at), *map(known.__getitem__, producers(at))])
        return _merged([known[at] for at in positions])

    def _own(self, position: int) -> Origin:
        ops = [node.op for node in self._graph.lowered[position].nodes]
        if any(isinstance(op, Parameter) for op in ops):
            return Origin((position,), has_unbatched_input=position not in self._batched)
        return Origin(has_state=any(isinstance(op, ReadValue) for op in ops))


def _merged(origins: Sequence[Origin]) -> Origin:
    inputs = sorted({position for each in origins for position in each.inputs})
    return Origin(
        tuple(inputs[:2]),
        any(each.has_unbatched_input for each in origins),
        any(each.has_state for each in origins),
    )
