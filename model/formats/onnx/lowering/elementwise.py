"""Arithmetic, logic, activations and casts."""

from __future__ import annotations

import math
from functools import partial, reduce

from ....core.dtypes import ELEMENT_TYPES, is_float
from ....core.graph import Value
from ..element_types import DTYPES
from .call import Call, NoLoweringError, lowers

_SAME_NAME = (
    "Abs Acos Acosh Add Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cos Cosh "
    "Equal Erf Exp Floor Greater Identity IsNaN Less Log Mish Relu Round Sigmoid Sign Sin Sinh "
    "Sqrt Tan Tanh"
)
CORE_NAMES = {name: name for name in _SAME_NAME.split()} | {
    "And": "LogicalAnd",
    "Ceil": "Ceiling",
    "GreaterOrEqual": "GreaterEqual",
    "HardSwish": "HSwish",
    "LessOrEqual": "LessEqual",
    "Mul": "Multiply",
    "Neg": "Negative",
    "Not": "LogicalNot",
    "Or": "LogicalOr",
    "Softplus": "SoftPlus",
    "Softsign": "SoftSign",
    "Sub": "Subtract",
    "Where": "Select",
    "Xor": "LogicalXor",
}
_VARIADIC = {"Max": "Maximum", "Min": "Minimum", "Sum": "Add", "Mean": "Add"}


@lowers(*CORE_NAMES)
def one_to_one(call: Call, *inputs: Value) -> Value:
    name = CORE_NAMES[call.b.layer.type]
    return _binary(call, name, *inputs) if len(inputs) == 2 else call.op(name, *inputs)


def _binary(call: Call, name: str, a: Value, b: Value, **attributes: bool) -> Value:
    # Before opset 7, the second operand could start at any axis of the first.
    if call["broadcast"] and call["axis"] is not None:
        missing = a.rank - call["axis"] % max(a.rank, 1) - b.rank
        b = call.op("Unsqueeze", b, list(range(b.rank, b.rank + missing))) if missing > 0 else b
    return call.op(name, a, b, **attributes)


@lowers(*_VARIADIC)
def variadic(call: Call, *inputs: Value) -> Value:
    kind = call.b.layer.type
    result = reduce(partial(call.op, _VARIADIC[kind]), inputs)
    return call.scaled(result, 1 / len(inputs)) if kind == "Mean" else result


@lowers("Div")
def divide(call: Call, a: Value, b: Value) -> Value:
    return _binary(call, "Divide", a, b, m_pythondiv=False)


@lowers("Pow")
def power(call: Call, base: Value, exponent: Value) -> Value:
    if is_float(exponent.dtype) and not is_float(base.dtype):
        raise NoLoweringError
    return _binary(call, "Power", base, call.b.cast(exponent, base.dtype))


@lowers("Mod")
def modulo(call: Call, a: Value, b: Value) -> Value:
    return call.op("Mod" if call["fmod"] else "FloorMod", a, b)


@lowers("Reciprocal")
def reciprocal(call: Call, x: Value) -> Value:
    return call.op("Divide", call.like(1, x), x)


@lowers("IsInf")
def is_inf(call: Call, x: Value) -> Value:
    signs = {name: bool(call[name]) for name in ("detect_negative", "detect_positive")}
    return call.op("IsInf", x, **signs)


@lowers("Cast")
def cast(call: Call, x: Value) -> Value:
    return _convert(call, x, DTYPES.get(call["to"]))


@lowers("CastLike")
def cast_like(call: Call, x: Value, other: Value) -> Value:
    return _convert(call, x, other.dtype)


def _convert(call: Call, x: Value, dtype: str | None) -> Value:
    # ONNX has its own rules for text, and for numbers outside the range of the narrowest types.
    if dtype is None or "string" in (dtype, x.dtype):
        raise NoLoweringError
    if ELEMENT_TYPES[dtype].bits < 8 or dtype.startswith("f8"):
        raise NoLoweringError
    return call.op("Convert", x, destination_type=dtype)


@lowers("Dropout")
def dropout(call: Call, x: Value, _: Value | None = None, training: Value | None = None) -> Value:
    if training and training.info.scalar():
        raise NoLoweringError
    return call.op("Identity", x)


@lowers("Clip")
def clip(call: Call, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if call.version < 11:
        least = -math.inf if call["min"] is None else call["min"]
        return call.op("Clamp", x, min=least, max=math.inf if call["max"] is None else call["max"])
    if low and high and low.info.is_constant and high.info.is_constant and is_float(x.dtype):
        least, most = low.info.scalar(), high.info.scalar()
        if least <= most and x.dtype == low.dtype == high.dtype:
            return call.op("Clamp", x, min=least, max=most)
    for name, limit in (("Maximum", low), ("Minimum", high)):
        if limit:
            x = call.op(name, x, call.op("Squeeze", limit) if limit.info.shape else limit)
    return x


@lowers("LeakyRelu")
def leaky_relu(call: Call, x: Value) -> Value:
    return call.op("PRelu", x, call.like(call["alpha"], x))


@lowers("PRelu")
def prelu(call: Call, x: Value, slope: Value) -> Value:
    # The core op lays a vector along the channels, as ONNX did before opset 7.
    if call.version >= 7 and slope.rank == 1 and x.rank > 2:
        slope = call.op("Unsqueeze", slope, list(range(x.rank - 1)))
    return call.op("PRelu", x, slope)


@lowers("Elu")
def elu(call: Call, x: Value) -> Value:
    return call.op("Elu", x, alpha=call["alpha"])


@lowers("Selu")
def selu(call: Call, x: Value) -> Value:
    return call.op("Selu", x, call.like(call["alpha"], x), call.like(call["gamma"], x))


@lowers("HardSigmoid")
def hard_sigmoid(call: Call, x: Value) -> Value:
    return call.op("HardSigmoid", x, call.like(call["alpha"], x), call.like(call["beta"], x))


@lowers("Swish")
def swish(call: Call, x: Value) -> Value:
    return call.op("Swish", x, call.like(call["alpha"], x))


@lowers("Gelu")
def gelu(call: Call, x: Value) -> Value:
    return call.op("Gelu", x, approximation_mode="TANH" if call["approximate"] == "tanh" else "ERF")
