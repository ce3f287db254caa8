"""The interface for go to definition, references, rename and completion."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from .core.attributes import Field
from .core.graph import Layer, View
from .core.model import Model
from .problems import IrlensError, Part
from .text import Span, TextEdit

_RENAMES_IR_ONLY = "irlens renames layers in IR only: elsewhere, stored weights go by the names"


class Mention(NamedTuple):
    """Text that stands for a layer, or for one of its ports."""

    span: Span
    layer: Layer
    part: Part | None = None


class End(NamedTuple):
    layer: Layer
    port: int | None
    """The port's position; None if the layer lacks it."""


class Connection(NamedTuple):
    """An edge. An end is None if it names no layer."""

    span: Span
    producer: End | None
    consumer: End | None


class Attribute(NamedTuple):
    span: Span
    owner: str
    """The type of its layer."""
    field: Field


class Suggestion(NamedTuple):
    kind: Literal["type", "attribute", "value", "layer"]
    text: str
    detail: str = ""


class Completion(NamedTuple):
    span: Span
    """What a suggestion replaces."""
    suggestions: Sequence[Suggestion]
    is_partial: bool = False
    """Whether more typing can bring up other suggestions."""
    suffix: str = ""
    """What has to follow a suggestion: a missing quote, or the empty value of an attribute."""


class Navigator(ABC):
    """Serves one state of the text. The defaults suit formats that name each input in its layer."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.content = model.document.text.content

    @abstractmethod
    def extent(self, layer: Layer) -> Span:
        """All the text of a layer, with its bodies."""

    @abstractmethod
    def name_span(self, layer: Layer) -> Span: ...

    @abstractmethod
    def written(self, view: View) -> Iterable[Layer]:
        """The layers of a scope that have text of their own, in its order."""

    @abstractmethod
    def layers_in(self, span: Span) -> Iterable[Layer]:
        """The written layers of any scope that start in `span`."""

    @abstractmethod
    def input_span(self, layer: Layer, index: int) -> Span | None: ...

    @abstractmethod
    def blocks(self, *, is_detailed: bool) -> Iterable[Span]:
        """What can be folded, outer blocks first. Details are the blocks inside layers."""

    def shape_anchor(self, layer: Layer) -> int | None:
        """Where a note on the layer's outputs reads best; None if the text shows them already."""
        return None

    def layer_at(self, offset: int) -> Layer | None:
        return self.model.layer_at(offset)

    def connection_at(self, offset: int) -> Connection | None:
        layer = self.layer_at(offset)
        for index, source in enumerate(layer.view.graph.sources[layer.position] if layer else ()):
            if layer and (span := self.input_span(layer, index)) and holds(span, offset):
                producer = source and End(layer.view.layer(source.layer), source.port)
                return Connection(span, producer, End(layer, index))
        return None

    def mention_at(self, offset: int) -> Mention | None:
        connection = self.connection_at(offset)
        if connection is None or connection.producer is None:
            return None
        return Mention(connection.span, connection.producer.layer)

    def mentions(self, layer: Layer) -> Iterable[Span]:
        """Wherever other text refers to the layer."""
        spans = (self.input_span(consumer, index) for consumer, index in layer.consumers())
        return sorted(set(filter(None, spans)))

    def numbered_in(self, span: Span) -> Iterator[Mention]:
        """The mentions in `span` that give only a number, and so need a name beside them."""
        return iter(())

    def attribute_at(self, offset: int) -> Attribute | None:
        return None

    def complete(self, offset: int) -> Completion | None:
        return None

    def renamed_at(self, offset: int) -> tuple[Span, str]:
        """The name or id that a rename at `offset` would change. Raises `IrlensError`."""
        raise IrlensError(_RENAMES_IR_ONLY)

    def rename(self, offset: int, new: str) -> list[TextEdit]:
        raise IrlensError(_RENAMES_IR_ONLY)


def bodies_of(layer: Layer) -> list[View]:
    return [View(graph, layer, name) for name, graph in layer.lowered.bodies.items()]


def holds(span: Span, offset: int) -> bool:
    """A cursor just after a word is still on it."""
    return span.start <= offset <= span.end
