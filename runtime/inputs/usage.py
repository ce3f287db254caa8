"""Follows an input through the graph, to see what is done with it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...model.core.graph import Layer, Node, View
from ...model.ops.control import Body
from ...model.ops.data.boundary import Parameter
from ...model.ops.traits import Trait

# They move or retype the elements of their first input, but do not change them.
_CARRYING = Trait.PASSIVE | Trait.MOVES | Trait.SELECTS | Trait.REPEATS


class InputUse(NamedTuple):
    layer: Layer
    node: Node
    input: int
    offset: int
    """The constant that has been added to the elements on the way here."""

    @property
    def place(self) -> tuple[str, int]:
        return self.node.op.name, self.input


def keeps_elements(use: InputUse) -> bool:
    name, index = use.place
    if use.node.op.traits & _CARRYING or name in ("ConvertLike", "Pad"):
        return index == 0
    return name == "Concat" or (name == "Select" and index > 0) or _added(use) is not None


def uses(
    entrance: Layer, passes: Callable[[InputUse], bool] = keeps_elements
) -> Iterator[InputUse]:
    """The nodes that an input reaches, nearest first, going on through those that `passes`."""
    pending = deque(_start(entrance, 0))
    seen = set[tuple[Layer, int]]()
    while pending:
        layer, slot, offset = pending.popleft()
        if (layer, slot) in seen:
            continue
        seen.add((layer, slot))
        for node in layer.lowered.nodes:
            for index in (i for i, value in enumerate(node.inputs) if value.slot == slot):
                yield (use := InputUse(layer, node, index, offset))
                pending += _in_bodies(use)
                if passes(use):
                    moved = offset + (_added(use) or 0)
                    pending += ((layer, value.slot, moved) for value in node.outputs)
        for port, value in enumerate(layer.lowered.results or ()):
            if value.slot == slot:
                pending += ((consumer, at, offset) for consumer, at in layer.consumers(port))


def _start(entrance: Layer, offset: int) -> list[tuple[Layer, int, int]]:
    node = entrance.node(Parameter)
    return [(entrance, node.outputs[0].slot, offset)] if node else []


def _in_bodies(use: InputUse) -> Iterator[tuple[Layer, int, int]]:
    op, names = use.node.op, {graph: name for name, graph in use.layer.lowered.bodies.items()}
    for body in (getattr(op, field) for field in op.fields()):
        if isinstance(body, Body):
            view = View(body.graph, use.layer, names[body.graph])
            for entry in body.inputs:
                if entry.external == use.input:
                    yield from _start(view.layer(entry.layer), use.offset)


def _added(use: InputUse) -> int | None:
    if use.node.op.name != "Add":
        return None
    other = use.node.inputs[1 - use.input].info
    numbers = other.numbers() if other.is_constant else ()
    return int(max(numbers)) if numbers and all(float(n).is_integer() for n in numbers) else None
