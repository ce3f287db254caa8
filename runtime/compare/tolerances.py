"""How large a relative error the number formats of the two sides account for."""

from __future__ import annotations

import numpy as np

from ...model.dtypes import ELEMENT_TYPES, rounded
from ...model.graph import Layer
from ..numerics.narrowing import HALVES
from .sides import Side

LIMITS = {"f32": 1e-3, "f16": 2e-2, "bf16": 8e-2, "quantized": 0.15}
_QUANTIZING_TYPES = ("FakeQuantize", "FakeConvert", "QuantizeLinear", "DynamicQuantizeLinear")
_FEWEST_WEIGHTS = 32


def coarsest(*formats: str) -> str:
    return max(formats, key=LIMITS.__getitem__)


def format_of(side: Side) -> str:
    """The coarsest format in which a model stores weights, or that a recording's values fit."""
    if side.model:
        return coarsest("f32", *map(_stored_format, side.model.layers()))
    arrays = [each for each in side.tensors.values() if each.dtype.kind == "f"]
    # Whole numbers, such as pixels and labels, fit any format.
    telling = [each for each in arrays if not np.array_equal(each, each.round(), equal_nan=True)]
    for name in ("bf16", "f16"):
        fitting = sum(np.array_equal(rounded(each, name), each, equal_nan=True) for each in telling)
        if 2 * fitting > len(telling):
            return name
    return "f32"


def computing_format(side: Side) -> str:
    """The coarsest float type that a model declares for what it computes."""
    declared = {side.layer(t).lowered.outputs[t.port].dtype for t in side.tensors if side.model}
    return coarsest("f32", *(name for name in HALVES if name in declared))


def _stored_format(layer: Layer) -> str:
    if layer.source.type in _QUANTIZING_TYPES:
        return "quantized"
    formats = ["f32"]
    for node in layer.lowered.nodes:
        info = node.outputs[0].info if node.op.name == "Constant" else None
        if info and info.dtype in HALVES:
            formats.append(str(info.dtype))
        elif info and info.dtype and ELEMENT_TYPES[info.dtype].bits <= 8:
            is_weights = np.prod(info.static_shape or ()) >= _FEWEST_WEIGHTS
            if is_weights and info.dtype not in ("boolean", "string"):
                formats.append("quantized")
    return coarsest(*formats)
