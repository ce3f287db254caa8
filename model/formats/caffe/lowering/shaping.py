"""Inputs, and the layers that move data without computing."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ....core.attributes import Ints
from ....core.dims import format_shape, less
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import expect_at_least, expect_rank
from ....problems import AttributeProblem, ShapeProblem
from ...ir.legacy.base import LegacyLayer, blaming
from ...ir.legacy.tensor import blocks, joining, reshaping
from ...ir.legacy.tensor.slicing import cropped_like
from .base import axis_of, caffe_type, gathered_rows


@caffe_type("Input")
class Input(LegacyLayer):
    shape: Ints | None = None
    """None where the program that runs the network sets it."""

    def lower(self, b: Builder) -> Value:
        if min(self.shape or (0,)) < 0:
            message = f"expected no negative dim, found {format_shape(self.shape)}"
            raise AttributeProblem(message, attribute="shape")
        return b.op("Parameter", shape=self.shape, element_type="f32")


@caffe_type("Split")
class Split(LegacyLayer):
    def lower(self, b: Builder, data: Value) -> Sequence[Value]:
        return [data] * max(len(b.layer.outputs), 1)


@caffe_type("Silence")
class Silence(LegacyLayer):
    def lower(self, b: Builder, data: Value, *more: Value) -> Sequence[Value]:
        return []


@caffe_type("Concat")
class Concat(LegacyLayer):
    axis: int = 1
    concat_dim: int | None = None

    def lower(self, b: Builder, first: Value, *more: Value) -> Value:
        axis = self.axis if self.concat_dim is None else self.concat_dim
        return b.op("Concat", first, *more, axis=axis)


@caffe_type("Slice")
class Slice(LegacyLayer):
    axis: int = 1
    slice_dim: int | None = None
    slice_point: Ints = ()

    def lower(self, b: Builder, data: Value) -> Sequence[Value]:
        axis = axis_of(data, self.axis if self.slice_dim is None else self.slice_dim)
        count, points, size = max(len(b.layer.outputs), 1), self.slice_point, data.dims[axis]
        if not points:
            return b.ops("Split", data, b.constant(axis), num_splits=count, outputs=count)
        lengths = [end - start for start, end in pairwise((0, *points))]
        if len(points) != count - 1 or min(lengths) < 1 or less(size, points[-1] + 1):
            raise ShapeProblem(
                f"expected {count - 1} rising slice points below {size} for its {count} tops, "
                f"found {format_shape(points)}",
                attribute="slice_point",
            )
        inputs = (data, b.constant(axis), b.constant([*lengths, -1]))
        return b.ops("VariadicSplit", *inputs, outputs=count)


@caffe_type("Flatten")
class Flatten(reshaping.Flatten):
    axis: int | None = 1


@caffe_type("Reshape")
class Reshape(LegacyLayer):
    """Replaces `num_axes` axes from `axis` on. A 0 copies the dim that has its place."""

    shape: Ints = ()
    axis: int = 0
    num_axes: int = -1

    def lower(self, b: Builder, data: Value) -> Value:
        target = self._target(b, data)
        with blaming("shape"):
            return b.op("Reshape", data, target, special_zero=True)

    def _target(self, b: Builder, data: Value) -> Value:
        if (self.axis, self.num_axes) == (0, -1):
            return b.constant(self.shape)
        start = self.axis if self.axis >= 0 else data.rank + self.axis + 1
        end = data.rank if self.num_axes == -1 else start + self.num_axes
        if not 0 <= start <= end <= data.rank:
            raise AttributeProblem(
                f"expected 'axis' and 'num_axes' within the input {format_shape(data.dims)}, "
                f"found {self.axis} and {self.num_axes}",
                attribute="axis",
            )
        return reshaping.target_with_tail(b, data, [*[0] * start, *self.shape], end)


@caffe_type("Permute")
class Permute(reshaping.Permute):
    order: Ints = ()


@caffe_type("Tile")
class Tile(joining.Tile):
    axis: int = 1


@caffe_type("Crop")
class Crop(LegacyLayer):
    axis: int = 2
    offset: Ints = (0,)

    def lower(self, b: Builder, data: Value, reference: Value) -> Value:
        expect_rank(reference.info, data.rank, "a second bottom", 1)
        axes = range(axis_of(data, self.axis), data.rank)
        if len(self.offset) not in (1, len(axes)):
            message = f"expected 1 offset or {len(axes)}, found {len(self.offset)}"
            raise AttributeProblem(message, attribute="offset")
        expect_at_least(0, self.offset, "offset")
        starts = self.offset * len(axes) if len(self.offset) == 1 else self.offset
        return cropped_like(b, data, reference, axes, starts)


@caffe_type("BatchReindex")
class BatchReindex(LegacyLayer):
    def lower(self, b: Builder, data: Value, indices: Value) -> Value:
        expect_rank(indices.info, 1, "indices", 1)
        return gathered_rows(b, data, indices)


caffe_type("ShuffleChannel", block="shuffle_channel")(blocks.ShuffleChannels)
