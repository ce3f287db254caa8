"""Activation functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...core.dims import Dim, differ, format_shape, maximum, minimum, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, ShapeProblem
from .. import open_numbers
from ..base import Op
from ..checks import common_type, normalize_axis
from ..math.unary import FLOATS, Elementwise, Unary, define, erf, expect_kind, real
from ..movement.indexing import single_number
from ..open_numbers import as_dim
from ..registry import register
from ..traits import Trait


def sigmoid(data: Array) -> Array:
    return 1 / (1 + np.exp(-data))


def softmax(data: Array, axis: int) -> Array:
    powers = np.exp(_below_peak(data, axis))
    powers /= powers.sum(axis, keepdims=True)
    return powers


def _below_peak(data: Array, axis: int) -> Array:
    return data - data.max(axis, keepdims=True, initial=-np.inf)


def _softplus(data: Array) -> Array:
    return np.maximum(data, 0) + np.log1p(np.exp(-np.abs(data)))


def _relu(data: Array) -> Array:
    # With a number as its second operand, `maximum` takes three times as long.
    zeros = np.zeros_like(data)
    return np.maximum(data, zeros, out=zeros)


def _hsigmoid(data: Array) -> Array:
    return np.clip(data + 3, 0, 6) / 6


def _elu(data: Array, alpha: Array | float) -> Array:
    return np.maximum(data, 0) + alpha * np.expm1(np.minimum(data, 0))


define(Unary, "Relu", _relu, lambda dim: maximum(dim, 0), traits=Trait.RECTIFIES)
define(Unary, "Sigmoid", real(sigmoid), traits=Trait.SATURATES)
define(Unary, "HSwish", lambda x: x * _hsigmoid(x), since=4)
define(Unary, "Mish", lambda x: x * np.tanh(_softplus(x)), since=4, accepts=FLOATS)
define(Unary, "SoftPlus", _softplus, since=4, accepts=FLOATS)
define(Unary, "HSigmoid", _hsigmoid, since=5, traits=Trait.SATURATES)
define(Unary, "SoftSign", lambda x: x / (1 + np.abs(x)), since=9, accepts=FLOATS)


@register("Clamp")
class Clamp(Unary):
    min: float
    max: float
    symbolic_inputs = slice(1)
    traits = Trait.RECTIFIES

    def infer(self, data: TensorInfo) -> TensorInfo:
        if self.min > self.max:
            raise AttributeProblem(
                f"expected 'min' to be at most 'max', found {self.min:g} and {self.max:g}",
                attribute="min",
            )
        return super().infer(data)

    def compute(self, data: Array) -> Array:
        if open_numbers.is_open(data):
            return open_numbers.each(self._clamp_open, self.compute, data)
        if data.dtype.kind == "f":
            return np.clip(data, self.min, self.max)
        limits = np.iinfo(data.dtype)
        low, high = (min(max(end, limits.min), limits.max) for end in (self.min, self.max))
        return np.clip(data, math.ceil(low), math.floor(high))

    def _clamp_open(self, dim: Dim) -> Dim:
        # Converters write "no limit" as the largest number of a type.
        if self.min > -(2**31 - 1):
            dim = maximum(dim, as_dim(self.min))
        return minimum(dim, as_dim(self.max)) if self.max < 2**31 - 1 else dim


@register("Elu")
class Elu(Unary):
    alpha: float

    def compute(self, data: Array) -> Array:
        return _elu(data, self.alpha)


@register("Gelu", since=2)
class Gelu(Unary):
    accepts = FLOATS

    def compute(self, data: Array) -> Array:
        return 0.5 * data * (1 + erf(data * math.sqrt(0.5)))


@register("Gelu", since=7)
class Gelu7(Gelu):
    approximation_mode: Literal["ERF", "TANH"] = "ERF"

    def compute(self, data: Array) -> Array:
        if self.approximation_mode == "ERF":
            return super().compute(data)
        inner = math.sqrt(2 / math.pi) * data * (1 + 0.044715 * data * data)
        return 0.5 * data * (1 + np.tanh(inner))


@register("PRelu")
class PRelu(Elementwise):
    """A slope of rank 1 runs along the channels if it fits there, else along the last axis."""

    traits = Trait.RECTIFIES

    def infer(self, data: TensorInfo, slope: TensorInfo) -> TensorInfo:
        if data.shape is not None and slope.shape is not None:
            per_channel = (
                slope.rank == 1 and data.rank > 1 and not differ(slope.dims[0], data.dims[1])
            )
            pairs = zip(reversed(slope.dims), reversed(data.dims))
            if not per_channel and any(differ(a, 1) and differ(a, b) for a, b in pairs):
                raise ShapeProblem(
                    f"expected one slope per channel, or slopes that broadcast to "
                    f"{format_shape(data.shape)}, found {format_shape(slope.shape)}",
                    input=1,
                )
        return TensorInfo(data.dtype, data.shape)

    def compute(self, data: Array, slope: Array) -> Array:
        if slope.ndim == 1 and data.ndim > 1 and slope.size == data.shape[1]:
            slope = slope.reshape(-1, *[1] * (data.ndim - 2))
        return (np.maximum(data, 0) + slope * np.minimum(data, 0)).reshape(data.shape)


@register("Selu")
class Selu(Elementwise):
    def infer(self, data: TensorInfo, alpha: TensorInfo, scale: TensorInfo) -> TensorInfo:
        return _infer_with_coefficients(data, alpha, scale)

    def compute(self, data: Array, alpha: Array, scale: Array) -> Array:
        return scale.item() * _elu(data, alpha.item())


@register("HardSigmoid")
class HardSigmoid(Elementwise):
    traits = Trait.SATURATES

    def infer(self, data: TensorInfo, alpha: TensorInfo, beta: TensorInfo) -> TensorInfo:
        return _infer_with_coefficients(data, alpha, beta)

    def compute(self, data: Array, alpha: Array, beta: Array) -> Array:
        return np.clip(alpha.item() * data + beta.item(), 0, 1)


@register("Swish", since=4)
class Swish(Elementwise):
    def infer(self, data: TensorInfo, beta: TensorInfo | None = None) -> TensorInfo:
        return _infer_with_coefficients(data, *([beta] if beta else []))

    def compute(self, data: Array, beta: Array | None = None) -> Array:
        return data / (1 + np.exp(data * (-1 if beta is None else -beta.item())))


@register("Softmax")
class Softmax(Op):
    axis: int = 0

    traits = Trait.SATURATES

    def infer(self, data: TensorInfo) -> TensorInfo:
        if self.axis < 0 and self.since == 1:
            raise AttributeProblem(
                f"expected an axis of 0 or more, found {self.axis}",
                attribute="axis",
                advice='A negative axis needs version="opset8".',
            )
        if data.shape:
            self.mixed_axes(data)
        return TensorInfo(data.dtype, data.shape)

    def compute(self, data: Array) -> Array:
        return softmax(np.atleast_1d(data), self.axis).reshape(data.shape)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        """An exponential, an addition and a division for each element."""
        return 3 * product(outputs[0].dims)

    def mixed_axes(self, data: TensorInfo) -> Sequence[int]:
        return [normalize_axis(self.axis, data.rank, attribute="axis")] if data.rank else []


@register("Softmax", since=8)
class Softmax8(Softmax):
    """From this version on, the axis may be negative."""

    axis: int = 1


@register("LogSoftmax", since=5)
class LogSoftmax(Softmax8):
    traits = Trait.NONE

    def compute(self, data: Array) -> Array:
        shifted = _below_peak(np.atleast_1d(data), self.axis)
        total = np.exp(shifted).sum(self.axis, keepdims=True)
        return (shifted - np.log(total)).reshape(data.shape)


def _infer_with_coefficients(data: TensorInfo, *coefficients: TensorInfo) -> TensorInfo:
    expect_kind(data.dtype, FLOATS)
    for index, info in enumerate(coefficients, 1):
        single_number(info, "a coefficient", index)
    return TensorInfo(common_type(data, *coefficients), data.shape)
