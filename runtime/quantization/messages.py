"""What the worker finds out about quantizers, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

from ..options import RunOptions
from ..run.metrics import Metric
from ..verify.verdict import Verdict
from ..worker.protocol import ModelSource, Request, message

QuantizationCause: TypeAlias = Literal[
    "range-clips",
    "range-too-wide",
    "outlier-channel",
    "concat-ranges",
    "shifted-bias",
    "bias-overflow",
    "weights-saturate",
    "quantization-error",
]
"""Each is also the name of its rule. The last says that no narrower cause was found."""

IMPACT = Metric("impact", "impact", title="impact")


@message
@dataclass(frozen=True)
class Histogram:
    low: float
    high: float
    counts: Sequence[int]
    """In bins of equal width from `low` to `high`."""

    def clipped_bins(self, ends: Sequence[float] | None) -> list[bool]:
        """For each bin, whether most of it lies outside a range."""
        width = (self.high - self.low) / len(self.counts)
        middles = (self.low + (at + 0.5) * width for at in range(len(self.counts)))
        return [ends is not None and not ends[0] <= each <= ends[1] for each in middles]


@message
@dataclass(frozen=True)
class QuantizerResult:
    key: str
    layer: str
    """For weights, the layer that uses them."""
    kind: Literal["activations", "weights"]
    impact: float
    """The harm to the outputs when it alone is on. The harms of several roughly add up."""
    clipped: float
    """The share of the values that lie outside its range."""
    levels_used: int
    levels: int
    size: int
    """The number of weights, or of the values of one run."""
    is_measured: bool
    """False if `impact` is a share of what was measured for it and its neighbours together."""
    range: Sequence[float] | None = None
    """Over all channels. None for weights, and where each run takes it from the values."""
    values: Histogram | None = None

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "key"}
        return fields | {"values": self.values and [self.values.low, self.values.high]}


@message
@dataclass(frozen=True)
class QuantizerFault:
    key: str
    layer: str
    cause: QuantizationCause
    message: str
    related: Sequence[tuple[str, str]] = ()
    """The keys of other layers, each with what is to be said of it."""


@message
@dataclass(frozen=True)
class QuantizationResult:
    quantizers: Sequence[QuantizerResult]
    """The most harmful first."""
    baseline: str
    """What the impacts are measured against, and on how many inputs, in a sentence."""
    curve: Sequence[tuple[int, float]]
    """How many of the first `quantizers` are left in float, and the error that is then left."""
    tolerance: float
    faults: Sequence[QuantizerFault] = ()
    is_to_blame: bool = False
    """Whether the faults are why the comparison fails. Else they are of the model alone."""
    is_fixable: bool = False
    """A fix needs a model as the reference, and inputs that are not generated."""

    @cached_property
    def by_key(self) -> dict[str, list[QuantizerResult]]:
        """A QLinear operator has both weights and a quantizer of its output."""
        found: dict[str, list[QuantizerResult]] = {}
        for each in self.quantizers:
            found.setdefault(each.key, []).append(each)
        return found

    def share(self, quantizer: QuantizerResult) -> float:
        return quantizer.impact / self._total if self._total else 0.0

    @cached_property
    def _total(self) -> float:
        return sum(each.impact for each in self.quantizers)


@message
@dataclass(frozen=True)
class RequantizeRequest(Request["Requantized | None"]):
    """The answer is None if quantization is not what keeps the model from its source."""

    model: ModelSource
    source: str
    options: RunOptions


@message
@dataclass(frozen=True)
class StillQuantized:
    activations: int
    total_activations: int
    weights: int
    total_weights: int
    """These count tensors."""
    weight_share: float
    """Of the values in the weights that were quantized."""


@message
@dataclass(frozen=True)
class Requantized:
    model: ModelSource | None
    """None if no change helped."""
    verdict: Verdict
    fixes: Sequence[tuple[QuantizationCause, str]] = ()
    """Each changed layer's name, after the rule that the change is for."""
    changes: Sequence[str] = ()
    remarks: Sequence[str] = ()
    ignored_scope: Sequence[str] = ()
    kept: StillQuantized | None = None
