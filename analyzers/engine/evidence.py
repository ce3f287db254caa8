"""Keeps the result of a run, a comparison or a load, and tells what edits have outdated."""

from __future__ import annotations

from typing import Generic, TypeVar

from ...model.core.graph import Graph, Layer
from ...model.core.model import Model

_Result = TypeVar("_Result")


class Evidence(Generic[_Result]):
    def __init__(self, model: Model, result: _Result, description: str = "") -> None:
        self.result = result
        self.description = description
        """What ran, and on which inputs."""
        self.outdated_by: str | None = None
        """What has changed besides the model, as a clause. It outdates every layer."""
        self._model = model
        self._compared: tuple[Model, set[int]] = (model, set())

    def current_layer(self, model: Model, key: str) -> Layer | None:
        """The layer with this `Layer.key`, unless it is gone or the result is outdated for it."""
        layer = model.find(key)
        return None if layer is None or self.is_outdated(layer, model) else layer

    def is_current(self, model: Model) -> bool:
        """For what concerns no one layer: whether the outputs are those of the run."""
        outputs = model.graph.outputs
        is_same = len(outputs) == len(self._model.graph.outputs)
        return is_same and not any(
            self.is_outdated(model.top.layer(o.layer), model) for o in outputs
        )

    def is_unchanged(self, model: Model) -> bool:
        """For an engine's verdict, which can rest on any character of the file."""
        then = self._model
        is_same = model.weights == then.weights and model.document.content == then.document.content
        return is_same and not self.outdated_by

    @property
    def change(self) -> str:
        """What has outdated it, as a clause, given that something has."""
        return self.outdated_by or "the model has changed"

    def why_outdated(self, model: Model) -> str | None:
        """None while the result holds for every layer."""
        return self.change if self.outdated_by or self._changed_in(model) else None

    def is_outdated(self, layer: Layer, model: Model) -> bool:
        """Whether the layer, or one before it, computes something else than in the run."""
        return bool(self.outdated_by) or layer.outermost.position in self._changed_in(model)

    def _changed_in(self, model: Model) -> set[int]:
        # The editor's thread and the one that analyses may ask about different models.
        if (compared := self._compared)[0] is not model:
            compared = self._compared = model, self._changed(model)
        return compared[1]

    def _changed(self, model: Model) -> set[int]:
        then, now = self._model.graph, model.graph
        if model.weights.path and model.weights != self._model.weights:
            return set(now.wiring.order)
        changed: set[int] = set()
        for position in now.wiring.order:
            old = then.wiring.position.get(now.wiring.ids[position])
            sources = now.sources[position]
            if (
                old is None
                or _work(now, position) != _work(then, old)
                or any(source is None or source.layer in changed for source in sources)
            ):
                changed.add(position)
        return changed


def _work(graph: Graph, position: int) -> object:
    """What decides a layer's values. Its name and its declared dims do not."""
    lowered = graph.lowered[position]
    fed = [
        source and (graph.wiring.ids[source.layer], source.port)
        for source in graph.sources[position]
    ]
    return (
        fed,
        lowered.source.is_precise,
        lowered.source if lowered.bodies else [node.op for node in lowered.nodes],
    )
