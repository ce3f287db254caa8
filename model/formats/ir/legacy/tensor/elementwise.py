"""Layers that combine tensors element by element, or change only their precision."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

from .....core.attributes import Floats, check_input_count
from .....core.dims import Shape
from .....core.dtypes import is_float
from .....core.graph import Value
from .....core.tensor import shapes_conflict
from .....inference.builder import Builder
from .....ops.checks import broadcast_shapes
from .....problems import AttributeProblem, PortProblem, ShapeProblem, Undecided
from ...syntax.elements import element_type
from ..base import LegacyLayer, declared_shape, layer_type
from ..values import channel_blob, floats, output_type, reshaped, scaled, sliced, unified, with_rank

_ARITHMETIC = {
    "sum": "Add",
    "mul": "Multiply",
    "prod": "Multiply",
    "max": "Maximum",
    "min": "Minimum",
    "sub": "Subtract",
    "div": "Divide",
    "pow": "Power",
    "mean": "Add",
    "floor_mod": "FloorMod",
    "squared_diff": "SquaredDifference",
}
_COMPARISONS = {
    "equal": "Equal",
    "not_equal": "NotEqual",
    "less": "Less",
    "less_equal": "LessEqual",
    "greater": "Greater",
    "greater_equal": "GreaterEqual",
}
_LOGIC = {f"logical_{name.lower()}": f"Logical{name}" for name in ("And", "Or", "Xor", "Not")}
_OPERATIONS = _ARITHMETIC | _COMPARISONS | _LOGIC


@layer_type("Eltwise")
class Eltwise(LegacyLayer):
    operation: str = "sum"
    coeff: Floats = ()

    def lower(self, b: Builder, first: Value, *others: Value) -> Value:
        operation = self.operation.lower()
        if operation == "select":
            # An operation up to release 2019 R2, and a layer type from then on.
            check_input_count(Select.lower, len(b.inputs), skip=2)
            return Select().lower(b, first, *others)
        op = _OPERATIONS.get(operation)
        if op is None:
            raise AttributeProblem(
                f"expected one of {', '.join(_OPERATIONS)} in 'operation', "
                f'found "{self.operation[:60]}"',
                attribute="operation",
            )
        if op == "LogicalNot":
            return b.cast(b.op(op, b.cast(first, "boolean")), output_type(b))
        if not others:
            raise PortProblem("expected at least 2 inputs, found 1")
        values = _aligned(b, [first, *others])
        if operation == "sum" and self.coeff:
            values = weighted(b, values, self.coeff)

        def combine(left: Value, right: Value) -> Value:
            if operation in _LOGIC:
                return b.op(op, b.cast(left, "boolean"), b.cast(right, "boolean"))
            return b.op(op, *unified(b, [left, right]))

        result = reduce(combine, values)
        if operation == "mean":
            return scaled(b, result, 1 / len(values))
        return result if operation in _ARITHMETIC else b.cast(result, output_type(b))


def weighted(b: Builder, values: Sequence[Value], coeff: Floats) -> list[Value]:
    if len(coeff) != len(values):
        raise AttributeProblem(
            f"expected {len(values)} values in 'coeff', one for each input, found {len(coeff)}",
            attribute="coeff",
        )
    return [scaled(b, value, factor) for value, factor in zip(values, coeff)]


def _aligned(b: Builder, values: list[Value]) -> list[Value]:
    """The CPU aligned unequal ranks at the last axis, the engine's shape rule at the first."""
    if any(value.info.shape is None for value in values):
        return values
    shapes, rank = [value.dims for value in values], max(value.rank for value in values)
    padded = [shape + (1,) * (rank - len(shape)) for shape in shapes]
    declared = declared_shape(b)
    if padded == shapes or _broadcast_to(shapes, declared) or not _broadcast_to(padded, declared):
        broadcast_shapes(*shapes)
        return values
    return [with_rank(b, value, rank) for value in values]


def _broadcast_to(shapes: Sequence[Shape], declared: Shape | None) -> bool:
    try:
        return not shapes_conflict(broadcast_shapes(*shapes), declared)
    except ShapeProblem:
        return False


for _name, _operation in {"Add": "sum", "Mul": "mul", "Div": "div"}.items():
    layer_type(_name)(type(_name, (Eltwise,), {"operation": _operation}))


@layer_type("ScaleShift")
class ScaleShift(LegacyLayer):
    def lower(self, b: Builder, data: Value) -> Value:
        result, blobs = floats(b, data), b.layer.blobs
        # Either blob may be left out, but not both.
        if "weights" in blobs or "biases" not in blobs:
            result = b.op("Multiply", result, channel_blob(b, "weights", data, may_be_shared=True))
        if "biases" in blobs:
            result = b.op("Add", result, channel_blob(b, "biases", data, may_be_shared=True))
        return result


@layer_type("Bias")
class Bias(LegacyLayer):
    def lower(self, b: Builder, data: Value, biases: Value | None = None) -> Value:
        if biases is not None:
            return b.op("Add", *unified(b, _aligned(b, [data, biases])))
        if "biases" not in b.layer.blobs:
            raise Undecided
        return b.op("Add", floats(b, data), channel_blob(b, "biases", data, may_be_shared=True))


@layer_type("Select")
class Select(LegacyLayer):
    def lower(self, b: Builder, condition: Value, then: Value, otherwise: Value) -> Value:
        return b.op("Select", b.cast(condition, "boolean"), *unified(b, [then, otherwise]))


@layer_type("FakeQuantize", "Quantize")
class FakeQuantize(LegacyLayer):
    levels: int

    def lower(
        self,
        b: Builder,
        data: Value,
        input_low: Value,
        input_high: Value,
        output_low: Value,
        output_high: Value,
    ) -> Value:
        limits = (_aligned_limit(b, floats(b, limit), data) for limit in b.inputs[1:])
        return b.op("FakeQuantize", floats(b, data), *limits, levels=self.levels)


def _aligned_limit(b: Builder, limit: Value, data: Value) -> Value:
    """Inference Engine counted a limit's axes from the first, where NumPy counts from the last.

    So a list has one limit for each output channel of weights. On activations, whose first axis
    is the batch, a list can only be meant for the channels.
    """
    sizes, dims = limit.info.shape, data.info.shape
    if sizes is None or dims is None or len(sizes) >= len(dims) or set(sizes) <= {1}:
        return limit
    if all(size in (1, dim) for size, dim in zip(sizes, dims)):
        return with_rank(b, limit, len(dims))
    return with_rank(b, limit, len(dims) - 1) if sizes == dims[1:2] else limit


@layer_type("Copy", "Identity", "Dropout")
class Copy(LegacyLayer):
    def lower(self, b: Builder, data: Value) -> Value:
        return data


@layer_type("Convert", "Cast")
class Convert(LegacyLayer):
    def lower(self, b: Builder, data: Value) -> Value:
        named = element_type(b.layer.attributes.get("precision"))
        return b.cast(data, "f32" if is_float(named) else named or output_type(b))


@layer_type("PowerFile")
class PowerFile(LegacyLayer):
    """Adds the identity transform to the six numbers that steer a SpatialTransformer."""

    def lower(self, b: Builder, data: Value) -> Value:
        sample = data.info.with_shape(data.dims[1:]).static_shape
        if sample is None:
            raise Undecided
        count = math.prod(sample)
        repeated = b.op("Tile", b.constant([1, 0, 0, 0, 1, 0], "f32"), b.constant([-(-count // 6)]))
        pattern = reshaped(b, sliced(b, repeated, {0: (0, count)}), sample)
        return b.op("Add", floats(b, data), pattern)
