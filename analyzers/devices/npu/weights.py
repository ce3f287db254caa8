"""The stored weights of a layer, behind the steps that decompress them."""

from __future__ import annotations

from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.core.traversal import reach
from ....model.ops.math.linear import MatMul
from ...config.releases import Release
from ..work import Work

_REFUSED_TYPES = ("f8e4m3", "f8e5m2", "f4e2m1")


def describe_weights(work: Work, _: Release | None) -> str:
    """The type of a product's weights, if the compiler refuses it."""
    types = (info.dtype for step in _weight_steps(work) for info in step.lowered.outputs)
    return next((dtype for dtype in types if dtype and dtype in _REFUSED_TYPES), "")


def describe_zero_point(work: Work, _: Release | None) -> str:
    """The name of the 4-bit zero points of a product's weights. One for all is symmetric."""
    for step in _weight_steps(work):
        if "Subtract" in step.lowered.op_names and (shift := step.producers[-1]):
            stored = (shift.producers[0] if shift.producers else shift) or shift
            for info in stored.lowered.outputs:
                if info.dtype in ("u4", "i4") and set(info.shape or ()) - {1}:
                    return f"'{stored.name}'"
    return ""


def _weight_steps(work: Work) -> Iterator[Layer]:
    layer = work.layer
    is_weighted = len(layer.producers) > 1 and 1 not in work.varying and layer.node(MatMul)
    if is_weighted and (weights := layer.producers[1]):
        yield from reach([weights], _stored_sources)


def _stored_sources(layer: Layer) -> list[Layer]:
    return [] if "ShapeOf" in layer.lowered.op_names else [p for p in layer.producers if p]
