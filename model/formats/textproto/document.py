"""A model in protobuf's text format, of which an edit reads again only the entries it touches."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from ...core.document import Document
from ...core.source import LayerPath
from ...problems import Part
from ...text import Span, Text, TextEdit
from .fields import Entry, Field
from .parser import scan


class Origin(NamedTuple):
    """Where something is written."""

    entry: Entry
    field: Field


class TextProtoDocument(Document):
    """A subclass turns `entries` into layers, and says where each of them is written."""

    siblings: ClassVar[tuple[str, ...]]
    """The names of the top-level messages at which reading picks up after broken text."""

    def __init__(
        self, text: Text, path: Path | None, earlier: tuple[Self, TextEdit] | None = None
    ) -> None:
        self.text, self.path = text, path
        found = earlier[0]._rescan(text, earlier[1]) if earlier else None
        found = found or list(scan(text.content, self.siblings))
        self._starts = [start for start, _ in found]
        self.entries = [entry for _, entry in found]
        self.problems = [
            problem._replace(
                span=problem.span.shifted(start), is_in_layer=entry.field.name in self.siblings
            )
            for start, entry in found
            if (problem := entry.problem)
        ]
        self.interpret(earlier[0] if earlier else None)

    @abstractmethod
    def interpret(self, earlier: Any) -> None:
        """Sets `scope`, `dialect` and `description`.

        `earlier` is the document before the edit, or None. Untouched entries are its objects.
        """

    @abstractmethod
    def origin(self, path: LayerPath, position: int) -> Origin | None:
        """The field of a layer; for one that reading made up, the field that it came from."""

    @abstractmethod
    def part_field(self, path: LayerPath, position: int, part: Part) -> Field | None:
        """The field, in the entry of the layer's origin, that states a part of the layer."""

    def edited(self, edit: TextEdit) -> Self:
        return type(self)(self.text.edited(edit), self.path, (self, edit))

    def start_of(self, entry: Entry) -> int:
        return self._start_of[entry]

    def locate(self, path: LayerPath, position: int, part: Part) -> Span:
        origin = self.origin(path, position)
        if origin is None:
            return self.locate_header()
        field = self.part_field(path, position, part) or origin.field
        return field.head.shifted(self.start_of(origin.entry))

    def locate_edge(self, path: LayerPath, number: int) -> Span:
        scope = self.scope
        for position, name in path:
            scope = scope.layers[position].bodies[name]
        edge = scope.edges[number]
        if (position := scope.positions.get(edge.to_layer)) is None:
            return self.locate_header()
        return self.locate(path, position, Part("input", edge.to_port))

    def locate_header(self, attribute: str = "") -> Span:
        return self.entries[0].field.head.shifted(self._starts[0]) if self.entries else Span(0, 0)

    def layer_at(self, offset: int) -> tuple[LayerPath, int] | None:
        """Where several layers have the same origin, the first of them."""
        index = bisect_right(self._starts, offset) - 1
        if index < 0:
            return None
        entry, at = self.entries[index], offset - self._starts[index]
        holders = [
            (field.end - field.start, path, position)
            for field, path, position in self._residents.get(entry, ())
            if field.start <= at <= (len(entry.text) if entry.problem else field.end)
        ]
        return min(holders)[1:] if holders else None

    @cached_property
    def _start_of(self) -> dict[Entry, int]:
        return dict(zip(self.entries, self._starts))

    @cached_property
    def _residents(self) -> dict[Entry, list[tuple[Field, LayerPath, int]]]:
        residents: dict[Entry, list[tuple[Field, LayerPath, int]]] = {}
        pending = [((), self.scope)]
        while pending:
            path, scope = pending.pop()
            for position, layer in enumerate(scope.layers):
                if origin := self.origin(path, position):
                    residents.setdefault(origin.entry, []).append((origin.field, path, position))
                pending += [((*path, (position, n)), body) for n, body in layer.bodies.items()]
        return residents

    def _rescan(self, text: Text, edit: TextEdit) -> Sequence[tuple[int, Entry]]:
        starts, entries, growth = self._starts, self.entries, edit.growth
        # Where an entry ends can depend on the first words of the next, so start early.
        first = max(bisect_right(starts, edit.start) - 3, 0)
        last, found = len(entries), []
        for start, entry in scan(text.content, self.siblings, starts[first] if first else 0):
            at = bisect_left(starts, start - growth)
            is_old = start >= edit.end + growth and starts[at : at + 1] == [start - growth]
            if is_old and entries[at].indent == entry.indent:
                last = at
                break
            found.append((start, entry))
        known: dict[object, list[Entry]] = {}
        for old in reversed(entries[first:last]):
            known.setdefault((old.text, old.indent, old.problem), []).append(old)
        return [
            *zip(starts[:first], entries),
            *((at, (known.get((e.text, e.indent, e.problem)) or [e]).pop()) for at, e in found),
            *((start + growth, entry) for start, entry in zip(starts[last:], entries[last:])),
        ]
