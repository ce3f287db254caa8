"""Layers that join, divide, repeat or extend tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from .....core.attributes import Ints
from .....core.dims import differ, format_shape
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import expect_positive, normalize_axis
from .....problems import AttributeProblem, Part, PortProblem, ShapeProblem
from ..base import LegacyLayer, assumed_shape, layer_type
from ..values import output_type, reshaped, unified
from .reshaping import shape_input


@layer_type("Concat")
class Concat(LegacyLayer):
    axis: int = 1

    def lower(self, b: Builder, first: Value, *others: Value) -> Value:
        values = [first, *others]
        if len({value.dtype for value in values}) > 1:
            values = unified(b, values)
        values = [reshaped(b, v, (1,)) if v.info.shape == () else v for v in values]
        return b.op("Concat", *values, axis=self.axis)


@layer_type("Split", "Slice")
class Split(LegacyLayer):
    """Nothing but the output ports says how large the parts are."""

    axis: int = 1

    def lower(self, b: Builder, data: Value) -> Sequence[Value]:
        axis = normalize_axis(self.axis, data.rank, attribute="axis")
        if not b.layer.outputs:
            raise PortProblem("expected at least 1 output port, found 0")
        sizes = []
        for index, port in enumerate(b.layer.outputs):
            shape = assumed_shape(b, index)
            if len(shape) != data.rank:
                raise ShapeProblem(
                    f"expected parts of rank {data.rank}, like the input, "
                    f"found {format_shape(shape)}",
                    part=Part("output", port.id),
                )
            sizes.append(shape[axis])
        stated = (b.layer.inputs[0].declared.shape or ())[axis : axis + 1]
        is_even = len(set(sizes)) == 1
        # Equal parts follow an input that has changed since the ports were written.
        if differ(sum(sizes), data.dims[axis]) and not (is_even and stated == (sum(sizes),)):
            raise ShapeProblem(
                f"expected parts that add up to {data.dims[axis]} along axis {axis} of "
                f"{format_shape(data.dims)}, found {' + '.join(map(str, sizes))}",
                attribute="axis",
            )
        count = len(sizes)
        if is_even:
            return b.ops("Split", data, b.constant(axis), num_splits=count, outputs=count)
        return b.ops("VariadicSplit", data, b.constant(axis), b.constant(sizes), outputs=count)


@layer_type("Tile")
class Tile(LegacyLayer):
    axis: int
    tiles: int

    def lower(self, b: Builder, data: Value) -> Value:
        expect_positive(self.tiles, "tiles")
        repeats = [1] * data.rank
        repeats[normalize_axis(self.axis, data.rank, attribute="axis")] = self.tiles
        return b.op("Tile", data, b.constant(repeats))


@layer_type("Pad")
class Pad(LegacyLayer):
    pads_begin: Ints
    pads_end: Ints
    pad_mode: Literal["constant", "edge", "reflect", "symmetric"] = "constant"
    pad_value: float = 0

    def lower(self, b: Builder, data: Value) -> Value:
        for name, pads in (("pads_begin", self.pads_begin), ("pads_end", self.pads_end)):
            if len(pads) != data.rank or min(pads, default=0) < 0:
                raise AttributeProblem(
                    f"expected {data.rank} values of 0 or more in '{name}', one for each axis of "
                    f"{format_shape(data.dims)}, found {','.join(map(str, pads)) or 'none'}",
                    attribute=name,
                )
        inputs = [data, b.constant(self.pads_begin), b.constant(self.pads_end)]
        if self.pad_mode == "constant":
            inputs.append(b.constant(self.pad_value, data.dtype or "f32"))
        return b.op("Pad", *inputs, pad_mode=self.pad_mode)


@layer_type("Broadcast", "Expand")
class Broadcast(LegacyLayer):
    def lower(self, b: Builder, data: Value, shape: Value) -> Value:
        return b.op("Broadcast", data, shape_input(b, shape), mode="bidirectional")


@layer_type("Fill")
class Fill(LegacyLayer):
    def lower(self, b: Builder, shape: Value, value: Value) -> Value:
        return b.op("Broadcast", value, shape_input(b, shape), mode="numpy")


@layer_type("Range")
class Range(LegacyLayer):
    def lower(self, b: Builder, start: Value, limit: Value, delta: Value) -> Value:
        bounds = (reshaped(b, value, ()) for value in (start, limit, delta))
        return b.op("Range", *bounds, output_type=output_type(b))
