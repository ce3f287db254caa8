"""Layers that give the same elements another shape or order."""

from __future__ import annotations

import math

import numpy as np

from .....core.attributes import Ints
from .....core.dims import OpenDim, differ, format_shape, product
from .....core.dtypes import is_float, rounded
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import normalize_axis
from .....problems import AttributeProblem, Part, ShapeProblem
from ..base import LegacyLayer, assumed_shape, blaming, declared_shape, layer_type
from ..values import integers, output_type, reshaped, sizes_of

_EXACT_IN_FP16 = 2048


@layer_type("Reshape")
class Reshape(LegacyLayer):
    dim: Ints = ()
    axis: int = 0
    num_axes: int = -1

    def lower(self, b: Builder, data: Value, shape: Value | None = None) -> Value:
        if shape is not None:
            if shape.info.values is None:
                _check_declared_count(b, data)
            return b.op("Reshape", data, shape_input(b, shape), special_zero=True)
        with blaming("dim"):
            return b.op("Reshape", data, self._target(b, data), special_zero=True)

    def _target(self, b: Builder, data: Value) -> Value:
        if not self.dim:
            return b.constant(_declared_target(b))
        is_whole = (self.axis, self.num_axes) == (0, -1)
        if is_whole or len(self.dim) == len(declared_shape(b) or ()):
            return b.constant(_in_declared_order(self.dim, declared_shape(b) or ()))
        # As in Caffe, the target replaces only `num_axes` dims, from `axis` on.
        start = normalize_axis(self.axis, data.rank + 1)
        end = data.rank if self.num_axes < 0 else start + self.num_axes
        return target_with_tail(b, data, [*[0] * start, *self.dim], end)


def shape_input(b: Builder, shape: Value) -> Value:
    """The output's shape as integers, with the sizes that FP16 has rounded taken from the port."""
    stored, declared = shape.info.values or (), declared_shape(b) or ()
    if is_float(shape.dtype) and shape.info.is_constant and len(stored) == len(declared):
        halves = rounded(np.array(declared, np.float32), "f16").tolist()
        exact = [
            size if value == half and size > _EXACT_IN_FP16 else value
            for value, half, size in zip(stored, halves, declared)
        ]
        if exact != list(stored) and all(map(math.isfinite, exact)):
            return b.constant(exact)
    return integers(b, shape)


def _in_declared_order(target: Ints, declared: Ints) -> Ints:
    """The first converters left a TensorFlow target channels-last, and moved only the dims."""

    def fits(sizes: Ints) -> bool:
        return all(size <= 0 or size == dim for size, dim in zip(sizes, declared))

    moved = (target[0], target[-1], *target[1:-1])
    is_image = len(target) == len(declared) >= 4
    return moved if is_image and fits(moved) and not fits(target) else target


def _declared_target(b: Builder) -> list[int]:
    declared, stated = assumed_shape(b), b.layer.inputs[0].declared.dims
    return [0, *declared[1:]] if declared and declared[:1] == stated[:1] else list(declared)


def _check_declared_count(b: Builder, data: Value) -> None:
    """Whatever the unknown target is, it keeps the number of elements."""
    declared, shapes = declared_shape(b), (data.info.shape, b.layer.inputs[0].declared.shape)
    if declared is not None and all(
        shape is not None and differ(product(shape), math.prod(declared)) for shape in shapes
    ):
        raise ShapeProblem(
            f"expected an output with the {product(data.dims)} elements of the input "
            f"{format_shape(data.dims)}, found {format_shape(declared)}",
            part=Part("output", b.layer.outputs[0].id),
        )


def target_with_tail(b: Builder, data: Value, head: list[int], end: int) -> Value:
    """A target made of `head` and the input's dims from `end` on."""
    tail = data.dims[end:]
    if len(head) == end:
        return b.constant([*head, *[0] * len(tail)])
    if not any(isinstance(dim, OpenDim) for dim in tail):
        return b.constant([*head, *tail])
    return b.op("Concat", b.constant(head), sizes_of(b, data, range(end, data.rank)), axis=0)


@layer_type("Flatten")
class Flatten(LegacyLayer):
    axis: int | None = None
    end_axis: int = -1

    def lower(self, b: Builder, data: Value, shape: Value | None = None) -> Value:
        end = normalize_axis(self.end_axis, data.rank, attribute="end_axis")
        if self.axis is None:
            # The engine's default is 0 and Caffe's 1; the declared rank tells which was meant.
            start = int(end > 0 and len(declared_shape(b) or ()) != data.rank - end)
        else:
            start = normalize_axis(self.axis, data.rank, attribute="axis")
        if end < start:
            raise AttributeProblem(
                f"expected an 'end_axis' of at least {start}, the first axis, found {end}",
                attribute="end_axis",
            )
        target = target_with_tail(b, data, [*[0] * start, -1], end + 1)
        return b.op("Reshape", data, target, special_zero=True)


@layer_type("Squeeze")
class Squeeze(LegacyLayer):
    def lower(self, b: Builder, data: Value, axes: Value | None = None) -> Value:
        if axes is None:
            return reshaped(b, data, _declared_target(b))
        if axes.info.values is None:
            _check_declared_count(b, data)
        return b.op(type(self).__name__, data, integers(b, axes), opset=1)


@layer_type("Unsqueeze")
class Unsqueeze(Squeeze):
    pass


@layer_type("Permute")
class Permute(LegacyLayer):
    order: Ints

    def lower(self, b: Builder, data: Value) -> Value:
        # As in Caffe, the axes that a short order leaves out follow in their own order.
        order = [*self.order, *(axis for axis in range(data.rank) if axis not in self.order)]
        if sorted(order) != list(range(data.rank)):
            raise ShapeProblem(
                f"expected each axis of {format_shape(data.dims)} once in 'order', "
                f"found {','.join(map(str, self.order))}",
                attribute="order",
            )
        return b.op("Transpose", data, b.constant(order))


@layer_type("Shape", "ShapeOf")
class ShapeOf(LegacyLayer):
    def lower(self, b: Builder, data: Value) -> Value:
        dtype = output_type(b)
        return b.cast(b.op("ShapeOf", data, output_type="i32" if dtype == "i32" else "i64"), dtype)
