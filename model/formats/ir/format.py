"""Declares OpenVINO IR. Its generations share one reader, and differ in what they can hold."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..format import Export, FileType, Format, InMemory

if TYPE_CHECKING:
    from ...core.document import Document
    from ...core.model import Model
    from ...names import NameMapping
    from ...navigation import Navigator
    from ...text import Text
    from ..part import Part

LEGACY_VERSIONS = range(2, 8)
MODERN_VERSIONS = (10, 11)


class _Ir(Format):
    file_types = {".xml": FileType("OpenVINO IR, an XML file with a <net> element")}
    deployed_on = "openvino"
    is_source = False
    has_edge_list = True
    declares_dims = True
    marks_precise = True

    def read(self, content: Text | bytes, path: Path | None) -> Document | None:
        from .document import IrDocument
        from .syntax.scanner import looks_like_ir

        assert not isinstance(content, bytes)
        return IrDocument(content) if looks_like_ir(content.content) else None

    def navigator(self, model: Model) -> Navigator:
        from .document import IrDocument
        from .navigation.navigator import IrNavigator

        assert isinstance(model.document, IrDocument)
        return IrNavigator(model, model.document)

    def in_memory(self, model: Model) -> InMemory:
        from .export.in_memory import as_written

        return as_written(model)

    def name_mapping(self, model: Model) -> NameMapping | None:
        from .mapping import read_mapping

        return read_mapping(model)

    def can_excerpt(self, model: Model) -> bool:
        return self is MODERN_IR and model.document.is_intact and bool(model.graph.lowered)

    def excerpt(self, model: Model, part: Part) -> tuple[Path | None, str]:
        from .export.excerpt import excerpt_ir

        return model.path, excerpt_ir(model, part)

    def ensure_exportable(self, model: Model, verb: str) -> None:
        from .export.checks import exportable

        exportable(model, verb)

    def export_part(self, model: Model, part: Part, path: Path) -> Export:
        from .export.excerpt import excerpt_ir
        from .export.packing import Packer
        from .export.writer import as_export

        packer = Packer(model.weights)
        return as_export(excerpt_ir(model, part, packer), [], packer)

    def exported_weights(self, model: Model, path: Path) -> Path:
        return path.with_suffix(".bin")


class _LegacyIr(_Ir):
    is_current = False
    has_open_dims = False
    writable_ops = frozenset(("Clamp", "Reshape", "Transpose"))
    infers_types = False
    marks_precise = False

    def in_memory(self, model: Model) -> InMemory:
        from .export.in_memory import as_upgraded

        return as_upgraded(model)

    def export_part(self, model: Model, part: Part, path: Path) -> Export:
        from .export.legacy_part import export_legacy_part

        return export_legacy_part(model, part)


class _UnversionedIr(_Ir):
    has_known_ops = False


MODERN_IR, LEGACY_IR, UNVERSIONED_IR = _Ir(), _LegacyIr(), _UnversionedIr()
IR = (MODERN_IR, LEGACY_IR, UNVERSIONED_IR)
