"""Recognises IR."""

from __future__ import annotations

from pathlib import Path

from ...text import Text
from .document import IrDocument
from .syntax.scanner import looks_like_ir


def read_text(text: Text, path: Path | None) -> IrDocument | None:
    return IrDocument(text) if looks_like_ir(text.content) else None
