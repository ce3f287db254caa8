"""Applies edits to an ONNX model, and leaves the rest of it as it was read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from onnx import AttributeProto, ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from ....core.attributes import Floats, Ints, parse_attribute
from ....core.dims import Shape
from ....core.dtypes import Array, storage_type
from ....core.graph import Layer
from ....edit.edits import (
    Apply,
    Bypass,
    DeclareDims,
    DeclareType,
    Edit,
    Feed,
    ImportOpset,
    MarkPrecise,
    RemoveAttribute,
    Replace,
    SetAttribute,
    SetAxes,
    SetBlob,
    SetField,
    SetInputShape,
    SetReshapeTarget,
    SetType,
    SetVersion,
    Term,
)
from ....problems import IrlensError, Problem
from ...framework_node_writer import first_input
from ..attributes import kind_of
from ..element_types import CODES
from ..natives import CAPTURE, GraphOutput, Operator, domain_name, stored_tensor
from .declarations import Declarations, declare
from .graph_editor import GraphEditor
from .node_writer import NodeWriter, in_type

_ATTRIBUTE_KINDS: dict[int, Any] = {
    AttributeProto.INT: int,
    AttributeProto.FLOAT: float,
    AttributeProto.STRING: str,
    AttributeProto.INTS: Ints,
    AttributeProto.FLOATS: Floats,
    AttributeProto.STRINGS: tuple[str, ...],
}


def apply_to_bytes(contents: bytes, path: Path | None, edits: Sequence[Edit]) -> bytes:
    model = ModelProto.FromString(contents)
    declarations, patcher = Declarations(model, path), _Patcher(GraphEditor(model))
    for edit in sorted(edits, key=_turn):
        patcher.make(edit)
    patcher.editor.finish()
    declarations.refresh()
    return model.SerializeToString()


def _turn(edit: Edit) -> int:
    """Edits know tensors by name, so those that take a name away come last."""
    is_output = isinstance(edit, Feed) and isinstance(edit.layer.source.native, GraphOutput)
    return 2 if isinstance(edit, Bypass) else int(is_output)


class _Patcher:
    def __init__(self, editor: GraphEditor) -> None:
        self.editor = editor
        self._terms = NodeWriter(editor)

    def make(self, edit: Edit) -> None:
        layer, editor = edit.layer, self.editor
        match edit:
            case SetType():
                editor.node(layer).op_type = edit.type
            case SetField():
                self._set_field(layer, edit.name, edit.value)
            case ImportOpset():
                _import_opset(editor.model, edit.domain, edit.version)
            case DeclareType():
                graph = editor.graph(layer.view)
                for value in (*graph.input, *graph.value_info, *graph.output):
                    if value.name == edit.tensor and value.type.HasField("tensor_type"):
                        value.type.tensor_type.elem_type = CODES[edit.dtype]
            case SetAttribute():
                self._set_from_text(layer, edit.name, edit.value)
            case RemoveAttribute():
                _remove_attribute(editor.node(layer), edit.name)
            case DeclareDims():
                ports = layer.source.outputs if edit.is_output else layer.source.inputs
                graph = editor.graph(layer.view)
                _declare([*graph.value_info, *graph.output], ports[edit.port].names, edit.dims)
            case SetInputShape():
                graph = editor.graph(layer.view)
                _declare([*graph.input, *graph.value_info], (layer.name,), edit.dims)
            case SetReshapeTarget():
                self._set_target(layer, edit.target)
            case SetAxes():
                self._set_list(layer, "axes", edit.axes)
            case Feed():
                self._feed(layer, edit.input, edit.term)
            case Bypass():
                self._bypass(layer)
            case Replace():
                self._become(layer, self._terms.node(edit.term, layer))
            case SetBlob():
                self._set_contents(layer, edit.contents)
            case MarkPrecise():
                raise IrlensError("ONNX has no mark for precise layers; convert the model to IR")
            case SetVersion():
                raise IrlensError(
                    f"cannot change the version of {layer.label} alone: an ONNX model has one "
                    "opset for all its nodes; export it with another"
                )

    def _set_field(self, layer: Layer, name: str, value: str) -> None:
        if name == "ir_version":
            self.editor.model.ir_version = int(value)
        elif name == "name":
            self.editor.node(layer).name = self.editor.fresh_name(value)
        else:
            for entry in self.editor.tensor(layer).external_data:
                if entry.key == name:
                    entry.value = value

    def _set_contents(self, layer: Layer, contents: Array) -> None:
        """The new contents go into the model's own file, since data files never change."""
        stored = stored_tensor(layer.source.native)
        if stored is None or stored.info.dtype is None or not layer.is_constant:
            raise IrlensError(f"{layer.label} has no stored tensor that can be set")
        array = np.asarray(contents).astype(storage_type(stored.info.dtype))
        if array.size == math.prod(stored.tensor.dims):
            array = array.reshape(stored.tensor.dims)
        tensor = self.editor.tensor(layer)
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    def _set_from_text(self, layer: Layer, name: str, text: str) -> None:
        node, schema = self.editor.node(layer), cast(Operator, layer.source.native).schema
        kinds = {attribute.name: int(attribute.type) for attribute in node.attribute}
        kinds |= {key: kind_of(a) for key, a in schema.attributes.items()} if schema else {}
        if kinds.get(name) not in _ATTRIBUTE_KINDS:
            raise IrlensError(f"{layer.label} has no attribute '{name}' that can be set")
        try:
            value = parse_attribute(name, text, _ATTRIBUTE_KINDS[kinds[name]])
        except Problem as problem:
            raise IrlensError(f"cannot change {layer.label}: {problem.message}") from None
        _set_attribute(node, name, value, kinds[name])

    def _set_target(self, layer: Layer, target: tuple[int, ...]) -> None:
        node = self.editor.node(layer)
        if node.op_type == "Reshape":
            _remove_attribute(node, "allowzero")
            self._set_list(layer, "shape", target)
        else:
            reshape = Apply("Reshape", [first_input(layer), np.array(target)])
            self._become(layer, self._terms.node(reshape, layer))

    def _set_list(self, layer: Layer, name: str, numbers: tuple[int, ...]) -> None:
        """Early opsets have it as an attribute, and later ones as the second input."""
        node, schema = self.editor.node(layer), cast(Operator, layer.source.native).schema
        if schema and name in schema.attributes:
            _set_attribute(node, name, numbers, AttributeProto.INTS)
        else:
            array = np.array(numbers, np.int64)
            self.editor.feed(layer, 1, self.editor.add_constant(array, f"{layer.name}/{name}"))

    def _feed(self, layer: Layer, index: int, term: Term) -> None:
        editor, ports = self.editor, layer.source.inputs
        if index >= len(ports):
            editor.feed(layer, index, self._terms.write(term, layer))
            return
        name = self._terms.write(in_type(term, layer.lowered.inputs[index].dtype), layer)
        if isinstance(layer.source.native, GraphOutput):
            self._feed_output(layer, name)
        elif ports[index].id.startswith(CAPTURE):
            editor.feed_bodies(layer, ports[index].names[0], name)
        else:
            editor.feed(layer, int(ports[index].id), name)

    def _feed_output(self, layer: Layer, source: str) -> None:
        """Programs ask for an output by its name, so the tensor that had it gets another."""
        editor, view, name = self.editor, layer.view, layer.name
        producer = next((n for n in editor.graph(view).node if name in n.output), None)
        if producer is None:
            raise IrlensError(f"cannot change the output '{name}', which no node computes")
        renamed = editor.fresh_name(f"{name}/before")
        producer.output[list(producer.output).index(name)] = renamed
        editor.redirect(view, name, renamed)
        source = renamed if source == name else source
        editor.add_node(view, helper.make_node("Identity", [source], [name]))
        editor.release(view, renamed)

    def _bypass(self, layer: Layer) -> None:
        editor, node = self.editor, self.editor.node(layer)
        source, result = node.input[0], node.output[0]
        editor.redirect(layer.view, result, source)
        # It remains, as an Identity, only if it gives its name to an output.
        self._become(layer, helper.make_node("Identity", [source], []))
        editor.release(layer.view, result)

    def _become(self, layer: Layer, other: NodeProto) -> None:
        node = self.editor.node(layer)
        inputs = [*other.input, *[""] * (len(node.input) - len(other.input))]
        for index, name in enumerate(inputs):
            self.editor.feed(layer, index, name)
        del node.input[len(other.input) :], node.output[1:], node.attribute[:]
        node.op_type = other.op_type
        node.ClearField("domain")
        node.ClearField("overload")
        node.attribute.extend(other.attribute)


def _import_opset(model: ModelProto, domain: str, version: int) -> None:
    entries = [each for each in model.opset_import if domain_name(each.domain) == domain]
    for entry in entries or [model.opset_import.add(domain=domain)]:
        entry.version = version


def _set_attribute(node: NodeProto, name: str, value: Any, kind: Any) -> None:
    attribute = next((a for a in node.attribute if a.name == name), None) or node.attribute.add()
    attribute.CopyFrom(helper.make_attribute(name, value, attr_type=kind))


def _remove_attribute(node: NodeProto, name: str) -> None:
    for attribute in [a for a in node.attribute if a.name == name]:
        node.attribute.remove(attribute)


def _declare(values: Sequence[ValueInfoProto], names: Sequence[str], dims: Shape) -> None:
    for value in values:
        if value.name in names:
            declare(value.type, dims)
