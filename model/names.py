"""Finds layers and tensors by the names that users and converters know them by."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .core.graph import Layer, Output
from .core.model import Model
from .problems import IrlensError

_MAX_LISTED = 3


@dataclass
class NameMapping:
    by_layer: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """The framework's names, by the name of the IR's layer and the id of its port."""
    note: str | None = None
    """Tells the user what could not be used."""

    def names(self, layer: Layer, port: int) -> list[str]:
        by_port, outputs = self.by_layer.get(layer.name, {}), layer.source.outputs
        if len(outputs) == 1:
            return [name for names in by_port.values() for name in names]
        return by_port.get(outputs[port].id, [])


def recorded_name(layer: Layer, port: int) -> str:
    """The key of an output in the file that `run --save` writes."""
    return f"{layer.name}:{port}" if port else layer.name


def listed(labels: Sequence[str]) -> str:
    shown, more = ", ".join(labels[:_MAX_LISTED]), len(labels) - _MAX_LISTED
    return f"{shown} and {more} more" if more > 0 else shown


def find_layer(model: Model, name: str) -> Layer | None:
    """The first layer of this name outside the bodies."""
    return next((layer for layer in model.top.layers() if layer.name == name), None)


def find_outputs(model: Model, name: str) -> list[Output]:
    """The outputs of the layer called `name`, or the one tensor that has this name."""
    if layer := find_layer(model, name):
        fed = [source for source in model.graph.sources[layer.position] if source]
        return [Output(layer.position, port) for port in range(len(layer.source.outputs))] or fed
    for layer in model.top.layers():
        for port in range(len(layer.source.outputs)):
            if name in model.tensor_names(layer, port):
                return [Output(layer.position, port)]
        for port, source in zip(layer.source.inputs, model.graph.sources[layer.position]):
            if source and name in port.names:
                return [source]
    if any(layer.name == name for layer in model.layers()):
        raise IrlensError(f"'{name}' is inside a body; name the layer that holds the body instead")
    raise IrlensError(f"the model has no layer or tensor called '{name}'")
