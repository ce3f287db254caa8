"""Turns edits of layers into the least change of IR text."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

import numpy as np

from ....core.attributes import format_attribute
from ....core.dims import OpenDim, Shape
from ....core.dtypes import Array, dtype_of, is_float, storage_type
from ....core.graph import Layer, View
from ....core.weights import Weights
from ....edit import edits as edit_kinds
from ....edit.edits import Edit, Feed, Patch, Term
from ....edit.rewiring import Rewiring
from ....problems import IrlensError
from ....text import TextEdit
from ..syntax import markup
from ..syntax.locate import data_tag, port_tag, rt_info_entry
from ..syntax.markup import Tag
from ..syntax.ports import dim_text, join_names
from .additions import Additions
from .tag_editor import TagEditor
from .weights_appender import WeightsAppender

if TYPE_CHECKING:
    from ..document import IrDocument

_PLAIN_DIM = re.compile(r"<dim>(-?\d+)</dim>")
_UNUSUAL = re.compile(r"<[!?]|</output>.*<input", re.DOTALL)


class Patcher:
    """Edges are settled last, when it is known which layers go and which are new."""

    def __init__(self, document: IrDocument, weights: Weights) -> None:
        self._document = document
        self._editor = TagEditor(document.text.content)
        self._appender = WeightsAppender(document.scope, weights)
        self._edits: dict[Layer, list[TextEdit]] = {}
        self._dims: dict[tuple[Layer, bool, int], Shape] = {}
        self._links: list[Edit] = []
        self._dim_spans: dict[Layer, list[list[tuple[int, int]]]] = {}
        self._tags: dict[Layer, Tag] = {}

    def patch(self, edits: Sequence[Edit]) -> Patch:
        for edit in edits:
            self._take(edit)
        return Patch(sorted(self._settle(), key=lambda edit: edit[:2]), self._appender.data)

    def _take(self, edit: Edit) -> None:
        layer = edit.layer
        match edit:
            case edit_kinds.SetType():
                self._set(layer, self._tag(layer), {"type": edit.type})
            case edit_kinds.SetVersion():
                self._set(layer, self._tag(layer), {"version": edit.version})
            case edit_kinds.SetAttribute():
                self._set_attributes(layer, {edit.name: edit.value})
            case edit_kinds.RemoveAttribute():
                self._remove_attribute(layer, edit.name)
            case edit_kinds.SetBlob():
                self._set_blob(layer, edit.name, edit.contents)
            case edit_kinds.DeclareDims():
                self._dims[layer, edit.is_output, edit.port] = edit.dims
            case edit_kinds.SetInputShape():
                self._set_input_shape(layer, edit.dims)
            case edit_kinds.SetReshapeTarget():
                self._set_reshape_target(layer, edit.target)
            case edit_kinds.SetAxes():
                self._feed(layer, 1, np.array(edit.axes, np.int64))
            case edit_kinds.MarkPrecise():
                self._mark_precise(layer)
            case Feed():
                self._feed(layer, edit.input, edit.term)
            case edit_kinds.Bypass() | edit_kinds.Replace():
                self._links.append(edit)

    def _tag(self, layer: Layer) -> Tag:
        if layer not in self._tags:
            self._tags[layer] = self._document.layer_tag(layer.view.path, layer.position)
        return self._tags[layer]

    def _edge_tag(self, view: View, number: int) -> Tag:
        return markup.outline(self._editor.text, *self._document.locate_edge(view.path, number))

    def _incoming(self, layer: Layer, index: int) -> Tag:
        graph, port = layer.view.graph, layer.source.inputs[index].id
        if port not in graph.wiring.links[layer.position]:
            raise IrlensError(f"{layer.label} has an input without an edge; connect it first")
        return self._edge_tag(layer.view, graph.scope.edges_into(layer.position, port)[0])

    def _add(self, layer: Layer, *edits: TextEdit) -> None:
        self._edits.setdefault(layer, []).extend(edits)

    def _set(self, layer: Layer, tag: Tag, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            self._add(layer, *self._editor.set_attribute(tag, name, value))

    def _set_attributes(self, layer: Layer, values: Mapping[str, str]) -> None:
        tag = self._tag(layer)
        data = data_tag(tag, self._document.is_legacy)
        if data is None:
            self._add(layer, self._editor.insert_first(tag, Element("data", dict(values))))
        else:
            self._set(layer, data, values)

    def _remove_attribute(self, layer: Layer, name: str) -> None:
        data = data_tag(self._tag(layer), self._document.is_legacy)
        if (entry := rt_info_entry(self._tag(layer), name)) is not None:
            self._add(layer, self._editor.remove(entry.span))
        elif data is not None and name in data.attrib:
            self._add(layer, self._editor.remove(data.attribute_spans[name][0]))

    def _mark_precise(self, layer: Layer) -> None:
        if self._document.is_legacy:
            raise IrlensError(
                "legacy IR has no mark for precise layers; run `irlens upgrade` first"
            )
        tag, mark = self._tag(layer), Element("attribute", name="precise", version="0")
        if (info := tag.child("rt_info")) is not None:
            self._add(layer, self._editor.insert_first(info, mark))
            return
        holder = Element("rt_info")
        holder.append(mark)
        self._add(layer, self._editor.insert_after(tag.children("*")[-1], holder))

    def _set_blob(self, layer: Layer, name: str, contents: Array) -> None:
        array = contents.astype(storage_type(layer.source.blobs[name].dtype or "f32"))
        tag = self._tag(layer)
        blob = (tag.children(f"blobs/{name}") or tag.children(name))[0]
        self._set(
            layer, blob, {"offset": str(self._appender.store(array)), "size": str(array.nbytes)}
        )

    def _write_dims(self, layer: Layer, is_output: bool, index: int, shape: Shape) -> None:
        ports = layer.source.outputs if is_output else layer.source.inputs
        spans = self._plain_dims(layer)[is_output * len(layer.source.inputs) + index :]
        if spans and len(spans[0]) == len(shape):
            for (start, end), size in zip(spans[0], map(dim_text, shape)):
                if self._editor.text[start:end] != size:
                    self._add(layer, TextEdit(start, end, size))
            return
        port = port_tag(self._tag(layer), "output" if is_output else "input", ports[index].id)
        if port is None:
            return
        sizes = [dim_text(dim) for dim in shape]
        dims = port.children("dim")
        for dim, size in zip(dims, sizes):
            if (dim.text or "").strip() != size:
                self._add(layer, self._editor.replace_content(dim, size))
        self._add(layer, *(self._editor.remove(dim.span) for dim in dims[len(sizes) :]))
        lead = self._editor.lead(dims[-1].span) if dims else ""
        added = "".join(f"{lead}<dim>{size}</dim>" for size in sizes[len(dims) :])
        if added and port.span == port.head:
            self._add(layer, self._editor.replace_content(port, added))
        elif added:
            at = dims[-1].span.end if dims else port.head.end
            self._add(layer, TextEdit(at, at, added))

    def _plain_dims(self, layer: Layer) -> list[list[tuple[int, int]]]:
        """Where each port's dims stand, if the layer is written as OpenVINO writes it; else none.

        A new batch changes every layer, and parsing them all would take most of the time.
        """
        if layer not in self._dim_spans:
            source, text = layer.source, self._editor.text
            ranks = [len(port.declared.shape or ()) for port in (*source.inputs, *source.outputs)]
            self._dim_spans[layer] = []
            if not (layer.view.owner or source.bodies):
                start, end = self._document.layer_span(layer.position)
                found = [match.span(1) for match in _PLAIN_DIM.finditer(text, start, end)]
                if len(found) == sum(ranks) and not _UNUSUAL.search(text, start, end):
                    spans = iter(found)
                    self._dim_spans[layer] = [list(islice(spans, rank)) for rank in ranks]
        return self._dim_spans[layer]

    def _set_input_shape(self, layer: Layer, dims: Shape) -> None:
        if not self._document.is_legacy:
            self._set_attributes(layer, {"shape": format_attribute(dims)})
        elif any(isinstance(dim, OpenDim) for dim in dims):
            raise IrlensError("legacy IR has no open dims; run `irlens upgrade` first")
        self._dims[layer, True, 0] = dims

    def _set_reshape_target(self, layer: Layer, target: tuple[int, ...]) -> None:
        attributes, is_legacy = layer.source.attributes, self._document.is_legacy
        if is_legacy and (len(layer.source.inputs) == 1 or attributes.get("dim")):
            whole = {
                name: v for name, v in (("axis", "0"), ("num_axes", "-1")) if name in attributes
            }
            self._set_attributes(layer, {"dim": format_attribute(target)} | whole)
        if len(layer.source.inputs) > 1:
            self._feed(layer, 1, np.array(target, np.int64))
        is_on = attributes.get("special_zero", "").strip().lower() in ("true", "1")
        if not is_legacy and 0 in target and not is_on:
            self._set_attributes(layer, {"special_zero": "true"})

    def _feed(self, layer: Layer, index: int, term: Term) -> None:
        """A constant keeps the type that the input had, and its layer if nothing else uses that."""
        if isinstance(term, np.ndarray) and index < len(layer.producers):
            old, given = layer.producers[index], layer.lowered.inputs[index]
            blobs = old.source.blobs if old and not old.source.inputs else {}
            dtype = next((blob.dtype for blob in blobs.values()), None) or given.dtype
            with np.errstate(over="ignore"):
                converted = term.astype(storage_type(dtype or dtype_of(term)))
            is_exact = np.array_equal(converted, term)
            if is_exact or (is_float(dtype_of(term)) and not self._document.is_legacy):
                if old and blobs and given.shape == term.shape and len(old.consumers()) == 1:
                    self._set_blob(old, next(iter(blobs)), converted)
                    return
                term = converted
        self._links.append(Feed(layer, index, term))

    def _settle(self) -> list[TextEdit]:
        rewiring = Rewiring(self._links)
        additions = Additions(self._document.is_legacy, self._appender, rewiring)
        gone = rewiring.removed | rewiring.replaced.keys()
        edits: list[TextEdit] = []
        for (layer, index), term in sorted(rewiring.feeds.items(), key=lambda f: f[0][0].position):
            if layer not in gone:
                edits += self._rewire(layer, index, term, additions)
        for layer, term in rewiring.replaced.items():
            if layer not in rewiring.removed:
                additions.replace(layer, term)
        for layer in rewiring.bypassed:
            self._hand_over_names(layer, rewiring)
        for port, shape in self._dims.items():
            self._write_dims(*port, shape)
        edits += (edit for layer, own in self._edits.items() if layer not in gone for edit in own)
        for layer in gone:
            edits.append(self._editor.remove(self._tag(layer).span))
            inputs = range(len(layer.source.inputs))
            edits += (self._editor.remove(self._incoming(layer, index).span) for index in inputs)
        added = [self._editor.insert_before(self._tag(at), new) for at, new in additions.layers]
        for view, edge in additions.edges:
            last = self._edge_tag(view, len(view.graph.scope.edges) - 1)
            added.append(self._editor.insert_after(last, edge))
        return added + edits

    def _hand_over_names(self, layer: Layer, rewiring: Rewiring) -> None:
        """Programs ask for a model's output by its tensor names, so those must survive."""
        names = layer.source.outputs[0].names
        if names and any(not user.source.outputs for user, _ in layer.consumers()):
            heir = rewiring.resolve(edit_kinds.Existing(layer))
            port = heir.layer.source.outputs[heir.port]
            if tag := port_tag(self._tag(heir.layer), "output", port.id):
                self._set(heir.layer, tag, {"names": join_names((*names, *port.names))})

    def _rewire(self, layer: Layer, index: int, term: Term, additions: Additions) -> list[TextEdit]:
        start, source = additions.write(term, layer), layer.source
        if index >= len(source.inputs):
            port_id = str(1 + max(int(port.id) for port in (*source.inputs, *source.outputs)))
            additions.connect(layer.view, start, source.id, port_id)
            return [self._add_input(self._tag(layer), additions.port(port_id, start.info))]
        is_new = not isinstance(term, edit_kinds.Existing)
        if is_new and start.info.shape not in (None, layer.lowered.inputs[index].shape):
            self._dims.setdefault((layer, False, index), start.info.dims)
        edge = self._incoming(layer, index)
        return [
            *self._editor.set_attribute(edge, "from-layer", start.layer_id),
            *self._editor.set_attribute(edge, "from-port", start.port_id),
        ]

    def _add_input(self, layer: Tag, port: Element) -> TextEdit:
        if ports := layer.children("input/port"):
            return self._editor.insert_after(ports[-1], port)
        if (group := layer.child("input")) is not None:
            return self._editor.insert_first(group, port)
        group = Element("input")
        group.append(port)
        return self._editor.insert_before(layer.children("output")[0], group)
