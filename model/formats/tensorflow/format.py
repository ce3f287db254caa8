"""Declares the TensorFlow format."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..format import FileType, Format

if TYPE_CHECKING:
    from ...core.document import Document
    from ...core.model import Model
    from ...navigation import Navigator
    from ...text import Text
    from ..part import Part

SAVED_MODEL = "saved_model.pb"
_BINARY = FileType("a TensorFlow graph", is_binary=True)


class _TensorFlow(Format):
    file_types = {
        ".pb": _BINARY,
        ".meta": _BINARY,
        ".pbtxt": FileType("a TensorFlow graph, with `node` entries"),
    }
    folder_file = SAVED_MODEL
    default_backend = "tensorflow"
    has_ordered_outputs = False
    is_channels_last = True
    writable_ops = (
        *("Constant", "Convert", "ShapeOf", "Concat", "Gather", "Broadcast", "Tile"),
        *("Reshape", "Squeeze", "Unsqueeze", "Transpose"),
        *("Add", "Subtract", "Multiply", "Maximum", "Minimum", "Clamp", "Relu", "Sqrt"),
    )
    infers_types = False

    def read(self, content: Text | bytes, path: Path | None) -> Document | None:
        from .reader import read_bytes, read_text

        return read_bytes(content, path) if isinstance(content, bytes) else read_text(content, path)

    def navigator(self, model: Model) -> Navigator:
        from ..listing_navigation import ListingNavigator
        from ..textproto.document import TextProtoDocument
        from ..textproto.navigation import TextProtoNavigator

        if isinstance(model.document, TextProtoDocument):
            return TextProtoNavigator(model, model.document)
        return ListingNavigator(model)

    def can_excerpt(self, model: Model) -> bool:
        from .edit.excerpt import is_flat

        return model.document.is_intact and bool(model.graph.lowered) and is_flat(model.document)

    def excerpt(self, model: Model, part: Part) -> tuple[Path, bytes]:
        from .edit.excerpt import excerpt_graph

        return Path("excerpt.pb"), excerpt_graph(model.document, part.layers)


TENSORFLOW = _TensorFlow()
