"""The fields of a text, with positions that count from the start of their top-level entry."""

from __future__ import annotations

import codecs
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...core.source import SyntaxProblem
from ...text import Span

STRING = r"""(?:"[^"\\\r\n]*+(?:\\.[^"\\\r\n]*+)*+"|'[^'\\\r\n]*+(?:\\.[^'\\\r\n]*+)*+')"""
_PIECES = re.compile(rf"#[^\r\n]*|({STRING})")
_ESCAPES = {ord('"'): '\\"', ord("\\"): "\\\\"} | {
    byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127
}

Spec: TypeAlias = tuple[str, "str | Sequence[Spec]"]
"""A field to be written: its name, and either its value as it is spelled or its own fields."""


@dataclass(slots=True)
class Field:
    """`name: value` or `name { ... }`. Each item of `name: [a, b]` is a field of its own."""

    name: str
    start: int
    value_start: int
    end: int
    raw: str | None = None
    """The value as it is written, with its quotes. None for a message."""
    children: Sequence[Field] = ()
    list_end: int | None = None
    """For an item of a list, where the list ends. All its items have the same `start`."""

    @property
    def span(self) -> Span:
        return Span(self.start if self.list_end is None else self.value_start, self.end)

    @property
    def head(self) -> Span:
        """What to underline: a whole scalar field, but only the name of a message."""
        return Span(self.start, self.start + len(self.name)) if self.raw is None else self.span

    @property
    def is_string(self) -> bool:
        return self.raw is not None and self.raw[0] in "\"'"

    @property
    def data(self) -> bytes:
        """The bytes of a string, with its escapes undone."""
        pieces = (piece[1:-1] for piece in _PIECES.findall(self.raw or ""))
        return b"".join(_unescape(piece.encode(errors="replace")) for piece in pieces)

    @property
    def value(self) -> str:
        """A string's text, or a number or a word as it is written. Empty for a message."""
        return self.data.decode(errors="replace") if self.is_string else self.raw or ""

    def all(self, path: str) -> list[Field]:
        """The fields at a path of names, such as "shape.dim"."""
        found: list[Field] = [self]
        for name in path.split("."):
            found = [child for field in found for child in field.children if child.name == name]
        return found

    def first(self, path: str) -> Field | None:
        return next(iter(self.all(path)), None)

    def get(self, path: str, default: str = "") -> str:
        found = self.first(path)
        return default if found is None else found.value

    def walk(self) -> Iterator[Field]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(slots=True, eq=False)
class Entry:
    """A top-level field. It holds no absolute position, so that it outlives edits elsewhere."""

    text: str
    indent: int
    root: Field
    """A nameless message that holds the field, or the items of a top-level list."""
    problem: SyntaxProblem | None = None
    """If there is one, the fields are those that came before it."""

    @property
    def field(self) -> Field:
        return self.root.children[0] if self.root.children else self.root


def quote(value: str | bytes) -> str:
    data = value.encode() if isinstance(value, str) else value
    return '"' + data.decode("latin-1").translate(_ESCAPES) + '"'


def _unescape(data: bytes) -> bytes:
    if b"\\" not in data:
        return data
    with warnings.catch_warnings(action="ignore"):
        return codecs.decode(data, "unicode_escape", "replace").encode("latin-1", "replace")
