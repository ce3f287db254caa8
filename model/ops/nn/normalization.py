"""Ops that rescale a tensor by statistics: stored ones, or its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from ...core.attributes import Ints
from ...core.dims import Dim, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import (
    common_type,
    expect_floats,
    expect_integers,
    expect_positive,
    expect_rank,
    expect_shape,
    normalize_axes,
)
from ..registry import register
from ..traits import Trait


class Normalization(Op):
    flops_per_element: ClassVar[int] = 3

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return self.flops_per_element * product(outputs[0].dims)


class AlongAxes(Normalization):
    """A normalisation whose second input lists the axes."""

    def infer(self, data: TensorInfo, axes: TensorInfo) -> TensorInfo:
        expect_integers(axes, "axes", 1)
        if axes.shape is not None:
            expect_rank(axes, (0, 1), "axes", 1)
        if axes.is_constant and data.shape is not None:
            normalize_axes(axes, data.rank, 1)
        return TensorInfo(data.dtype, data.shape)

    def mixed_axes(self, data: TensorInfo, axes: TensorInfo) -> Sequence[int]:
        return normalize_axes(axes, data.rank, 1)


@register("BatchNormInference")
class BatchNormInference(Normalization):
    epsilon: float
    flops_per_element = 2
    traits = Trait.AFFINE

    def infer(
        self,
        gamma: TensorInfo,
        beta: TensorInfo,
        data: TensorInfo,
        mean: TensorInfo,
        variance: TensorInfo,
    ) -> TensorInfo:
        return _batch_normalized(gamma=gamma, beta=beta, data=data, mean=mean, variance=variance)

    def compute(
        self, gamma: Array, beta: Array, data: Array, mean: Array, variance: Array
    ) -> Array:
        return _rescale(data, mean, gamma / np.sqrt(variance + self.epsilon), beta)


@register("BatchNormInference", since=5)
class BatchNormInference5(Normalization):
    """The data comes first."""

    epsilon: float
    flops_per_element = 2
    traits = Trait.AFFINE

    def infer(
        self,
        data: TensorInfo,
        gamma: TensorInfo,
        beta: TensorInfo,
        mean: TensorInfo,
        variance: TensorInfo,
    ) -> TensorInfo:
        return _batch_normalized(data=data, gamma=gamma, beta=beta, mean=mean, variance=variance)

    def compute(
        self, data: Array, gamma: Array, beta: Array, mean: Array, variance: Array
    ) -> Array:
        return BatchNormInference(epsilon=self.epsilon).compute(gamma, beta, data, mean, variance)


@register("GroupNormalization", since=12)
class GroupNormalization(Normalization):
    num_groups: int
    epsilon: float
    flops_per_element = 7

    def infer(self, data: TensorInfo, scale: TensorInfo, bias: TensorInfo) -> TensorInfo:
        expect_positive(self.num_groups, "num_groups")
        _expect_per_channel(data=data, scale=scale, bias=bias)
        if data.shape and isinstance(channels := data.shape[1], int) and channels % self.num_groups:
            raise ShapeProblem(
                f"expected channels that divide into {self.num_groups} groups, found {channels}",
                attribute="num_groups",
            )
        return TensorInfo(data.dtype, data.shape)

    def compute(self, data: Array, scale: Array, bias: Array) -> Array:
        if not data.size:
            return data
        groups = _standardize(data.reshape(len(data), self.num_groups, -1), (2,), self.epsilon)
        return _rescale(groups.reshape(data.shape), np.zeros_like(bias), scale, bias)

    def mixed_axes(self, data: TensorInfo, *others: TensorInfo) -> Sequence[int]:
        return range(1, data.rank)


@register("LRN")
class LRN(AlongAxes):
    alpha: float
    beta: float
    bias: float = 1.0
    size: int

    def infer(self, data: TensorInfo, axes: TensorInfo) -> TensorInfo:
        expect_positive(self.size, "size")
        return super().infer(data, axes)

    def compute(self, data: Array, axes: Array) -> Array:
        listed = _listed(axes, data)
        total = np.square(data)
        for axis in listed:
            squares, total = total.swapaxes(0, axis), total.copy()
            sums = total.swapaxes(0, axis)
            for shift in range(1, min((self.size + 1) // 2, len(sums))):
                sums[shift:] += squares[:-shift]
                sums[:-shift] += squares[shift:]
        return data / (self.bias + self.alpha / self.size ** len(listed) * total) ** self.beta

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return (self.size + 4) * product(outputs[0].dims)


@register("MVN", since=2)
class MVN(Normalization):
    eps: float
    across_channels: bool = False
    normalize_variance: bool = True
    flops_per_element = 5

    def infer(self, data: TensorInfo) -> TensorInfo:
        return TensorInfo(data.dtype, data.shape)

    def compute(self, data: Array) -> Array:
        axes = tuple(self.mixed_axes(TensorInfo(None, data.shape)))
        if self.normalize_variance:
            return _standardize(data, axes, self.eps)
        return _center(data, axes)

    def mixed_axes(self, data: TensorInfo) -> Sequence[int]:
        # OpenVINO takes a vector for the channels of one sample.
        return range(min(data.rank - 1, 1) if self.across_channels else 2, data.rank)


@register("MVN", since=6)
class MVN6(AlongAxes):
    eps: float
    normalize_variance: bool = True
    eps_mode: Literal["INSIDE_SQRT", "OUTSIDE_SQRT"] = "INSIDE_SQRT"
    flops_per_element = 5

    def compute(self, data: Array, axes: Array) -> Array:
        listed = _listed(axes, data)
        if not self.normalize_variance:
            return _center(data, listed)
        if self.eps_mode == "INSIDE_SQRT":
            return _standardize(data, listed, self.eps)
        return _standardize(data, listed, 0, outside=self.eps)


@register("NormalizeL2")
class NormalizeL2(AlongAxes):
    eps: float
    eps_mode: Literal["add", "max"] = "add"

    def compute(self, data: Array, axes: Array) -> Array:
        if not axes.size:
            # The specification divides each element by itself, and leaves zeros as they are.
            return np.abs(np.sign(data))
        total = np.square(data).sum(_listed(axes, data), keepdims=True)
        guard = np.add if self.eps_mode == "add" else np.maximum
        return data / np.sqrt(guard(total, self.eps))


@register("GRN")
class GRN(Normalization):
    bias: float = 1.0

    def infer(self, data: TensorInfo) -> TensorInfo:
        if data.shape is not None:
            expect_rank(data, (2, 3, 4), "data", 0)
        return TensorInfo(data.dtype, data.shape)

    def compute(self, data: Array) -> Array:
        return data / np.sqrt(np.square(data).sum(1, keepdims=True) + self.bias)

    def mixed_axes(self, data: TensorInfo) -> Sequence[int]:
        return (1,)


def _batch_normalized(**inputs: TensorInfo) -> TensorInfo:
    _expect_per_channel(**inputs)
    return TensorInfo(common_type(*inputs.values()), inputs["data"].shape)


def _expect_per_channel(**inputs: TensorInfo) -> None:
    """Every input but `data` holds one number for each channel. They come in the op's order."""
    data, position = inputs["data"], list(inputs).index("data")
    expect_floats(data, "data", position)
    if data.shape is None:
        return
    if data.rank < 2:
        raise ShapeProblem(f"expected data with a channel axis, found {data}", input=position)
    for index, (name, info) in enumerate(inputs.items()):
        if index != position:
            expect_shape(info, data.dims[1:2], f"a per-channel {name}", index)


def _listed(axes: Array, data: Array) -> Ints:
    return tuple(set(normalize_axes(TensorInfo.of(axes), data.ndim, 1)))


def _rescale(data: Array, mean: Array, scale: Array, shift: Array) -> Array:
    along_channels = (-1, *[1] * (data.ndim - 2))
    result = data - mean.reshape(along_channels)
    result *= scale.reshape(along_channels)
    result += shift.reshape(along_channels)
    return result


def _center(data: Array, axes: Ints) -> Array:
    return data - data.mean(axes, keepdims=True) if data.size else data


def _standardize(data: Array, axes: Ints, inside: float, outside: float = 0) -> Array:
    if not data.size:
        return data
    centered = _center(data, axes)
    return centered / (np.sqrt(np.square(centered).mean(axes, keepdims=True) + inside) + outside)
