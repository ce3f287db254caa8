"""Activations, elementwise layers and dense layers."""

from __future__ import annotations

import math
from functools import reduce
from typing import Literal

from ....core.attributes import Floats
from ....core.dims import Shape, format_shape, product
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import expect_positive, expect_shape
from ....problems import AttributeProblem
from ...ir.legacy.base import LegacyLayer, all_layer_types
from ...ir.legacy.nn import activations
from ...ir.legacy.tensor.elementwise import weighted
from ...ir.legacy.values import scaled, with_number, with_rank
from .base import axis_of, caffe_type, flattened_from, gathered_rows
from .blobs import Learned, learned, per_channel, plus, weights_and_biases

_AS_IN_LEGACY_IR = {name: name for name in ("ReLU", "ReLU6", "ELU", "Sigmoid", "TanH", "Mish")} | {
    "Softmax": "SoftMax",
    "AbsVal": "Abs",
    "BNLL": "Softplus",
    "Clip": "Clamp",
}
for _name, _legacy in _AS_IN_LEGACY_IR.items():
    caffe_type(_name)(all_layer_types()[_legacy.lower()][1])


@caffe_type("Swish")
class Swish(LegacyLayer):
    beta: float = 1

    def lower(self, b: Builder, data: Value) -> Value:
        return activations.Swish(alpha=self.beta).lower(b, data)


@caffe_type("Power")
class Power(activations.Power):
    power: float = 1
    scale: float = 1
    shift: float = 0


@caffe_type("Exp")
@caffe_type("Log")
class Exponential(LegacyLayer):
    base: float = -1
    scale: float = 1
    shift: float = 0

    def lower(self, b: Builder, data: Value) -> Value:
        if self.base != -1 and not self.base > 0:
            message = f"expected a positive 'base', or -1 for e, found {self.base:g}"
            raise AttributeProblem(message, attribute="base")
        factor = 1 if self.base == -1 else math.log(self.base)
        if factor == 0 and b.layer.type == "Log":
            raise AttributeProblem("expected a 'base' other than 1, found 1", attribute="base")
        inner = Power(scale=self.scale, shift=self.shift).lower(b, data)
        if b.layer.type == "Exp":
            return b.op("Exp", scaled(b, inner, factor))
        return scaled(b, b.op("Log", inner), 1 / factor)


@caffe_type("Threshold")
class Threshold(LegacyLayer):
    threshold: float = 0

    def lower(self, b: Builder, data: Value) -> Value:
        return b.cast(with_number(b, "Greater", data, self.threshold), "f32")


@caffe_type("Dropout")
class Dropout(LegacyLayer):
    dropout_ratio: float = 0.5
    scale_train: bool = True
    """Where it is false, Faster R-CNN's fork scales at inference instead."""

    def lower(self, b: Builder, data: Value) -> Value:
        return data if self.scale_train else scaled(b, data, 1 - self.dropout_ratio)


@caffe_type("PReLU")
class PReLU(LegacyLayer):
    channel_shared: bool = False

    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("PRelu", data, per_channel(b, "slopes", data, self.channel_shared))


@caffe_type("Eltwise")
class Eltwise(LegacyLayer):
    operation: Literal["PROD", "SUM", "MAX"] = "SUM"
    coeff: Floats = ()

    def lower(self, b: Builder, first: Value, second: Value, *more: Value) -> Value:
        values = b.inputs
        for value in values[1:]:
            if value.info.shape is not None:
                expect_shape(value.info, first.dims, "a bottom", value.slot)
        if self.coeff and self.operation == "SUM":
            values = weighted(b, values, self.coeff)
        op = {"PROD": "Multiply", "SUM": "Add", "MAX": "Maximum"}[self.operation]
        return reduce(lambda left, right: b.op(op, left, right), values)


@caffe_type("Axpy")
class Axpy(LegacyLayer):
    def lower(self, b: Builder, factor: Value, data: Value, addend: Value) -> Value:
        return b.op("Add", b.op("Multiply", with_rank(b, factor, data.rank), data), addend)


@caffe_type("Bias")
class Bias(LegacyLayer):
    axis: int = 1
    num_axes: int = 1

    def lower(self, b: Builder, data: Value, other: Value | None = None) -> Value:
        given = self.operand(b, data, other)
        return b.op("Add", data, given or learned(b, self.blob("biases", data, other))[0])

    def operand(self, b: Builder, data: Value, other: Value | None) -> Value | None:
        """The second bottom, if there is one, in a shape that broadcasts."""
        if other is None or not other.rank:
            return other
        axis = axis_of(data, self.axis)
        expect_shape(other.info, data.dims[axis : axis + other.rank], "a second bottom", 1)
        return with_rank(b, other, data.rank - axis)

    def blob(self, role: str, data: Value, other: Value | None) -> Learned:
        axis = axis_of(data, self.axis)
        count = data.rank - axis if self.num_axes == -1 else self.num_axes
        if other is not None:
            count = other.rank
        if not 0 <= count <= data.rank - axis:
            raise AttributeProblem(
                f"expected a 'num_axes' from -1 to {data.rank - axis} for the input "
                f"{format_shape(data.dims)}, found {count}",
                attribute="num_axes",
            )
        shape: Shape = data.dims[axis : axis + count]
        return Learned(role, shape, (*(1,) * axis, *shape, *(1,) * (data.rank - axis - count)))


@caffe_type("Scale")
class Scale(Bias):
    bias_term: bool = False

    def lower(self, b: Builder, data: Value, other: Value | None = None) -> Value:
        factor = self.operand(b, data, other)
        wanted = [] if factor else [self.blob("factors", data, other)]
        if self.bias_term:
            wanted.append(self.blob("biases", data, other)._replace(filler="bias_filler"))
        blobs = learned(b, *wanted) if wanted else []
        result = b.op("Multiply", data, factor or blobs[0])
        return plus(b, result, blobs[-1] if self.bias_term else None)


@caffe_type("InnerProduct", block="inner_product")
class InnerProduct(LegacyLayer):
    num_output: int
    bias_term: bool = True
    axis: int = 1
    transpose: bool = False

    def lower(self, b: Builder, data: Value) -> Value:
        expect_positive(self.num_output, "num_output")
        axis = axis_of(data, self.axis)
        shape = (self.num_output, product(data.dims[axis:]))
        shape = shape[::-1] if self.transpose else shape
        weights, biases = weights_and_biases(b, shape, (self.num_output,), self.bias_term)
        rows = flattened_from(b, data, axis)
        return plus(b, b.op("MatMul", rows, weights, transpose_b=not self.transpose), biases)


@caffe_type("Embed")
class Embed(LegacyLayer):
    num_output: int
    input_dim: int
    bias_term: bool = True

    def lower(self, b: Builder, indices: Value) -> Value:
        expect_positive(self.num_output, "num_output")
        expect_positive(self.input_dim, "input_dim")
        shape = (self.input_dim, self.num_output)
        table, biases = weights_and_biases(b, shape, (self.num_output,), self.bias_term)
        return plus(b, gathered_rows(b, table, indices), biases)


@caffe_type("Reduction")
class Reduction(LegacyLayer):
    operation: Literal["SUM", "ASUM", "SUMSQ", "MEAN"] = "SUM"
    axis: int = 0
    coeff: float = 1

    def lower(self, b: Builder, data: Value) -> Value:
        axes = b.constant(range(axis_of(data, self.axis), data.rank))
        if self.operation == "SUMSQ":
            data = b.op("Multiply", data, data)
        op = {"ASUM": "ReduceL1", "MEAN": "ReduceMean"}.get(self.operation, "ReduceSum")
        return scaled(b, b.op(op, data, axes, keep_dims=False), self.coeff)
