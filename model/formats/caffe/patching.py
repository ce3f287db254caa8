"""Turns edits into the least change of a .prototxt."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.dims import OpenDim, format_shape
from ...core.graph import Layer
from ...edit.edits import (
    Bypass,
    DeclareDims,
    Edit,
    Existing,
    Feed,
    Patch,
    RemoveAttribute,
    SetAttribute,
    SetInputShape,
    SetReshapeTarget,
    SetType,
)
from ...problems import IrlensError
from ..textproto import Editor, quote
from .layers import WrittenLayer, field_path
from .lowering.base import TYPES
from .lowering.catalog import OLD_SYNTAX, OLD_TYPES


def patch(editor: Editor, written: Sequence[WrittenLayer], edits: Sequence[Edit]) -> Patch:
    patcher = _Patcher(editor, written, {edit.layer for edit in edits if isinstance(edit, Bypass)})
    for edit in edits:
        patcher.apply(edit)
    return Patch(list(dict.fromkeys(editor.edits)))


class _Patcher:
    def __init__(
        self, editor: Editor, written: Sequence[WrittenLayer], removed: set[Layer]
    ) -> None:
        self._editor = editor
        self._written = written
        self._removed = removed

    def apply(self, edit: Edit) -> None:
        layer = edit.layer
        if layer in self._removed and not isinstance(edit, Bypass):
            return
        match edit:
            case SetType(_, kind):
                self._set_type(layer, kind)
            case SetAttribute(_, "shape", value) if layer.source.type == "Input":
                self._set_input_shape(layer, value.split(","))
            case SetAttribute(_, name, value):
                self._set(layer, name, value.split(",") if value else [])
            case RemoveAttribute(_, name):
                self._set(layer, name, [])
            case SetInputShape(_, dims) if any(isinstance(dim, OpenDim) for dim in dims):
                raise IrlensError(
                    f"cannot give {layer.label} the shape {format_shape(dims)}: a Caffe file has "
                    "no open dims. Give a number; a program can still reshape the input"
                )
            case SetInputShape(_, dims):
                self._set_input_shape(layer, [str(dim) for dim in dims])
            case SetReshapeTarget(_, target, _) if layer.source.type == "Reshape":
                self._set(layer, "shape", [str(size) for size in target])
                self._set(layer, "axis", [])
                self._set(layer, "num_axes", [])
            case Bypass():
                self._bypass(layer)
            case Feed(_, port, Existing(producer, output)):
                self._feed(layer, port, producer, output)
            case DeclareDims():
                pass
            case _:
                raise IrlensError(
                    f"cannot change {layer.label}: the fix needs layers or weights that irlens "
                    "cannot write in a Caffe network. Edit it by hand, or fix the converted IR"
                )

    def _bypass(self, layer: Layer) -> None:
        producer, output = _first_source(layer)
        if not layer.consumers() and len(producer.consumers(output)) > 1:
            raise IrlensError(f"cannot remove {layer.label}: the network would lose an output")
        self._editor.remove(*self._written[layer.position].origin)
        for consumer, port in layer.consumers():
            if consumer not in self._removed:
                self._feed(consumer, port, layer, 0)

    def _set_type(self, layer: Layer, kind: str) -> None:
        old_names = {new: old for old, new in OLD_TYPES.items()}
        raw = old_names.get(kind, kind) if layer.source.version == OLD_SYNTAX else quote(kind)
        self._editor.set_values(*self._written[layer.position].origin, "type", [raw])

    def _set(self, layer: Layer, name: str, values: Sequence[str]) -> None:
        if layer.source.type not in TYPES:
            raise IrlensError(f"cannot set '{name}' of {layer.label}: its type is not known")
        path = f"{TYPES[layer.source.type].block}.{field_path(name)}"
        self._editor.set_values(*self._written[layer.position].origin, path, values)

    def _set_input_shape(self, layer: Layer, dims: Sequence[str]) -> None:
        written = self._written[layer.position]
        others = (each for each in self._written if each is not written)
        if written.dims and any(each.dims is written.dims for each in others):
            raise IrlensError(f"cannot change {layer.label} alone: other inputs share its shape")
        if len(dims) == len(written.dims):
            for (entry, field), dim in zip(written.dims, dims):
                self._editor.set_value(entry, field, dim)
        elif len(written.origin.field.all("top")) == 1:
            self._set(layer, "shape", dims)
        else:
            raise IrlensError(f"cannot change the number of dims of {layer.label}; edit it by hand")

    def _feed(self, layer: Layer, port: int, producer: Layer, output: int) -> None:
        while producer in self._removed:
            producer, output = _first_source(producer)
        top = self._written[producer.position].tops[output]
        between = map(layer.view.layer, range(producer.position + 1, layer.position))
        kept = (self._written[each.position] for each in between if each not in self._removed)
        if producer.position >= layer.position or any(top in each.tops for each in kept):
            raise IrlensError(f"cannot feed {layer.label}: there, '{top}' names another tensor")
        entry, field = self._written[layer.position].origin
        bottom = field.all("bottom")[port]
        feeder = layer.producers[port]
        is_in_place = bottom.value in self._written[layer.position].tops
        if bottom.value != top and is_in_place and feeder not in self._removed:
            raise IrlensError(f"cannot feed {layer.label}: it works in place on '{bottom.value}'")
        if bottom.value != top:
            self._editor.set_value(entry, bottom, quote(top))


def _first_source(layer: Layer) -> tuple[Layer, int]:
    source = next(iter(layer.view.graph.sources[layer.position]), None)
    if source is None:
        raise IrlensError(f"cannot remove {layer.label}: nothing feeds it")
    return layer.view.layer(source.layer), source.port
