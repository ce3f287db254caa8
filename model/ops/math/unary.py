"""Functions of one tensor that treat each element on its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from ...core.dims import Dim, OpenDim, product
from ...core.dtypes import Array, is_float, is_integer
from ...core.tensor import TensorInfo
from ...problems import TypeProblem
from .. import open_numbers
from ..base import Op
from ..onnx_kernel import run_onnx
from ..registry import register
from ..traits import Trait

Kinds = tuple[str, ...]
FLOATS: Kinds = ("floating-point numbers",)
INTEGERS: Kinds = ("integers",)
BOOLEANS: Kinds = ("booleans",)
NUMBERS = FLOATS + INTEGERS
ANYTHING: Kinds = ()

# Below this size, starting ONNX Runtime costs more than it saves.
_FEW_ELEMENTS = 4096
_NEAR_ZERO = 1e-6


def expect_kind(dtype: str | None, kinds: Kinds, input: int = 0) -> None:
    kind = FLOATS if is_float(dtype) else INTEGERS if is_integer(dtype) else BOOLEANS
    if kinds and dtype is not None and (dtype == "string" or kind[0] not in kinds):
        raise TypeProblem(f"expected {' or '.join(kinds)}, found {dtype}", input=input)


class Elementwise(Op):
    """Each element of the result depends only on the operands' elements at its position."""

    accepts: ClassVar[Kinds] = NUMBERS
    result_type: ClassVar[str | None] = None
    """None where it is the operands' type."""
    kernel: ClassVar[Callable[..., Any]]
    open_rule: ClassVar[Callable[..., Any]]
    """What stands in for `kernel` where an element is an open dim."""

    def apply(self, *operands: Array) -> Array:
        definition = type(self)
        if open_numbers.is_open(*operands):
            return open_numbers.each(definition.open_rule, definition.kernel, *operands)
        return definition.kernel(*operands)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return product(outputs[0].dims)


class Unary(Elementwise):
    def infer(self, data: TensorInfo) -> TensorInfo:
        expect_kind(data.dtype, self.accepts)
        return TensorInfo(self.result_type or data.dtype, data.shape)

    def compute(self, data: Array) -> Array:
        return self.apply(data)


def define(
    base: type[Elementwise],
    name: str,
    kernel: Callable[..., Any],
    open_rule: Callable[..., Any] | None = None,
    *,
    since: int = 1,
    **variables: Any,
) -> None:
    """Registers an op that differs from `base` only in its function and class variables."""
    if open_rule:
        variables |= {"open_rule": open_rule, "symbolic_inputs": slice(None)}
    register(name, since)(type(name, (base,), {"kernel": kernel, **variables}))


def real(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """`function`, extended to integers by rounding its result."""

    def kernel(data: Array) -> Array:
        if data.dtype.kind == "f":
            return function(data)
        return round_half_away(function(data.astype(np.float64)))

    return kernel


def round_half_away(data: Array) -> Array:
    whole = np.trunc(data)
    return np.where(np.abs(data - whole) >= 0.5, whole + np.sign(data), whole)


def erf(data: Array) -> Array:
    if data.dtype == np.float32 and data.size > _FEW_ELEMENTS:
        return run_onnx("Erf", data)[0]
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(data), data.dtype)


def erfinv(data: Array) -> Array:
    def inverse(value: float) -> float:
        if not abs(value) < 1:
            return math.copysign(math.inf, value) if abs(value) == 1 else math.nan
        # The tail is exact near 1, and the series near 0, where the tail would cancel.
        if abs(value) < _NEAR_ZERO:
            return value * math.sqrt(math.pi) / 2
        return math.copysign(normal.inv_cdf((1 - abs(value)) / 2) / math.sqrt(2), value)

    from statistics import NormalDist

    normal = NormalDist()
    return np.asarray(np.frompyfunc(inverse, 1, 1)(data), data.dtype)


def _unchanged(dim: OpenDim) -> Dim:
    return dim


_REAL_FUNCTIONS = {
    "Acos": np.arccos,
    "Asin": np.arcsin,
    "Atan": np.arctan,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Erf": erf,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Sqrt": np.sqrt,
    "Tan": np.tan,
}
for _name, _function in _REAL_FUNCTIONS.items():
    define(Unary, _name, real(_function))
for _name, _function in {"Acosh": np.arccosh, "Asinh": np.arcsinh, "Atanh": np.arctanh}.items():
    define(Unary, _name, real(_function), since=4)
define(Unary, "Tanh", real(np.tanh), traits=Trait.SATURATES)
define(Unary, "Exp", lambda x: np.exp(x if x.dtype.kind == "f" else x.astype(np.float64)))
define(Unary, "Log", lambda x: np.log(x if x.dtype.kind == "f" else x.astype(np.float64)))
define(Unary, "Abs", np.abs, open_numbers.absolute)
define(Unary, "Ceiling", np.ceil, _unchanged, traits=Trait.DECIDES)
define(Unary, "Floor", np.floor, _unchanged, traits=Trait.DECIDES)
define(Unary, "Negative", np.negative, lambda dim: -dim)
define(Unary, "Sign", np.sign, traits=Trait.DECIDES)
define(
    Unary, "LogicalNot", np.logical_not, lambda dim: open_numbers.is_equal(dim, 0), accepts=ANYTHING
)
define(Unary, "BitwiseNot", np.invert, since=13, accepts=INTEGERS + BOOLEANS)
define(Unary, "ErfInv", erfinv, since=17, accepts=FLOATS)
define(Unary, "IsFinite", np.isfinite, since=10, accepts=FLOATS, result_type="boolean")
define(Unary, "IsNaN", np.isnan, since=10, accepts=FLOATS, result_type="boolean")


@register("IsInf", since=10)
class IsInf(Unary):
    detect_negative: bool = True
    detect_positive: bool = True
    accepts = FLOATS
    result_type = "boolean"

    def compute(self, data: Array) -> Array:
        return np.isinf(data) & np.where(data > 0, self.detect_positive, self.detect_negative)


@register("Round", since=5)
class Round(Unary):
    mode: Literal["half_to_even", "half_away_from_zero"] = "half_to_even"
    accepts = ANYTHING
    symbolic_inputs = slice(1)
    traits = Trait.DECIDES

    def compute(self, data: Array) -> Array:
        if open_numbers.is_open(data):
            return open_numbers.each(_unchanged, self.compute, data)
        if data.dtype.kind != "f":
            return data
        return np.rint(data) if self.mode == "half_to_even" else round_half_away(data)


@register("Identity", since=16)
class Identity(Op):
    symbolic_inputs = slice(1)
    traits = Trait.PASSIVE

    def infer(self, data: TensorInfo) -> TensorInfo:
        return data

    def compute(self, data: Array) -> Array:
        return data
