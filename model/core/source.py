"""Layers and edges as the user's file states them, in terms common to every format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..problems import Problem
from ..text import Span
from .tensor import TensorInfo


class Port(NamedTuple):
    id: str
    declared: TensorInfo = TensorInfo()
    names: tuple[str, ...] = ()
    layout: str | None = None
    """The meaning of the axes, such as "[N,C,H,W]", where the file gives it."""


class Blob(NamedTuple):
    """A range of bytes in the weights file."""

    offset: int
    size: int
    dtype: str | None


class Edge(NamedTuple):
    from_layer: str
    from_port: str
    to_layer: str
    to_port: str


class Record(NamedTuple):
    """An entry of a list inside a layer, such as a port map or the crops of a legacy Crop."""

    tag: str
    attributes: Mapping[str, str]


@dataclass
class Scope:
    """The layers and edges of a model or of a loop's body. Each scope has its own ids."""

    layers: Sequence[SourceLayer] = ()
    edges: Sequence[Edge] = ()

    @cached_property
    def positions(self) -> dict[str, int]:
        """The first layer with each id."""
        return {layer.id: at for at, layer in reversed(list(enumerate(self.layers)))}

    def edges_into(self, position: int, port: str) -> list[int]:
        """The positions of the edges that lead to an input port of a layer."""
        return self._edges_by_end.get((self.layers[position].id, port), [])

    @cached_property
    def _edges_by_end(self) -> dict[tuple[str, ...], list[int]]:
        found: dict[tuple[str, ...], list[int]] = {}
        for at, edge in enumerate(self.edges):
            found.setdefault(edge[2:], []).append(at)
        return found


@dataclass(slots=True)
class SourceLayer:
    """Never changed once read: analysis reuses its results for as long as the object lives."""

    id: str
    name: str
    type: str
    version: str | None = None
    precision: str | None = None
    """The element type that a legacy layer declares for itself."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    blobs: Mapping[str, Blob] = field(default_factory=dict)
    bodies: Mapping[str, Scope] = field(default_factory=dict)
    records: Mapping[str, tuple[Record, ...]] = field(default_factory=dict)
    """The children of the layer's other elements, by that element's tag."""
    read_problems: tuple[Problem, ...] = field(default=(), compare=False)
    """Ids, dims and offsets that could not be read."""
    native: object = field(default=None, compare=False)
    """The format's own object for the layer, such as a protobuf node."""
    pattern: object = field(default=None, compare=False)
    """Shared by the layers that differ only in their ids, names and offsets."""
    is_unreadable: bool = False
    """A stand-in for broken text: only its id, name and type may be known."""
    is_precise: bool = False
    """Whether the file asks that the layer stay in f32 on a 16-bit device."""


class SyntaxProblem(NamedTuple):
    span: Span
    message: str
    is_in_layer: bool = False
    is_tolerated: bool = False
    """Whether the engine's own parser accepts the text all the same."""


LayerPath = tuple[tuple[int, str], ...]
"""The way to a nested scope: each step is a layer's position and the name of one of its bodies."""
