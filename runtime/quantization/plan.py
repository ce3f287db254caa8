"""A change to a model's quantizers, which is first simulated and then written."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.core.dtypes import Array
from ...model.quantization.inventory import Quantizer
from ...model.quantization.levels import Codes, Grid
from ...model.quantization.parts import ActivationQuantizer, WeightQuantizer


class Smoothing(NamedTuple):
    """Each channel is divided before it is quantized, and the next weights make up for that."""

    divisors: Array
    grid: Grid | None
    """None for a quantizer that takes its range from each run's values."""
    factors: Mapping[WeightQuantizer, Array]
    """The divisors, in the shape that fits each of the weights."""
    codes: Mapping[WeightQuantizer, Codes]


@dataclass(frozen=True)
class Plan:
    """What it does not mention stays as the file has it."""

    grids: Mapping[ActivationQuantizer, Grid] = field(default_factory=dict)
    biases: Mapping[WeightQuantizer, Array] = field(default_factory=dict)
    widened: Mapping[WeightQuantizer, Codes] = field(default_factory=dict)
    """Weights with larger steps, so that their biases fit in int32."""
    smoothings: Mapping[ActivationQuantizer, Smoothing] = field(default_factory=dict)
    halved: frozenset[WeightQuantizer] = frozenset()
    """Weights that use 7 of their 8 bits."""
    floats: frozenset[Quantizer] = frozenset()

    def smoothing(self, quantizer: ActivationQuantizer) -> Smoothing | None:
        return None if quantizer in self.floats else self.smoothings.get(quantizer)

    def grid(self, quantizer: ActivationQuantizer) -> Grid | None:
        smoothing = self.smoothing(quantizer)
        return smoothing.grid if smoothing else self.grids.get(quantizer, quantizer.grid)

    def factor(self, weights: WeightQuantizer) -> Array | None:
        return next((each.factors[weights] for each in self._smoothings_of(weights)), None)

    def codes(self, weights: WeightQuantizer) -> Codes | None:
        """None if they stay."""
        smoothed = (each.codes[weights] for each in self._smoothings_of(weights))
        codes = next(smoothed, self.widened.get(weights))
        if weights in self.halved:
            codes = codes or weights.read()
            return codes.holding(codes.values(), is_halved=True)
        return codes

    def _smoothings_of(self, weights: WeightQuantizer) -> Iterable[Smoothing]:
        active = filter(None, map(self.smoothing, self.smoothings))
        return (each for each in active if weights in each.codes)
