"""The fixes that keep a layer quantized: new ranges, the source's biases, and smoothing.

Each proposal is simulated on the inputs, and taken only if it lessens the harm to the outputs.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....model.core.dtypes import Array
from ....model.quantization.inventory import Quantizer
from ....model.quantization.levels import INT32_MAX, Grid
from ....model.quantization.neighbours import channel_axes, value_uses
from ....model.quantization.parts import ActivationQuantizer, WeightQuantizer
from ..causes import outlier_channels, unfit_ranges
from ..plan import Plan, Smoothing
from ..ranking import Impact
from ..samples import Sample
from ..study import Study
from ..sweep import Variant
from .writing import bias_step

_MAX_RETUNED = 24
_MAX_TRIAL_SAMPLES = 3
_MIN_GAIN = 1.3
_LOOSENESS = 2
# How much of the channels' spread goes into the weights. SmoothQuant calls it alpha.
_STRENGTHS = (0.5, 0.75)
# Keeps room for the sum of products beside the bias.
_MAX_BIAS = INT32_MAX / 2


def recalibrated(study: Study, samples: Sequence[Sample]) -> Plan:
    """With other biases where calibration shifted them, and new ranges where the old do not fit."""
    theirs = {q: found.bias for q, found in study.counterparts.items() if found.bias is not None}
    corrected = theirs | {q: _corrected_bias(study, q, theirs) for q in theirs if q in study.means}
    shifted = {q: x for q, x in theirs.items() if not np.array_equal(x, study.biases[q].values)}
    plans = [Plan(biases=each) for each in (shifted, corrected if study.means else {}) if each]
    plan = _best(study, Plan(), plans, study.inventory.weights, samples)
    unfit, is_miscalibrated = unfit_ranges(study)
    unfit = [q for q in (study.observed if is_miscalibrated else unfit) if _can_regrid(study, q)]
    choices = zip(*(_ranges(study, each, len(samples)) for each in unfit))
    plans = [replace(plan, grids=dict(zip(unfit, each))) for each in choices]
    plan = _best(study, plan, plans, study.inventory.activations, samples)
    return plan if plan == Plan() else with_room_for_biases(study, plan)


def loosened(study: Study, plan: Plan) -> Plan:
    """With new ranges that reach well past the values that were seen."""
    grids = {}
    for each in plan.grids:
        seen, ceiling = study.observed[each], study.clamps.get(each, (0, np.inf))[1]
        wide = seen.covering(_LOOSENESS)
        grids[each] = seen.like_own(wide.low, np.minimum(wide.high, ceiling))
    return with_room_for_biases(study, replace(plan, grids=grids))


def _best(
    study: Study,
    plan: Plan,
    others: Sequence[Plan],
    quantizers: Sequence[Quantizer],
    samples: Sequence[Sample],
) -> Plan:
    """Judged with only these quantizers on. Another plan has to be clearly better."""
    if not others:
        return plan
    variants = [study.variant(each, quantizers) for each in (plan, *others)]
    own, *harms = _harms(study, samples, variants, "calibrating")
    return others[int(np.argmin(harms))] if min(harms) * _MIN_GAIN < own else plan


def _corrected_bias(
    study: Study, weights: WeightQuantizer, theirs: Mapping[WeightQuantizer, Array]
) -> Array:
    """The source's, with the mean error made up for that rounded weights make on these inputs."""
    _, inputs, outputs = channel_axes(weights.uses[-1]) or (0, 0, 0)
    lost = np.moveaxis(study.source_values(weights) - weights.values(), (outputs, inputs), (0, 1))
    shift = lost.reshape(*lost.shape[:2], -1).sum(2) @ study.means[weights]
    bias = theirs[weights]
    return bias + shift.reshape(bias.shape) if shift.size == bias.size else bias


def retuned(
    study: Study, plan: Plan, ranking: Sequence[Impact], samples: Sequence[Sample], floor: float
) -> tuple[Plan, list[Impact]]:
    """Tries other ranges and smoothing on the quantizers whose impact is above `floor`."""
    harmful = [
        quantizer
        for quantizer, impact, _ in ranking
        if impact > floor and isinstance(quantizer, ActivationQuantizer)
        if quantizer.grid is None or _can_regrid(study, quantizer)
    ]
    options = {
        each: list(_options(study, plan, each, len(samples))) for each in harmful[:_MAX_RETUNED]
    }
    options = {each: plans for each, plans in options.items() if len(plans) > 1}
    parts = {each: [each, *_next_weights(study, each)] for each in options}
    variants = [study.variant(p, parts[each]) for each, plans in options.items() for p in plans]
    harms = iter(_harms(study, samples, variants, "trying other ranges and scales"))
    gains: dict[Quantizer, float] = {}
    for quantizer, plans in options.items():
        own = np.array([next(harms) for _ in plans])
        # The mildest comes first, and a later one has to be clearly better.
        best = 0
        for at, harm in enumerate(own):
            best = at if harm * _MIN_GAIN < own[best] else best
        if best:
            chosen = plans[best]
            grids = {**plan.grids, **{q: g for q, g in chosen.grids.items() if q is quantizer}}
            smoothings = {**plan.smoothings, **chosen.smoothings}
            plan = replace(plan, grids=grids, smoothings=smoothings)
            gains |= dict.fromkeys(parts[quantizer], float(own[best] / own[0]))
    ranking = [each._replace(impact=each.impact * gains.get(each.quantizer, 1)) for each in ranking]
    return with_room_for_biases(study, plan), ranking


def with_room_for_biases(study: Study, plan: Plan) -> Plan:
    """A bias in int32 counts in steps of the input's scale times the weights'."""
    widened = dict(plan.widened)
    for weights, bias in study.biases.items():
        is_able = bias.step is not None and weights.rewrite and weights in study.counterparts
        if not is_able or plan.factor(weights) is not None:
            continue
        values, step = plan.biases.get(weights, bias.values), bias_step(study, plan, weights)
        if step is None or step.size not in (1, values.size):
            continue
        excess = np.abs(values.ravel() / step) / _MAX_BIAS
        if excess.max() > 1:
            codes = plan.codes(weights) or weights.read()
            excess = excess.max() if step.size == 1 else excess.reshape(codes.scale.shape)
            widened[weights] = codes.holding(study.source_values(weights), codes.scale * excess)
    return replace(plan, widened=widened)


def _harms(
    study: Study, samples: Sequence[Sample], variants: Sequence[Variant], task: str
) -> Array:
    tried = samples[:_MAX_TRIAL_SAMPLES]
    return np.sum([study.harms(sample, variants, task) for sample in tried], 0)


def _can_regrid(study: Study, quantizer: ActivationQuantizer) -> bool:
    seen = study.observed[quantizer]
    is_known = seen.low < seen.high and (
        quantizer.grid is None or quantizer.grid.low.size == 1 or seen.channels
    )
    return bool(is_known) and all(each.regrid for each in quantizer.roundings)


def _headroom(count: int) -> float:
    """Other inputs will go further than the largest value of so few."""
    return 1 + 0.25 / count


def _ranges(study: Study, quantizer: ActivationQuantizer, count: int) -> list[Grid]:
    """The closest one, one that clips nothing, and one between them."""
    seen, ceiling = study.observed[quantizer], study.clamps.get(quantizer, (0, np.inf))[1]
    close, wide = (np.stack(grid[:2]) for grid in (seen.closest, seen.covering()))
    between = np.sign(wide) * np.sqrt(np.abs(close * wide))
    ends = (each * _headroom(count) for each in (close, between, wide))
    return [seen.like_own(low, np.minimum(high, ceiling)) for low, high in ends]


def _options(
    study: Study, plan: Plan, quantizer: ActivationQuantizer, count: int
) -> Iterator[Plan]:
    """The plan itself, and then changes to this quantizer, the mildest first."""
    yield plan
    if quantizer.grid:
        seen, (close, _, wide) = study.observed[quantizer], _ranges(study, quantizer, count)
        for grid, may_help in ((close, seen.misfit > _MIN_GAIN), (wide, seen.clipped > 0)):
            if may_help or quantizer in plan.grids:
                yield replace(plan, grids={**plan.grids, quantizer: grid})
    is_plain = len(quantizer.roundings) == 1 and np.isinf(
        study.clamps.get(quantizer, (0, np.inf))[1]
    )
    if is_plain and outlier_channels(study, quantizer)[0] and _next_weights(study, quantizer):
        for strength in _STRENGTHS:
            yield replace(
                plan, smoothings={quantizer: _smoothing(study, quantizer, strength, count)}
            )


def _next_weights(study: Study, quantizer: ActivationQuantizer) -> list[WeightQuantizer]:
    """Those that can take a scale for each of its channels. None if an output would need one."""
    seen = study.observed[quantizer]
    uses = [use for end in quantizer.roundings[0].ends for use in value_uses(end)]
    if seen.channels is None or not all(layer.source.outputs for layer, _ in uses):
        return []
    shape, found = seen.channels[0].shape, list[WeightQuantizer]()
    for each in (w for w in study.counterparts if w.rewrite and len(w.uses) == 1):
        axes = channel_axes(each.uses[0]) if (each.uses[0][0], 0) in uses else None
        if axes and shape[axes[0]] == each.shape[axes[1]] == seen.channels[0].size:
            found.append(each)
    return found


def _smoothing(
    study: Study, quantizer: ActivationQuantizer, strength: float, count: int
) -> Smoothing:
    seen, following = study.observed[quantizer], _next_weights(study, quantizer)
    peaks = seen.peaks()
    assert peaks is not None and seen.channels is not None
    shapes, columns = dict[WeightQuantizer, list[int]](), np.zeros(peaks.size)
    for each in following:
        axis = (channel_axes(each.uses[0]) or (0, 0))[1]
        shapes[each] = [-1 if at == axis else 1 for at in range(len(each.shape))]
        others = tuple(at for at in range(len(each.shape)) if at != axis)
        columns = np.maximum(columns, np.abs(study.source_values(each)).max(others))
    scales = peaks.ravel() ** strength / np.maximum(columns, 1e-12) ** (1 - strength)
    # Only large channels are scaled. One that was quiet on these inputs may be loud on others.
    usual = np.median(peaks[peaks > 0])
    most = np.maximum(peaks.ravel() / usual, 1)
    divisors = np.clip(scales / np.median(scales[scales > 0]), 1, most).astype(np.float32)
    factors = {each: divisors.reshape(shapes[each]) for each in following}
    codes = {w: w.read().holding(study.source_values(w) * factors[w]) for w in following}
    divisors = divisors.reshape(peaks.shape)
    low, high = (each / divisors * _headroom(count) for each in seen.channels)
    grid = quantizer.grid and seen.like_own(low.min(), high.max())
    return Smoothing(divisors, grid, factors, codes)
