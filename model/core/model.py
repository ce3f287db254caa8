"""A document with its weights and its analysed graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ..edit.edits import Edit
from ..inference.propagation import Inference
from ..ops import Op
from ..problems import Part
from ..text import Span
from .document import Document
from .graph import Graph, Layer, View
from .weights import Weights


class Model:
    """Immutable: an edit gives a new model, which reuses what the edit left alone."""

    def __init__(
        self, path: Path | None, document: Document, weights: Weights, previous: Model | None = None
    ) -> None:
        self.path = path
        self.document = document
        self.format = document.format
        self.weights = weights
        self.inference = Inference(document.dialect, weights)
        is_reusable = previous is not None and previous.inference == self.inference
        earlier = previous.graph if previous and is_reusable else None
        self.graph: Graph = self.inference.graph(document.scope, previous=earlier)
        self.top = View(self.graph)

    def edited(self, edits: Sequence[Edit]) -> Model:
        """The model as it would be after a fix. Nothing is written."""
        if not edits:
            return self
        patch = self.document.patch(edits, self.weights)
        document = self.document.patched(patch)
        return Model(self.path, document, self.weights.extended(patch.appended), self)

    @cached_property
    def views(self) -> list[View]:
        """The model's own scope, then every body."""
        return list(self.top.walk())

    def layers(self, kind: type[Op] | None = None) -> Iterator[Layer]:
        """The layers of every scope, or only those with a node of this kind."""
        return (layer for view in self.views for layer in view.layers(kind))

    @property
    def inputs(self) -> list[Layer]:
        return [self.top.layer(position) for position in self.graph.inputs]

    def find(self, key: str) -> Layer | None:
        """The layer with this `Layer.key`."""
        if (position := self.graph.wiring.position.get(key)) is not None:
            return self.top.layer(position)
        for view in self.views[1:]:
            prefix = f"{view.owner and view.owner.key}/{view.body}/"
            position = view.graph.wiring.position.get(key.removeprefix(prefix))
            if key.startswith(prefix) and position is not None:
                return view.layer(position)
        return None

    def tensor_names(self, layer: Layer, port: int) -> tuple[str, ...]:
        return self.document.dialect.tensor_names(layer.source, port)

    def locate(self, layer: Layer, part: Part | None = None) -> Span:
        return self.document.locate(layer.view.path, layer.position, part or Part())

    def layer_at(self, offset: int) -> Layer | None:
        found = self.document.layer_at(offset)
        if found is None:
            return None
        view, (path, position) = self.top, found
        for owner, name in path:
            layer = view.layer(owner)
            if name not in layer.lowered.bodies:
                return layer
            view = View(layer.lowered.bodies[name], layer, name)
        return view.layer(position)
