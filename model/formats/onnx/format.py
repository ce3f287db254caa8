"""Declares the ONNX format."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..format import FileType, Format, InMemory

if TYPE_CHECKING:
    from ...core.document import Document
    from ...core.model import Model
    from ...navigation import Navigator
    from ...text import Text


class _Onnx(Format):
    file_types = {".onnx": FileType("an ONNX model", is_binary=True)}
    default_backend = deployed_on = "onnxruntime"
    loads_unused_layers = checks_declared_types = True

    def read(self, content: Text | bytes, path: Path | None) -> Document:
        from .document import OnnxDocument

        assert isinstance(content, bytes)
        return OnnxDocument(content, path)

    def read_bytes(self, path: Path) -> bytes:
        from .large_tensors import read_without_large_tensors

        return read_without_large_tensors(path)

    def in_memory(self, model: Model) -> InMemory | None:
        return None if model.document.data_files() else InMemory(model.document.to_bytes())

    def navigator(self, model: Model) -> Navigator:
        from ..listing_navigation import ListingNavigator

        return ListingNavigator(model)


ONNX = _Onnx()
