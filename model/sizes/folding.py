"""Computes the values of a tensor that does not depend on the model's inputs."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import cast

import numpy as np

from ..core.dtypes import Array
from ..core.graph import Layer
from ..core.traversal import dependencies_first
from ..core.weights import Weights
from ..ops import Machine
from ..ops.data.boundary import Parameter
from ..ops.folding import as_outputs
from ..problems import IrlensError, Problem, Undecided

# Tables of positions and grids are far smaller. Weights are not worth reading.
_MAX_ELEMENTS = 2**23
_MAX_LAYERS = 256


def constant_values(layer: Layer, port: int, weights: Weights) -> Array | None:
    """None if they depend on an input, cannot be read, or take too much work."""
    known: dict[Layer, list[Array]] = {}

    def waiting(each: Layer) -> list[Layer]:
        if each in known or _is_small_constant(each):
            return []
        if each.node(Parameter) or len(known) > _MAX_LAYERS or None in each.producers:
            raise Undecided
        return [producer for producer in each.producers if producer and producer not in known]

    try:
        with np.errstate(all="ignore"):
            for each in dependencies_first(layer, waiting):
                if each not in known:
                    known[each] = _compute(each, known, weights)
    except (IrlensError, Problem, Undecided):
        return None
    return known[layer][port]


def _is_small_constant(layer: Layer) -> bool:
    return all(info.is_constant for info in layer.lowered.outputs)


def _compute(layer: Layer, known: dict[Layer, list[Array]], weights: Weights) -> list[Array]:
    lowered, sources = layer.lowered, layer.view.graph.sources[layer.position]
    if _is_small_constant(layer):
        return [info.array() for info in lowered.outputs]
    shapes = [info.static_shape for info in lowered.outputs]
    if lowered.results is None or lowered.bodies:
        raise Undecided
    if any(shape is None or math.prod(shape) > _MAX_ELEMENTS for shape in shapes):
        raise Undecided
    slots = [known[layer.view.layer(each.layer)][each.port] for each in sources if each]
    # Constants need only the weights. An op that needs more has state, and is no constant.
    machine = cast(Machine, SimpleNamespace(weights=weights))
    for op, inputs, outputs in lowered.nodes:
        if op.name in ("ReadValue", "RandomUniform", "Multinomial"):
            raise Undecided
        results = as_outputs(op.run(machine, *(slots[value.slot] for value in inputs)))
        slots += map(np.asarray, results[: len(outputs)])
    return [slots[value.slot] for value in lowered.results]
