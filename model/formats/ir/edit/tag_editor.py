"""Small changes to XML text that keep the file's own indentation and line endings."""

from __future__ import annotations

import re
from typing import NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from ....text import Span, TextEdit
from ..syntax.markup import Tag

QUOTES = {'"': "&quot;", "'": "&apos;"}

_LINE_BREAK = re.compile(r"(\r\n?|\n)?[ \t]*\Z")


class TagEditor(NamedTuple):
    text: str

    def lead(self, span: Span) -> str:
        """The line break and the indentation before an element."""
        match = _LINE_BREAK.search(self.text, max(span.start - 256, 0), span.start)
        return match[0] if match else ""

    def remove(self, span: Span) -> TextEdit:
        return TextEdit(span.start - len(self.lead(span)), span.end, "")

    def set_attribute(self, tag: Tag, name: str, value: str) -> list[TextEdit]:
        quoted = escape(value, QUOTES)
        if name in tag.attribute_spans:
            return (
                [] if tag.get(name) == value else [TextEdit(*tag.attribute_spans[name][1], quoted)]
            )
        ends = (whole.end for whole, _ in tag.attribute_spans.values())
        at = max(ends, default=tag.head.start + 1 + len(tag.tag))
        return [TextEdit(at, at, f' {name}="{quoted}"')]

    def insert_before(self, sibling: Tag, element: ElementTree.Element) -> TextEdit:
        lead = self.lead(sibling.span)
        at = sibling.span.start - len(lead)
        return TextEdit(at, at, lead + self._render(element, lead, self._step(sibling)))

    def insert_after(self, sibling: Tag, element: ElementTree.Element) -> TextEdit:
        at = sibling.span.end
        return self.insert_before(sibling, element)._replace(start=at, end=at)

    def insert_first(self, parent: Tag, element: ElementTree.Element) -> TextEdit:
        if len(parent):
            return self.insert_before(parent.children("*")[0], element)
        return self.replace_content(parent, self._render(element, "", ""))

    def replace_content(self, tag: Tag, content: str) -> TextEdit:
        if tag.span == tag.head:
            return TextEdit(tag.span.end - 2, tag.span.end, f">{content}</{tag.tag}>")
        return TextEdit(*tag.content, content)

    def _step(self, tag: Tag) -> str:
        """One level of indentation."""
        children = tag.children("*")
        return self.lead(children[0].span).removeprefix(self.lead(tag.span)) if children else "\t"

    @staticmethod
    def _render(element: ElementTree.Element, lead: str, step: str) -> str:
        if lead.startswith(("\r", "\n")):
            ElementTree.indent(element, step.lstrip("\r\n"))
        return ElementTree.tostring(element, encoding="unicode").replace("\n", lead)
