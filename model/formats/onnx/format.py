"""Declares the ONNX format."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..format import Export, FileType, Format, InMemory

if TYPE_CHECKING:
    from ...core.document import Document
    from ...core.model import Model
    from ...navigation import Navigator
    from ...quantization.scheme import Scheme
    from ...text import Text
    from ..part import Part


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

    def quantization(self) -> Scheme:
        from .quantization.scheme import OnnxScheme

        return OnnxScheme()

    def navigator(self, model: Model) -> Navigator:
        from ..listing_navigation import ListingNavigator

        return ListingNavigator(model)

    def can_excerpt(self, model: Model) -> bool:
        return model.document.is_intact and bool(model.graph.lowered)

    def excerpt(self, model: Model, part: Part) -> tuple[Path | None, bytes]:
        from .edit.excerpt import excerpt_onnx

        return model.path, excerpt_onnx(model, part).SerializeToString()

    def ensure_exportable(self, model: Model, verb: str) -> None:
        model.document.ensure_intact(verb)

    def export_part(self, model: Model, part: Part, path: Path) -> Export:
        from .edit.excerpt import export_onnx_part

        return export_onnx_part(model, part, self.exported_weights(model, path))

    def exported_weights(self, model: Model, path: Path) -> Path | None:
        return path.with_name(f"{path.name}.data") if model.document.data_files() else None


ONNX = _Onnx()
