"""What every legacy layer type defines: its attributes, and the core ops that it stands for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from ....core.attributes import Attributed
from ....core.dims import Dim, OpenDim
from ....core.dtypes import ELEMENT_TYPES, is_float
from ....core.graph import Value
from ....core.source import Blob
from ....discovery import import_all
from ....inference.builder import Builder
from ....problems import BlobProblem, Part, PortProblem, Problem, Undecided


class LegacyLayer(Attributed):
    """Annotated fields are the attributes. The parameters of `lower` after `b` are the inputs.

    A lowering never writes the batch into a constant, so that its nodes work for any batch.
    """

    def lower(self, b: Builder, *inputs: Any, **unused: Any) -> Value | Sequence[Value]:
        raise NotImplementedError


_Definition = TypeVar("_Definition", bound=type[LegacyLayer])
_TYPES: dict[str, tuple[str, type[LegacyLayer]]] = {}


def layer_type(*names: str) -> Callable[[_Definition], _Definition]:
    def decorate(definition: _Definition) -> _Definition:
        _TYPES.update({name.lower(): (name, definition) for name in names})
        return definition

    return decorate


@cache
def all_layer_types() -> dict[str, tuple[str, type[LegacyLayer]]]:
    """The usual spelling and the definition of each type, by its lower-case name."""
    import_all(__package__)
    return _TYPES


def required_blob(b: Builder, name: str) -> Blob:
    if name not in b.layer.blobs:
        raise BlobProblem(f"expected a <{name}> blob, found none", part=Part("blob", name))
    return b.layer.blobs[name]


def blob(b: Builder, name: str, shape: Sequence[Dim]) -> Value:
    """One of the layer's blobs. Floats become f32, in which the old CPU engine computed."""
    stored = required_blob(b, name)
    sizes = [dim for dim in shape if not isinstance(dim, OpenDim)]
    # Q78, a 16-bit fixed-point format, is the one precision without an element type.
    is_fixed_point = stored.dtype is None and stored.size == 2 * math.prod(sizes)
    if len(sizes) < len(shape) or is_fixed_point:
        raise Undecided
    value = b.stored(stored, sizes, Part("blob", name), exact=True)
    return b.cast(value, "f32") if is_float(value.dtype) else value


def blob_length(b: Builder, name: str) -> int | None:
    """How many elements a blob holds; None if it is absent or holds no whole number of them."""
    stored = b.layer.blobs.get(name)
    if stored is None:
        return None
    count, rest = divmod(stored.size * 8, ELEMENT_TYPES[stored.dtype or "f32"].bits or 8)
    return None if rest else count


def declared_shape(b: Builder, port: int = 0) -> tuple[int, ...] | None:
    """An output's dims, to choose between readings that the engine would both have obeyed."""
    outputs = b.layer.outputs
    return outputs[port].declared.static_shape if port < len(outputs) else None


def assumed_shape(b: Builder, port: int = 0) -> tuple[int, ...]:
    """An output's dims, where nothing else in the layer gives its size."""
    if not b.layer.outputs:
        raise PortProblem("expected an output port, found none")
    shape = b.declared(port).static_shape
    if shape is None:
        raise Undecided
    return shape


@contextmanager
def blaming(attribute: str) -> Iterator[None]:
    """Points the problems of the nodes added inside at one of the layer's own attributes."""
    try:
        yield
    except Problem as problem:
        problem.part, problem.input = Part("attribute", attribute), None
        raise
