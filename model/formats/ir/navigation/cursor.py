"""Parses the start tag at the cursor, even if it is only half typed."""

from __future__ import annotations

import re
from typing import NamedTuple

from ....navigation import holds
from ....text import Span
from ..syntax.elements import normalize_id

_MAX_TAG_LENGTH = 1 << 16

_OPENING = re.compile(r"<([A-Za-z_][-\w:.]*)")
# An unclosed value would run on to the quote that opens the next one, which no space follows.
_ATTRIBUTE = re.compile(
    r"""\s++(?P<name>[^\s=<>"'/]++)(?:\s*=\s*(?P<quote>["'])"""
    r"""(?:(?P<closed>(?<=")[^"]*+|(?<=')[^']*+)(?P=quote)(?=\s|/?>|\Z)"""
    r"""|(?P<open>(?:[^\s"'<>/]|/(?!>))*+)(?P<late>(?P=quote))?)|=)?"""
)
_ENDING = re.compile(r"\s*/?>")


class Written(NamedTuple):
    """An attribute."""

    name: str
    span: Span
    text: str
    """The value with its references as they are."""
    value: Span | None
    missing_quote: str


class StartTag(NamedTuple):
    name: str
    span: Span
    attributes: list[Written]

    def get(self, name: str) -> Written | None:
        return next((each for each in self.attributes if each.name == name), None)

    def text(self, name: str) -> str:
        return found.text if (found := self.get(name)) else ""

    def id(self, name: str) -> str:
        return normalize_id(self.text(name))

    def value_span(self, name: str) -> Span | None:
        return (found := self.get(name)) and found.value

    def attribute_at(self, offset: int) -> Written | None:
        return next((each for each in self.attributes if holds(each.span, offset)), None)


def read_tag(text: str, start: int) -> StartTag:
    """The tag that starts at `start`; one without a name if none does."""
    opening = _OPENING.match(text, start)
    if opening is None:
        return StartTag("", Span(start, start), [])
    end, attributes = opening.end(), []
    while match := _ATTRIBUTE.match(text, end):
        name, quote, closed, unclosed, late = match.groups()
        end = match.end()
        value = Span(*match.span("open" if closed is None else "closed")) if quote else None
        missing = quote if unclosed is not None and not late else ""
        whole = Span(match.start("name"), end)
        attributes.append(Written(name, whole, closed or unclosed or "", value, missing))
    ending = _ENDING.match(text, end)
    return StartTag(opening[1], Span(start, ending.end() if ending else end), attributes)


def tag_at(text: str, offset: int) -> StartTag | None:
    """The start tag that `offset` is in, or could be in if the tag is not closed yet."""
    start = offset if text.startswith("<", offset) else _before(text, "<", offset)
    tag = read_tag(text, start) if start >= 0 else None
    if tag is None or not tag.name:
        return None
    is_open = text[tag.span.end - 1] != ">" and not text[tag.span.end : offset].strip()
    return tag if offset < tag.span.end or is_open else None


def layer_before(text: str, offset: int) -> StartTag | None:
    """The start tag of the layer whose first children lie at `offset`."""
    start = _before(text, "<layer", offset)
    tag = read_tag(text, start) if start >= 0 else None
    return tag if tag and tag.name == "layer" and text.find("</layer", start, offset) < 0 else None


def _before(text: str, wanted: str, offset: int) -> int:
    return text.rfind(wanted, max(offset - _MAX_TAG_LENGTH, 0), offset)
