"""Go to definition and references for models in protobuf's text format."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property

from ...core.graph import Layer, View
from ...core.model import Model
from ...navigation import Navigator
from ...problems import Part
from ...text import Span
from .document import TextProtoDocument

_NAME = Part("header", "name")


class TextProtoNavigator(Navigator):
    def __init__(self, model: Model, document: TextProtoDocument) -> None:
        super().__init__(model)
        self._document = document

    def extent(self, layer: Layer) -> Span:
        origin = self._document.origin(layer.view.path, layer.position)
        if origin is None:
            return self._document.locate_header()
        start, end = origin.field.span
        end = len(origin.entry.text.rstrip()) if origin.entry.problem else end
        return Span(start, max(start, end)).shifted(self._document.start_of(origin.entry))

    def name_span(self, layer: Layer) -> Span:
        return self.model.locate(layer, _NAME)

    def written(self, view: View) -> Iterable[Layer]:
        return (layer for _, layer in self._by_start if layer.view == view)

    def layers_in(self, span: Span) -> Iterable[Layer]:
        first = bisect_left(self._by_start, span.start, key=lambda each: each[0])
        last = bisect_right(self._by_start, span.end, key=lambda each: each[0])
        return (layer for _, layer in self._by_start[first:last])

    def input_span(self, layer: Layer, index: int) -> Span | None:
        span = self.model.locate(layer, Part("input", layer.source.inputs[index].id))
        # What is not written is located at the layer's name.
        return None if span == self.name_span(layer) else span

    def blocks(self, *, is_detailed: bool) -> Iterator[Span]:
        for entry in self._document.entries:
            is_open = is_detailed or entry.field.name == "library"
            for top in entry.root.children:
                for field in top.walk() if is_open else [top]:
                    if field.raw is None:
                        yield field.span.shifted(self._document.start_of(entry))

    def shape_anchor(self, layer: Layer) -> int:
        return self.name_span(layer).end

    @cached_property
    def _by_start(self) -> list[tuple[int, Layer]]:
        """Of the layers that were made of the same text, the first stands for it."""
        found: dict[int, Layer] = {}
        for layer in self.model.layers():
            if origin := self._document.origin(layer.view.path, layer.position):
                start = self._document.start_of(origin.entry) + origin.field.span.start
                found.setdefault(start, layer)
        return sorted(found.items())
