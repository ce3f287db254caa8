"""Keeps a small model's weights from one step to the next, in the place of reading them again."""

from __future__ import annotations

from collections.abc import Container, Sequence

from ....model.core.dtypes import Array
from ....model.core.graph import Graph, Output
from ...limits import max_memory, memory_of
from ..scheduling import fixed_layers
from .tasks import Task, plan_tasks

MAX_KEPT_BYTES = 640 * 2**20
"""Of a model with more, only the small constants stay, and memory follows the largest layer."""
_SMALL_BYTES = 2**16


class KeptConstants:
    def __init__(self) -> None:
        self.is_repeat = False
        self._tasks: list[Task] | None = None
        """Those of the first step."""
        self._rest: list[Task] = []
        """What is left of them in the later ones."""
        self._wanted: set[int] = set()
        self._arrays: dict[int, Sequence[Array]] = {}

    def start(
        self, graph: Graph, tasks: list[Task], outputs: Sequence[Output], given: Container[int]
    ) -> tuple[list[Task], dict[int, Sequence[Array]]]:
        """The layers that a step has to run, and the outputs of those that it need not."""
        self.is_repeat = tasks is self._tasks and len(self._arrays) == len(self._wanted)
        if self.is_repeat:
            return self._rest, dict(self._arrays)
        order = [task.position for task in tasks]
        fixed = fixed_layers(graph).intersection(order)
        used = {s.layer for at in order if at not in fixed for s in graph.sources[at] if s} & fixed
        sizes = {at: sum(map(memory_of, graph.lowered[at].outputs)) for at in used}
        fits = sum(sizes.values()) <= min(MAX_KEPT_BYTES, max_memory() / 4)
        self._wanted = {at for at in used if fits or 0 < sizes[at] <= _SMALL_BYTES}
        needed = set(order) - fixed
        for at in reversed(order):
            if at in needed:
                needed |= {source.layer for source in graph.sources[at] if source} - self._wanted
        self._rest = plan_tasks(graph, [at for at in order if at in needed], outputs, given)
        self._tasks, self._arrays = tasks, {}
        return tasks, {}

    def offer(self, position: int, arrays: Sequence[Array]) -> None:
        if position in self._wanted:
            self._arrays[position] = arrays
