"""Layers that move blocks of elements between the channels, the batch and the image."""

from __future__ import annotations

from typing import Literal

from .....core.attributes import Ints
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops import find_op, infer_outputs
from .....problems import Undecided
from ..base import LegacyLayer, layer_type
from ..values import add_spelled, floats, reshaped


class _Blocks(LegacyLayer):
    """Without a mode, the CPU's order is the usual one only for an image of one channel."""

    block_size: int = 1
    mode: Literal["blocks_first", "depth_first"] | None = None

    def lower(self, b: Builder, data: Value) -> Value:
        name, size = type(self).__name__, self.block_size
        definition = find_op(name)
        assert definition is not None
        op = definition.parse({"mode": "blocks_first"} | self.spelled())
        (result,) = infer_outputs(op, (data.info,))
        deep = data.info if name == "DepthToSpace" else result
        if self.mode or data.rank != 4 or size == 1 or deep.dims[1] == size * size:
            return b.add(op, data)[0]
        sample = deep.with_shape(deep.dims[1:]).static_shape
        if sample is None:
            raise Undecided
        channels, height, width = sample
        if name == "DepthToSpace":
            split, order = (channels // size, size, height, width), (0, 3, 1, 4, 2)
        else:
            split, order = (height, channels // size, width, size), (0, 2, 4, 1, 3)
        moved = b.op("Transpose", reshaped(b, data, (0, *split)), b.constant(order))
        return reshaped(b, moved, (0, *result.dims[1:]))


@layer_type("DepthToSpace")
class DepthToSpace(_Blocks):
    pass


@layer_type("SpaceToDepth")
class SpaceToDepth(_Blocks):
    pass


@layer_type("ReorgYolo")
class ReorgYolo(LegacyLayer):
    stride: Ints

    def lower(self, b: Builder, data: Value) -> Value:
        return add_spelled(b, "ReorgYolo", self.spelled(), floats(b, data))[0]


@layer_type("ShuffleChannels")
class ShuffleChannels(LegacyLayer):
    axis: int = 1
    group: int = 1

    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("ShuffleChannels", data, axis=self.axis, group=self.group)


@layer_type("BatchToSpace")
class BatchToSpace(LegacyLayer):
    def lower(self, b: Builder, data: Value, block: Value, begin: Value, end: Value) -> Value:
        sizes = (b.cast(value, "i64") for value in (block, begin, end))
        return b.op(type(self).__name__, data, *sizes)


@layer_type("SpaceToBatch")
class SpaceToBatch(BatchToSpace):
    pass
