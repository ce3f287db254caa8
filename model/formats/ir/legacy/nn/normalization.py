"""Layers that rescale a tensor by statistics: its own, or stored ones."""

from __future__ import annotations

from typing import Literal

from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import expect_positive, expect_rank, normalize_axis
from ..base import LegacyLayer, layer_type
from ..values import channel_blob, filled, floats


@layer_type("SoftMax")
class SoftMax(LegacyLayer):
    axis: int = 1

    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("Softmax", floats(b, data), axis=self.own_axis(b, data))

    def own_axis(self, b: Builder, data: Value) -> int:
        if data.rank == 1 and "axis" not in b.layer.attributes:
            return 0
        return normalize_axis(self.axis, data.rank, attribute="axis")


@layer_type("LogSoftmax")
class LogSoftmax(SoftMax):
    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("LogSoftmax", floats(b, data), axis=self.own_axis(b, data))


@layer_type("Norm", "LRN")
class Norm(LegacyLayer):
    alpha: float
    beta: float
    region: Literal["across", "same", "within"]
    k: float = 1.0
    local_size: int = 0
    old_local_size: int = 0
    spellings = {"old_local_size": "local-size"}

    def lower(self, b: Builder, data: Value) -> Value:
        size = self.local_size + self.old_local_size
        expect_positive(size, "local_size" if "local_size" in b.layer.attributes else "local-size")
        axes = [1] if self.region == "across" else range(2, data.rank)
        # The CPU narrowed an even window by one, but still divided by the stated size.
        width = size - 1 + size % 2
        alpha = self.alpha * (width / size) ** len(axes)
        attributes = {"alpha": alpha, "beta": self.beta, "bias": self.k, "size": width}
        return b.op("LRN", floats(b, data), b.constant(axes), **attributes)


@layer_type("BatchNormalization")
class BatchNormalization(LegacyLayer):
    """The weights are the variance and the biases the mean; a ScaleShift follows with the rest."""

    epsilon: float

    def lower(self, b: Builder, data: Value) -> Value:
        variance, mean = (channel_blob(b, n, data, is_flat=True) for n in ("weights", "biases"))
        gamma, beta = filled(b, 1, mean.dims), filled(b, 0, mean.dims)
        inputs = (floats(b, data), gamma, beta, mean, variance)
        return b.op("BatchNormInference", *inputs, epsilon=self.epsilon)


@layer_type("Normalize")
class Normalize(LegacyLayer):
    eps: float
    across_spatial: bool = False
    channel_shared: bool = False

    def lower(self, b: Builder, data: Value) -> Value:
        expect_rank(data.info, (2, 3, 4), "an input", 0)
        axes = b.constant(range(1, data.rank) if self.across_spatial else [1])
        unit = b.op("NormalizeL2", floats(b, data), axes, eps=self.eps, eps_mode="add")
        return b.op("Multiply", unit, channel_blob(b, "weights", data, may_be_shared=True))


@layer_type("MVN")
class MVN(LegacyLayer):
    eps: float
    across_channels: bool = False
    normalize_variance: bool = False

    def lower(self, b: Builder, data: Value) -> Value:
        first = 1 if self.across_channels else 2
        return b.op(
            "MVN",
            floats(b, data),
            b.constant(range(first, data.rank)),
            normalize_variance=self.normalize_variance,
            eps=self.eps,
            eps_mode="INSIDE_SQRT",
        )


@layer_type("GRN")
class GRN(LegacyLayer):
    bias: float = 0.0

    def lower(self, b: Builder, data: Value) -> Value:
        return b.op("GRN", floats(b, data), bias=self.bias)
