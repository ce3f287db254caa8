"""Joins the layers of a .prototxt. A bottom is fed by the last layer before it with that top."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from operator import attrgetter

from ...core.source import Edge, Port, Scope, SourceLayer
from ...core.tensor import TensorInfo
from ...inference.changes import changed_positions
from ...limits import PORTS
from ...problems import AttributeProblem, Part, Problem
from .layers import WrittenLayer
from .lowering.blobs import OWNER

_FLOATS = TensorInfo("f32")
_MAX_SUGGESTIONS = 20
_MAX_CANDIDATES = 500
"""A misspelt bottom is compared with this many of the latest tops."""

_Names = tuple[tuple[str, ...], ...]
"""The tensor names of each output of a layer."""
_head = attrgetter("name", "type", "version", "bottoms", "tops", "blob_names")


def connect(
    written: Sequence[WrittenLayer], earlier: Sequence[SourceLayer], is_intact: bool
) -> Scope:
    """Keeps the unchanged layers of `earlier`. Unless the text is intact, a top may be hidden."""
    old_layers = {layer.id: layer for layer in earlier}
    tops = _Tops()
    layers: list[SourceLayer] = []
    edges: list[Edge] = []
    for layer_id, layer, names in zip(
        _unique_ids(written), _with_owners(written), _tensor_names(written)
    ):
        PORTS.enforce(max(len(layer.bottoms), len(layer.tops)), layer.name)
        read_problems = layer.read_problems + (tops.read_problems(layer) if is_intact else ())
        edges += tops.edges_to(layer_id, layer)
        tops.add(layer_id, layer)
        layers.append(
            _source_layer(layer_id, layer, names, read_problems, old_layers.get(layer_id))
        )
    return Scope(layers, edges)


def with_new_attributes(
    scope: Scope, before: Sequence[WrittenLayer], after: Sequence[WrittenLayer]
) -> Scope | None:
    """What `connect` would give, if an edit has changed nothing but attributes. Else None."""
    if len(before) != len(after):
        return None
    layers = list(scope.layers)
    for at in changed_positions(before, after):
        old, new = before[at], after[at]
        if (
            _head(old) != _head(new)
            or layers[at].read_problems
            or new.read_problems
            or new.blob_names
        ):
            return None
        if old.attributes != new.attributes:
            layers[at] = replace(layers[at], attributes=new.attributes)
    return Scope(layers, scope.edges)


class _Tops:
    """The tops so far, each with the id and the port of the layer that wrote it last."""

    def __init__(self) -> None:
        self._writers: dict[str, tuple[str, str]] = {}
        self._suggestions = 0

    def add(self, layer_id: str, layer: WrittenLayer) -> None:
        for port, top in enumerate(layer.tops):
            self._writers[top] = layer_id, str(port)

    def edges_to(self, layer_id: str, layer: WrittenLayer) -> Iterator[Edge]:
        for port, bottom in enumerate(layer.bottoms):
            if writer := self._writers.get(bottom):
                yield Edge(*writer, layer_id, str(port))

    def read_problems(self, layer: WrittenLayer) -> tuple[Problem, ...]:
        """The first bottom that nothing gives, or else the first top that is taken."""
        for port, bottom in enumerate(layer.bottoms):
            if bottom not in self._writers:
                message = f"its bottom '{bottom}' is the top of no layer before it"
                part = Part("input", str(port))
                return (AttributeProblem(message, part=part, advice=self._advice(bottom)),)
        in_place = set(layer.bottoms)
        for port, top in enumerate(layer.tops):
            if top in self._writers and top not in in_place:
                message = f"its top '{top}' is already the top of '{self._writers[top][0]}'"
                advice = "Rename it: only a layer that works in place may repeat a top."
                return (AttributeProblem(message, part=Part("output", str(port)), advice=advice),)
        return ()

    def _advice(self, bottom: str) -> str:
        self._suggestions += 1
        if self._suggestions <= _MAX_SUGGESTIONS:
            latest = islice(reversed(self._writers), _MAX_CANDIDATES)
            if close := get_close_matches(bottom[:100], latest, 1):
                return f"Did you mean '{close[0]}'?"
        return "Add or move that layer."


def _source_layer(
    layer_id: str,
    layer: WrittenLayer,
    names: _Names,
    read_problems: tuple[Problem, ...],
    old: SourceLayer | None,
) -> SourceLayer:
    new = SourceLayer(
        layer_id,
        layer.name,
        layer.type,
        layer.version,
        attributes=layer.attributes,
        inputs=tuple(Port(str(port), _FLOATS) for port in range(len(layer.bottoms))),
        outputs=tuple(Port(str(port), _FLOATS, own) for port, own in enumerate(names)),
        read_problems=read_problems,
        is_unreadable=layer.origin.entry.problem is not None,
    )
    return old if old and old == new and not (old.read_problems or read_problems) else new


def _unique_ids(layers: Sequence[WrittenLayer]) -> Iterator[str]:
    """A layer's name, which stays the same across edits, numbered where it repeats."""
    taken: set[str] = set()
    counts: dict[str, int] = {}
    for layer in layers:
        layer_id = name = layer.name or layer.type or "layer"
        while layer_id in taken:
            counts[name] = counts.get(name, 1) + 1
            layer_id = f"{name} #{counts[name]}"
        taken.add(layer_id)
        yield layer_id


def _with_owners(layers: Sequence[WrittenLayer]) -> Iterator[WrittenLayer]:
    """Layers that give their blobs the same names share those of the first."""
    owners: dict[tuple[str, ...], WrittenLayer] = {}
    for layer in layers:
        owner = owners.setdefault(layer.blob_names, layer) if layer.blob_names else layer
        if owner is layer:
            yield layer
        else:
            yield layer._replace(attributes=layer.attributes | {OWNER: owner.name})


def _tensor_names(layers: Sequence[WrittenLayer]) -> Iterator[_Names]:
    """Several layers may write one top in place, but only one output can go by its name.

    That is an Input's, that of the layer of the same name, or else the last. The only output of
    a layer also goes by the layer's name, if no top has that.
    """
    bearers: dict[str, WrittenLayer] = {}
    for layer in layers:
        for top in layer.tops:
            bearer = bearers.get(top)
            if bearer is None or (bearer.name != top and bearer.type != "Input"):
                bearers[top] = layer
    for layer in layers:
        has_own = len(layer.tops) == 1 and layer.name and layer.name not in bearers
        own = (layer.name,) if has_own else ()
        yield tuple((top, *own) if bearers[top] is layer else own for top in layer.tops)
