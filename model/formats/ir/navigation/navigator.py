"""Go to definition and references for IR."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import cast

from ....core.graph import Layer, View
from ....core.model import Model
from ....navigation import Attribute, Completion, Connection, End, Mention, Navigator, holds
from ....problems import IrlensError, Part
from ....text import Span, TextEdit
from ..document import IrDocument
from ..edit import renaming
from ..syntax.locate import port_tag
from ..syntax.markup import Tag
from ..syntax.places import PORT_ATTRIBUTES, Places, names_output
from .completion import complete
from .cursor import StartTag, layer_before, read_tag, tag_at
from .vocabulary import data_fields, is_data


class IrNavigator(Navigator):
    def __init__(self, model: Model, document: IrDocument) -> None:
        super().__init__(model)
        self._document = document
        self._places = Places(document)

    def extent(self, layer: Layer) -> Span:
        row = self._places.layers(layer.view)
        if layer.position >= row.size and layer.view.owner:
            return self.extent(layer.view.owner)
        start, end = row.span(layer.position)
        if layer.source.is_unreadable:
            end = start + len(self.content[start:end].rstrip())
        return Span(start, end)

    def name_span(self, layer: Layer) -> Span:
        head = self._head(layer)
        return head.value_span("name") or head.span

    def written(self, view: View) -> Iterable[Layer]:
        return map(view.layer, range(self._places.layers(view).size))

    def layers_in(self, span: Span) -> Iterator[Layer]:
        for view in self._places.views_touching(self.model.top, span):
            yield from map(view.layer, self._places.layers(view).touching(span))

    def input_span(self, layer: Layer, index: int) -> Span | None:
        port = port_tag(self._places.tag(layer), "input", layer.source.inputs[index].id)
        return None if port is None else port.span

    def blocks(self, *, is_detailed: bool) -> Iterator[Span]:
        top = self.model.top
        for name, row in (("layers", self._places.layers(top)), ("edges", self._places.edges(top))):
            start = self.content.rfind(f"<{name}", 0, row.span(0).start) if row.size else -1
            end = self.content.find(f"</{name}", row.span(row.size - 1).end) if row.size else -1
            if 0 <= start < end:
                yield Span(start, end + 1)
        for view in self.model.views[: 1 if is_detailed else None]:
            yield from map(self.extent, self.written(view))
        for layer in top.layers() if is_detailed else ():
            if not layer.source.is_unreadable:
                tags = cast(list[Tag], self._places.tag(layer).findall(".//*"))
                yield from (tag.span for tag in tags if len(tag))

    def shape_anchor(self, layer: Layer) -> int:
        return self._head(layer).span.end

    def layer_at(self, offset: int) -> Layer | None:
        return self._places.descend(self.model.top, offset)[1]

    def connection_at(self, offset: int) -> Connection | None:
        view, tag = self._tag_at(offset)
        if tag is None or tag.name != "edge":
            return super().connection_at(offset)
        return Connection(tag.span, _end(view, tag, "from-layer"), _end(view, tag, "to-layer"))

    def mention_at(self, offset: int) -> Mention | None:
        view, tag = self._tag_at(offset)
        written = tag and tag.attribute_at(offset)
        for name, port in PORT_ATTRIBUTES.items():
            if tag and written and written.value and written.name in (name, port):
                layer = _named(view, tag, name)
                side = "output" if names_output(tag, name) else "input"
                part = Part(side, tag.id(port)) if written.name == port else None
                return layer and Mention(written.value, layer, part)
        return None if tag and tag.name == "edge" else super().mention_at(offset)

    def mentions(self, layer: Layer) -> list[Span]:
        view, wanted = layer.view, layer.source.id
        row = self._places.edges(view)
        # The wiring leaves out unsound edges, which are mentions all the same.
        starts = [
            row.span(number).start
            for number, edge in zip(range(row.size), view.graph.scope.edges)
            if edge[0] == wanted or edge[2] == wanted
        ]
        starts += [link.span.start for link in self._places.links(view)]
        tags = (read_tag(self.content, start) for start in sorted(starts))
        spans = (
            t.value_span(name) for t in tags for name in PORT_ATTRIBUTES if t.id(name) == wanted
        )
        return list(filter(None, spans))

    def numbered_in(self, span: Span) -> Iterator[Mention]:
        for view in self._places.views_touching(self.model.top, span):
            row = self._places.edges(view)
            links = (link.span for link in self._places.links(view))
            for each in (*links, *map(row.span, row.touching(span))):
                tag = read_tag(self.content, each.start)
                for written in tag.attributes:
                    is_wanted = written.name in PORT_ATTRIBUTES and holds(span, written.span.end)
                    if is_wanted and (layer := _named(view, tag, written.name)):
                        yield Mention(written.span, layer)

    def attribute_at(self, offset: int) -> Attribute | None:
        tag, layer = tag_at(self.content, offset), layer_before(self.content, offset)
        written = tag and tag.attribute_at(offset)
        if not (tag and layer and written and is_data(self._document, tag, layer)):
            return None
        field = data_fields(self._document, layer).get(written.name)
        return field and Attribute(written.span, layer.text("type"), field)

    def complete(self, offset: int) -> Completion | None:
        position = self._places.layers(self.model.top).at(offset)
        outer = None if position is None else self._document.layer_span(position)
        return complete(self._document, self.model.graph, outer, offset)

    def renamed_at(self, offset: int) -> tuple[Span, str]:
        layer, attribute, span = self._subject(offset)
        return span, layer.source.id if attribute == "id" else layer.name

    def rename(self, offset: int, new: str) -> list[TextEdit]:
        layer, attribute, _ = self._subject(offset)
        own = self._head(layer).value_span(attribute)
        assert own is not None
        if attribute == "id":
            return renaming.change_id(layer, own, self.mentions(layer), new)
        return renaming.change_name(self._document, layer, own, new)

    def _subject(self, offset: int) -> tuple[Layer, str, Span]:
        self._document.ensure_intact("rename a layer of")
        view, layer = self._places.descend(self.model.top, offset)
        head = layer and self._head(layer)
        written = head and head.attribute_at(offset)
        if layer and written and written.value and written.name in ("id", "name"):
            return layer, written.name, written.value
        tag = tag_at(self.content, offset)
        written = tag and tag.attribute_at(offset)
        is_id = written is not None and written.name in PORT_ATTRIBUTES
        if (
            tag
            and written
            and written.value
            and is_id
            and (layer := _named(view, tag, written.name))
        ):
            return layer, "id", written.value
        raise IrlensError("put the cursor on a layer's name or id, or on an id in an edge")

    def _head(self, layer: Layer) -> StartTag:
        return read_tag(self.content, self.extent(layer).start)

    def _tag_at(self, offset: int) -> tuple[View, StartTag | None]:
        return self._places.descend(self.model.top, offset)[0], tag_at(self.content, offset)


def _named(view: View, tag: StartTag, attribute: str) -> Layer | None:
    position = view.graph.wiring.position.get(tag.id(attribute)) if tag.id(attribute) else None
    return None if position is None else view.layer(position)


def _end(view: View, tag: StartTag, attribute: str) -> End | None:
    layer = _named(view, tag, attribute)
    if layer is None:
        return None
    ports = layer.source.outputs if names_output(tag, attribute) else layer.source.inputs
    ids = [port.id for port in ports]
    wanted = tag.id(PORT_ATTRIBUTES[attribute])
    return End(layer, ids.index(wanted) if wanted in ids else None)
