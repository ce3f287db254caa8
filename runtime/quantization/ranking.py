"""Measures each quantizer's impact: the harm to the outputs when it alone is on.

Every quantizer is tried on the first input, and the more harmful ones on the others too. The work
is planned from the model's shapes and not by the clock, so that results repeat.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.quantization.inventory import Quantizer
from ...model.quantization.parts import ActivationQuantizer
from .plan import Plan
from .samples import Sample
from .study import Study

# In the units of `Sweep.costs`. Above the first, neighbours are tried together.
_MAX_FIRST_ROUND = 30.0
_MIN_LATER_ROUNDS = 1.0
_MIN_RETRIED = 3
_TINY = 1e-30


class Impact(NamedTuple):
    quantizer: Quantizer
    impact: float
    is_measured: bool


def rank(study: Study, plan: Plan, samples: Sequence[Sample]) -> list[Impact]:
    """The most harmful first. `samples` are those that the study has observed."""
    quantizers = study.quantizers
    if not quantizers:
        return []
    study.baseline(samples[0])
    costs = np.array([study.sweep.costs.get(_start(each), 0.0) for each in quantizers])
    own = np.array([_own_errors(study, each, len(samples)) for each in quantizers]) + _TINY
    harms = np.full(own.shape, np.nan)

    def measure(groups: Sequence[Sequence[int]], at: int) -> list[float]:
        variants = [study.variant(plan, (quantizers[n] for n in group)) for group in groups]
        return study.harms(samples[at], variants, f"trying quantizers on input {at + 1}")

    size = math.ceil(costs.sum() / _MAX_FIRST_ROUND) or 1
    groups = [range(n, min(n + size, len(own))) for n in range(0, len(own), size)]
    guesses = np.zeros(len(own))
    for group, harm in zip(groups, measure(groups, 0)):
        guesses[group] = harm * own[group, 0] / own[group, 0].sum()
    if size == 1:
        harms[:, 0] = guesses
    rounds = range(1 if size == 1 else 0, len(samples))
    budget = max(costs.sum() / size, _MIN_LATER_ROUNDS)
    is_affordable = costs.sum() * len(rounds) <= budget
    for at in rounds:
        # Each input gets less of the budget than the last, as it adds less to what is known.
        share = math.inf if is_affordable else 1 / (at + 1) / sum(1 / (n + 1) for n in rounds)
        # Readers go by the impact, and the fix by the impact for the size. This lies between.
        worth = _estimates(harms, own, guesses)[:, at] / np.sqrt(float_costs(quantizers))
        order = np.argsort(-worth)
        count = max(int((np.cumsum(costs[order]) <= budget * share).sum()), _MIN_RETRIED)
        chosen = np.sort(order[:count])
        harms[chosen, at] = measure([[n] for n in chosen], at)
    impacts, is_measured = _estimates(harms, own, guesses).mean(1), np.isfinite(harms).sum(1) > 0
    found = (Impact(q, float(impacts[n]), bool(is_measured[n])) for n, q in enumerate(quantizers))
    return sorted(found, key=lambda each: -each.impact)


def float_costs(quantizers: Sequence[Quantizer]) -> Array:
    """What it costs to leave each in float: 1, or for weights their size against the usual one."""
    sizes = [0 if isinstance(q, ActivationQuantizer) else math.prod(q.shape) for q in quantizers]
    usual = float(np.median([size for size in sizes if size] or [1]))
    return np.array([size / usual if size else 1.0 for size in sizes])


def _start(quantizer: Quantizer) -> Layer:
    if isinstance(quantizer, ActivationQuantizer):
        return quantizer.layer
    return min((layer for layer, _ in quantizer.uses), key=lambda layer: layer.position)


def _own_errors(study: Study, quantizer: Quantizer, count: int) -> Sequence[float]:
    if isinstance(quantizer, ActivationQuantizer):
        return study.observed[quantizer].own_errors
    return [study.counterparts[quantizer].error] * count


def _estimates(harms: Array, own: Array, guesses: Array) -> Array:
    """Fills the gaps from a quantizer's own error on that input, and how sensitive the input is."""
    is_known = ~np.isnan(harms)
    gains, sensitivities = harms / own, np.ones(harms.shape[1])
    for at in range(1, len(sensitivities)):
        if (both := is_known[:, at] & (gains[:, 0] > 0)).any():
            sensitivities[at] = max(np.median(gains[both, at] / gains[both, 0]), _TINY)
    scales = own * sensitivities
    seen = np.where(is_known, scales, 0).sum(1)
    gain = np.divide(np.nansum(harms, 1), seen, out=guesses / own[:, 0], where=seen > 0)
    return np.where(is_known, harms, gain[:, None] * scales)
