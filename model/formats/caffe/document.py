"""A .prototxt as layers and edges, and the place in the text of each."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Self

from ...core.source import LayerPath
from ...core.weights import Weights
from ...edit.edits import Edit, Patch
from ...problems import Part
from ..textproto import Editor, Entry, Field, Origin, TextProtoDocument
from .caffemodel import CaffeModel
from .connections import connect, with_new_attributes
from .dialect import CaffeDialect
from .format import CAFFE
from .layers import WrittenLayer, blocks, field_path, read_inputs, read_layer
from .patching import patch
from .phases import for_inference


class CaffeDocument(TextProtoDocument):
    siblings = ("layer", "layers")
    format = CAFFE
    dialect = CaffeDialect()
    description = "Caffe"

    def interpret(self, earlier: Self | None) -> None:
        known = earlier._read if earlier else {}
        self._read: dict[Entry, list[WrittenLayer]] = {
            entry: known.get(entry) or read_layer(entry)
            for entry in self.entries
            if entry.field.name in self.siblings and entry.field.raw is None
        }
        inputs = read_inputs([entry for entry in self.entries if entry not in self._read])
        self.written = for_inference([*inputs, *chain.from_iterable(self._read.values())])
        self.is_recognized = bool(self.written)
        scope = None
        if earlier and earlier.is_intact and self.is_intact:
            scope = with_new_attributes(earlier.scope, earlier.written, self.written)
        old_layers = earlier.scope.layers if earlier else ()
        self.scope = scope or connect(self.written, old_layers, self.is_intact)

    def open_weights(self, path: Path | None) -> Weights:
        return CaffeModel.beside(path)

    def fits(self, weights: Weights) -> bool:
        saved = CaffeModel.of(weights).index.layers
        return any(layer.name in saved for layer in self.scope.layers)

    def origin(self, path: LayerPath, position: int) -> Origin:
        return self.written[position].origin

    def part_field(self, path: LayerPath, position: int, part: Part) -> Field | None:
        written = self.written[position]
        layer = written.origin.field
        if part.kind in ("input", "output") and part.name.isdecimal():
            fields = layer.all("bottom" if part.kind == "input" else "top")
            return next(iter(fields[int(part.name) :]), None)
        if part.kind == "attribute" and (own := blocks(layer, written.type)):
            return own[0].first(part.name) or own[0].first(field_path(part.name)) or own[0]
        named = layer.first(part.name) if part.kind == "header" else None
        return named or layer.first("name")

    def patch(self, edits: Sequence[Edit], weights: Weights) -> Patch:
        return patch(Editor(self), self.written, edits)
