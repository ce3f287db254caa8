"""Turns an ONNX graph into source layers: its inputs, initializers, nodes and outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto

from ...core.dims import format_shape
from ...core.source import Edge, Port, Scope, SourceLayer
from ...core.tensor import TensorInfo, shapes_conflict
from ...limits import BODY_DEPTH, LAYERS, MAX_CALL_DEPTH, PORTS, written_out_count
from ...problems import PortProblem, Problem
from .attributes import spell
from .engines.onnxruntime import releases
from .natives import (
    CAPTURE,
    FUNCTION_BODY,
    ORIGIN_PREFIX,
    GraphInput,
    GraphOutput,
    Operator,
    imported_opsets,
)
from .tensors import Stored, as_text, declared_info

_FunctionKey = tuple[str, str, str]
"""A function's domain, name and overload."""
_Declared = dict[str, TensorInfo]
_TOO_DEEP = f"expected at most {MAX_CALL_DEPTH} functions inside each other, found more"


@dataclass(frozen=True)
class _Place:
    """What a graph inherits from those around it."""

    opsets: Mapping[str, int]
    outer: tuple[set[str], ...] = ()
    """The tensors of each graph around it."""
    arguments: Mapping[str, AttributeProto] | None = None
    """In a function: the attributes of its call."""
    omitted: frozenset[str] = frozenset()
    """In a function: the optional inputs that its call leaves out."""
    calls: tuple[_FunctionKey, ...] = ()
    is_body: bool = False
    depth: int = 0
    """How many graphs lie around it, not counting functions."""


def read_scope(model: ModelProto, path: Path | None, *, trusts_shapes: bool = True) -> Scope:
    """Unless it `trusts_shapes`, only the inputs keep the shapes that they declare."""
    # Files from before IR version 3 import nothing.
    opsets = imported_opsets(model.opset_import) or {"": 1}
    # ONNX Runtime takes its newest opset for a domain that is not imported.
    opsets = {**releases()[-1].opsets, **opsets}
    return _Reader(model, path, trusts_shapes).graph(model.graph, _Place(opsets))


class _Reader:
    def __init__(self, model: ModelProto, path: Path | None, trusts_shapes: bool) -> None:
        self._path = path
        self._trusts_shapes = trusts_shapes
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._layers = 0
        if self._functions:
            bodies = {key: map(_key, function.node) for key, function in self._functions.items()}
            LAYERS.enforce(written_out_count(map(_key, model.graph.node), bodies))

    def graph(self, graph: GraphProto, place: _Place, owner: NodeProto | None = None) -> Scope:
        """The graph's inputs come first, in their order; then the captured tensors."""
        self._layers += len(graph.node) + len(graph.initializer) + len(graph.input)
        LAYERS.enforce(self._layers)
        BODY_DEPTH.enforce(place.depth)
        stored = {as_text(t.name): Stored(t, self._path) for t in graph.initializer}
        stored |= {as_text(t.values.name): Stored(t, self._path) for t in graph.sparse_initializer}
        inputs = {as_text(value.name): value for value in graph.input}
        produced = (as_text(name) for node in graph.node for name in node.output)
        own = {*inputs, *stored, *produced}
        inside = replace(place, outer=(*place.outer, own), is_body=True)
        declared = self._declared(graph, stored, is_body=place.is_body)
        input_axes, output_axes = _scan_axes(owner, graph, place.opsets)

        def source(name: str, kind: str, native: object, prefix: str = "") -> SourceLayer:
            outputs = (_port("0", name, declared),)
            return SourceLayer(prefix + name, name, kind, outputs=outputs, native=native)

        fed = [
            source(name, "Input", _graph_input(value, input_axes.get(index), place))
            for index, (name, value) in enumerate(inputs.items())
            if name not in stored
        ]
        layers = [source(name, "Initializer", tensor) for name, tensor in stored.items()]
        for layer in (each for each in layers if each.name in inputs):
            layer.read_problems = _check_listed(stored[layer.name], inputs[layer.name].type)
        layers += (self._node(node, at, inside, declared) for at, node in enumerate(graph.node))
        for index, value in enumerate(graph.output):
            layers.append(_output(index, as_text(value.name), output_axes.get(index), declared))
        for name in dict.fromkeys(port.names[0] for layer in layers for port in layer.inputs):
            if name not in own and any(name in names for names in place.outer):
                fed.append(source(name, "Input", GraphInput(), CAPTURE))
        return _wired([*fed, *layers])

    def _declared(
        self, graph: GraphProto, stored: Mapping[str, Stored], *, is_body: bool
    ) -> _Declared:
        declared = {
            as_text(value.name): declared_info(value.type, is_input=False)
            for value in (*graph.value_info, *graph.output)
        }
        if not self._trusts_shapes:
            declared = _types_only(declared)
        declared |= {as_text(v.name): declared_info(v.type, is_input=True) for v in graph.input}
        listed = {as_text(value.name) for value in graph.input}
        for name, tensor in stored.items():
            # ONNX Runtime holds an initializer against its entry among the inputs alone.
            stated = declared[name].dtype if name in listed else None
            declared[name] = tensor.info._replace(dtype=stated or tensor.info.dtype)
        # A body declares the shapes of one traced call, which bind no other.
        return _types_only(declared) if is_body else declared

    def _node(
        self, node: NodeProto, position: int, place: _Place, declared: _Declared
    ) -> SourceLayer:
        PORTS.enforce(max(len(node.input), len(node.output)), as_text(node.name))
        if place.arguments is not None:
            node = _bound(node, place.arguments, place.omitted)
        graphs = (attribute for attribute in node.attribute if attribute.HasField("g"))
        bodies = {
            a.name: self.graph(a.g, replace(place, depth=place.depth + 1), node) for a in graphs
        }
        inner = (layer for body in bodies.values() for layer in body.layers)
        captures = {e.id: _port(e.id, e.name, declared) for e in inner if e.id[:1] == CAPTURE}
        tensors = (
            a.t if a.HasField("t") else a.sparse_tensor
            for a in node.attribute
            if a.HasField("t") or a.HasField("sparse_tensor")
        )
        value = next((Stored(tensor, self._path) for tensor in tensors), None)
        operator = Operator(node, position, place.opsets, value)
        key, read_problems = _key(node), ()
        if key in self._functions and operator.schema is None:
            if key in place.calls:
                read_problems = (
                    PortProblem("expected calls that end, found a function calling itself"),
                )
            elif len(place.calls) == MAX_CALL_DEPTH:
                read_problems = (
                    PortProblem(_TOO_DEEP, advice="Export the model with them inlined."),
                )
            else:
                bodies = {FUNCTION_BODY: self._call(node, place)}
        outputs = _ports(node.output, declared)
        first = outputs[0].names[0] if outputs else f"node {position}"
        return SourceLayer(
            first,
            as_text(node.name) or first,
            as_text(node.op_type),
            f"{operator.domain or 'ai.onnx'} {place.opsets.get(operator.domain, '')}".strip(),
            attributes={as_text(a.name): spell(a) for a in node.attribute if not a.HasField("g")},
            inputs=(*_ports(node.input, declared), *captures.values()),
            outputs=outputs,
            bodies=bodies,
            read_problems=read_problems,
            native=operator,
        )

    def _call(self, node: NodeProto, place: _Place) -> Scope:
        function = self._functions[_key(node)]
        given = [name for name, actual in zip(function.input, node.input) if actual]
        graph = GraphProto(node=function.node)
        for names, values in ((given, graph.input), (function.output, graph.output)):
            for name in names:
                values.add(name=as_text(name))
        inside = _Place(
            {**place.opsets, **imported_opsets(function.opset_import)},
            arguments={a.name: a for a in (*function.attribute_proto, *node.attribute)},
            omitted=frozenset(function.input) - set(given),
            calls=(*place.calls, _key(node)),
            is_body=True,
            depth=place.depth,
        )
        return self.graph(graph, inside)


def _key(node: NodeProto) -> _FunctionKey:
    return node.domain, node.op_type, node.overload


def _check_listed(tensor: Stored, kind: TypeProto) -> tuple[Problem, ...]:
    shape, stated = tensor.info.shape, declared_info(kind, is_input=False).shape
    if not shapes_conflict(stated, shape):
        return ()
    message = (
        f"expected the shape {format_shape(stated)} that it has among the inputs, "
        f"found {format_shape(shape)}"
    )
    return (Problem(message, advice="ONNX Runtime refuses the model. Make the two agree."),)


def _graph_input(value: ValueInfoProto, scan_axis: int | None, place: _Place) -> GraphInput:
    code, form = value.type.tensor_type.elem_type, value.type.WhichOneof("value")
    has_type = place.is_body or bool(code) or form not in (None, "tensor_type")
    note = as_text(value.doc_string)
    origin = note.removeprefix(ORIGIN_PREFIX) if note.startswith(ORIGIN_PREFIX) else ""
    return GraphInput(scan_axis, code, has_type, origin)


def _types_only(declared: _Declared) -> _Declared:
    return {name: TensorInfo(info.dtype) for name, info in declared.items()}


def _port(port_id: str, name: str, declared: _Declared) -> Port:
    return Port(port_id, declared.get(name, TensorInfo()), (name,))


def _ports(names: Sequence[str], declared: _Declared) -> tuple[Port, ...]:
    return tuple(_port(str(at), as_text(name), declared) for at, name in enumerate(names) if name)


def _output(index: int, name: str, scan_axis: int | None, declared: _Declared) -> SourceLayer:
    """One that is stacked has an output of its own, with the new axis."""
    return SourceLayer(
        f"output {index}",
        name,
        "Output",
        inputs=(_port("0", name, declared),),
        outputs=() if scan_axis is None else (Port("0"),),
        native=GraphOutput(scan_axis),
    )


def _bound(
    node: NodeProto, arguments: Mapping[str, AttributeProto], omitted: frozenset[str]
) -> NodeProto:
    """A node of a function as one call sees it."""
    bound = NodeProto()
    bound.CopyFrom(node)
    for index, name in enumerate(node.input):
        if name in omitted:
            bound.input[index] = ""
    for index, attribute in reversed(list(enumerate(node.attribute))):
        if attribute.ref_attr_name in arguments:
            bound.attribute[index].CopyFrom(arguments[attribute.ref_attr_name])
            bound.attribute[index].name = attribute.name
        elif attribute.ref_attr_name:
            del bound.attribute[index]
    return bound


def _scan_axes(
    owner: NodeProto | None, body: GraphProto, opsets: Mapping[str, int]
) -> tuple[dict[int, int], dict[int, int]]:
    """The axis of each of a body's inputs that is sliced, and of each output that is stacked."""
    if owner is not None and owner.op_type == "Loop":
        return {}, dict.fromkeys(range(len(body.input) - 1, len(body.output)), 0)
    if owner is None or owner.op_type != "Scan" or opsets.get("", 0) < 9:
        return {}, {}
    given = {attribute.name: attribute for attribute in owner.attribute}
    states = max(len(body.input) - given.get("num_scan_inputs", AttributeProto()).i, 0)

    def axes(name: str, count: int) -> dict[int, int]:
        listed = given.get(name, AttributeProto()).ints
        return dict(zip(range(states, count), [*listed, *[0] * count]))

    return axes("scan_input_axes", len(body.input)), axes("scan_output_axes", len(body.output))


def _wired(layers: list[SourceLayer]) -> Scope:
    producers: dict[str, list[tuple[str, str]]] = {}
    for layer in layers:
        for port in layer.outputs:
            for name in port.names:
                producers.setdefault(name, []).append((layer.id, port.id))
    edges = [
        Edge(*producer, layer.id, port.id)
        for layer in layers
        for port in layer.inputs
        # Two edges are enough to show that a name is ambiguous.
        for producer in producers.get(port.names[0], ())[:2]
    ]
    return Scope(layers, edges)
