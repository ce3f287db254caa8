"""Helpers for the rules about Reshapes and Transposes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....model.core.dims import Shape
from ....model.core.graph import Layer
from ....model.edit.edits import Bypass, DeclareDims, Edit
from ....model.ops import Op
from ....model.ops.math.conversion import Convert
from ....model.ops.math.unary import Elementwise
from ....model.ops.movement.layout import Transpose
from ...engine.local import REACH

_RESHAPE_TYPES = ("reshape", "flatten", "squeeze", "unsqueeze", "expanddims")
DENSE_TYPES = ("fullyconnected", "innerproduct")
TO_CHANNELS_LAST, TO_CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def has_type(layer: Layer | None, *types: str) -> bool:
    """Whether the layer is of one of these lower-case types, and sound."""
    return (
        layer is not None
        and layer.source.type.lower() in types
        and layer.lowered.results is not None
        and layer.position not in layer.view.graph.miswired
        and all(
            info.shape is not None for info in (layer.lowered.inputs[0], *layer.lowered.outputs)
        )
    )


def shapes(layer: Layer) -> tuple[Shape, Shape]:
    """Of the first input and the first output."""
    return layer.lowered.inputs[0].dims, layer.lowered.outputs[0].dims


def permutation(layer: Layer | None) -> tuple[int, ...] | None:
    """The order of a Transpose or Permute layer."""
    node = layer.node(Transpose) if layer and has_type(layer, "transpose", "permute") else None
    if node is None or not node.inputs[1].info.is_constant:
        return None
    rank = node.inputs[0].rank
    return tuple(axis % rank for axis in node.inputs[1].info.ints()) or tuple(range(rank))[::-1]


def keeps_order(layer: Layer | None) -> bool:
    """Whether the layer only gives the same run of numbers another shape."""
    if layer and (order := permutation(layer)):
        wide = [axis for axis in order if axis == 0 or shapes(layer)[0][axis] != 1]
        return wide == sorted(wide)
    return has_type(layer, *_RESHAPE_TYPES)


def only_user(layer: Layer | None) -> Layer | None:
    """The one layer that the layer feeds, if that is through its first input."""
    if layer is None or len(layer.view.graph.wiring.consumers[layer.position]) != 1:
        return None
    uses = layer.consumers()
    return uses[0][0] if len(uses) == 1 and uses[0][1] == 0 else None


def is_output(layer: Layer) -> bool:
    uses = layer.consumers()
    return not uses or any(not user.source.outputs for user, _ in uses)


def comes_from(layer: Layer, kind: type[Op]) -> Layer | None:
    """The layer that ends in this op and feeds `layer`, perhaps through elementwise ones."""
    for _ in range(REACH - 1):
        producer = layer.producers[0]
        if producer is None:
            return None
        if ops := list(_structural_ops(producer)):
            return producer if isinstance(ops[-1], kind) else None
        if producer.lowered.results is None or not producer.producers:
            return None
        layer = producer
    return None


def goes_to(layer: Layer, *kinds: type[Op]) -> Layer | None:
    """A layer that starts with one of these ops and takes `layer`'s result as its data."""
    users = [layer]
    for _ in range(REACH - 1):
        users = [user for each in users for user, index in each.consumers() if index == 0]
        firsts = {user: next(_structural_ops(user), None) for user in users}
        if found := next((user for user, op in firsts.items() if isinstance(op, kinds)), None):
            return found
        users = [user for user, op in firsts.items() if op is None and user.lowered.results]
    return None


def _structural_ops(layer: Layer) -> Iterator[Op]:
    """The ops on the way from the first input that are not elementwise."""
    reached = {0} if layer.lowered.inputs else set()
    for node in layer.lowered.nodes:
        if any(value.slot in reached for value in node.inputs):
            reached.update(value.slot for value in node.outputs)
            if not isinstance(node.op, Elementwise | Convert):
                yield node.op


def bypass(chain: Sequence[Layer]) -> list[Edit]:
    """Removes layers that feed one another, and tells the next ones the shape that they get."""
    dims = shapes(chain[0])[0]
    declared = (
        DeclareDims(user, False, at, dims)
        for user, at in chain[-1].consumers()
        if user.source.inputs[at].declared.shape and dims != shapes(chain[-1])[1]
    )
    return [*map(Bypass, chain), *declared]
