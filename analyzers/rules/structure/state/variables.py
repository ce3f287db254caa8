"""Pairs the layers that read and write each variable."""

from itertools import islice
from typing import NamedTuple

from .....model.core.graph import Layer, View
from .....model.core.traversal import reach
from .....model.ops.data.state import Assign, ReadValue
from ....engine.context import Context

_NEAR = 32


class Variable(NamedTuple):
    id: str
    reads: list[Layer]
    """Without those that no output needs, which OpenVINO never builds."""
    writes: list[Layer]


def find_variables(context: Context, view: View) -> list[Variable]:
    """None at all if one of the layers is faulty itself: its partner would only seem to be."""
    reads, writes = map(view.graph.positions_of, (ReadValue, Assign))
    if not (reads or writes) or not context.wiring_is_trusted or view.graph.miswired:
        return []
    suspects = map(view.layer, context.suspects.positions(view))
    if any("variable_id" in each.source.attributes and not each.lowered.nodes for each in suspects):
        return []
    found: dict[str, Variable] = {}

    def variable(position: int) -> Variable:
        name = view.graph.scope.layers[position].attributes["variable_id"]
        return found.get(name) or found.setdefault(name, Variable(name, [], []))

    sinks = set(writes)
    for at in reads:
        # An Assign is usually near, which spares the long way to an output at every keystroke.
        near = islice(reach([at], view.graph.wiring.consumers.__getitem__), _NEAR)
        if not sinks.isdisjoint(near) or not context.is_dead(view.layer(at)):
            variable(at).reads.append(view.layer(at))
    for at in writes:
        variable(at).writes.append(view.layer(at))
    return list(found.values())
