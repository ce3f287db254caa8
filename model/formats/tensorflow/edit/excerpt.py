"""Makes a binary GraphDef of some nodes of a graph. Those without a consumer are its outputs."""

from __future__ import annotations

from collections.abc import Collection

from ....core.document import Document
from ....core.traversal import reach
from ..document import GraphDocument
from ..graph.network import native_of
from ..protos import GraphDef

_DT_FLOAT = 1


def is_flat(document: Document) -> bool:
    """Whether its nodes say everything, without a checkpoint or functions."""
    assert isinstance(document, GraphDocument)
    return not (document.data_files() or document.network.functions)


def excerpt_graph(document: Document, kept: Collection[int]) -> bytes:
    assert isinstance(document, GraphDocument)
    graph, nodes = GraphDef(), document.network.nodes
    graph.versions.producer = document.network.producer_version

    def operands(name: str) -> list[str]:
        """With control inputs and the queues behind inputs, which are no layers."""
        node = nodes.get(name)
        return [*(tensor.node for tensor in node.inputs), *node.controls] if node else []

    needed = set(reach((native_of(document.scope.layers[at]).node.name for at in kept), operands))
    graph.node.extend(node.proto for name, node in nodes.items() if name in needed)
    if not kept:
        attributes = graph.node.add(name="excerpt", op="Placeholder").attr
        attributes["dtype"].type = _DT_FLOAT
        attributes["shape"].shape.dim.add(size=1)
    return graph.SerializeToString()
