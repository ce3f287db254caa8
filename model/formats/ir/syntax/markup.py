"""Parses pieces of XML: quickly with lxml, and with exact positions where they are needed.

lxml gives no columns, is wrong about lines past 65,535, and refuses text that OpenVINO's parser
accepts. `outline` follows the grammar of the latter, and words its errors for people.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast
from xml.etree.ElementTree import Element

from lxml import etree

from ....core.source import SyntaxProblem
from ....limits import ATTRIBUTES
from ....text import Span, Text

MAX_NESTING = 500

# Letters, _, : and all beyond ASCII; then also digits, - and a dot. Negated, it compiles quickly.
_NAME = r"[^\x00-9;-@\[-^`{-\x7f][^\x00-,/;-@\[-^`{-\x7f]*+"
_ATTRIBUTE = re.compile(rf"""\s++({_NAME})\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_TOKEN = re.compile(
    r"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[(?P<raw>.*?)\]\]>|<!DOCTYPE(?:[^\[>]++|\[.*?\])*+>"
    rf"|</(?P<close>{_NAME})\s*>"
    rf"""|<(?P<open>{_NAME})(?:\s+{_NAME}\s*=\s*(?:"[^"]*"|'[^']*'))*+\s*(?P<empty>/?)>""",
    re.S,
)
_CROWDED = re.compile(
    rf"""<{_NAME}(?:\s++{_NAME}\s*+=\s*+(?:"[^"]*+"|'[^']*+')){{{ATTRIBUTES.maximum + 1}}}+"""
)
_SALVAGED = re.compile(rf"""(?<![^\x00-,/;-@\[-^`{{-\x7f])({_NAME})\s*+=\s*+["']([^"'=]*+)["']""")
_ENCODING = re.compile(r"""\ufeff?<\?xml\s[^>]*?\bencoding\s*=\s*["']([-\w.]+)""", re.A)
_TAG_START = re.compile(rf"</?({_NAME})")
_WORD = re.compile(r"\s*([^\s<>]{1,40}|[<>]|\Z)")
_REFERENCE = re.compile(r"&(?:(lt|gt|amp|quot|apos)|#(\d{1,6})|#x([0-9a-fA-F]{1,5}));")
_ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}

_STRICT = etree.XMLParser(
    encoding="utf-8",
    resolve_entities=False,
    no_network=True,
    remove_comments=True,
    remove_pis=True,
    collect_ids=False,
)


class Tag(Element):
    """An element that knows where it is written."""

    span: Span
    head: Span
    """The start tag."""
    attribute_spans: dict[str, tuple[Span, Span]]
    """For each attribute, the whole of it and its value."""
    content: Span

    @cached_property
    def _found(self) -> dict[str, list[Tag]]:
        return {}

    def children(self, path: str) -> Sequence[Tag]:
        """Remembered, since each finding in a large body asks for all of its layers."""
        if path not in self._found:
            self._found[path] = cast(list[Tag], self.findall(path))
        return self._found[path]

    def child(self, name: str) -> Tag | None:
        return next(iter(self.children(name)), None)


class MarkupError(Exception):
    def __init__(self, span: Span, message: str) -> None:
        super().__init__(message)
        self.problem = SyntaxProblem(span, message)


def parse(text: str) -> tuple[Element | None, SyntaxProblem | None]:
    """The first element of `text`, unless it is broken, and what is wrong with it."""
    # lxml takes quadratic time over the attributes of one tag.
    if text.count("=") > ATTRIBUTES.maximum and (crowded := _CROWDED.search(text)):
        ATTRIBUTES.enforce(crowded[0].count("="))
    # lxml would expand entities in attributes, which OpenVINO does not.
    problem, has_entities = _unknown_encoding(text), "<!ENTITY" in text
    try:
        if not has_entities:
            element = etree.fromstring(text.encode(errors="surrogatepass"), _STRICT)
            return cast(Element, element), problem
    except etree.XMLSyntaxError as strict:
        problem = _tolerated(text, strict)
    try:
        return outline(text), problem
    except MarkupError as error:
        return None, error.problem


def outline(text: str, start: int = 0, end: int | None = None) -> Tag:
    """The first element in a range of `text`. Raises `MarkupError`."""
    end = len(text) if end is None else end
    top = Tag("")
    path = [top]
    for before, match in _tokens(text, start, end):
        if not len(path[-1]) and (characters := _unescape(before) + (match["raw"] or "")):
            path[-1].text = (path[-1].text or "") + characters
        if match["open"]:
            tag = _start_tag(match)
            path[-1].append(tag)
            if not match["empty"]:
                path.append(tag)
            if len(path) > MAX_NESTING:
                raise MarkupError(tag.head, f"elements are nested over {MAX_NESTING} deep")
        elif match["close"]:
            _close(path, match)
    if len(path) > 1:
        name = path[-1].tag
        raise MarkupError(path[-1].head, f"<{name}> is never closed. Add </{name}>.")
    if not len(top):
        raise MarkupError(Span(start, start), "expected an element, found none.")
    return cast(Tag, top[0])


def salvage_attributes(text: str) -> dict[str, str]:
    """What can still be read in the start tag of broken text."""
    head = text[1:].partition("<")[0]
    return {name: _unescape(value) for name, value in reversed(_SALVAGED.findall(head))}


def _tokens(text: str, position: int, end: int) -> Iterator[tuple[str, re.Match[str]]]:
    while (start := text.find("<", position, end)) >= 0:
        match = _TOKEN.match(text, start, end)
        if match is None:
            raise _explain_bad_tag(text, start, end)
        yield text[position:start], match
        position = match.end()


def _start_tag(match: re.Match[str]) -> Tag:
    tag = Tag(match["open"])
    tag.span = tag.head = Span(*match.span())
    tag.content = Span(match.end(), match.end())
    tag.attribute_spans = {}
    position = match.end("open")
    while attribute := _ATTRIBUTE.match(match.string, position, match.end()):
        name, value, position = attribute[1], attribute.lastindex or 0, attribute.end()
        # Of repeated attributes, OpenVINO takes the first.
        if name not in tag.attrib:
            tag.set(name, _unescape(attribute[value]))
            whole = Span(attribute.start(1), attribute.end())
            tag.attribute_spans[name] = whole, Span(*attribute.span(value))
    return tag


def _close(path: list[Tag], match: re.Match[str]) -> None:
    tag, name = path[-1], match["close"]
    if len(path) == 1:
        raise MarkupError(Span(*match.span()), f"</{name}> closes nothing. Remove it.")
    if tag.tag != name:
        if any(outer.tag == name for outer in path):
            message = f"<{tag.tag}> is still open at </{name}>. Add </{tag.tag}>."
            raise MarkupError(tag.head, message)
        message = f"expected </{tag.tag}>, found </{name}>. Make the two tags match."
        raise MarkupError(Span(*match.span()), message)
    tag.content = Span(tag.head.end, match.start())
    tag.span = Span(tag.head.start, match.end())
    path.pop()


def _explain_bad_tag(text: str, start: int, end: int) -> MarkupError:
    if text.startswith("<!--", start):
        return MarkupError(Span(start, start + 4), "this comment never ends. Close it with -->.")
    name = _TAG_START.match(text, start, end)
    if name is None:
        span, found = _word_at(text, start + 1, end)
        message = f"expected a tag name that starts with a letter, found {found}."
        return MarkupError(Span(start, span.end), f"{message} Rename or remove the tag.")
    position = name.end()
    while attribute := _ATTRIBUTE.match(text, position, end):
        value = attribute[attribute.lastindex or 0]
        if value.rstrip().endswith("=") or "\n" in value or "><" in value:
            span = Span(attribute.start(1), attribute.end(1) + 2)
            return MarkupError(span, f"the value of '{attribute[1]}' has no closing quote. Add it.")
        position = attribute.end()
    span, found = _word_at(text, position, end)
    if found in ('"<"', "the end of the text") or name[0].startswith("</"):
        return MarkupError(Span(start, position), f"the tag {name[0]}> lacks its '>'. Add it.")
    message = f"expected a space and name=\"value\", or '>', in <{name[1]}>, found {found}."
    return MarkupError(span, message)


def _word_at(text: str, position: int, end: int) -> tuple[Span, str]:
    word = _WORD.match(text, position, end)
    assert word is not None
    return Span(*word.span(1)), f'"{word[1]}"' if word[1] else "the end of the text"


def _unknown_encoding(text: str) -> SyntaxProblem | None:
    if declared := _ENCODING.match(text):
        try:
            codecs.lookup(declared[1])
        except LookupError:
            reason = f"there is no encoding called '{declared[1]}'"
            return SyntaxProblem(Span(*declared.span(1)), reason, is_tolerated=True)
    return None


def _tolerated(text: str, error: etree.XMLSyntaxError) -> SyntaxProblem:
    line = Text(text).line_span((error.lineno or 1) - 1)
    at = min(line.start + max((error.offset or 0) - 1, 0), max(line.end - 1, line.start))
    reason = re.split(r": <|, line \d|\n", error.msg or "")[0]
    return SyntaxProblem(Span(at, max(at, line.end)), reason, is_tolerated=True)


def _unescape(text: str) -> str:
    def resolve(match: re.Match[str]) -> str:
        if match[1]:
            return _ENTITIES[match[1]]
        return chr(int(match[2]) if match[2] else int(match[3], 16))

    return _REFERENCE.sub(resolve, text) if "&" in text else text
