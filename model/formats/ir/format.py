"""Declares OpenVINO IR. Its generations share one reader, and differ in what they can hold."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..format import FileType, Format, InMemory

if TYPE_CHECKING:
    from ...core.document import Document
    from ...core.model import Model
    from ...names import NameMapping
    from ...navigation import Navigator
    from ...text import Text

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


class _LegacyIr(_Ir):
    is_current = False
    has_open_dims = False
    writable_ops = frozenset(("Clamp", "Reshape", "Transpose"))
    infers_types = False
    marks_precise = False

    def in_memory(self, model: Model) -> InMemory:
        from .export.in_memory import as_upgraded

        return as_upgraded(model)


class _UnversionedIr(_Ir):
    has_known_ops = False


MODERN_IR, LEGACY_IR, UNVERSIONED_IR = _Ir(), _LegacyIr(), _UnversionedIr()
IR = (MODERN_IR, LEGACY_IR, UNVERSIONED_IR)
