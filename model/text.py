"""Immutable text with a line index that an edit updates without reading the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .core.dtypes import Array

# Editors end a line at these three only, unlike `str.splitlines`.
_LINE_END = re.compile(r"\r\n?|\n")


class Span(NamedTuple):
    """A range of characters."""

    start: int
    end: int

    def shifted(self, by: int) -> Span:
        return Span(self.start + by, self.end + by)


class TextEdit(NamedTuple):
    start: int
    end: int
    replacement: str

    @property
    def growth(self) -> int:
        return len(self.replacement) - (self.end - self.start)


class Text:
    def __init__(self, content: str, encoding: str = "utf-8") -> None:
        self.content = content
        self.encoding = encoding

    def to_bytes(self) -> bytes:
        """Bytes that were not valid in the encoding come back as they were."""
        # Only XML is read as Latin-1, and it can spell every other character as a reference.
        errors = "xmlcharrefreplace" if self.encoding == "latin-1" else "surrogateescape"
        return self.content.encode(self.encoding, errors)

    @cached_property
    def _line_starts(self) -> Array:
        # One byte for each character. Search with an int32, or NumPy converts the whole index.
        codes = np.frombuffer(self.content.encode("latin-1", "replace") + b" ", np.uint8)
        returns = np.flatnonzero(codes == ord("\r"))
        ends = np.flatnonzero(codes == ord("\n")), returns[codes[returns + 1] != ord("\n")]
        return np.sort(np.concatenate([[-1], *ends]), kind="stable").astype(np.int32) + 1

    def edited(self, edit: TextEdit) -> Text:
        start, end, replacement = edit
        result = Text(
            "".join((self.content[:start], replacement, self.content[end:])), self.encoding
        )
        # One character each side is read again, since an edit can split or join a CRLF.
        starts, growth = self._line_starts, edit.growth
        found = _LINE_END.finditer(result.content, max(start - 1, 0), end + growth + 1)
        inside = [m.end() for m in found if m.end() <= end + growth]
        before = starts[: max(starts.searchsorted(np.int32(start)), 1)]
        after = starts[starts.searchsorted(np.int32(end), "right") :]
        result._line_starts = np.concatenate([before, np.array(inside, np.int32), after])
        result._line_starts[len(before) + len(inside) :] += growth
        return result

    def position(self, offset: int) -> tuple[int, int]:
        """The line and the column of `offset`, both from 0."""
        line = int(self._line_starts.searchsorted(np.int32(offset), "right")) - 1
        return line, offset - int(self._line_starts[line])

    def line_span(self, line: int) -> Span:
        """A line without its ending. Past the last line, the empty span at the end."""
        if line >= len(self._line_starts):
            return Span(len(self.content), len(self.content))
        start, *following = self._line_starts[line : line + 2].tolist()
        if not following:
            return Span(start, len(self.content))
        return Span(start, following[0] - 1 - self.content.endswith("\r\n", start, following[0]))


def apply_edits(content: str, edits: Iterable[TextEdit]) -> str:
    """Applies edits that do not overlap and all refer to `content` as it is."""
    pieces, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += (content[position:start], replacement)
        position = end
    return "".join(pieces) + content[position:]


def merge_edits(content: str, edits: Sequence[TextEdit]) -> TextEdit:
    """One edit that makes them all, from the first to the last."""
    start = min((edit.start for edit in edits), default=0)
    end = max((edit.end for edit in edits), default=0)
    return TextEdit(start, end, apply_edits(content[:end], edits)[start:])


def printable(text: str) -> str:
    """`text` with control characters escaped, so that a name cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
