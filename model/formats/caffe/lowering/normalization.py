"""Layers that normalize."""

from __future__ import annotations

from typing import Literal

from ....core.graph import Value
from ....inference.builder import Builder
from ....problems import AttributeProblem, Undecided
from ...ir.legacy.base import LegacyLayer
from ...ir.legacy.nn import normalization
from ...ir.legacy.values import channel_count, filled, scaled, with_rank
from .base import caffe_type
from .blobs import Learned, learned, per_channel, saved_count


@caffe_type("BatchNorm", block="batch_norm")
class BatchNorm(LegacyLayer):
    eps: float = 1e-5
    use_global_stats: bool = True
    scale_bias: bool = False
    """NVIDIA's fork then does the work of the Scale layer too."""

    def lower(self, b: Builder, data: Value) -> Value:
        channels = channel_count(data)
        statistics = [
            Learned("means", (channels,)),
            Learned("variances", (channels,)),
            Learned("their factor", (1,)),
        ]
        scaling = [Learned("factors", (channels,)), Learned("biases", (channels,))]
        has_scale = self.scale_bias or saved_count(b) == len(statistics + scaling)
        mean, variance, count, *affine = learned(b, *statistics, *(scaling if has_scale else ()))
        if not self.use_global_stats:
            if has_scale:
                raise Undecided
            axes = b.constant([0, *range(2, data.rank)])
            return b.op(
                "MVN", data, axes, normalize_variance=True, eps=self.eps, eps_mode="INSIDE_SQRT"
            )
        if not affine:
            # The statistics are saved as running sums.
            total = count.info.scalar() if count.info.is_constant else 1
            factor = 1 / total if total else 0
            mean, variance = scaled(b, mean, factor), scaled(b, variance, factor)
            affine = [filled(b, 1, (channels,)), filled(b, 0, (channels,))]
        return b.op("BatchNormInference", data, *affine, mean, variance, epsilon=self.eps)


@caffe_type("LRN")
class LRN(LegacyLayer):
    local_size: int = 5
    alpha: float = 1
    beta: float = 0.75
    k: float = 1
    norm_region: Literal["ACROSS_CHANNELS", "WITHIN_CHANNEL"] = "ACROSS_CHANNELS"

    def lower(self, b: Builder, data: Value) -> Value:
        if self.local_size < 1 or self.local_size % 2 == 0:
            message = f"expected an odd, positive 'local_size', found {self.local_size}"
            raise AttributeProblem(message, attribute="local_size")
        is_across = self.norm_region == "ACROSS_CHANNELS"
        return normalization.Norm(
            alpha=self.alpha,
            beta=self.beta,
            k=self.k if is_across else 1,
            local_size=self.local_size,
            region="across" if is_across else "within",
        ).lower(b, data)


@caffe_type("MVN")
class MVN(LegacyLayer):
    normalize_variance: bool = True
    across_channels: bool = False
    eps: float = 1e-9

    def lower(self, b: Builder, data: Value) -> Value:
        data = with_rank(b, data, 4)
        axes = b.constant(range(1 if self.across_channels else 2, data.rank))
        mode = {"eps": self.eps, "eps_mode": "OUTSIDE_SQRT"}
        return b.op("MVN", data, axes, normalize_variance=self.normalize_variance, **mode)


@caffe_type("Normalize", block="norm")
class Normalize(LegacyLayer):
    across_spatial: bool = True
    channel_shared: bool = True
    eps: float = 1e-10

    def lower(self, b: Builder, data: Value) -> Value:
        axes = b.constant(range(1, data.rank) if self.across_spatial else [1])
        unit = b.op("NormalizeL2", data, axes, eps=self.eps, eps_mode="add")
        if not b.layer.attributes and not saved_count(b):
            # The layer of this name in the forks for face recognition learns nothing.
            return unit
        factors = per_channel(b, "factors", data, self.channel_shared, "scale_filler")
        return b.op("Multiply", unit, factors)
