"""Cuts IR text into layers, edges and the rest, without parsing it.

The scanner has no state between pieces, so it can start at any piece after an edit, and after
broken text it picks up again at the next sibling.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum

from ....text import Span


class Kind(Enum):
    LAYER = "layer"
    EDGE = "edge"
    FRAME = "frame"
    """Text between layers and edges that is not just white space."""


# Comments and CDATA hide the tags in them.
_HIDING = {"<!--": "-->", "<![CDATA[": "]]>"}
_HIDDEN = r"(?P<hidden>!--|!\[CDATA\[)"
# The <layer> of <statistics> has no attributes, and one in <rt_info> has only a value.
_LAYER = r"layer\s+(?!value\s*=)[^\s>/]"
_EDGE = r"edge\s+(?!value\s*=)"
_BODY = r"(?:then_|else_)?body\b"
_TAG_REST = r"""(?:[^<>"'/]+|/(?!>)|"[^"<]*"|'[^'<]*'|["'])*+"""

_OUTSIDE = re.compile(
    rf"<(?:{_HIDDEN}|(?P<layer>{_LAYER})|(?P<edge>{_EDGE})|(?P<close>/layer>)|(?P<end>/net\s*>))"
)
_INSIDE = re.compile(
    rf"<(?:{_HIDDEN}|(?P<close>/layer\b\s*+>?)|(?P<layer>{_LAYER})|(?P<body>{_BODY})"
    rf"|(?P<end_body>/{_BODY})|(?P<list>layers\b)|(?P<end_list>/layers\b)|(?P<edges>edges\b))"
)
_WHOLE_TAG_REST = r"""(?:\s++[-\w:.]++\s*+=\s*+(?:"[^"]*+"|'[^'"]*+'))*+\s*+/?>"""
_WHOLE_TAG = re.compile(rf"<[-\w:.]++{_WHOLE_TAG_REST}")
_EMPTY_LAYER = re.compile(rf"<layer{_TAG_REST}/>")
_WHOLE_EDGE = re.compile(rf"<edge{_TAG_REST}(?:/>|>(?:\s*</edge\s*>)?)?")
_CONTENT = re.compile(r"\S")
_OPENING = re.compile(r"<layer[\s>]")
_MISSPELT_HEAD = re.compile(
    r"""(?<![^\s>])(?=\S)([^\s>]{0,16}?)\s?id=["'][^"'<>]{0,32}["']\s++name="""
)

_PROLOG = r"(?:[^<]++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^\[>]++|\[.*?\])*+>)*+"
_ROOT = re.compile(rf"{_PROLOG}(?P<tag><net\b(?:{_WHOLE_TAG_REST}|{_TAG_REST}/?>?))", re.S | re.I)
_VERSION = re.compile(r"""\sversion\s*=\s*["']([^"'<>]*)""")
_FIRST_LAYER = re.compile(
    r"<layers>\s*<layer\s(?=[^<>]*\bid=)[^<>]*\btype=[^<>]*>\s*<(data|output)"
)


def scan(text: str, position: int = 0) -> Iterator[tuple[Kind, int, int]]:
    """The kind, start and end of each piece from `position` on."""
    frame_start = position
    while match := _next_token(_OUTSIDE, text, position, position):
        if match.lastgroup == "end":
            # OpenVINO ignores what follows, even a second network.
            break
        kind, start = Kind.LAYER, match.start()
        if match.lastgroup == "layer":
            end = _layer_end(text, start)
        elif match.lastgroup == "edge":
            kind, end = Kind.EDGE, (_WHOLE_EDGE.match(text, start) or match).end()
        elif head := _misspelt_head(text, position, start):
            start, end = head.start(), match.end()
        else:
            position = match.end()
            continue
        if _CONTENT.search(text, frame_start, start):
            yield Kind.FRAME, frame_start, start
        yield kind, start, end
        position = frame_start = end
    if _CONTENT.search(text, frame_start):
        yield Kind.FRAME, frame_start, len(text)


def find_root(text: str) -> tuple[Span, str | None] | None:
    """The <net> start tag, and its version as written."""
    match = _ROOT.match(text)
    if match is None:
        return None
    version = _VERSION.search(match["tag"])
    return Span(*match.span("tag")), version and version[1].strip()


def start_tag(text: str, layer: Span) -> Span | None:
    match = _WHOLE_TAG.match(text, *layer)
    return match and Span(*match.span())


def misspelling(layer: str) -> str | None:
    """What the text of a layer has in the place of `<layer `, if it starts in another way."""
    head = None if _OPENING.match(layer) else _MISSPELT_HEAD.match(layer)
    return head and (f"{head[1]}id" if head[1] in ("", "<layer") else head[1])


def looks_like_ir(text: str) -> bool:
    """Other formats also have a <net> root, and IR may lose its own while the user types."""
    root = find_root(text)
    if root is None:
        return text.lstrip("\ufeff \t\r\n").startswith(("<?xml", "<n")) and bool(
            _FIRST_LAYER.search(text, 0, 2048)
        )
    return (root[1] or "").isdecimal() or "<layers" in text


def _misspelt_head(text: str, start: int, end: int) -> re.Match[str] | None:
    """Where the layer starts that is closed at `end`, although nothing has opened it."""
    if _OPENING.search(text, start, end):
        return None
    ends = (text.rfind(ending, start, end) for ending in _HIDING.values())
    return _MISSPELT_HEAD.search(text, max(start, *ends), end)


def _layer_end(text: str, start: int) -> int:
    if empty := _EMPTY_LAYER.match(text, start):
        return empty.end()
    # A body ends at either of its two closing tags, so that losing one swallows nothing.
    bodies = lists = 0
    position = start + 1
    while match := _next_token(_INSIDE, text, position, start):
        start, position = match.span()
        token, is_nested = match.lastgroup, bodies > 0 and lists > 0
        if token == "body":
            bodies += 1
        elif token == "end_body":
            bodies = max(bodies - 1, 0)
            lists = min(lists, bodies)
        elif token == "list":
            lists += 1
        elif token == "end_list" and lists:
            lists -= 1
        elif token == "close" and not is_nested:
            return match.end()
        elif not is_nested and not (token == "edges" and bodies):
            return match.start()
    return len(text)


def _next_token(
    tokens: re.Pattern[str], text: str, position: int, tag_start: int
) -> re.Match[str] | None:
    """The next token that is markup. No tag that starts before `tag_start` reaches `position`."""
    while match := tokens.search(text, position):
        if tag_end := _end_of_tag_around(text, tag_start, match.start()):
            position = tag_start = tag_end
        elif match.lastgroup == "hidden":
            position = tag_start = text.find(_HIDING[match[0]], match.end())
            if position < 0:
                return None
        else:
            return match
    return None


def _end_of_tag_around(text: str, start: int, at: int) -> int | None:
    """OpenVINO lets a value hold a raw `<`. Only a whole tag tells that from a missing quote."""
    quote = text.rfind('"', start, at)
    if quote < 0:
        quote = text.rfind("'", start, at)
    if quote > 0 and text[quote - 1] == "=":
        while (start := text.find("<", start, quote) + 1) > 0:
            if (tag := _WHOLE_TAG.match(text, start - 1)) and tag.end() > at:
                return tag.end()
    return None
