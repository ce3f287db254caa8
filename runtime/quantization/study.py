"""Runs a model with any of its quantizers on, against a baseline in which all are off.

The baseline also has the source's weights and biases, wherever they were found.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.ops.traits import Trait
from ...model.quantization.inventory import Inventory, Quantizer
from ...model.quantization.neighbours import channel_axes, origins
from ...model.quantization.parts import ActivationQuantizer, WeightQuantizer
from ..tolerances import TOLERANCES
from ..worker.protocol import ReportProgress
from .counterparts import Counterpart, Counterparts
from .observed import Observed, dynamic_grid
from .plan import Plan
from .samples import Harm, Outputs, Sample
from .sweep import Kept, Sweep, Variant, Watcher

_RELU6 = 6.0


class Study:
    def __init__(self, inventory: Inventory, source: Model | None, report: ReportProgress) -> None:
        self.inventory, self.report, self.model = inventory, report, inventory.model
        self._kept = Kept()
        self._source = source and Counterparts(inventory, source, self._kept)
        self.counterparts: dict[WeightQuantizer, Counterpart] = {}
        for count, weights in enumerate(inventory.weights if self._source else ()):
            report(count / len(inventory.weights), "finding the source's weights")
            if self._source and (found := self._source.find(weights)):
                self.counterparts[weights] = found
        self.quantizers = [
            each
            for each in inventory.quantizers
            if isinstance(each, ActivationQuantizer) or each in self.counterparts
        ]
        """Those that can be turned off."""
        self.biases = {each: bias for each in inventory.weights if (bias := inventory.bias(each))}
        self.clamps = _folded_rectifiers(inventory)
        """The limits that quantizers keep when they are off, since they stand for a ReLU too."""
        self.observed: dict[ActivationQuantizer, Observed] = {}
        self.spans: dict[Layer, Array] = {}
        """For each Concat, the largest magnitude of each input."""
        self.means: dict[WeightQuantizer, Array] = {}
        """For weights with a bias, the mean of each channel that they multiply."""
        self.sweep = Sweep(
            self.model,
            self._kept,
            passed=[at for q in inventory.activations for r in q.roundings for at in r.layers],
            packed={each.uses[0][0]: each.packed_bias for each in inventory.weights if each.unpack},
            touched=[layer for each in inventory.weights for layer, _ in each.uses],
        )
        self._baselines: dict[Sample, list[Array]] = {}

    def source_values(self, weights: WeightQuantizer) -> Array:
        assert self._source is not None
        return self._source.values(self.counterparts[weights])

    def baseline(self, sample: Sample, watch: Watcher | None = None) -> list[Array]:
        if watch or sample not in self._baselines:
            feed, watch = sample.feed(self.model), watch or (lambda *_: None)
            self._baselines[sample] = self.sweep.watched(feed, self._off(), watch)
        return self._baselines[sample]

    def outputs(self, sample: Sample, variants: Sequence[Variant]) -> Iterator[list[Array]]:
        self.baseline(sample)
        return self.sweep.run(sample.feed(self.model), self._off(), variants)

    def harms(self, sample: Sample, variants: Sequence[Variant], task: str) -> list[float]:
        """Against the baseline."""
        harm, found = Harm(self.baseline(sample), sample.meanings), list[float]()
        self.report(0, task)
        for outputs in self.outputs(sample, variants):
            found.append(harm.of(outputs))
            self.report(len(found) / len(variants), task)
        return found

    def variant(self, plan: Plan, only: Iterable[Quantizer] | None = None) -> Variant:
        """With all the quantizers on that the plan keeps, or `only` these."""
        variant = Variant()
        for each in self.inventory.quantizers if only is None else only:
            if each in plan.floats:
                continue
            if isinstance(each, ActivationQuantizer):
                variant.maps[each.layer, 0] = _rounding(plan, each)
                continue
            if each in self.counterparts or plan.codes(each):
                supply = partial(self._planned_values, plan, each)
                variant.constants |= dict.fromkeys(each.uses, supply)
            if bias := self.biases.get(each):
                variant.constants[bias.use] = partial(plan.biases.get, each, bias.values)
        return variant

    def observe(self, samples: Sequence[Sample]) -> None:
        """Looks at the values that the quantizers get in the baseline."""
        inventory = self.inventory
        self.observed = {q: Observed(q.grid, self._channel_axis(q)) for q in inventory.activations}
        by_layer = {each.layer: seen for each, seen in self.observed.items()}
        biased = {each.uses[-1][0]: each for each in self.biases}

        def watch(layer: Layer, inputs: Sequence[Array]) -> None:
            if seen := by_layer.get(layer):
                seen.add(inputs[0])
            elif (weights := biased.get(layer)) and (axes := channel_axes(weights.uses[-1])):
                data = inputs[0]
                mean = data.mean(tuple(at for at in range(data.ndim) if at != axes[0] % data.ndim))
                self.means[weights] = self.means.get(weights, 0) + mean / len(samples)
            elif layer.does(Trait.JOINS) and inputs[0].dtype.kind == "f":
                peaks = np.array([np.abs(each).max(initial=0) for each in inputs])
                self.spans[layer] = np.maximum(self.spans.get(layer, 0), peaks)

        for count, sample in enumerate(samples if by_layer else ()):
            self.report(count / len(samples), "looking at the values")
            self.baseline(sample, watch)

    def check_rectifiers(self, sample: Sample, expected: Outputs) -> None:
        """A range may also start at 0 by mistake. The reference tells the two apart."""
        if not self.clamps or sample.error(self.baseline(sample), expected) <= TOLERANCES["f16"]:
            return
        clamps, harm = self.clamps, Harm(expected, sample.meanings)
        best, self.clamps = harm.of(self.baseline(sample)), {}
        # Each variant has all the limits but one, and the last has none.
        variants = [
            Variant(
                {(q.layer, 0): partial(_clamp, ends) for q, ends in clamps.items() if q is not left}
            )
            for left in clamps
        ]
        *harms, bare = map(harm.of, self.outputs(sample, [*variants, Variant()]))
        if not bare < min(best, *harms):
            self.clamps = {q: clamps[q] for q, found in zip(clamps, harms) if not found < best}
        self._baselines.clear()

    def _off(self) -> Variant:
        variant = Variant({(q.layer, 0): partial(_clamp, ends) for q, ends in self.clamps.items()})
        for each in self.inventory.weights:
            found = self.counterparts.get(each)
            supply = partial(self.source_values if found else self._own_values, each)
            variant.constants |= dict.fromkeys(each.uses, supply)
            if found and (bias := found.bias) is not None:
                variant.constants[self.biases[each].use] = partial(np.asarray, bias)
        return variant

    def _own_values(self, weights: WeightQuantizer) -> Array:
        return self._kept.get(weights, weights.values)

    def _planned_values(self, plan: Plan, weights: WeightQuantizer) -> Array:
        """In the baseline's units: a variant multiplies smoothed channels back at once."""
        if (codes := plan.codes(weights)) is None:
            return self._own_values(weights)
        values, factor = weights.arranged(codes.values()), plan.factor(weights)
        return values if factor is None else values / factor

    def _channel_axis(self, quantizer: ActivationQuantizer) -> int:
        before = [*origins(quantizer.layer)][-1:]
        ops = {op for each in (*self.inventory.users(quantizer), *before) for op in each.active_ops}
        if any("Convolution" in op for op in ops) and not self.model.format.is_channels_last:
            return 1
        rank = len(quantizer.layer.lowered.inputs[0].shape or ())
        return 1 if rank > 3 and not ops & {"MatMul", "ScaledDotProductAttention"} else -1


def _rounding(plan: Plan, quantizer: ActivationQuantizer) -> Callable[[Array], Array]:
    grid, smoothing = plan.grid(quantizer), plan.smoothing(quantizer)

    def apply(values: Array) -> Array:
        return (grid or dynamic_grid(values)).apply(values)

    if smoothing is None:
        return apply
    return lambda values: apply(values / smoothing.divisors) * smoothing.divisors


def _clamp(ends: tuple[float, float], values: Array) -> Array:
    return values.clip(*ends)


def _folded_rectifiers(inventory: Inventory) -> dict[ActivationQuantizer, tuple[float, float]]:
    """Tools drop a ReLU or a ReLU6 before a quantizer whose range starts at 0."""
    model = inventory.model
    weighted = (layer.position for layer in model.top.layers() if layer.does(Trait.WEIGHTED))
    computed, found = model.graph.downstream(weighted), {}
    for each in inventory.activations:
        grid, before = each.grid, [*origins(each.layer)][-1:]
        if grid is None or grid.low.any() or not before or before[0].position not in computed:
            continue
        if before[0].does(Trait.WEIGHTED | Trait.AFFINE) and not before[0].does(Trait.RECTIFIES):
            is_relu6 = np.allclose(grid.high, _RELU6, 1e-3)
            found[each] = (0.0, _RELU6 if is_relu6 else np.inf)
    return found
