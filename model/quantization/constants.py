"""Works out the constants that feed a layer, with the ops' own kernels and no backend."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import cast

import numpy as np

from ..core.dtypes import Array, compute_type
from ..core.graph import Layer
from ..core.weights import Weights
from ..ops.base import Machine
from ..ops.data.boundary import Constant
from ..ops.onnx_kernel import converted
from ..ops.traits import Trait
from ..problems import IrlensError, Problem

_MAX_DEPTH = 6
_CHEAP = Trait.PASSIVE | Trait.MOVES | Trait.AFFINE | Trait.REPEATS


def is_stored(layer: Layer | None, depth: int = _MAX_DEPTH) -> bool:
    """Whether the layer gives stored values, at most converted, moved or scaled. Reads none."""
    if layer is None or not depth or len(layer.lowered.outputs) != 1:
        return False
    return layer.does_only(_CHEAP) and all(is_stored(each, depth - 1) for each in layer.producers)


def size_of(layer: Layer) -> int:
    """The number of values in its first output; 0 if that is not known."""
    shape = layer.lowered.outputs[0].static_shape if layer.lowered.outputs else None
    return 0 if shape is None else math.prod(shape)


def stored_input(layer: Layer, index: int, file: Weights) -> Array | None:
    """None unless the input `is_stored`, and can be read."""
    info, producer = layer.lowered.inputs[index], layer.producers[index]
    if info.is_constant and info.dtype:
        return info.array()
    if producer is None or not (is_stored(producer) and producer.lowered.results):
        return None
    return known_slots(producer, file).get(producer.lowered.results[0].slot)


def known_slots(layer: Layer, file: Weights, first_input: int = 0) -> dict[int, Array]:
    """The values inside a layer that follow from its stored inputs, from `first_input` on."""
    given = range(first_input, len(layer.lowered.inputs))
    slots = {at: value for at in given if (value := stored_input(layer, at, file)) is not None}
    machine = cast(Machine, SimpleNamespace(weights=file))
    for op, inputs, outputs in layer.lowered.nodes:
        if not (op.traits & _CHEAP and all(value.slot in slots for value in inputs)):
            continue
        arrays, dtype = [slots[value.slot] for value in inputs], outputs[0].dtype or "f32"
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(op.run(machine, *arrays))
        except (IrlensError, Problem, ValueError):
            continue
        is_half = isinstance(op, Constant) and dtype == "f16"
        result = converted(result, np.float32) if is_half else result
        slots[outputs[0].slot] = result.astype(compute_type(dtype), copy=False)
    return slots


def required_input(layer: Layer, index: int, file: Weights) -> Array:
    if (values := stored_input(layer, index, file)) is None:
        raise IrlensError(f"cannot read the constants of {layer.label}; `irlens check` says why")
    return values
