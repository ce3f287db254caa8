"""Follows stored constants through what only converts or rearranges them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..core.graph import Layer, Node
from ..ops.data.boundary import Constant, InlineConstant
from ..ops.traits import Trait

REARRANGING = Trait.PASSIVE | Trait.MOVES


class Turn(NamedTuple):
    """A transposition, with the shape that the data has before it."""

    shape: tuple[int, ...]
    order: tuple[int, ...]


class Stored(NamedTuple):
    role: str
    op: Constant | None
    """None for a constant whose own layer is faulty."""
    shape: tuple[int, ...] = ()
    """As the layer's arithmetic takes it, after `turns`."""
    turns: tuple[Turn, ...] = ()

    def turned(self, order: tuple[int, ...]) -> Stored:
        shape = tuple(self.shape[axis] for axis in order)
        return self._replace(shape=shape, turns=(*self.turns, Turn(self.shape, order)))


def as_constant(layer: Layer, given: Mapping[int, Stored]) -> Stored | None:
    """What the layer supplies, if that is only stored data. `given` are its constant inputs."""
    lowered = layer.lowered
    is_passive = all(n.op.traits & REARRANGING for n in lowered.nodes)
    results = lowered.results or ()
    if is_passive and len(given) == len(lowered.inputs) and len(results) == 1:
        found = _follow(layer, given, with_inline=True).get(results[0].slot)
        shape = lowered.outputs[0].static_shape
        return found._replace(shape=shape) if found and shape is not None else found
    return Stored("", None) if layer.source.type.lower() in ("const", "constant") else None


def weights_of(layer: Layer, given: Mapping[int, Stored]) -> list[Stored]:
    """The constants that feed the layer, then those that it holds."""
    return list({each.role: each for each in _follow(layer, given).values()}.values())


def _follow(
    layer: Layer, given: Mapping[int, Stored], *, with_inline: bool = False
) -> dict[int, Stored]:
    slots = {port: each._replace(role=f"input {port}") for port, each in given.items()}
    roles = {blob.offset: name for name, blob in layer.source.blobs.items()}
    count = 0
    for node in layer.lowered.nodes:
        op = node.op
        if isinstance(op, Constant) and (with_inline or not isinstance(op, InlineConstant)):
            role = roles.get(getattr(op, "offset", -1), f"blob {count}")
            slots[node.outputs[0].slot], count = Stored(role, op, op.shape), count + 1
        elif op.traits & REARRANGING and node.inputs and node.inputs[0].slot in slots:
            slots[node.outputs[0].slot] = _rearranged(slots[node.inputs[0].slot], node)
        elif op.name == "MatMul" and not getattr(op, "transpose_b", False):
            # Formats store a dense layer's weights either way round; one row for each output here.
            weights = slots.get(node.inputs[1].slot)
            if weights and len(weights.shape) == 2:
                slots[node.inputs[1].slot] = weights.turned((1, 0))
    return slots


def _rearranged(data: Stored, node: Node) -> Stored:
    shape = node.outputs[0].info.static_shape
    if shape is None or data.op is None:
        return data
    if node.op.name == "Transpose" and node.inputs[1].info.is_constant:
        return data.turned(node.inputs[1].info.ints() or tuple(reversed(range(len(shape)))))
    return data._replace(shape=shape)
