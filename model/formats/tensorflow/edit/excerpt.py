"""Makes a binary GraphDef of some nodes of a graph. Those without a consumer are its outputs."""

from __future__ import annotations

from collections.abc import Collection

from ....core.document import Document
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
    pending = [native_of(document.scope.layers[at]).node.name for at in kept]
    # Control inputs, and the queues behind inputs, are no layers.
    needed = set[str]()
    while pending:
        if (name := pending.pop()) in nodes and name not in needed:
            needed.add(name)
            pending += (*(tensor.node for tensor in nodes[name].inputs), *nodes[name].controls)
    graph.node.extend(node.proto for name, node in nodes.items() if name in needed)
    if not kept:
        attributes = graph.node.add(name="excerpt", op="Placeholder").attr
        attributes["dtype"].type = _DT_FLOAT
        attributes["shape"].shape.dim.add(size=1)
    return graph.SerializeToString()
