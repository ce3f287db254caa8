"""Turns the part of a graph that inference needs into source layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ....core.dims import UNKNOWN, Shape
from ....core.source import Port, Scope, SourceLayer
from ....core.tensor import TensorInfo
from ....limits import PORTS
from ..files.serving import Served, Serving
from ..protos import Message
from ..tensors import element_type, read_shape, type_name
from .functions import inline_calls
from .nodes import Node, TensorRef
from .outline import Outline, Role, has_by_products, result_name
from .pruning import PLACEHOLDERS

# Up to this version of the format, a placeholder without dims has an unknown shape.
_LAST_VERSION_WITHOUT_SCALARS = 21


class Native(NamedTuple):
    """What a layer was made of."""

    node: Node
    fed: TensorRef | None = None
    """For an input of the model, the tensor that it supplies."""
    is_result: bool = False
    reads_stored: bool = False
    """Whether its only input is a constant or a variable."""


def native_of(layer: SourceLayer) -> Native:
    assert isinstance(layer.native, Native)
    return layer.native


class Network:
    """Of `graph_def`, only the library and the versions are read.

    `earlier` is the network before an edit, which served the same tensors.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        graph_def: Message,
        serving: Serving,
        earlier: Network | None = None,
    ) -> None:
        self.producer_version: int = graph_def.versions.producer
        self.functions = {each.signature.name: each for each in graph_def.library.function}
        self._serving = serving
        flat = inline_calls(nodes, self.functions)
        self.nodes: dict[str, Node] = {}
        """Every node by name, pruned or not."""
        for node in flat:
            self.nodes.setdefault(node.name, node)
        self._outline: Outline = (
            earlier._outline
            if earlier and earlier._outline.fits(flat)
            else Outline(flat, self.nodes, serving)
        )
        layers = [self._layer(flat[position], role) for position, role in self._outline.roles]
        self.scope = Scope(layers, self._outline.edges)

    def _layer(self, node: Node, role: Role) -> SourceLayer:
        # An input's shape can come from another node, or depend on the version.
        shape = self._input_shape(node, role.port) if role.kind == "input" else None
        if (layer := node.layers.get((role, shape))) is None:
            if role.kind == "input":
                layer = self._input_layer(node, role.port, shape)
            elif role.kind == "result":
                layer = _result_layer(node, role.port)
            else:
                layer = self._operation_layer(node, role)
            node.layers[role, shape] = layer
        return layer

    def _operation_layer(self, node: Node, role: Role) -> SourceLayer:
        used, count = role.port + 1, len(node.declared)
        if node.outputs is None:
            count = max(count, used)
        if has_by_products(node):
            count = min(count, used)
        PORTS.enforce(max(role.input_count, count), node.name)
        tensors = (TensorRef(node.name, port) for port in range(count))
        outputs = (
            Port(str(t.port), _declared(node, t.port), _names(t, self._serving.outputs.get(t)))
            for t in tensors
        )
        return SourceLayer(
            node.name,
            node.name,
            node.op,
            attributes=node.attributes,
            inputs=tuple(Port(str(port)) for port in range(role.input_count)),
            outputs=tuple(outputs),
            native=Native(node, reads_stored=role.reads_stored),
            is_unreadable=node.is_unreadable,
        )

    def _input_layer(self, node: Node, port: int, shape: Shape | None) -> SourceLayer:
        tensor, dtype = TensorRef(node.name, port), _declared(node, port).dtype
        if served := self._serving.inputs.get(tensor):
            dtype = dtype or element_type(type_name(served.info.dtype))
        return SourceLayer(
            str(tensor),
            str(tensor),
            node.op,
            attributes=node.attributes,
            outputs=(Port("0", TensorInfo(dtype, shape), _names(tensor, served)),),
            native=Native(node, tensor),
        )

    def _input_shape(self, node: Node, port: int) -> Shape | None:
        attributes = node.proto.attr
        shape = None
        if node.op in PLACEHOLDERS and "shape" in attributes:
            shape = read_shape(attributes["shape"].shape)
            if shape == () and self.producer_version <= _LAST_VERSION_WITHOUT_SCALARS:
                shape = None
        elif node.op.startswith("QueueDequeue") and node.inputs:
            shape = self._queued_shape(node, port)
        if shape is None:
            shape = _declared(node, port).shape
        served = self._serving.inputs.get(TensorRef(node.name, port))
        if shape is None and served and served.info.HasField("tensor_shape"):
            shape = read_shape(served.info.tensor_shape)
        return shape

    def _queued_shape(self, node: Node, port: int) -> Shape | None:
        queue = self.nodes.get(node.inputs[0].node)
        attributes = queue.proto.attr if queue else {}
        shapes = attributes["shapes"].list.shape if "shapes" in attributes else ()
        shape = read_shape(shapes[port]) if port < len(shapes) else None
        # A second input says how many elements to take.
        return (UNKNOWN, *shape) if shape is not None and len(node.inputs) > 1 else shape


def _result_layer(node: Node, port: int) -> SourceLayer:
    name, native = result_name(TensorRef(node.name, port)), Native(node, is_result=True)
    return SourceLayer(name, name, "Result", inputs=(Port("0"),), native=native)


def _declared(node: Node, port: int) -> TensorInfo:
    return node.declared[port] if port < len(node.declared) else TensorInfo()


def _names(tensor: TensorRef, served: Served | None) -> tuple[str, ...]:
    name = f"{tensor.node}:{tensor.port}"
    return (name, served.key) if served and served.key else (name,)
