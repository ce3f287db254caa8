"""Writes a plan into the model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.model import Model
from ....model.edit.edits import Apply, Bypass, Edit, Existing, Feed, Replace, Term
from ....model.edit.rewiring import source_of
from ....model.quantization.neighbours import value_uses
from ....model.quantization.parts import ActivationQuantizer, WeightQuantizer
from ..plan import Plan
from ..study import Study


def write(study: Study, plan: Plan) -> Model:
    inventory, edits = study.inventory, list[Edit]()
    for each in inventory.activations:
        edits += _removed(study, each) if each in plan.floats else _regridded(plan, each)
    for each in inventory.weights:
        edits += (*_weights(study, plan, each), *_bias(study, plan, each))
    return inventory.fold(study.model.edited(edits)) if edits else inventory.original


def bias_step(study: Study, plan: Plan, weights: WeightQuantizer) -> Array | None:
    """What an integer kernel needs: the input's step times the weights'. None if there is none."""
    feeding = study.inventory.feeding(weights)
    grid = plan.grid(feeding) if feeding and feeding not in plan.floats else None
    if grid is None or grid.low.size > 1 or weights in plan.floats:
        return None
    return grid.step.reshape(()) * (plan.codes(weights) or weights.read()).scale.ravel()


def _removed(study: Study, quantizer: ActivationQuantizer) -> Iterator[Edit]:
    head, ends = quantizer.layer, study.clamps.get(quantizer)
    for layer in (layer for each in quantizer.roundings for layer in each.layers):
        if layer != head or ends is None:
            yield Bypass(layer)
        elif np.isinf(ends[1]):
            yield Replace(head, Apply("Relu", [source_of(head, 0)]))
        else:
            yield Replace(
                head, Apply("Clamp", [source_of(head, 0)], dict(zip(("min", "max"), ends)))
            )


def _regridded(plan: Plan, quantizer: ActivationQuantizer) -> Iterator[Edit]:
    grid, smoothing = plan.grid(quantizer), plan.smoothing(quantizer)
    for rounding in quantizer.roundings if grid is not quantizer.grid else ():
        assert grid is not None and rounding.regrid and rounding.grid
        # A repeat may come after a Reshape, and have another rank.
        low, high = (end.reshape(rounding.grid.low.shape) for end in grid[:2])
        yield from rounding.regrid(grid._replace(low=low, high=high))
    if smoothing is None:
        return
    head, divisors = quantizer.layer, smoothing.divisors
    yield Feed(head, 0, Apply("Multiply", [source_of(head, 0), 1 / divisors]))
    absorbing = {layer for weights in smoothing.codes for layer, _ in weights.uses}
    for end in quantizer.roundings[0].ends:
        restored = Apply("Multiply", [Existing(end), divisors])
        yield from (Feed(*use, restored) for use in value_uses(end) if use[0] not in absorbing)


def _weights(study: Study, plan: Plan, weights: WeightQuantizer) -> list[Edit]:
    if weights not in plan.floats:
        codes = plan.codes(weights)
        return weights.rewrite(codes) if codes and weights.rewrite else []
    values, factor = study.source_values(weights), plan.factor(weights)
    layer, index = weights.uses[0]
    dtype = layer.lowered.inputs[0 if weights.unpack else index].dtype
    return weights.restore(_stored(values if factor is None else values * factor, dtype))


def _stored(values: Array, dtype: str | None) -> Term:
    """Weights that the source keeps in f16 take no more room here."""
    with np.errstate(over="ignore"):
        half = values.astype(np.float16)
    if dtype == "f32" and np.array_equal(half, values):
        return Apply("Convert", [half], {"destination_type": "f32"})
    return values


def _bias(study: Study, plan: Plan, weights: WeightQuantizer) -> list[Edit]:
    if (bias := study.biases.get(weights)) is None:
        return []
    values = (
        study.counterparts[weights].bias if weights in plan.floats else plan.biases.get(weights)
    )
    if bias.rewrite is None or bias.step is None:
        return (
            []
            if values is None or np.array_equal(values, bias.values)
            else [Feed(*bias.use, values)]
        )
    step, feeding = bias_step(study, plan, weights), study.inventory.feeding(weights)
    is_same = feeding is None or (feeding not in plan.floats and plan.grid(feeding) is feeding.grid)
    if values is None and is_same and not (plan.codes(weights) or weights in plan.floats):
        return []
    values = bias.values if values is None else values
    if step is None or step.size != bias.step.size:
        return [Feed(*bias.use, values)]
    return bias.rewrite(values, step)
