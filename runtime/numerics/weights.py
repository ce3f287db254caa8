"""Tells NaN and Inf that spoil a layer's weights from those that a constant is meant to hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Node
from ...model.core.traversal import reach
from ...model.ops.nn.normalization import Normalization
from ...model.ops.nn.recurrent import Recurrence
from ...model.ops.traits import Trait
from .precision import name_set

_Role: TypeAlias = Literal["weights", "factor", "divisor", "bias", "other"]

_PASSING = Trait.PASSIVE | Trait.MOVES | Trait.REPEATS
_FILLING = name_set(
    "Select Pad Concat Equal NotEqual IsNaN ShapeOf Result Assign ReadValue "
    "ScatterUpdate ScatterNDUpdate ScatterElementsUpdate"
)


class Victim(NamedTuple):
    """A layer that computes with the values."""

    layer: Layer
    is_certain: bool
    """False where a model might want them, as in a table that marks missing entries."""


class _Tensor(NamedTuple):
    layer: Layer
    slot: int


def find_victim(layer: Layer, node: Node, values: Array) -> Victim | None:
    """For a constant's node, and those of its values that were read, not all of them finite.

    Inf is at home in a mask, a bound or a fill value, and so is any single number.
    """
    has_nan, has_inf = bool(np.isnan(values).any()), bool((values == np.inf).any())
    if not (has_nan or has_inf or values[np.isfinite(values)].any()):
        return None
    sizes = [dim for dim in node.outputs[0].info.shape or () if dim != 1]
    harms: dict[_Role, bool] = {"weights": True}
    if sizes:
        harms |= {"factor": True, "divisor": has_nan}
    if len(sizes) == 1 and (has_nan or has_inf):
        harms["bias"] = True
    elif sizes and has_nan:
        harms["bias"] = False
    if sizes and has_nan:
        harms["other"] = False
    tensors = reach([_Tensor(layer, node.outputs[0].slot)], _passed_on)
    uses = ((each.layer, role) for each in tensors for role in _roles(each))
    victims = [Victim(user, harms[role]) for user, role in uses if role in harms]
    return max(victims, key=lambda victim: victim.is_certain, default=None)


def _passed_on(tensor: _Tensor) -> Iterator[_Tensor]:
    layer, slot = tensor
    for node in layer.lowered.nodes:
        if _passes(node, slot):
            yield _Tensor(layer, node.outputs[0].slot)
    for port, result in enumerate(layer.lowered.results or ()):
        if result.slot == slot:
            yield from (_Tensor(*use) for use in layer.consumers(port))


def _passes(node: Node, slot: int) -> bool:
    """A variance also passes through its epsilon and its root."""
    if not (node.inputs and node.outputs and node.inputs[0].slot == slot):
        return False
    is_by_number = all(len(each.info.values or ()) == 1 for each in node.inputs[1:])
    return bool(node.op.traits & _PASSING) or (node.op.name in ("Add", "Sqrt") and is_by_number)


def _roles(tensor: _Tensor) -> Iterator[_Role]:
    layer, slot = tensor
    if layer.lowered.results is None:
        yield "other"
    for node in layer.lowered.nodes:
        op = node.op
        if op.name in _FILLING or _passes(node, slot) or all(v.slot != slot for v in node.inputs):
            continue
        if op.traits & Trait.WEIGHTED or isinstance(op, Normalization | Recurrence):
            yield "weights"
        elif op.name in ("Multiply", "PRelu"):
            yield "factor"
        elif op.name in ("Divide", "Power"):
            yield "divisor"
        else:
            yield "bias" if op.name == "Add" and _follows_weights(layer) else "other"


def _follows_weights(layer: Layer) -> bool:
    layers = filter(None, (layer, *layer.producers))
    return any(each.does(Trait.WEIGHTED) or "Multiply" in each.active_ops for each in layers)
