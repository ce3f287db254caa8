"""Ops that join, split, slice, gather, pad and reorder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import expect_dim, normalize_axis
from ....problems import Undecided
from ...framework_lowering import like
from .table import attribute, choice, lowers

_MASKS = ("begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask", "ellipsis_mask")


@lowers("Transpose")
def _transpose(builder: Builder) -> Value:
    data, order = builder.inputs
    if order.info.is_constant and min(order.info.ints(), default=0) < 0:
        order = builder.constant([axis + data.rank * (axis < 0) for axis in order.info.ints()])
    return builder.op("Transpose", data, order)


@lowers("Tile")
def _tile(builder: Builder) -> Value:
    return builder.op("Tile", *builder.inputs)


@lowers("ConcatV2", "Concat")
def _concatenate(builder: Builder) -> Value:
    values = list(builder.inputs)
    axis = values.pop(0 if builder.layer.type == "Concat" else -1)
    return builder.op("Concat", *values, axis=int(axis.info.scalar()))


@lowers("Pack")
def _pack(builder: Builder) -> Value:
    axis = attribute(builder, "axis", int, 0)
    axes = builder.constant([axis])
    return builder.op(
        "Concat", *(builder.op("Unsqueeze", v, axes) for v in builder.inputs), axis=axis
    )


@lowers("Unpack")
def _unpack(builder: Builder) -> Sequence[Value]:
    (data,) = builder.inputs
    count = attribute(builder, "num", int)
    axis = normalize_axis(attribute(builder, "axis", int, 0), data.rank, attribute="axis")
    expect_dim(data.dims[axis], count, f"entries on axis {axis}, as 'num' says", 0)
    parts = builder.ops("Split", data, builder.constant(axis), num_splits=count, outputs=count)
    axes = builder.constant([axis])
    return [builder.op("Squeeze", part, axes) for part in parts]


@lowers("Split")
def _split(builder: Builder) -> Sequence[Value]:
    axis, data = builder.inputs
    count = attribute(builder, "num_split", int)
    return builder.ops("Split", data, axis, num_splits=count, outputs=len(builder.layer.outputs))


@lowers("SplitV")
def _split_unevenly(builder: Builder) -> Sequence[Value]:
    data, lengths, axis = builder.inputs
    return builder.ops("VariadicSplit", data, axis, lengths, outputs=len(builder.layer.outputs))


@lowers("StridedSlice")
def _strided_slice(builder: Builder) -> Value:
    shape = builder.inputs[1].info.static_shape
    if not shape:
        raise Undecided
    bits = {name: attribute(builder, name, int, 0) for name in _MASKS}
    places = range(min(shape[0], 64))
    masks: dict[str, Any] = {name: [bits[name] >> at & 1 for at in places] for name in _MASKS}
    return builder.op("StridedSlice", *builder.inputs, **masks)


@lowers("Slice")
def _slice(builder: Builder) -> Value:
    data, begin, size = builder.inputs
    if size.info.values is None:
        raise Undecided
    # A size of -1 takes all that is left.
    to_the_end = [int(length == -1) for length in size.info.elements()]
    end = builder.op("Add", begin, size)
    return builder.op("StridedSlice", data, begin, end, end_mask=to_the_end)


@lowers("Gather", "GatherV2", "ResourceGather")
def _gather(builder: Builder) -> Value:
    data, indices, *axis = builder.inputs
    batch_dims = attribute(builder, "batch_dims", int, 0)
    axis = axis or [builder.constant(batch_dims)]
    return builder.op("Gather", data, indices, *axis, batch_dims=batch_dims)


@lowers("GatherNd")
def _gather_nd(builder: Builder) -> Value:
    return builder.op("GatherND", *builder.inputs)


@lowers("ScatterNd")
def _scatter_nd(builder: Builder) -> Value:
    indices, updates, shape = builder.inputs
    zeros = builder.op("Broadcast", like(builder, 0, updates), shape)
    return builder.op("ScatterNDUpdate", zeros, indices, updates, reduction="sum")


@lowers("ReverseV2")
def _reverse(builder: Builder) -> Value:
    data, axes = builder.inputs
    listed = [normalize_axis(axis, data.rank, input=1) for axis in axes.info.ints()]
    return builder.op("Reverse", data, builder.constant(listed), opset=1, mode="index")


@lowers("Pad", "PadV2", "MirrorPad")
def _pad(builder: Builder) -> Value:
    data, paddings, *value = builder.inputs
    is_mirror = builder.layer.type == "MirrorPad"
    mode = choice(builder, "mode", ("REFLECT", "SYMMETRIC")).lower() if is_mirror else "constant"
    axis = builder.constant(1)
    begin, end = (builder.op("Gather", paddings, builder.constant(side), axis) for side in (0, 1))
    return builder.op("Pad", data, begin, end, *value, pad_mode=mode)


@lowers("SpaceToBatchND", "BatchToSpaceND")
def _move_blocks(builder: Builder) -> Value:
    data, blocks, margins = builder.inputs
    sizes, pairs = blocks.info.ints(), margins.info.ints()
    rest = data.rank - 1 - len(sizes)
    lists = ([1, *sizes, *[1] * rest], *([0, *pairs[side::2], *[0] * rest] for side in (0, 1)))
    return builder.op(builder.layer.type.removesuffix("ND"), data, *map(builder.constant, lists))
