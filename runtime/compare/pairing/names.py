"""The names by which a side's tensors can be known on the other side."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import TypeAlias

from ....model.core.graph import Layer, Output
from ....model.core.model import Model
from ....model.ops.data.state import ReadValue
from ..sides import Side


class Basis(IntEnum):
    """Why two tensors are paired, from the surest reason down."""

    MAPPING = 0
    TENSOR_NAME = 1
    LAYER_NAME = 2
    FUSED_NAMES = 3
    MODULE = 4
    EQUAL_VALUES = 5
    CLOSEST_VALUES = 6
    OUTPUT_ORDER = 7

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


Aliases: TypeAlias = dict[str, Basis]


_NUMBERED = re.compile(r"\d+|[A-Z][A-Za-z\d]*_\d{2,}([/:._].*)?")


def is_numbered(name: str) -> bool:
    """Whether a converter made the name from a counter, which another conversion need not share."""
    return _NUMBERED.fullmatch(name) is not None


def aliases_of(side: Side, tensors: Iterable[Output]) -> dict[Output, Aliases]:
    model = side.model
    if model is None:
        # A module called "relu" need not be the tensor that an exporter has called so.
        modules = side.manifest.modules if side.manifest else {}
        return {
            tensor: {} if name in modules else {_plain(name): Basis.TENSOR_NAME}
            for tensor in tensors
            for name in [side.name(tensor)]
        }
    listed: dict[Output, list[tuple[str, Basis]]] = {}
    for tensor in tensors:
        layer = side.layer(tensor)
        names = [*_names(model, layer, tensor.port)]
        names += ((name, Basis.MAPPING) for name in side.mapping.names(layer, tensor.port))
        if not tensor.port:
            names += (
                (name, Basis.FUSED_NAMES) for name in model.document.fused_names(layer.position)
            )
        listed[tensor] = [(_plain(name), basis) for name, basis in names if name]
    # Layers that Caffe ran in place share a tensor's name, which then tells none of them apart.
    counts = Counter(
        entry for names in listed.values() for entry in set(names) if entry[1] is Basis.TENSOR_NAME
    )
    # The surest basis of a name comes last, and so stays.
    return {
        tensor: dict(sorted((e for e in names if counts[e] <= 1), key=lambda entry: -entry[1]))
        for tensor, names in listed.items()
    }


def shared_names(
    own: dict[Output, Aliases], other: dict[Output, Aliases]
) -> dict[Output, dict[Output, Basis]]:
    """For each own tensor, the other side's that have one of its names. Names match whole."""
    index: dict[str, list[tuple[Output, Basis]]] = {}
    for tensor, aliases in other.items():
        for name, basis in aliases.items():
            index.setdefault(name, []).append((tensor, basis))
    claims: dict[Output, dict[Output, Basis]] = {tensor: {} for tensor in own}
    for tensor, aliases in own.items():
        for name, basis in aliases.items():
            for match, other_basis in index.get(name, ()):
                both = (basis, other_basis)
                joint = Basis.MAPPING if Basis.MAPPING in both else max(both)
                claims[tensor][match] = min(joint, claims[tensor].get(match, joint))
    return claims


def _names(model: Model, layer: Layer, port: int) -> Iterator[tuple[str, Basis]]:
    yield f"{layer.name}:{port}", Basis.LAYER_NAME
    for name in model.tensor_names(layer, port):
        yield name, Basis.LAYER_NAME if name == layer.name else Basis.TENSOR_NAME
    if layer.node(ReadValue) and (variable := layer.source.attributes.get("variable_id")):
        yield f"variable {variable}", Basis.LAYER_NAME
    for consumer, index in layer.consumers(port):
        if not consumer.source.outputs:
            yield consumer.name, Basis.LAYER_NAME
            yield from ((name, Basis.TENSOR_NAME) for name in consumer.source.inputs[index].names)


def _plain(name: str) -> str:
    return name.removesuffix(":0")
