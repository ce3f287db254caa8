"""Finds indices that lie outside the tensor that they pick from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...model.core.dims import Dim
from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Node
from ...model.ops.movement.gather import Gather, Gather8, GatherElements, GatherND

GATHERS = (Gather, GatherElements, GatherND)


class Misses(NamedTuple):
    """The indices of one layer that are out of range."""

    outside: int
    total: int
    worst: int
    size: int
    """Of the axis."""
    axis: int


def gathering_node(layer: Layer) -> tuple[Node, int] | None:
    """The node that picks by the indices in one of the layer's inputs, and that input."""
    slots = {index: index for index in range(len(layer.source.inputs))}
    for node in layer.lowered.nodes:
        if node.op.name == "Convert" and node.inputs[0].slot in slots:
            slots[node.outputs[0].slot] = slots[node.inputs[0].slot]
        elif isinstance(node.op, GATHERS) and node.inputs[1].slot in slots:
            return node, slots[node.inputs[1].slot]
    return None


def counts_from_end(layer: Layer, node: Node) -> bool:
    """Before opset 8 the CPU plugin gives zeros for a negative index.

    Not where it folds the layer, nor for a single constant index, which it first makes positive.
    """
    if isinstance(node.op, Gather8) or not isinstance(node.op, Gather):
        return True
    table, indices = node.inputs[:2]
    is_stored = layer.producers[0] is not None and layer.producers[0].is_constant
    is_single = len(indices.info.values or ()) == 1
    return indices.info.is_constant and (is_single or is_stored or table.info.values is not None)


def find_misses(layer: Layer, node: Node, shape: Sequence[Dim], indices: Array) -> Misses | None:
    for axis, picked in _by_axis(node, len(shape), indices).items():
        if isinstance(size := shape[axis], int) and picked.size:
            lowest = -size if counts_from_end(layer, node) else 0
            if picked.min() < lowest or picked.max() >= size:
                outside = picked[(picked < lowest) | (picked >= size)]
                worst = max(int(outside.min()), int(outside.max()), key=abs)
                return Misses(outside.size, picked.size, worst, size, axis)
    return None


def _by_axis(node: Node, rank: int, indices: Array) -> Mapping[int, Array]:
    op = node.op
    if not rank:
        return {}
    if isinstance(op, GatherElements):
        return {op.axis % rank: indices}
    if isinstance(op, GatherND):
        axes = range(op.batch_dims, rank)[: indices.shape[-1] if indices.ndim else 0]
        return {axis: indices[..., at] for at, axis in enumerate(axes)}
    axis = node.inputs[2].info
    return {axis.ints()[0] % rank: indices} if axis.is_constant and axis.values else {}
