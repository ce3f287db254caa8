"""Which nodes of a graph become layers, and the edges between them.

Most edits change neither, so the outline is kept apart from the layers' contents.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ....core.source import Edge
from ....inference.changes import changed_positions
from ....limits import LAYERS
from ..files.serving import Serving
from .nodes import Node, TensorRef
from .pruning import PIPELINE_ENDS, PLACEHOLDERS, VARIABLES, find_ends, is_traced_input, upstream

_BACK_EDGES = ("NextIteration", "RefNextIteration")


class Role(NamedTuple):
    """What a node is to one layer. An input or an output of the model is a layer of its own."""

    kind: Literal["input", "operation", "result"]
    port: int
    """The output that is fed or returned; for an operation, the last that is used."""
    input_count: int = 0
    reads_stored: bool = False
    """Whether its only input is a constant or a variable."""


class Outline:
    """`by_name` has the first of the `nodes` with each name."""

    def __init__(
        self, nodes: Sequence[Node], by_name: Mapping[str, Node], serving: Serving
    ) -> None:
        self.roles: list[tuple[int, Role]] = []
        """For each layer, the position of its node, and its role."""
        self.edges: list[Edge] = []
        self._nodes, self._by_name = nodes, by_name
        self._fed = {*serving.inputs, *_supplied(nodes)}
        outputs = list(serving.outputs)
        for node in () if outputs else find_ends(by_name):
            outputs += _end_tensors(node)
            LAYERS.enforce(len(outputs))
        used_ports: dict[str, list[int]] = {}
        for name, port in upstream([*outputs, *serving.inputs], by_name, self._fed):
            used_ports.setdefault(name, []).append(port)
        positions: dict[str, int] = {}
        for position, node in enumerate(nodes):
            if node.name in used_ports:
                positions.setdefault(node.name, position)
                self._add_node(position, sorted(used_ports[node.name]))
        for tensor in outputs:
            if tensor.node in positions:
                self.roles.append((positions[tensor.node], Role("result", tensor.port)))
                self._add_edge(tensor, result_name(tensor), 0)

    def fits(self, nodes: Sequence[Node]) -> bool:
        """Whether these nodes have the same outline, if they serve the same tensors."""
        return len(nodes) == len(self._nodes) and all(
            _traits(nodes[at]) == _traits(self._nodes[at])
            for at in changed_positions(self._nodes, nodes)
        )

    def _add_node(self, position: int, ports: Sequence[int]) -> None:
        node = self._nodes[position]
        fed = [port for port in ports if (node.name, port) in self._fed]
        self.roles += ((position, Role("input", port)) for port in fed)
        # The input layer of a first output has taken the node's name.
        if len(fed) == len(ports) or 0 in fed:
            return
        inputs = [tensor for tensor in node.inputs if self._op_of(tensor) not in _BACK_EDGES]
        reads_stored = len(inputs) == 1 and self._op_of(inputs[0]) in ("Const", *VARIABLES)
        self.roles.append((position, Role("operation", ports[-1], len(inputs), reads_stored)))
        for port, tensor in enumerate(inputs):
            self._add_edge(tensor, node.name, port)

    def _add_edge(self, tensor: TensorRef, to_layer: str, to_port: int) -> None:
        layer, port = (str(tensor), 0) if tensor in self._fed else tensor
        self.edges.append(Edge(layer, str(port), to_layer, str(to_port)))

    def _op_of(self, tensor: TensorRef) -> str | None:
        node = self._by_name.get(tensor.node)
        return node and node.op


def result_name(tensor: TensorRef) -> str:
    return f"{tensor.node}:{tensor.port}:result"


def has_by_products(node: Node) -> bool:
    """Outputs after the first that count only if they are used; some hold stray memory."""
    return node.op.startswith(("FusedBatchNorm", "Merge"))


def _traits(node: Node) -> object:
    """All that an outline depends on."""
    wiring = (node.name, node.op, node.inputs, node.controls, node.is_unreadable)
    return wiring, node.outputs, len(node.declared), is_traced_input(node)


def _supplied(nodes: Sequence[Node]) -> Iterator[TensorRef]:
    """The tensors that must come from outside the model."""
    for node in nodes:
        if node.op in PLACEHOLDERS:
            yield TensorRef(node.name)
        elif PIPELINE_ENDS.fullmatch(node.op):
            yield from _end_tensors(node)


def _end_tensors(node: Node) -> list[TensorRef]:
    """The outputs that count when nothing consumes a node."""
    count = 1 if has_by_products(node) else max(len(node.declared), 1)
    return [TensorRef(node.name, port) for port in range(count)]
