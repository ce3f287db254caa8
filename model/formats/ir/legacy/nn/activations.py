"""Layers that apply one function to every element."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from .....core.graph import Value
from .....inference.builder import Builder
from .....problems import AttributeProblem
from ..base import LegacyLayer, all_layer_types, layer_type
from ..values import channel_blob, floats, output_type, scaled, unified, with_number

_SAME_NAMES = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Sigmoid Sin Sinh Sqrt Tan"
_ON_FLOATS = {name: name for name in _SAME_NAMES.split()} | {
    "HSwish": "HSwish",
    "Logistic": "Sigmoid",
    "Mish": "Mish",
    "Softplus": "SoftPlus",
    "Softsign": "SoftSign",
    "TanH": "Tanh",
}
_ON_NUMBERS = {name: name for name in ("Abs", "Ceiling", "Floor", "Negative", "Sign")} | {
    "Ceil": "Ceiling",
    "Neg": "Negative",
}


class _Function(LegacyLayer):
    """A layer that `Activation` can stand for."""


class _Plain(_Function):
    op: ClassVar[str]
    takes_integers: ClassVar[bool]

    def lower(self, b: Builder, data: Value) -> Value:
        return b.op(self.op, unified(b, [data])[0] if self.takes_integers else floats(b, data))


for _name, _op in (_ON_FLOATS | _ON_NUMBERS).items():
    layer_type(_name)(type(_name, (_Plain,), {"op": _op, "takes_integers": _name in _ON_NUMBERS}))


@layer_type("Activation")
class Activation(LegacyLayer):
    type: str

    def lower(self, b: Builder, data: Value) -> Value | Sequence[Value]:
        _, definition = all_layer_types().get(self.type.lower(), ("", LegacyLayer))
        if not issubclass(definition, _Function):
            raise AttributeProblem(
                "expected a function such as relu, sigmoid, tanh, elu or exp in 'type', "
                f'found "{self.type[:60]}"',
                attribute="type",
            )
        return definition.parse(b.layer.attributes).lower(b, data)


@layer_type("ReLU", "LeakyReLU")
class ReLU(_Function):
    negative_slope: float = 0

    def lower(self, b: Builder, data: Value) -> Value:
        if self.negative_slope == 0:
            return b.op("Relu", floats(b, data))
        return b.op("PRelu", floats(b, data), b.constant([self.negative_slope], "f32"))


@layer_type("ReLU6")
class ReLU6(_Function):
    n: float = 6

    def lower(self, b: Builder, data: Value) -> Value:
        if self.n < 0:
            raise AttributeProblem(f"expected 0 or more in 'n', found {self.n:g}", attribute="n")
        return b.op("Clamp", floats(b, data), min=0.0, max=float(self.n))


@layer_type("Clamp")
class Clamp(_Function):
    min: float
    max: float

    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("Clamp", floats(b, data), min=self.min, max=self.max)


@layer_type("ELU")
class ELU(_Function):
    alpha: float = 1.0

    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("Elu", floats(b, data), alpha=self.alpha)


@layer_type("PReLU")
class PReLU(_Function):
    channel_shared: bool = False

    def lower(self, b: Builder, data: Value, slopes: Value | None = None) -> Value:
        slopes = slopes or channel_blob(b, "weights", data, may_be_shared=True)
        return b.op("PRelu", floats(b, data), floats(b, slopes))


@layer_type("GELU")
class GELU(_Function):
    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("Gelu", floats(b, data), opset=2)


@layer_type("Swish")
class Swish(_Function):
    alpha: float = 1

    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("Swish", floats(b, data), b.constant(self.alpha, "f32"))


@layer_type("HardSigmoid")
class HardSigmoid(_Function):
    """As in Selu, 0 stands for the default."""

    alpha: float = 0
    beta: float = 0

    def lower(self, b: Builder, data: Value) -> Value:
        numbers = (b.constant(n, "f32") for n in (self.alpha or 0.2, self.beta or 0.5))
        return b.op("HardSigmoid", floats(b, data), *numbers)


@layer_type("Selu")
class Selu(_Function):
    alpha: float = 0
    gamma: float = 0

    def lower(self, b: Builder, data: Value) -> Value:
        numbers = (b.constant([n], "f32") for n in (self.alpha or 1.67326, self.gamma or 1.0507))
        return b.op("Selu", floats(b, data), *numbers)


@layer_type("Reciprocal")
class Reciprocal(_Function):
    def lower(self, b: Builder, data: Value) -> Value:
        return with_number(b, "Power", floats(b, data), -1)


@layer_type("Not", "LogicalNot")
class Not(_Function):
    def lower(self, b: Builder, data: Value) -> Value:
        return b.cast(b.op("LogicalNot", b.cast(data, "boolean")), output_type(b))


@layer_type("Power")
class Power(LegacyLayer):
    power: float
    scale: float
    shift: float

    def lower(self, b: Builder, data: Value) -> Value:
        result = scaled(b, data, self.scale)
        if self.shift != 0:
            result = with_number(b, "Add", floats(b, result), self.shift)
        if self.power != 1:
            result = with_number(b, "Power", floats(b, result), self.power)
        return result
