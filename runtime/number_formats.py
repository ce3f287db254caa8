"""Finds the 16-bit and quantized number formats in a model or a recording."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ..model.core.dtypes import ELEMENT_TYPES, FLOAT16_TYPES, Array, rounded
from ..model.core.graph import Layer, Node
from ..model.core.model import Model
from ..model.ops.data.boundary import Constant
from ..model.ops.traits import Trait
from .tolerances import coarsest

FAKE_QUANTIZERS = frozenset(("FakeQuantize", "Quantize", "FakeConvert"))
_INTEGER_PRODUCTS = frozenset(
    (
        *("MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv", "QGemm", "QAttention"),
        *("MatMulNBits", "DynamicQuantizeMatMul", "MatMulIntegerToFloat", "GatherBlockQuantized"),
    )
)
_MIN_WEIGHTS = 16
_MAX_LAYERS_BEFORE_SCALE = 6


def model_format(model: Model) -> str:
    """The coarsest format in which the model stores weights or quantizes values."""
    formats = {"f32"}
    for layer in model.layers():
        if is_quantizer(layer):
            return "quantized"
        formats.update(constant_format(layer, node) for node in layer.lowered.nodes)
    return coarsest(*formats)


def recording_format(recorded: Iterable[Array]) -> str:
    """The narrowest float type that most of the arrays fit."""
    arrays = [each for each in recorded if each.dtype.kind == "f"]
    # Whole numbers, such as pixels and labels, fit any format.
    telling = [each for each in arrays if not np.array_equal(each, each.round(), equal_nan=True)]
    for name in ("bf16", "f16"):
        fitting = sum(np.array_equal(rounded(each, name), each, equal_nan=True) for each in telling)
        if 2 * fitting > len(telling):
            return name
    return "f32"


def constant_format(layer: Layer, node: Node) -> str:
    """The format of the weights that a node reads; f32 for any other node, and for a mask."""
    if not isinstance(node.op, Constant) or (dtype := node.outputs[0].dtype) is None:
        return "f32"
    if dtype in FLOAT16_TYPES:
        return dtype
    is_narrow = ELEMENT_TYPES[dtype].bits <= 8 and dtype not in ("boolean", "string", "f8e8m0")
    is_large = math.prod(node.outputs[0].info.static_shape or ()) >= _MIN_WEIGHTS
    return "quantized" if is_narrow and is_large and _is_dequantized(layer) else "f32"


def is_quantizer(layer: Layer) -> bool:
    """Whether the layer rounds real values to a few levels, for later layers to compute with."""
    kind = layer.source.type
    if kind in FAKE_QUANTIZERS or kind in ("QuantizeLinear", "DynamicQuantizeLinear"):
        return True
    # A converter spells DynamicQuantizeLinear out, and it then ends in a conversion to 8 bits.
    return (
        kind == "Convert"
        and any(info.dtype in ("u8", "i8") for info in layer.lowered.outputs)
        and any(each and each.source.type == "Clamp" for each in layer.producers)
        and _is_dequantized(layer)
    )


def _is_dequantized(layer: Layer) -> bool:
    """Whether the layer's values get a constant scale, or go into a product as they are."""
    if layer.does(Trait.WEIGHTED):
        return True
    for _ in range(_MAX_LAYERS_BEFORE_SCALE):
        uses = [use for use in layer.consumers() if "ShapeOf" not in use[0].active_ops]
        if not uses:
            return False
        layer, index = uses[0]
        kind, ops = layer.source.type, layer.active_ops
        if kind in _INTEGER_PRODUCTS:
            return len(layer.lowered.inputs[index].shape or ()) > 1
        if kind == "DequantizeLinear" or kind in FAKE_QUANTIZERS:
            return index == 0
        if layer.does(Trait.WEIGHTED):
            return True
        if ops == {"Multiply"}:
            return any(p and p.is_constant for at, p in enumerate(layer.producers) if at != index)
        # What is subtracted is a zero point, and what a Gather takes second are indices.
        if index or (ops and not layer.does_only(Trait.MOVES, "Subtract", "Gather")):
            return False
    return False
