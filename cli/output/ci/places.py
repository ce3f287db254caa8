"""Converts a finding's span into the lines and columns that CI services take."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from ....analyzers.config.loading import full_path
from ....model.core.document import Document
from ....model.text import Span


class TextRange(NamedTuple):
    """Counted from 1, in characters. The end is the position after the last one."""

    line: int
    column: int
    end_line: int
    end_column: int


def region_of(document: Document, span: Span) -> TextRange | None:
    """None in a binary file."""
    if document.contents is not None:
        return None
    (line, column), (end_line, end_column) = map(document.text.position, span)
    return TextRange(line + 1, column + 1, end_line + 1, end_column + 1)


def repository_path(path: str) -> Path:
    """Relative to the checkout in GitHub Actions, else to the current folder; absolute outside."""
    root, file = Path(os.environ.get("GITHUB_WORKSPACE", "")), full_path(Path(path))
    inside = (base for base in (full_path(root), root.resolve()) if file.is_relative_to(base))
    return next(map(file.relative_to, inside), file)
