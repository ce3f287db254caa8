"""Declares the Caffe format."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..format import FileType, Format

if TYPE_CHECKING:
    from ...core.document import Document
    from ...core.model import Model
    from ...navigation import Navigator
    from ...text import Text


class _Caffe(Format):
    file_types = {".prototxt": FileType("a Caffe network, with `layer` entries")}
    has_open_dims = False
    writable_ops = ()

    def read(self, content: Text | bytes, path: Path | None) -> Document | None:
        """Solvers and other settings are called .prototxt too."""
        from .document import CaffeDocument

        assert not isinstance(content, bytes)
        document = CaffeDocument(content, path)
        return document if document.is_recognized else None

    def navigator(self, model: Model) -> Navigator:
        from ..textproto.document import TextProtoDocument
        from ..textproto.navigation import TextProtoNavigator

        assert isinstance(model.document, TextProtoDocument)
        return TextProtoNavigator(model, model.document)


CAFFE = _Caffe()
