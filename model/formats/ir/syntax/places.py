"""The text positions of the layers and edges of each scope."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ....core.graph import Layer, View
from ....navigation import bodies_of, holds
from ....text import Span
from ..document import IrDocument
from ..navigation.cursor import StartTag
from .markup import Tag

PORT_ATTRIBUTES = {
    "from-layer": "from-port",
    "to-layer": "to-port",
    "internal_layer_id": "internal_port_id",
}
"""The attributes that hold a layer's id, each with the one that holds the id of its port."""

_LINKS = {
    "body": ("port_map", "back_edges"),
    "then_body": ("then_port_map",),
    "else_body": ("else_port_map",),
}


class Row(NamedTuple):
    """Elements in file order, whose spans are worked out only when they are asked for."""

    size: int
    span: Callable[[int], Span]

    def touching(self, span: Span) -> range:
        first, last = (
            bisect_right(range(self.size), offset, key=lambda index: self.span(index).start)
            for offset in span
        )
        is_inside = first > 0 and span.start <= self.span(first - 1).end
        return range(first - is_inside, last)

    def at(self, offset: int) -> int | None:
        return next(iter(self.touching(Span(offset, offset))), None)


class Places:
    """Only layers with bodies are parsed for their positions, and each of them once."""

    def __init__(self, document: IrDocument) -> None:
        self._document = document
        self._owners: dict[int, Tag] = {}

    def layers(self, view: View) -> Row:
        """It lacks the layers that lowering made up, which follow the written ones."""
        if view.owner is None:
            return Row(len(self._document.scope.layers), self._document.layer_span)
        return _row(self._in_body(view, "layers/layer"))

    def edges(self, view: View) -> Row:
        if view.owner is None:
            count = len(self._document.scope.edges)
            return Row(count, lambda number: self._document.locate_edge((), number))
        return _row(self._in_body(view, "edges/edge"))

    def links(self, view: View) -> list[Tag]:
        """The port map's entries and the back edges, which name layers of this body."""
        if view.owner is None:
            return []
        owner = self.tag(view.owner)
        return [entry for group in _LINKS[view.body] for entry in owner.children(f"{group}/*")]

    def tag(self, layer: Layer) -> Tag:
        """The element of a layer that is written and readable."""
        if layer.view.owner is not None:
            return self._in_body(layer.view, "layers/layer")[layer.position]
        if layer.position not in self._owners:
            self._owners[layer.position] = self._document.layer_tag((), layer.position)
        return self._owners[layer.position]

    def descend(self, view: View, offset: int) -> tuple[View, Layer | None]:
        """The innermost layer at `offset`, and the scope that ids there belong to."""
        position = self.layers(view).at(offset)
        if position is None:
            return view, view.owner
        layer = view.layer(position)
        for body in bodies_of(layer):
            parts = (*self.tag(layer).children(body.body)[:1], *self.links(body))
            if any(holds(part.span, offset) for part in parts):
                return self.descend(body, offset)
        return view, layer

    def views_touching(self, view: View, span: Span) -> Iterator[View]:
        yield view
        for position in self.layers(view).touching(span):
            if view.graph.lowered[position].bodies:
                for body in bodies_of(view.layer(position)):
                    yield from self.views_touching(body, span)

    def _in_body(self, view: View, path: str) -> Sequence[Tag]:
        assert view.owner is not None
        body = self.tag(view.owner).child(view.body)
        return () if body is None else body.children(path)


def names_output(tag: StartTag, attribute: str) -> bool:
    """Whether the port that goes with this id is one of its layer's outputs."""
    return attribute == "from-layer" or tag.name == "output"


def body_for(group: str) -> str | None:
    """The body that the ids in a child of a layer belong to."""
    return next((body for body, links in _LINKS.items() if group in (body, *links)), None)


def _row(tags: Sequence[Tag]) -> Row:
    return Row(len(tags), lambda index: tags[index].span)
