"""Tells where an input has its channels."""

from __future__ import annotations

import math

from ...model.core.graph import Layer, Node
from ...model.ops.nn.windows import Windowed
from .usage import InputUse, uses

_Axes = tuple[int | None, ...]
"""For each axis of a tensor, the axis of the input that it comes from, counted from the end."""


def is_channels_last(layer: Layer) -> bool | None:
    """By the input's declared layout, else by how the graph uses it. None if neither says."""
    declared = (layer.source.outputs[0].layout or "").strip("[]").replace(",", "").upper()
    if "C" in declared:
        return declared.endswith("C")
    rank = len(layer.lowered.outputs[0].shape or ())
    axis = _channel_axis(layer, rank)
    return {-1: True, min(1 - rank, -3): False}.get(axis or 0)


def spatial_axes(layer: Layer) -> range:
    """Those of an input that is an image or a volume; none for a sequence."""
    rank = len(layer.lowered.outputs[0].shape or ())
    if rank < 4:
        return range(0)
    return range(1, rank - 1) if is_channels_last(layer) else range(2, rank)


def _channel_axis(entrance: Layer, rank: int) -> int | None:
    """The axis that a convolution or a pooling takes for channels, else that of an RGB mean."""
    known: dict[tuple[Layer, int], _Axes] = {}
    by_mean = None

    def axes_at(use: InputUse) -> _Axes | None:
        layer, slot = use.layer, use.node.inputs[use.input].slot
        sources = layer.view.graph.sources[layer.position]
        if slot < len(sources) and (source := sources[slot]):
            layer = layer.view.layer(source.layer)
            slot = (layer.lowered.results or ())[source.port].slot
        if (layer, slot) in known:
            return known[layer, slot]
        return tuple(range(-rank, 0)) if layer == entrance else None

    def passes(use: InputUse) -> bool:
        axes = axes_at(use)
        moved = _moved(use.node, axes) if axes else None
        if moved:
            known.update({(use.layer, value.slot): moved for value in use.node.outputs})
        return bool(moved)

    for use in uses(entrance, passes):
        axes = axes_at(use) or ()
        if isinstance(use.node.op, Windowed) and use.input == 0 and len(axes) > 3:
            return axes[1]
        if by_mean is None and (axis := _mean_axis(use)) and len(axes) >= -axis:
            by_mean = axes[axis]
    return by_mean


def _moved(node: Node, axes: _Axes) -> _Axes | None:
    """The axes of the node's output; None if they cannot be followed."""
    if not node.outputs or (shape := node.outputs[0].info.shape) is None:
        return None
    name = node.op.name
    if name == "Transpose":
        if not node.inputs[1].info.is_constant:
            return None
        return tuple(axes[at] for at in node.inputs[1].info.ints()) or axes[::-1]
    if name in ("Reshape", "Unsqueeze"):
        is_kept = shape[-len(axes) :] == node.inputs[0].info.shape
        return (None,) * (len(shape) - len(axes)) + axes if is_kept else None
    return axes if len(shape) == len(axes) and name not in ("MatMul", "Einsum") else None


def _mean_axis(use: InputUse) -> int | None:
    """The axis, from the end, along which arithmetic applies one constant for each colour."""
    if use.node.op.name not in ("Add", "Subtract", "Multiply", "Divide"):
        return None
    shape = use.node.inputs[1 - use.input].info.static_shape or ()
    return shape.index(3) - len(shape) if math.prod(shape) == 3 else None
