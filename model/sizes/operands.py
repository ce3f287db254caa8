"""Operands that were made for one size, and meet a tensor whose size changes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.dims import Dim, Shape
from ..core.graph import Node
from ..ops.math.linear import MatMul
from ..ops.movement.gather import Gather, GatherND
from ..ops.movement.joining import Broadcast, Concat
from ..ops.nn.attention import ScaledDotProductAttention
from ..ops.nn.convolution import Filtering
from ..ops.traits import Trait
from .blocker import Unfixable, Visit
from .constants import is_elementwise


def follow_operands(visit: Visit) -> None:
    layer, inputs = visit.layer, visit.inputs
    every = [index for index, info in enumerate(inputs) if info.shape is not None]
    if is_elementwise(layer):
        _match(visit, every, [inputs[index].dims for index in every])
    elif (node := layer.node(Concat)) and layer.does_only(Trait.JOINS):
        _follow_concat(visit, node, every)
    elif (node := layer.node(Broadcast)) and _takes(node, 0, 1):
        _follow_broadcast(visit)
    elif (node := layer.node(GatherND)) and _takes(node, 0, 1):
        _follow_gather_nd(visit, node)
    elif (node := layer.node(Gather)) and _takes(node, 0) and len(inputs) > 1:
        _follow_gather(visit, node)
    elif (node := layer.node(ScaledDotProductAttention)) and _takes(node, 0, 1, 2, 3):
        _match(visit, [3], [(inputs[0].dims[-2], inputs[1].dims[-2])])


def ensure_weights_fit(visit: Visit, nodes: Sequence[Node]) -> None:
    """`nodes` are the layer's with its new inputs. No shape rule proves a symbol wrong."""
    sizes = visit.sizes
    for op, (data, other, *_), _ in (node for node in nodes if len(node.inputs) > 1):
        if data.info.shape is None or other.info.shape is None:
            continue
        if isinstance(op, MatMul):
            pair = (
                data.dims[-2 if op.transpose_a and data.info.rank > 1 else -1],
                other.dims[-1 if op.transpose_b or other.info.rank == 1 else -2],
            )
        elif isinstance(op, Filtering):
            # Which axis of the weights has the channels depends on the kind of convolution.
            traced = sizes.traced(data.dims[1])
            pair = data.dims[1], traced if isinstance(traced, int) else 0
        else:
            continue
        varying = [dim for dim in pair if sizes.varies(dim)]
        fixed = [dim for dim in pair if isinstance(dim, int)]
        if varying and fixed and sizes.wanted(varying[0]) != fixed[0]:
            raise Unfixable(
                f"its weights {sizes.shown(other.dims)} are trained for one size of its input "
                f"{sizes.shown(data.dims)}"
            )


def _takes(node: Node, *slots: int) -> bool:
    """Whether the node's first inputs are these inputs of its layer."""
    return [value.slot for value in node.inputs[: len(slots)]] == list(slots)


def _match(visit: Visit, operands: Sequence[int], shapes: Sequence[Shape], skip: int = 0) -> None:
    """Stretches the operands to the `shapes`, from the last axis on but for the axis `skip`."""
    sizes = visit.sizes
    changing = {
        axis - len(shape): dim
        for shape in reversed(shapes)
        for axis, dim in enumerate(shape)
        if sizes.varies(dim) and axis - len(shape) != skip
    }
    for index in operands:
        dims = visit.inputs[index].dims
        extents = {
            len(dims) + axis: dim
            for axis, dim in sorted(changing.items())
            if -axis <= len(dims) and sizes.was(dim, dims[axis])
        }
        if extents:
            visit.stretch(index, extents)


def _follow_concat(visit: Visit, node: Node, operands: Sequence[int]) -> None:
    assert isinstance(node.op, Concat)
    shapes = [visit.inputs[index].dims for index in operands]
    if len(operands) == len(visit.inputs) and len({*map(len, shapes)}) == 1 and shapes[0]:
        axis = node.op.axis % len(shapes[0])
        _match(visit, operands, shapes, axis - len(shapes[0]))
        visit.sizes.note_parts("sum", [shape[axis] for shape in shapes])


def _follow_broadcast(visit: Visit) -> None:
    dims, target = visit.inputs[0].dims, list(visit.inputs[1].elements())
    for axis in range(-min(len(dims), len(target)), 0):
        if visit.sizes.was(dims[axis], target[axis]):
            target[axis] = dims[axis]
    visit.set_sizes(1, target, "its target")
    _match(visit, [0], [tuple(target)])


def _follow_gather(visit: Visit, node: Node) -> None:
    data, picks = visit.inputs[:2]
    extent = visit.sizes.per_sample(data.dims[node.inputs[2].info.ints()[0]])
    traced = visit.sizes.traced(extent)
    if not (visit.sizes.varies(extent) and isinstance(traced, int)):
        return
    if picks.values == (traced - 1,) and traced > 2:
        visit.set_sizes(1, [extent - 1], "its index")
        return
    values = visit.constants.values(visit.layer, 1) if traced in picks.dims else None
    if values is not None and (axes := _counting_axes(values, traced)):
        visit.stretch(1, dict.fromkeys(axes, extent))


def _follow_gather_nd(visit: Visit, node: Node) -> None:
    assert isinstance(node.op, GatherND)
    data, picks = visit.inputs[:2]
    values = None if visit.sizes.affects(picks) else visit.constants.values(visit.layer, 1)
    extents: dict[int, Dim] = {}
    for at, extent in enumerate(data.dims[node.op.batch_dims :]):
        traced = visit.sizes.traced(extent)
        if values is not None and at < values.shape[-1] and visit.sizes.varies(extent):
            extents |= dict.fromkeys(_counting_axes(values[..., at], traced), extent)
    if extents:
        visit.stretch(1, extents)


def _counting_axes(indices: np.ndarray, size: Dim) -> list[int]:
    """The axes along which indices run through all the positions of an axis of this size."""
    axes = (axis for axis, length in enumerate(indices.shape) if length == size != 1)
    return [axis for axis in axes if np.diff(indices, axis=axis).any()]
