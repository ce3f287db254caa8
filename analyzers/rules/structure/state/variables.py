"""Pairs the layers that read and write each variable."""

from typing import NamedTuple

from .....model.core.graph import Layer, View
from .....model.ops.data.state import Assign, ReadValue
from ....engine.context import Context


class Variable(NamedTuple):
    id: str
    reads: list[Layer]
    """Without those that no output needs, which OpenVINO never builds."""
    writes: list[Layer]


def find_variables(context: Context, view: View) -> list[Variable]:
    """None at all if one of the layers is faulty itself: its partner would only seem to be."""
    layers = [*view.layers(ReadValue), *view.layers(Assign)]
    if not layers or not context.wiring_is_trusted or view.graph.miswired:
        return []
    suspects = map(view.layer, context.suspects.positions(view))
    if any("variable_id" in each.source.attributes and not each.lowered.nodes for each in suspects):
        return []
    found: dict[str, Variable] = {}
    for layer in layers:
        is_read, name = bool(layer.node(ReadValue)), layer.source.attributes["variable_id"]
        if not (is_read and context.is_dead(layer)):
            variable = found.setdefault(name, Variable(name, [], []))
            (variable.reads if is_read else variable.writes).append(layer)
    return list(found.values())
