"""Deletes layers from IR text. It writes none of the rest anew, which could hide a fault."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import cast
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from xml.sax.saxutils import quoteattr

from ....core.dtypes import dtype_of
from ....core.graph import Output
from ....core.model import Model
from ....core.source import Edge
from ....core.tensor import TensorInfo
from ....names import recorded_name
from ....ops.data.boundary import Constant, Parameter
from ....text import Span, TextEdit, apply_edits
from ...part import Part
from ..document import IrDocument
from ..syntax.markup import Tag
from ..syntax.ports import edge_element, join_names, port_element
from .checks import tensor_label
from .packing import Packer, stored_range

_INDENT = "\n\t\t"


def excerpt_ir(model: Model, part: Part, packer: Packer | None = None) -> str:
    """With a `packer`, the text refers to the weights that it lays out, and not to the model's."""
    return _Excerpt(model, part, packer).text()


class _Excerpt:
    def __init__(self, model: Model, part: Part, packer: Packer | None) -> None:
        assert isinstance(model.document, IrDocument)
        self._model, self._document, self._part, self._packer = model, model.document, part, packer
        self._layers = layers = model.document.scope.layers
        taken = {layer.id for layer in layers}
        self._ids = (text for text in map(str, count(len(taken))) if text not in taken)
        self._names = {layers[at].name for at in part.layers}
        self._edits: list[TextEdit] = []
        self._new_edges: list[Edge] = []
        self._stand_ins: dict[tuple[str, str], tuple[str, str]] = {}
        """The layer and port that give a tensor now, by those that gave it."""

    def text(self) -> str:
        document, part, edges = self._document, self._part, self._document.scope.edges
        first = [self._input(tensor, info) for tensor, info in part.inputs.items()]
        first += map(self._constant, part.constants)
        # OpenVINO numbers inputs and outputs in the order of the file.
        results = part.results(self._model.graph)
        last = [self._result(*each) for each in results] if part.layers or first else self._empty()
        moved = {position for _, position in results}
        for position in range(len(self._layers)):
            if position not in part.layers or position in moved:
                self._delete(document.layer_span(position))
            elif self._packer:
                self._move_weights(position, self._packer)
        gone = {layer.id for layer in self._layers} - {self._layers[at].id for at in part.layers}
        for number, edge in enumerate(edges):
            stand_in = self._stand_ins.get(edge[:2])
            if stand_in or edge.from_layer in gone or edge.to_layer in gone:
                self._delete(document.locate_edge((), number))
            if stand_in and edge.to_layer not in gone:
                self._new_edges.append(Edge(*stand_in, *edge[2:]))
        self._insert(self._with_indent(document.layer_span(0)).start, first)
        self._insert(document.layer_span(len(self._layers) - 1).end, last)
        if edges:
            written = (tostring(edge_element(edge), "unicode") for edge in self._new_edges)
            self._insert(document.locate_edge((), len(edges) - 1).end, written)
        return apply_edits(document.text.content, self._edits)

    def _input(self, tensor: Output, info: TensorInfo) -> str:
        op = Parameter(shape=None, element_type=None)
        data = op.replace(shape=info.shape, element_type=info.dtype).spelled()
        return self._stand_in(tensor, "Parameter", data, info)

    def _constant(self, tensor: Output) -> str:
        assert self._packer is not None
        array = self._part.constants[tensor]
        info = TensorInfo(dtype_of(array), array.shape)
        data = Constant(element_type=dtype_of(array), shape=array.shape).spelled()
        data |= {"offset": str(self._packer.place(array.tobytes())), "size": str(array.nbytes)}
        return self._stand_in(tensor, "Const", data, info)

    def _stand_in(self, tensor: Output, kind: str, data: dict[str, str], info: TensorInfo) -> str:
        """It has the name under which a recording of the whole model holds the tensor."""
        layer = self._model.top.layer(tensor.layer)
        element = self._layer(recorded_name(layer, tensor.port), kind)
        SubElement(element, "data", data)
        SubElement(element, "output").append(port := port_element("0", info))
        # Two tensors must not share a name, and the layer may stay for another of its outputs.
        names = () if tensor.layer in self._part.layers else layer.source.outputs[tensor.port].names
        port.set("names", join_names(names or [element.attrib["name"]]))
        self._stand_ins[self._end(tensor)] = element.attrib["id"], "0"
        return _written(element)

    def _result(self, tensor: Output, position: int | None) -> str:
        if position is not None:
            return self._document.text.content[slice(*self._document.layer_span(position))]
        layer, end = self._model.top.layer(tensor.layer), self._end(tensor)
        label, port = tensor_label(layer, tensor.port), layer.source.outputs[tensor.port]
        if self._packer and not port.names and end not in self._stand_ins:
            self._name_port(tensor, label)
        return self._new_result(label, self._stand_ins.get(end, end), port.declared)

    def _new_result(self, label: str, source: tuple[str, str], info: TensorInfo) -> str:
        element = self._layer(f"{label}/result", "Result")
        SubElement(element, "input").append(port_element("0", info))
        self._new_edges.append(Edge(*source, element.attrib["id"], "0"))
        return _written(element)

    def _empty(self) -> list[str]:
        element, info = self._layer("excerpt", "Parameter"), TensorInfo("f32", (1,))
        SubElement(element, "data", shape="1", element_type="f32")
        SubElement(element, "output").append(port_element("0", info))
        return [_written(element), self._new_result("excerpt", (element.attrib["id"], "0"), info)]

    def _layer(self, name: str, kind: str) -> Element:
        names = (f"{name}_{number}" if number else name for number in count())
        self._names.add(name := next(each for each in names if each not in self._names))
        return Element("layer", id=next(self._ids), name=name, type=kind, version="opset1")

    def _name_port(self, tensor: Output, name: str) -> None:
        """Programs ask for an output by its name."""
        ports: Sequence[Tag] = self._document.layer_tag((), tensor.layer).children("output/port")
        if tensor.port < len(ports) and "names" not in ports[tensor.port].attrib:
            at = ports[tensor.port].attribute_spans.get("id", (None,))[0]
            at = at.end if at else ports[tensor.port].head.start + len("<port")
            self._edits.append(TextEdit(at, at, f" names={quoteattr(join_names([name]))}"))

    def _move_weights(self, position: int, packer: Packer) -> None:
        source = self._layers[position]
        if source.type != "Const" and not source.bodies:
            return
        for layer in self._document.layer_tag((), position).iter("layer"):
            if stored := stored_range(layer):
                _, value = cast(Tag, layer.find("data")).attribute_spans["offset"]
                self._edits.append(TextEdit(*value, str(packer.place(stored))))

    def _end(self, tensor: Output) -> tuple[str, str]:
        layer = self._layers[tensor.layer]
        return layer.id, layer.outputs[tensor.port].id

    def _with_indent(self, span: Span) -> Span:
        content, start = self._document.text.content, span.start
        while start and content[start - 1].isspace():
            start -= 1
        return Span(start, span.end)

    def _delete(self, span: Span) -> None:
        self._edits.append(TextEdit(*self._with_indent(span), ""))

    def _insert(self, at: int, pieces: Iterable[str]) -> None:
        self._edits.append(TextEdit(at, at, "".join(_INDENT + piece for piece in pieces)))


def _written(layer: Element) -> str:
    indent(layer, "\t", level=2)
    return tostring(layer, "unicode")
