"""Compares a 16-bit run with an f32 run, to find the layers that lose accuracy."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.core.traversal import reach
from ...model.ops.traits import Trait
from ..measures import peak, relative_error
from ..tolerances import TOLERANCES
from .observations import Observation
from .precision import LARGEST, SMALLEST_NORMAL, name_set
from .sampling import Samples, TensorSample

# The relative error that one rounding leaves, as a root mean square.
_ROUNDING = {"f16": 2**-12, "bf16": 2**-9}
# Ordinary layers multiply the error by a few. Among a handful of values, chance does more.
_JUMP = 16
_JUMP_OF_FEW = 128
_FEW = 4
_SUMS = name_set(
    "Add Subtract SquaredDifference MatMul Einsum Convolution GroupConvolution ReduceSum "
    "ReduceMean CumSum MVN BatchNormInference GroupNormalization Log"
)
# These depend on small differences between their inputs, however large those are.
_SHIFTS = frozenset(("Softmax", "LogSoftmax", "Sin", "Cos"))
_LARGE_SHIFT = 64
# A layer with a smaller error passes no harm on.
_MIN_PASSED_ON = 0.005
# Values of this size are taken for a mask, which is often -10000.
_MASK = 9000


class Losses:
    def __init__(
        self,
        narrow: Samples,
        wide: Samples,
        dtypes: Mapping[Layer, str],
        output_errors: Mapping[Layer, float],
    ) -> None:
        """`dtypes` has the layers that ran in 16 bits, `output_errors` the outputs too far off."""
        self._narrow, self._wide, self._dtypes = narrow, wide, dtypes
        self._output_errors = output_errors
        self._errors: dict[Layer, float] = {}

    def error(self, layer: Layer) -> float:
        if layer not in self._errors:
            narrow, wide = self._narrow.get(layer), self._wide.get(layer)
            self._errors[layer] = math.inf
            if narrow and wide and _are_comparable(narrow, wide):
                dtype = self._dtypes.get(layer, "bf16")
                self._errors[layer] = max(
                    _error(wide.values, narrow.values, dtype),
                    _error(wide.extremes, narrow.extremes, dtype),
                )
        return self._errors[layer]

    def output_error(self, layer: Layer) -> float:
        return self._worst_outputs.get(layer.outermost, 0.0)

    def is_sound_in_f32(self, layer: Layer) -> bool:
        return layer in self._wide and self._wide[layer].is_finite

    def wide_peak(self, layer: Layer) -> float:
        return self._wide[layer].peak if layer in self._wide else 0.0

    def overflow_region(self, start: Layer, dtype: str) -> list[str]:
        return self._spread(start, lambda layer: self.wide_peak(layer) > LARGEST[dtype] / 2)

    def observe(self, explained: Container[Layer]) -> Iterator[Observation]:
        """Leaves out the layers whose error is `explained` by one before them."""
        for layer, dtype in self._dtypes.items():
            if layer in explained:
                continue
            is_computed = layer in self._narrow and layer in self._wide and not layer.is_constant
            if is_computed and (found := self._loss(layer, dtype) or self._headroom(layer, dtype)):
                yield found

    def _loss(self, layer: Layer, dtype: str) -> Observation | None:
        output_error, wide = self.output_error(layer), self._wide[layer]
        if not output_error or not TOLERANCES[dtype] < self.error(layer) < math.inf:
            return None
        fed = [p for p in layer.producers if p and p in self._wide]
        varying = [p for p in fed if not p.is_constant]
        inherited = max([_ROUNDING[dtype], *map(self.error, varying)])
        jump = _JUMP if wide.values.size >= _FEW else _JUMP_OF_FEW
        if self.error(layer) < jump * inherited or not all(self._narrow[p].is_finite for p in fed):
            return None
        found = Observation(
            "underflow", layer.key, dtype, error=self.error(layer), output_error=output_error
        )
        if self._cancels(layer, varying):
            # A bias only uncovers what the product before it has lost.
            is_bias = len(varying) == 1 and layer.active_ops <= {"Add", "Subtract"}
            if is_bias and varying[0].does(Trait.WEIGHTED):
                found = replace(found, key=varying[0].key, later=layer.key)
            largest = max(map(self.wide_peak, varying))
            region = self._large_sources(layer, 4 * wide.peak)
            return replace(found, kind="cancellation", peak=largest, region=region)
        if wide.typical < SMALLEST_NORMAL[dtype]:
            region = self._spread(layer, lambda at: self._is_tiny(at, dtype))
            return replace(found, peak=wide.peak, region=region)
        return None

    def _cancels(self, layer: Layer, varying: list[Layer]) -> bool:
        names, operands = layer.active_ops, [self._wide[producer] for producer in varying]
        if names & _SHIFTS:
            return any(each.values.max(initial=0) > _LARGE_SHIFT for each in operands)
        is_tiny = self._is_tiny(layer, self._dtypes[layer])
        if is_tiny and not names <= {"Add", "Subtract"}:
            return False
        typical = max((each.typical for each in operands), default=0)
        return bool(names & _SUMS) and typical > SMALLEST_NORMAL[self._dtypes[layer]]

    def _is_tiny(self, layer: Layer, dtype: str) -> bool:
        return layer in self._wide and self._wide[layer].typical < 2 * SMALLEST_NORMAL[dtype]

    def _headroom(self, layer: Layer, dtype: str) -> Observation | None:
        """Only where large values first appear. A mask gets them from its constant."""
        limit, sample = LARGEST[dtype] / 2, self._narrow[layer]
        if dtype != "f16" or sample.peak <= limit or not sample.is_finite:
            return None
        fed = [self._narrow[p] for p in layer.producers if p and p in self._narrow]
        is_passed_on = layer.lowered.bodies or (layer.view.owner and not layer.source.inputs)
        if is_passed_on or any(each.peak > limit or not each.is_finite for each in fed):
            return None
        region = self.overflow_region(layer, dtype)
        return Observation("headroom", layer.key, dtype, peak=sample.peak, region=region)

    @cached_property
    def _worst_outputs(self) -> dict[Layer, float]:
        """An error reaches an output only through layers that are off too, or that hold a mask."""
        worst = dict(self._output_errors)
        for layer in reversed(self._narrow):
            if not worst.get(layer):
                continue
            if self.error(layer) > _MIN_PASSED_ON or self.wide_peak(layer) >= _MASK:
                for producer in filter(None, layer.producers):
                    worst[producer] = max(worst.get(producer, 0.0), worst[layer])
        return worst

    def _spread(self, start: Layer, is_unfit: Callable[[Layer], bool]) -> list[str]:
        """`start`, and each layer after it that takes values which 16 bits cannot hold."""

        def takers(layer: Layer) -> list[Layer]:
            uses = layer.consumers() if layer == start or is_unfit(layer) else ()
            return [consumer for consumer, _ in uses if consumer.lowered.outputs]

        return [layer.key for layer in reach([start], takers)]

    def _large_sources(self, end: Layer, limit: float) -> list[str]:
        """`end`, and the layers before it whose large values hide its small result."""

        def large(layer: Layer) -> list[Layer]:
            return [each for each in layer.producers if each and self.wide_peak(each) > limit]

        region = reach([end, *filter(None, end.producers)], large)
        return [layer.key for layer in region if not layer.is_constant]


def _are_comparable(narrow: TensorSample, wide: TensorSample) -> bool:
    """A few Inf values may fall between the sampled ones. Those of a mask do not count."""
    has_new_infs = wide.is_finite and wide.peak < _MASK and not narrow.is_finite
    return narrow.shape == wide.shape and not has_new_infs


def _error(wide: Array, narrow: Array, dtype: str) -> float:
    # What the type cannot hold is a mask, or is reported as an overflow.
    fits = np.abs(wide) <= LARGEST[dtype]
    expected, actual = (each[fits].astype(np.float64) for each in (wide, narrow))
    # The measure is lenient with a few small values, but one tiny variance can decide an output.
    scale = peak(expected) or 1.0
    return relative_error(expected / scale, actual / scale)
