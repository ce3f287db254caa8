"""Minimal text edits that keep the indentation and line endings around them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...text import Span, TextEdit
from .document import TextProtoDocument
from .fields import Entry, Field, Spec

_LINE_END = re.compile(r"\r\n?|\n")
_INDENTED = re.compile(r"[\r\n]([ \t]+)\w")
_SEPARATOR = re.compile(r"[ \t]*[,;]")
_REST_OF_LINE = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?=[\r\n]|\Z)")


class Editor:
    """Collects in `edits` the changes to fields. A field is given with the entry that holds it."""

    def __init__(self, document: TextProtoDocument) -> None:
        self.edits: list[TextEdit] = []
        self._created: dict[tuple[Entry, int], tuple[list[Spec], TextEdit | None]] = {}
        self._document, self._content = document, document.text.content
        ending, indented = _LINE_END.search(self._content), _INDENTED.search(self._content)
        self._newline = ending[0] if ending else "\n"
        self._step = indented[1] if indented else "  "

    def set_value(self, entry: Entry, field: Field, raw: str) -> None:
        if raw != field.raw:
            self._change(entry, Span(field.value_start, field.end), raw)

    def set_values(self, entry: Entry, parent: Field, path: str, values: Sequence[str]) -> None:
        """Makes the field at a path, such as "shape.dim", occur once for each of `values`."""
        fields, name = parent.all(path), path.rpartition(".")[2]
        if not fields:
            self._create(entry, parent, path, values)
        elif len(fields) != len(values) and (end := fields[-1].list_end):
            self._change(entry, Span(fields[0].start, end), f"{name}: [{', '.join(values)}]")
        else:
            for field, value in zip(fields, values):
                self.set_value(entry, field, value)
            for field in fields[len(values) :]:
                self.remove(entry, field)
            self.insert_after(entry, fields[-1], [(name, value) for value in values[len(fields) :]])

    def replace(self, entry: Entry, field: Field, specs: Sequence[Spec]) -> None:
        indent = self._indent(entry, field)
        self._change(entry, Span(field.start, field.end), self._write(specs, indent))

    def remove(self, entry: Entry, field: Field) -> None:
        """Takes the field's line too, if nothing else is on it."""
        start, end = field.span.shifted(self._document.start_of(entry))
        if separator := _SEPARATOR.match(self._content, end):
            end = separator.end()
        elif field.list_end is not None and self._content[:start].rstrip().endswith(","):
            start = self._content.rindex(",", 0, start)
        indent, rest = self._indent(entry, field), _REST_OF_LINE.match(self._content, end)
        if indent is not None and rest and field.list_end is None:
            ending = _LINE_END.match(self._content, rest.end())
            start, end = start - len(indent), (ending or rest).end()
        elif self._content[start - 1 : start] == " " and field.list_end is None:
            start -= 1
        self.edits.append(TextEdit(start, end, ""))

    def insert_before(self, entry: Entry, field: Field, specs: Sequence[Spec]) -> None:
        indent = self._indent(entry, field)
        if specs:
            text = self._write(specs, indent) + self._gap(indent)
            self._change(entry, Span(field.start, field.start), text)

    def insert_after(self, entry: Entry, field: Field, specs: Sequence[Spec]) -> None:
        indent = self._indent(entry, field)
        at = self._document.start_of(entry) + (field.list_end or field.end)
        if indent is not None and (rest := _REST_OF_LINE.match(self._content, at)):
            at = rest.end()
        if specs:
            self.edits.append(TextEdit(at, at, self._gap(indent) + self._write(specs, indent)))

    def append(self, entry: Entry, parent: Field, specs: Sequence[Spec]) -> None:
        """Adds fields at the end of a message."""
        if parent.children:
            self.insert_after(entry, parent.children[-1], specs)
        elif specs:
            inside = parent.value_start + 1
            self._change(entry, Span(inside, inside), f" {self._write(specs, None)} ")

    def _create(self, entry: Entry, parent: Field, path: str, values: Sequence[str]) -> None:
        *outer, name = path.split(".")
        while outer and (inner := parent.first(outer[0])):
            parent, outer = inner, outer[1:]
        if not values:
            return
        # Fields that go into the same new message must not write it twice.
        specs, written = self._created.get((entry, id(parent)), ([], None))
        if written:
            self.edits.remove(written)
        inside = specs
        for message in outer:
            found = next((fields for own, fields in inside if own == message), None)
            if not isinstance(found, list):
                found = []
                inside.append((message, found))
            inside = found
        inside += [(name, value) for value in values]
        self.append(entry, parent, specs)
        self._created[entry, id(parent)] = specs, self.edits[-1]

    def _change(self, entry: Entry, span: Span, text: str) -> None:
        self.edits.append(TextEdit(*span.shifted(self._document.start_of(entry)), text))

    def _indent(self, entry: Entry, field: Field) -> str | None:
        """What stands before a field that is the first on its line; None for any other."""
        text, at = self._document.text, self._document.start_of(entry) + field.start
        before = self._content[at - text.position(at)[1] : at].lstrip("\ufeff")
        return None if before.strip() else before

    def _gap(self, indent: str | None) -> str:
        return " " if indent is None else self._newline + indent

    def _write(self, specs: Sequence[Spec], indent: str | None) -> str:
        inner = None if indent is None else indent + self._step
        written = []
        for name, value in specs:
            if isinstance(value, str):
                written.append(f"{name}: {value}")
            else:
                body = self._gap(inner) + self._write(value, inner) if value else ""
                written.append(f"{name} {{{body}{self._gap(indent)}}}")
        return self._gap(indent).join(written)
