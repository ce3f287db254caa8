"""What the simulator does at each layer, worked out once for all steps and iterations."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

from ....model.core.graph import Graph, Output


class Task(NamedTuple):
    position: int
    sources: Sequence[Output]
    is_replaced: bool
    """Whether its value is given, although it is no input of the graph."""
    freed: Sequence[int]
    """The layers whose outputs nothing needs after this one."""


def plan_tasks(
    graph: Graph, order: Sequence[int], outputs: Sequence[Output], given: Container[int]
) -> list[Task]:
    tasks, needed = list[Task](), {output.layer for output in outputs}
    for position in reversed(order):
        is_replaced = position in given and position not in graph.inputs
        sources = () if is_replaced else tuple(filter(None, graph.sources[position]))
        freed = {position, *(source.layer for source in sources)} - needed
        needed |= freed
        tasks.append(Task(position, sources, is_replaced, tuple(freed)))
    return tasks[::-1]
