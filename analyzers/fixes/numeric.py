"""Fixes for numeric findings. Each gives None where the model's format cannot take it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...model.core.dtypes import FLOAT16_TYPES
from ...model.core.graph import Layer
from ...model.edit.edits import Apply, Edit, Existing, Feed, MarkPrecise
from ...model.edit.rewiring import source_of
from ...model.ops.math.linear import MatMul
from ...model.text import plural
from ...runtime.formatting import format_number
from ...runtime.numerics.precision import SMALLEST_NORMAL, rounded_to_16_bits
from ..engine.context import Context
from ..engine.finding import Fix, Safety
from ..rules.precision.constants import ConstantUse, contents_of, core_name

SAFE_EPSILON = SMALLEST_NORMAL["f16"]
SAFE_MASK = 1e4
"""Far enough for a Softmax to give 0, and with room in f16 for the scores and a second mask."""
LARGEST_F32 = float(np.finfo(np.float32).max)


def keep_in_f32(context: Context, region: Sequence[Layer], dtype: str = "f16") -> Fix | None:
    """Layers that are declared as 16-bit get conversions around them; f32 layers get a mark."""
    if not region or any(None in at.producers for at in region):
        return None
    others = f" and {plural(len(region) - 1, 'more layer')}" if len(region) > 1 else ""
    named, setting = f"'{region[0].name}'{others}", context.profile.precise_needs
    if any(info.dtype in FLOAT16_TYPES for layer in region for info in layer.lowered.outputs):
        file_format = context.model.format
        # A compiler that needs the setting drops the conversions, with it or without.
        if setting or not (file_format.can_write("Convert") and file_format.infers_types):
            return None
        inner = [layer for layer in region if layer.source.inputs]
        if any(layer.lowered.bodies or core_name(layer) == "Convert" for layer in inner):
            return None
        return _fix(f"Compute {named} in f32", lambda: _widen(inner)) if inner else None
    # OpenVINO's mark is about f16 alone: its CPU plugin runs a marked layer in bf16 all the same.
    if not context.model.format.marks_precise or dtype != "f16":
        return None
    if setting:
        title = f"Mark {named} as precise, which has an effect only with {setting}"
        return _fix(title, lambda: _mark(region), "unsafe")
    return _fix(f"Mark {named} as precise", lambda: _mark(region))


def clamp(
    context: Context, layer: Layer, index: int, bounds: tuple[float, float], safety: Safety
) -> Fix | None:
    if not context.model.format.can_write("Clamp") or layer.producers[index] is None:
        return None
    low, high = bounds
    span = f"at {format_number(low)}" if high == LARGEST_F32 else f"to [{low:g}, {high:g}]"
    term = Apply("Clamp", [source_of(layer, index)], {"min": low, "max": high})
    return _fix(f"Clamp its input {span}", lambda: [Feed(layer, index, term)], safety)


def keep_epsilons(context: Context, uses: Sequence[ConstantUse]) -> Fix | None:
    """Raises them only where the device does not keep their layers in f32 by default."""
    region = list(dict.fromkeys(layer for use in uses for layer in (use.layer, *use.path)))
    title = f"Raise the epsilon to {SAFE_EPSILON:.2g}"
    kept = None if context.profile.precise_needs else keep_in_f32(context, region)
    return kept or _rewrite(context, uses, title, (SAFE_EPSILON, np.inf))


def shrink_mask(context: Context, uses: Sequence[ConstantUse]) -> Fix | None:
    if not all(use.is_mask for use in uses):
        return None
    return _rewrite(context, uses, f"Make the mask -{SAFE_MASK:.0f}", (-SAFE_MASK, np.inf))


def subtract_offset(
    context: Context, product: Layer, adding: Layer, offset: Sequence[float], dtype: str
) -> Fix | None:
    """`x @ W + b` becomes `(x - offset) @ W + (offset @ W + b)`, which is the same for any x."""
    node, biases = product.node(MatMul), [p for p in adding.producers if p and p.is_constant]
    can_write = context.model.format.can_write("Constant", "Subtract")
    if not (can_write and offset and node and isinstance(node.op, MatMul)):
        return None
    matrix, is_flipped = product.producers[1], node.op.transpose_b
    is_plain = len(product.lowered.nodes) == 1 and not node.op.transpose_a
    is_dense = matrix and matrix.is_constant and len(node.inputs[1].info.shape or ()) == 2
    is_biased = core_name(adding) == "Add" and biases and len(product.consumers()) == 1
    if not (is_plain and matrix and is_dense and is_biased):
        return None

    def edits() -> list[Edit]:
        weights, bias = contents_of(context.model, matrix), contents_of(context.model, biases[0])
        if weights is None or bias is None:
            return []
        centre = rounded_to_16_bits(np.array(offset, np.float32), dtype)
        moved = centre.astype(np.float64) @ (weights.T if is_flipped else weights) + bias
        return [
            Feed(product, 0, Apply("Subtract", [source_of(product, 0), centre])),
            Feed(adding, adding.producers.index(biases[0]), moved.astype(np.float32)),
        ]

    return _fix("Subtract the offset before the product", edits)


def _fix(title: str, edits: Callable[[], Sequence[Edit]], safety: Safety = "safe") -> Fix:
    return Fix(title, edits, safety, "precision")


def _rewrite(
    context: Context, uses: Sequence[ConstantUse], title: str, bounds: tuple[float, float]
) -> Fix | None:
    def edits() -> list[Edit]:
        return [
            Feed(use.layer, use.input, np.asarray(np.clip(values, *bounds), np.float32))
            for use in uses
            if (values := contents_of(context.model, use.constant)) is not None
        ]

    return (
        _fix(title, edits, "unsafe")
        if uses and context.model.format.can_write("Constant")
        else None
    )


def _mark(region: Sequence[Layer]) -> list[Edit]:
    """A marked layer's constants are marked too, or saving the model would compress them."""
    layers = list(region)
    for layer in layers:
        fed = zip(layer.producers, layer.lowered.inputs)
        layers += [p for p, info in fed if p and p.is_constant and info.dtype == "f32"]
    return [MarkPrecise(layer) for layer in dict.fromkeys(layers) if not layer.source.is_precise]


def _widen(region: Sequence[Layer]) -> list[Edit]:
    edits: list[Edit] = []
    conversions: dict[Existing, Apply] = {}
    inside = set(region)

    def convert(layer: Layer, index: int, dtype: str) -> None:
        source = source_of(layer, index)
        term = Apply("Convert", [source], {"destination_type": dtype})
        edits.append(Feed(layer, index, conversions.setdefault(source, term)))

    for layer in region:
        for index, info in enumerate(layer.lowered.inputs):
            if info.dtype in FLOAT16_TYPES and layer.producers[index] not in inside:
                convert(layer, index, "f32")
        for consumer, index in layer.consumers():
            if (
                consumer not in inside
                and (dtype := consumer.lowered.inputs[index].dtype) in FLOAT16_TYPES
            ):
                convert(consumer, index, dtype or "f16")
    return edits
