"""Writes a netlist as IR v11."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ....core.dtypes import byte_size
from ....core.graph import Layer, Output, View
from ....core.source import Edge
from ....core.tensor import TensorInfo
from ....ops import Op
from ....ops.control import Body, If, Iteration, Loop, Slicing
from ....ops.data.boundary import Constant, InlineConstant, Parameter, Result, StoredConstant
from ....text import Text
from ...format import Export
from ..modern.opsets import FILE_SPELLINGS
from ..syntax.ports import edge_element, join_names, port_element
from .netlist import Netlist, Vertex, VertexOutput
from .packing import ByteRange, Packer, stored_range

_XML_DECLARATION = re.compile(r"^\ufeff?(<\?xml[^>]*>)?")
# Those that came from a character reference. The rest stand for bytes that were not decoded.
_SURROGATE = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")


def as_export(xml: str, notes: Sequence[str], packer: Packer) -> Export:
    """UTF-8. Bytes of a name that were not valid in the source are kept, as OpenVINO does."""
    text = _SURROGATE.sub(lambda match: f"&#{ord(match[0])};", without_declaration(xml).strip())
    return Export(Text(f'<?xml version="1.0"?>\n{text}\n').to_bytes(), notes, packer.write)


def without_declaration(xml: str) -> str:
    """It may name another encoding than the text is about to get."""
    return _XML_DECLARATION.sub("", xml)


def write_ir(netlist: Netlist, name: str, extras: Iterable[Element], notes: list[str]) -> Export:
    """`extras` follow the edges, as the model's <rt_info> does."""
    packer = Packer(netlist.model.weights)
    net = Element("net", name=name, version="11")
    _ScopeWriter(netlist, packer).write(net)
    net.extend(map(_copy, extras))
    indent(net, "\t")
    return as_export(tostring(net, "unicode"), notes, packer)


class _ScopeWriter:
    def __init__(self, netlist: Netlist, packer: Packer) -> None:
        self.netlist = netlist
        self.packer = packer
        self.ids = {vertex: str(number) for number, vertex in enumerate(netlist.vertices())}

    def write(self, parent: Element) -> None:
        layers, edges = SubElement(parent, "layers"), SubElement(parent, "edges")
        output_ids: dict[Vertex, list[str]] = {}
        for vertex, layer_id in self.ids.items():
            inputs = _wired_inputs(vertex)
            layer = self._fresh(vertex, inputs) if vertex.element is None else self._reused(vertex)
            layer.set("id", layer_id)
            layers.append(layer)
            ports = layer.findall("output/port")
            output_ids[vertex] = [port.get("id", "") for port in ports]
            for index, port in enumerate(ports):
                if names := vertex.tensor_names.get(index):
                    port.set("names", join_names(names))
            for (producer, index), port in zip(inputs, layer.iterfind("input/port")):
                start = self.ids[producer], output_ids[producer][index]
                edges.append(edge_element(Edge(*start, layer_id, port.attrib["id"])))

    def _reused(self, vertex: Vertex) -> Element:
        assert vertex.element is not None
        layer = _copy(vertex.element)
        for inner in layer.iter("layer"):
            if stored := stored_range(inner):
                inner.findall("data")[0].set("offset", str(self.packer.place(stored)))
        return layer

    def _fresh(self, vertex: Vertex, inputs: Sequence[VertexOutput]) -> Element:
        op, source = vertex.op, vertex.origin and vertex.origin.source
        if op is None:
            assert source is not None
            kind, version, attributes = source.type, "extension", dict(source.attributes)
        else:
            kind, attributes = FILE_SPELLINGS.get(op.name, op.name), self._attributes(op)
            version = (source and source.version) or f"opset{op.since}"
        layer = Element("layer", id="", name=vertex.name, type=kind, version=version)
        if isinstance(op, Result) and source and source.inputs[0].names:
            layer.set("output_names", join_names(source.inputs[0].names))
        if attributes:
            SubElement(layer, "data", attributes)
        if marks := _marks(vertex):
            entries = (Element("attribute", name=mark, version="0") for mark in marks)
            SubElement(layer, "rt_info").extend(entries)
        _write_ports(layer, "input", [tensor.info for tensor in inputs], 0)
        _write_ports(layer, "output", vertex.outputs, len(inputs))
        first_input = _fixed_inputs(op)
        for prefix, body in _bodies(op).items():
            self._write_body(layer, prefix, body, vertex, first_input, len(inputs))
            first_input += len(body.inputs)
        return layer

    def _attributes(self, op: Op) -> dict[str, str]:
        if isinstance(op, Parameter):
            return op.spelled() | {"element_type": op.element_type or "dynamic"}
        if not isinstance(op, Constant):
            return {} if _bodies(op) else op.spelled()
        size = byte_size(op.element_type, math.prod(op.shape))
        if isinstance(op, StoredConstant):
            size = op.size if op.element_type == "string" else size
            offset = self.packer.place(ByteRange(op.offset, size))
        else:
            assert isinstance(op, InlineConstant)
            offset = self.packer.place(op.data)
        stated = Constant(element_type=op.element_type, shape=op.shape).spelled()
        return stated | {"offset": str(offset), "size": str(size)}

    def _write_body(
        self, layer: Element, prefix: str, body: Body, owner: Vertex, first_in: int, first_out: int
    ) -> None:
        """`first_in` and `first_out` are the ids of the outer ports that this body starts at."""
        loop = owner.op if isinstance(owner.op, Loop) else None
        netlist = Netlist(self.netlist.model, _view_of(body, owner.origin))
        counters = [] if loop is None or loop.counter is None else [loop.counter.layer]
        conditions = [loop.condition] if loop and loop.condition else []
        positions = [entry.layer for entry in body.inputs] + counters
        parameters = {
            position: netlist.add_input(position) for position in dict.fromkeys(positions)
        }
        back_edges = {entry.layer: entry.back_edge for entry in body.inputs if entry.back_edge}
        # Each outer output gets a Result of its own; back edges and the condition may share them.
        outer = [netlist.add_output(source) for source, _ in body.outputs]
        results: dict[Output, Vertex] = {o.source: r for o, r in zip(body.outputs, outer)}
        for source in (*back_edges.values(), *conditions):
            results[source] = results.get(source) or netlist.add_output(source)
        netlist.add_state_writers()
        inner = _ScopeWriter(netlist, self.packer)

        port_map = SubElement(layer, f"{prefix}port_map")

        def link(tag: str, port: int, end: Vertex, slicing: Slicing | None, **more: str) -> None:
            ends = {"external_port_id": port, "internal_layer_id": inner.ids[end]}
            attributes = ends | (slicing._asdict() if slicing else {}) | more
            SubElement(port_map, tag, {name: str(value) for name, value in attributes.items()})

        for port, entry in enumerate(body.inputs, first_in):
            link("input", port, parameters[entry.layer], entry.slicing)
        for position in counters:
            link("input", -1, parameters[position], None, purpose="current_iteration")
        for port, (output, result) in enumerate(zip(body.outputs, outer), first_out):
            link("output", port, result, output.slicing)
        for source in conditions:
            link("output", -1, results[source], None, purpose="execution_condition")
        if isinstance(owner.op, Iteration):
            edges = SubElement(layer, "back_edges")
            for position, source in back_edges.items():
                start, end = inner.ids[results[source]], inner.ids[parameters[position]]
                SubElement(edges, "edge", {"from-layer": start, "to-layer": end})
        inner.write(SubElement(layer, f"{prefix}body"))


def _bodies(op: Op | None) -> Mapping[str, Body]:
    """An op's bodies, by the prefix of their tags."""
    if isinstance(op, If):
        return {"then_": op.then_body, "else_": op.else_body}
    return {"": op.body} if isinstance(op, Iteration) else {}


def _fixed_inputs(op: Op | None) -> int:
    return 2 if isinstance(op, Loop) else 1 if isinstance(op, If) else 0


def _wired_inputs(vertex: Vertex) -> list[VertexOutput]:
    """OpenVINO lets an outer port feed one Parameter only, so each gets a port of its own."""
    bodies = _bodies(vertex.op).values()
    if vertex.element is not None or not bodies:
        return vertex.inputs
    mapped = [vertex.inputs[entry.external] for body in bodies for entry in body.inputs]
    return vertex.inputs[: _fixed_inputs(vertex.op)] + mapped


def _view_of(body: Body, owner: Layer | None) -> View:
    assert owner is not None
    name = next(name for name, graph in owner.lowered.bodies.items() if graph is body.graph)
    return View(body.graph, owner, name)


def _marks(vertex: Vertex) -> list[str]:
    """The entries of a layer's <rt_info> that decide in which precision it runs."""
    is_precise = vertex.origin is not None and vertex.origin.source.is_precise
    wanted = {"decompression": _is_decompression(vertex), "precise": is_precise}
    return [mark for mark, applies in wanted.items() if applies]


def _is_decompression(vertex: Vertex) -> bool:
    if vertex.op is None or vertex.op.name != "Convert" or vertex.outputs[0].dtype != "f32":
        return False
    stored = vertex.inputs[0].vertex.op
    return isinstance(stored, Constant) and stored.element_type in ("f16", "bf16")


def _write_ports(layer: Element, side: str, infos: Sequence[TensorInfo], first_id: int) -> None:
    if infos:
        ports = (port_element(str(number), info) for number, info in enumerate(infos, first_id))
        SubElement(layer, side).extend(ports)


def _copy(element: Element) -> Element:
    """A plain copy of an element from either of the parsers."""
    copy = Element(element.tag, dict(element.attrib))
    copy.text = (element.text or "").strip() or None
    copy.extend(_copy(child) for child in element if isinstance(child.tag, str))
    return copy
