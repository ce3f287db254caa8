"""Go to definition and references in the text view of a binary model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..core.graph import Layer, View
from ..core.model import Model
from ..navigation import Navigator, bodies_of
from ..text import Span, printable
from .listing import input_labels


class ListingNavigator(Navigator):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._input_spans: dict[Layer, list[Span]] = {}

    def extent(self, layer: Layer) -> Span:
        line = self.model.locate(layer)
        last = (body.layer(len(body.graph.lowered) - 1) for body in bodies_of(layer))
        ends = (self.extent(inner).end for inner in last if inner.position >= 0)
        return Span(line.start, max([line.end, *ends]))

    def name_span(self, layer: Layer) -> Span:
        start, end = self.model.locate(layer)
        return Span(start, min(start + len(printable(layer.name)), end))

    def written(self, view: View) -> Iterable[Layer]:
        return view.layers()

    def layers_in(self, span: Span) -> Iterable[Layer]:
        text = self.model.document.text
        lines = range(text.position(span.start)[0], text.position(span.end)[0] + 1)
        return filter(None, (self.layer_at(text.line_span(line).start) for line in lines))

    def input_span(self, layer: Layer, index: int) -> Span:
        if layer not in self._input_spans:
            self._input_spans[layer] = list(self._find_inputs(layer))
        return self._input_spans[layer][index]

    def blocks(self, *, is_detailed: bool) -> Iterable[Span]:
        owners = dict.fromkeys(view.owner for view in self.model.views)
        return (self.extent(owner) for owner in owners if owner)

    def _find_inputs(self, layer: Layer) -> Iterator[Span]:
        start = self.content.find("(", self.name_span(layer).end) + 1
        for label in map(printable, input_labels(layer)):
            yield Span(start, start + len(label))
            start += len(label) + len(", ")
