"""Finds weights whose products saturate on a CPU without VNNI.

There, u8 values times i8 weights are first added in pairs, in 16 bits. The estimate here only
proposes layers. The proof is a run on the engine, with those weights in 7 bits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.quantization.levels import INT16_MAX, Grid, weight_pairs
from ...model.quantization.neighbours import channel_axes
from ...model.quantization.parts import WeightQuantizer
from .fixing.writing import write
from .observed import dynamic_grid
from .plan import Plan
from .samples import Harm, Outputs, Sample
from .study import Study

_MAX_ROWS = 32
_MIN_ERROR = 0.005
# Of the harm, which is the square of an error.
_MIN_GAIN = 4


class Saturating(NamedTuple):
    weights: WeightQuantizer
    share: float
    """Of the pairs of products."""
    error: float
    """In the layer's own output."""


class Saturation(NamedTuple):
    layers: Sequence[Saturating]
    """The worst first."""
    plan: Plan
    """With 7 bits for those."""
    before: float
    after: float
    """How far the engine is from the simulation, without that and with it."""


def find_saturation(
    study: Study, plan: Plan, sample: Sample, actual: Outputs, run: Callable[[Model], Outputs]
) -> Saturation | None:
    """`actual` is what the engine gives for the plan. `run` has it run another model."""
    suspects = _suspects(study, plan, sample)
    if not suspects:
        return None
    halved = replace(plan, halved=plan.halved | {each.weights for each in suspects})
    simulated = list(study.outputs(sample, [study.variant(plan), study.variant(halved)]))
    pairs = list(zip(simulated, (actual, run(write(study, halved)))))
    before, after = (Harm(ours, sample.meanings).of(theirs) for ours, theirs in pairs)
    if not before > _MIN_GAIN * after:
        return None
    return Saturation(suspects, halved, *(sample.error(theirs, ours) for ours, theirs in pairs))


def _suspects(study: Study, plan: Plan, sample: Sample) -> list[Saturating]:
    inventory, found = study.inventory, list[Saturating]()
    able = (each for each in inventory.weights if each.rewrite and each not in plan.floats)
    by_layer = {each.uses[-1][0]: each for each in able if channel_axes(each.uses[-1])}

    def watch(layer: Layer, inputs: Sequence[Array]) -> None:
        weights = by_layer.get(layer)
        feeding = weights and inventory.feeding(weights)
        if weights and feeding and feeding not in plan.floats and inputs[0].size:
            smoothing = plan.smoothing(feeding)
            data = inputs[0] / smoothing.divisors if smoothing else inputs[0]
            grid = plan.grid(feeding) or dynamic_grid(data)
            if grid.levels in (255, 256) and grid.low.size == 1:
                found.extend(_estimate(weights, plan, data, grid))

    study.baseline(sample, watch)
    return sorted((each for each in found if each.error > _MIN_ERROR), key=lambda each: -each.error)


def _estimate(weights: WeightQuantizer, plan: Plan, data: Array, grid: Grid) -> list[Saturating]:
    codes, axes = plan.codes(weights) or weights.read(), channel_axes(weights.uses[-1])
    if axes is None or not codes.is_signed_8_bit:
        return []
    pairs = weight_pairs(weights.arranged(codes.centred()), axes[1])
    rows = np.moveaxis(data, axes[0], -1).reshape(-1, data.shape[axes[0]])
    rows = rows[:: max(len(rows) // _MAX_ROWS, 1)]
    levels = grid.nearest(rows).reshape(rows.shape).clip(0, grid.levels - 1)
    levels = levels[:, : 2 * pairs.shape[1]].reshape(len(rows), -1, 2)
    sums = np.einsum("rkp,okp->rok", levels, pairs)
    lost = sums - sums.clip(-INT16_MAX - 1, INT16_MAX)
    exact = sums.sum(2) - grid.zero.item() * pairs.sum((1, 2))
    error = np.linalg.norm(lost.sum(2)) / max(np.linalg.norm(exact), 1)
    return [Saturating(weights, np.count_nonzero(lost) / max(lost.size, 1), float(error))]
