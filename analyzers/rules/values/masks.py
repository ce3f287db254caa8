"""Finds the dropout masks that random layers are turned into.

Exporters spell the threshold in many ways, so the layers are not matched but evaluated, on evenly
spaced draws. A mask is what then holds zeros and one other value.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.graph import Layer, Value
from ....model.core.traversal import descend
from ....model.ops.data.random import RandomUniform
from ....model.ops.math.unary import Elementwise
from ....model.ops.traits import Trait
from ....runtime.kinds import is_random

MASK_SOURCES = frozenset(
    (
        "RandomUniform",
        "RandomUniformLike",
        "Bernoulli",
        "StatelessRandomUniform",
        "StatelessRandomUniformV2",
    )
)

_DRAWS = 10_000
_MAX_STEPS = 10
_KEEPING_VALUES = Trait.MOVES | Trait.REPEATS


class Mask(NamedTuple):
    layer: Layer
    """The one that applies it."""
    data: int
    """The input of that layer which is masked."""
    dropped: float
    """The share of the values that become 0."""
    mean: float
    """What the data is multiplied by, on average."""


class _Draws(NamedTuple):
    """What arrives at an input of a layer."""

    layer: Layer
    input: int
    values: Array
    steps: int


def masks_from(source: Layer) -> Iterator[Mask]:
    values = _drawn_by(source)
    starts = () if values is None else _handed_on(source, values, 0)
    return filter(None, map(_as_mask, descend(starts, _through)))


def _drawn_by(layer: Layer) -> Array | None:
    grid = (np.arange(_DRAWS, dtype=np.float32) + 0.5) / _DRAWS
    if layer.lowered.problem or not layer.source.outputs:
        return None
    if layer.source.type == "Bernoulli":
        chance = _sole_input_value(layer, 0)
        return None if chance is None else (grid < chance).astype(np.float32)
    if node := layer.node(RandomUniform):
        low, high = (_sole_value(layer, value) for value in node.inputs[1:])
        if low is None or high is None:
            return None
        values = low + grid * (high - low)
        return np.floor(values) if low.dtype.kind == "i" else values
    attributes = layer.source.attributes
    start, end = float(attributes.get("low", 0)), float(attributes.get("high", 1))
    return start + grid * (end - start)


def _handed_on(layer: Layer, values: Array, steps: int) -> list[_Draws]:
    return [_Draws(user, index, values, steps + 1) for user, index in layer.consumers(0)]


def _through(draws: _Draws) -> list[_Draws]:
    layer, known = draws.layer, {draws.input: draws.values}
    if draws.steps > _MAX_STEPS or not layer.lowered.results:
        return []
    for op, inputs, outputs in layer.lowered.nodes:
        if not any(value.slot in known for value in inputs):
            continue
        operands = [known[v.slot] if v.slot in known else _sole_value(layer, v) for v in inputs]
        if op.traits & _KEEPING_VALUES and inputs[0].slot in known:
            known[outputs[0].slot] = known[inputs[0].slot]
        elif isinstance(op, Elementwise) or op.traits == Trait.PASSIVE:
            arrays = [each for each in operands if each is not None]
            if len(arrays) < len(inputs):
                return []
            with np.errstate(all="ignore"):
                known[outputs[0].slot] = np.asarray(op.compute(*arrays))
    result = known.get(layer.lowered.results[0].slot)
    return [] if result is None else _handed_on(layer, result, draws.steps)


def _as_mask(draws: _Draws) -> Mask | None:
    layer, factors, count = draws.layer, draws.values, len(draws.layer.source.inputs)
    if layer.active_ops == {"Multiply"} and count == 2:
        data = 1 - draws.input
    elif "Select" in layer.active_ops and count == 3 and draws.input == 0:
        zeros = [at for at in (1, 2) if _sole_input_value(layer, at) == 0]
        if len(zeros) != 1:
            return None
        data = 3 - zeros[0]
        factors = factors.astype(bool) == (data == 1)
    else:
        return None
    producer = layer.producers[data]
    if producer is None or is_random(producer) or _sole_input_value(layer, data) is not None:
        return None
    levels = np.unique(factors.astype(np.float64))
    if len(levels) != 2 or levels[0] != 0:
        return None
    dropped = float(np.mean(factors == 0))
    return Mask(layer, data, dropped, (1 - dropped) * float(levels[1]))


def _sole_value(layer: Layer, value: Value) -> Array | None:
    """The number that every element of a tensor in the layer is known to hold."""
    if value.slot < len(layer.source.inputs):
        return _sole_input_value(layer, value.slot)
    if value.info.is_constant and len(set(value.info.numbers())) == 1:
        return np.asarray(value.info.array().flat[0])
    node = next(
        each for each in layer.lowered.nodes if value.slot in (o.slot for o in each.outputs)
    )
    is_kept = node.inputs and node.op.traits & (_KEEPING_VALUES | Trait.PASSIVE)
    return _sole_value(layer, node.inputs[0]) if is_kept else None


def _sole_input_value(layer: Layer, index: int) -> Array | None:
    for _ in range(_MAX_STEPS):
        info, source = layer.lowered.inputs[index], layer.view.graph.sources[layer.position][index]
        if info.is_constant and info.dtype:
            return np.asarray(info.array().flat[0]) if len(set(info.numbers())) == 1 else None
        if source is None or not (results := layer.view.graph.lowered[source.layer].results):
            return None
        layer, value = layer.view.layer(source.layer), results[source.port]
        if value.slot >= len(layer.source.inputs):
            return _sole_value(layer, value)
        index = value.slot
    return None
