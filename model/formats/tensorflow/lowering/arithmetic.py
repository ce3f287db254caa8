"""Element-wise ops, reductions and matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from ....core.dtypes import is_float
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import expect_rank, normalize_axis
from ...framework_lowering import like
from .table import LOWERINGS, attribute, lowers, output_type

_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Cos Cosh
Equal Erf Exp Floor FloorMod Greater GreaterEqual IsFinite IsInf Less LessEqual Log LogicalAnd
LogicalNot LogicalOr Maximum Minimum Mod NotEqual Relu Sigmoid Sign Sin Sinh Sqrt SquaredDifference
Tan Tanh"""
_RENAMED = {
    "AddV2": "Add",
    "Sub": "Subtract",
    "Mul": "Multiply",
    "RealDiv": "Divide",
    "Pow": "Power",
    "Neg": "Negative",
    "Ceil": "Ceiling",
    "IsNan": "IsNaN",
    "Softplus": "SoftPlus",
    "Softsign": "SoftSign",
    "TruncateMod": "Mod",
    "SelectV2": "Select",
}
_WITH_ATTRIBUTES = {
    "Relu6": ("Clamp", {"min": 0.0, "max": 6.0}),
    "Elu": ("Elu", {"alpha": 1.0}),
    "Round": ("Round", {"mode": "half_to_even"}),
    "Rint": ("Round", {"mode": "half_to_even"}),
    "Div": ("Divide", {"m_pythondiv": False}),
    "Softmax": ("Softmax", {"axis": -1}),
    "LogSoftmax": ("LogSoftmax", {"axis": -1}),
}
_POWERS = {"Square": 2, "Rsqrt": -0.5, "Reciprocal": -1, "Inv": -1}
_REDUCTIONS = {
    **{name: f"Reduce{name}" for name in ("Sum", "Prod", "Mean", "Max", "Min")},
    "All": "ReduceLogicalAnd",
    "Any": "ReduceLogicalOr",
    "EuclideanNorm": "ReduceL2",
}
_SELU = (1.6732632423543772, 1.0507009873554805)


def _direct(name: str, attributes: dict[str, Any], builder: Builder) -> Value | None:
    # With this, shapes that do not broadcast are simply unequal.
    if not attribute(builder, "incompatible_shape_error", bool, True):
        return None
    if any(value.dtype == "string" for value in builder.inputs):
        return None
    return builder.op(name, *builder.inputs, **attributes)


for _op, _name in ({name: name for name in _SAME_NAME.split()} | _RENAMED).items():
    LOWERINGS[_op] = partial(_direct, _name, {})
for _op, (_name, _attributes) in _WITH_ATTRIBUTES.items():
    LOWERINGS[_op] = partial(_direct, _name, _attributes)


@lowers(*_POWERS)
def _power(builder: Builder) -> Value:
    (data,) = builder.inputs
    return builder.op("Power", data, like(builder, _POWERS[builder.layer.type], data))


@lowers("FloorDiv")
def _floor_divide(builder: Builder) -> Value:
    quotient = builder.op("Divide", *builder.inputs, m_pythondiv=True)
    return builder.op("Floor", quotient) if is_float(quotient.dtype) else quotient


@lowers("AddN")
def _add_all(builder: Builder) -> Value:
    return reduce(partial(builder.op, "Add"), builder.inputs[1:], builder.inputs[0])


@lowers("LeakyRelu")
def _leaky_relu(builder: Builder) -> Value:
    (data,) = builder.inputs
    return builder.op("PRelu", data, like(builder, [attribute(builder, "alpha", float, 0.2)], data))


@lowers("Selu")
def _selu(builder: Builder) -> Value:
    (data,) = builder.inputs
    return builder.op("Selu", data, *(like(builder, [number], data) for number in _SELU))


@lowers("Erfc")
def _erfc(builder: Builder) -> Value:
    (data,) = builder.inputs
    return builder.op("Subtract", like(builder, 1, data), builder.op("Erf", data))


@lowers("Log1p")
def _log1p(builder: Builder) -> Value:
    (data,) = builder.inputs
    return builder.op("Log", builder.op("Add", data, like(builder, 1, data)))


@lowers("ClipByValue")
def _clip(builder: Builder) -> Value:
    data, low, high = builder.inputs
    return builder.op("Maximum", builder.op("Minimum", data, high), low)


@lowers("Select")
def _select(builder: Builder) -> Value:
    condition, then, otherwise = builder.inputs
    if condition.rank == 1 and then.rank > 1:
        # A vector chooses whole rows.
        condition = builder.op("Unsqueeze", condition, builder.constant(range(1, then.rank)))
    return builder.op("Select", condition, then, otherwise)


@lowers("Cast")
def _cast(builder: Builder) -> Value:
    return builder.op("Convert", *builder.inputs, destination_type=output_type(builder))


@lowers(*_REDUCTIONS)
def _reduce(builder: Builder) -> Value:
    keep_dims = attribute(builder, "keep_dims", bool, False)
    return builder.op(_REDUCTIONS[builder.layer.type], *builder.inputs, keep_dims=keep_dims)


@lowers("Cumsum")
def _cumulate(builder: Builder) -> Value:
    flags = {name: attribute(builder, name, bool, False) for name in ("exclusive", "reverse")}
    return builder.op("CumSum", *builder.inputs, **flags)


@lowers("ArgMax", "ArgMin")
def _arg_extreme(builder: Builder) -> Value:
    data, dimension = builder.inputs
    axis = normalize_axis(int(dimension.info.scalar()), data.rank, input=1)
    mode = builder.layer.type.removeprefix("Arg").lower()
    _, indices = builder.ops("TopK", data, builder.constant(1), axis=axis, mode=mode)
    squeezed = builder.op("Squeeze", indices, builder.constant([axis]))
    return builder.cast(squeezed, output_type(builder, "i64"))


@lowers("TopKV2")
def _top(builder: Builder) -> Sequence[Value]:
    values, indices = builder.ops("TopK", *builder.inputs, axis=-1, sort="value")
    return values, builder.cast(indices, builder.layer.outputs[1].declared.dtype)


@lowers("MatMul")
def _multiply_matrices(builder: Builder) -> Value:
    for index, matrix in enumerate(builder.inputs):
        if matrix.info.shape is not None:
            expect_rank(matrix.info, 2, "a matrix", index)
    flags = {name: attribute(builder, name, bool, False) for name in ("transpose_a", "transpose_b")}
    return builder.op("MatMul", *builder.inputs, **flags)


@lowers("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _multiply_batches(builder: Builder) -> Value:
    a, b = (
        builder.cast(value, builder.layer.outputs[0].declared.dtype) for value in builder.inputs
    )
    adjoint_a, adjoint_b = (attribute(builder, name, bool, False) for name in ("adj_x", "adj_y"))
    return builder.op("MatMul", a, b, transpose_a=adjoint_a, transpose_b=adjoint_b)


@lowers("Einsum")
def _einsum(builder: Builder) -> Value:
    return builder.op("Einsum", *builder.inputs, equation=attribute(builder, "equation", str))
