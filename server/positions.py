"""Converts between offsets in the text and the positions that the client counts in."""

from __future__ import annotations

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from lsprotocol import types

from ..model.text import Span, Text

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_STRETCH = 4096


def _units(text: str, encoding: str) -> int:
    codec, width = _CODECS[encoding]
    return len(text.encode(codec, "replace")) // width


@lru_cache(maxsize=1)
def _milestones(text: Text, encoding: str) -> list[int]:
    """The units before each stretch, since a whole model may be written on one line."""
    starts = range(0, len(text.content), _STRETCH)
    sizes = (_units(text.content[start : start + _STRETCH], encoding) for start in starts)
    return list(accumulate(sizes, initial=0))


class Positions(NamedTuple):
    text: Text
    encoding: str

    def offset(self, position: types.Position) -> int:
        start, end = self.text.line_span(position.line)
        before = self.text.content[start : min(start + position.character, end)]
        if before.isascii():
            return start + len(before)
        codec, width = _CODECS[self.encoding]
        units = before.encode(codec, "replace")[: position.character * width]
        return start + len(units.decode(codec, "ignore"))

    def position(self, offset: int) -> types.Position:
        return types.Position(*self.line_and_column(offset))

    def line_and_column(self, offset: int) -> tuple[int, int]:
        line, column = self.text.position(offset)
        if self.text.content.isascii():
            return line, column
        start = offset - column
        if column > _STRETCH:
            return line, self._units_before(offset) - self._units_before(start)
        return line, _units(self.text.content[start:offset], self.encoding)

    def span(self, extent: types.Range) -> Span:
        start = self.offset(extent.start)
        return Span(start, max(start, self.offset(extent.end)))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.start), self.position(span.end))

    def _units_before(self, offset: int) -> int:
        stretch, rest = divmod(offset, _STRETCH)
        last = _units(self.text.content[offset - rest : offset], self.encoding)
        return _milestones(self.text, self.encoding)[stretch] + last
