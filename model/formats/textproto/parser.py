"""Cuts a text into its top-level entries, and picks up again after one that is broken."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from ...core.source import SyntaxProblem
from ...text import Span
from .fields import STRING, Entry, Field

MAX_DEPTH = 100

_GAP = r"(?:[\s\ufeff]++|#[^\r\n]*+)*+"
_NAME = r"[A-Za-z_]\w*+|\[[A-Za-z_][\w./]*+\]"
_VALUE = rf"(?P<value>[{{<\[]|{STRING}(?:{_GAP}{STRING})*+|(?:-[ \t]*)?[\w.][\w.+-]*+)"
_SKIP = re.compile(_GAP)
_ITEM = re.compile(rf"{_GAP}{_VALUE}")
_FIELD = re.compile(
    rf"{_GAP}(?:[,;]{_GAP})?(?:(?P<close>[}}>])|(?P<name>{_NAME}){_GAP}(?P<colon>:)?{_GAP}{_VALUE}?)?"
)
_BETWEEN_ENTRIES = re.compile(rf"{_GAP}(?:[,;]{_GAP})*+")
_NEXT_NAME = re.compile(r"[ \t]*+[:{]")
_TOKEN = re.compile(r"""["'][^\r\n]{0,24}|\w{1,24}|.""", re.DOTALL)
_CLOSERS = {"{": "}", "<": ">"}


class _Broken(Exception):
    def __init__(self, start: int, end: int, message: str) -> None:
        self.span, self.message = Span(start, end), message


def scan(content: str, siblings: Collection[str], start: int = 0) -> Iterator[tuple[int, Entry]]:
    """Each entry from `start` on, with its offset.

    A line that opens a message named in `siblings`, and is indented no deeper than the entry
    before it, always starts a new entry.
    """
    names = "|".join(siblings) or "(?!)"
    opening = re.compile(rf"(?<=[\r\n])([ \t]*+)(?:{names})\s*+:?\s*+[{{<]")
    while (start := _after(_BETWEEN_ENTRIES, content, start)) < len(content):
        entry = _Parser(content, start, siblings, opening).entry()
        yield start, entry
        start += len(entry.text)


def _after(pattern: re.Pattern[str], content: str, at: int) -> int:
    found = pattern.match(content, at)
    return found.end() if found else at


def _indent(content: str, at: int) -> int:
    start = at
    while start and content[start - 1] in " \t":
        start -= 1
    return at - start


class _Parser:
    def __init__(
        self, content: str, start: int, siblings: Collection[str], opening: re.Pattern[str]
    ) -> None:
        self.content, self.start, self.limit = content, start, len(content)
        self.siblings, self.opening = siblings, opening
        self.indent = _indent(content, start)

    def entry(self) -> Entry:
        fields: list[Field] = []
        problem = None
        try:
            end = self._field(self._match(self.start), fields, 0)
        except _Broken:
            # Read again without the next entry, so that the problem depends on this text alone.
            self.limit = end = self._recovery_point(fields)
            fields = []
            try:
                end = self._field(self._match(self.start), fields, 0)
            except _Broken as broken:
                problem = SyntaxProblem(broken.span.shifted(-self.start), broken.message)
        root = Field("", 0, 0, end - self.start, children=fields)
        return Entry(self.content[self.start : end], self.indent, root, problem)

    def _recovery_point(self, fields: list[Field]) -> int:
        is_sibling = bool(fields) and fields[0].name in self.siblings
        for found in self.opening.finditer(self.content, self.start + 1):
            if not is_sibling or len(found[1]) <= self.indent:
                return found.end(1)
        return len(self.content)

    def _match(self, at: int) -> re.Match[str]:
        found = _FIELD.match(self.content, at, self.limit)
        assert found is not None
        return found

    def _field(self, found: re.Match[str], into: list[Field], depth: int) -> int:
        name, colon, value = found.group("name", "colon", "value")
        if name is None:
            if found["close"]:
                raise _Broken(*found.span("close"), f"this `{found['close']}` closes nothing")
            raise self._unexpected(found.end(), "a field's name")
        start = found.start("name")
        if depth and name in self.siblings:
            self._refuse_next_entry(start)
        if not colon and value not in ("{", "<", "["):
            message = f"expected `:` or `{{` after `{name}`"
            raise _Broken(start, found.end("name"), message)
        if value is None and self.content.startswith(("'", '"'), found.end(), self.limit):
            raise self._unexpected(found.end(), "a value")
        if value is None or self._is_name(value, found.end()):
            raise _Broken(start, found.end("colon"), f"expected a value after `{name}:`")
        if value == "[":
            return self._list(name, start, found.end(), into, depth)
        return self._value(name, start, found, into, depth)

    def _is_name(self, value: str, end: int) -> bool:
        return value.isidentifier() and bool(_NEXT_NAME.match(self.content, end, self.limit))

    def _value(
        self, name: str, start: int, found: re.Match[str], into: list[Field], depth: int
    ) -> int:
        value, (value_start, end) = found["value"], found.span("value")
        field = Field(name, start - self.start, value_start - self.start, end - self.start)
        into.append(field)
        if value not in _CLOSERS:
            field.raw = value
            if value in self.siblings:
                self._refuse_next_entry(value_start)
            return end
        if depth >= MAX_DEPTH:
            raise _Broken(start, end, f"expected at most {MAX_DEPTH} levels of nesting")
        field.children = children = []
        closer, inner = _CLOSERS[value], self._match(end)
        while inner["close"] != closer:
            if inner["name"] is None and inner.end() == self.limit and not inner["close"]:
                raise _Broken(start, end, f"this `{name} {value}` has no closing `{closer}`")
            inner = self._match(self._field(inner, children, depth + 1))
        field.end = inner.end() - self.start
        return inner.end()

    def _list(self, name: str, start: int, at: int, into: list[Field], depth: int) -> int:
        first = len(into)
        while not self.content.startswith("]", at := self._skip(at), self.limit):
            if len(into) > first:
                if not self.content.startswith(",", at, self.limit):
                    raise self._unexpected(at, f"`,` or `]` in the list `{name}`")
                at += 1
            found = _ITEM.match(self.content, at, self.limit)
            if found is None or found["value"] == "[":
                raise self._unexpected(self._skip(at), f"a value in the list `{name}`")
            at = self._value(name, start, found, into, depth)
        for item in into[first:]:
            item.list_end = at + 1 - self.start
        return at + 1

    def _skip(self, at: int) -> int:
        return min(_after(_SKIP, self.content, at), self.limit)

    def _refuse_next_entry(self, at: int) -> None:
        indent = _indent(self.content, at)
        if indent <= self.indent and self.opening.match(self.content, at - indent, self.limit):
            raise self._unexpected(at, "`}`")

    def _unexpected(self, at: int, expected: str) -> _Broken:
        token = _TOKEN.match(self.content, at, self.limit)
        if token is None:
            end = self.start + len(self.content[self.start : at].rstrip())
            return _Broken(end - 1, end, f"expected {expected} after this")
        if token[0][0] in "\"'" and not re.compile(STRING).match(self.content, at, self.limit):
            return _Broken(*token.span(), "this string has no closing quote on its line")
        return _Broken(*token.span(), f"expected {expected}, found `{token[0]}`")
