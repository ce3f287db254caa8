"""Leaves layers out of a file, and keeps the rest as it is written, faults and all."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from ..core.graph import Output
from ..core.model import Model
from .ir.format import MODERN_IR
from .onnx.format import ONNX
from .tensorflow.format import TENSORFLOW


def can_excerpt(model: Model) -> bool:
    if not (model.document.is_intact and model.graph.lowered):
        return False
    if model.format is TENSORFLOW:
        from .tensorflow.edit.excerpt import is_flat

        return is_flat(model.document)
    return model.format in (MODERN_IR, ONNX)


def excerpt(model: Model, positions: Collection[int]) -> tuple[Path | None, str | bytes]:
    """A file with only these layers, and the path to read it at. It shares the model's weights.

    `positions` must hold all that those layers depend on. The tensors that other layers took
    become outputs. Without any layer, the file keeps its header and passes an input through.
    """
    graph, kept = model.graph, set(positions)
    dropped = (sources for at, sources in enumerate(graph.sources) if at not in kept)
    exits: list[Output] = sorted({s for each in dropped for s in each if s and s.layer in kept})
    if model.format is ONNX:
        from .onnx.edit.excerpt import excerpt_onnx

        return model.path, excerpt_onnx(model.document, kept, exits)
    if model.format is TENSORFLOW:
        from .tensorflow.edit.excerpt import excerpt_graph

        return Path("excerpt.pb"), excerpt_graph(model.document, kept)
    from .ir.export.excerpt import excerpt_ir

    return model.path, excerpt_ir(model.document, kept, exits)
