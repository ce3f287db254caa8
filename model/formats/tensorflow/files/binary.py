"""A frozen graph, a MetaGraph or a SavedModel."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ....core.source import SyntaxProblem
from ....core.weights import Weights
from ....edit.edits import Edit, Patch
from ....limits import LAYERS
from ...listing import BinaryDocument, explain_unreadable
from ..document import GraphDocument
from ..edit.patching import Patcher
from ..graph.network import Network
from ..graph.nodes import Node
from ..protos import GraphDef, Message, MetaGraphDef, SavedModel
from .serving import read_serving

_KINDS = {"GraphDef": GraphDef, "MetaGraph": MetaGraphDef, "SavedModel": SavedModel}


class _Container(NamedTuple):
    kind: str
    message: Message
    meta_graph: Message
    """Empty for a bare GraphDef."""
    graph: Message


def _parse(contents: bytes, kind: str) -> _Container | None:
    """None unless the bytes are a message of this kind that holds a graph."""
    try:
        message = _KINDS[kind].FromString(contents)
    except (DecodeError, UnicodeDecodeError):
        return None
    meta_graph = message if kind == "MetaGraph" else MetaGraphDef()
    if kind == "SavedModel" and message.meta_graphs:
        meta_graph = min(message.meta_graphs, key=lambda m: list(m.meta_info_def.tags) != ["serve"])
    graph = message if kind == "GraphDef" else meta_graph.graph_def
    LAYERS.enforce(len(graph.node))
    # Many foreign messages parse too, since unknown fields are skipped.
    is_graph = graph.node and all(
        node.name and node.op.isprintable() and node.op for node in graph.node
    )
    return _Container(kind, message, meta_graph, graph) if is_graph else None


class BinaryGraph(GraphDocument, BinaryDocument):
    def __init__(self, contents: bytes, path: Path | None) -> None:
        self.contents, self.path = contents, path
        expected = _expected_kind(path)
        kinds = sorted(_KINDS, key=lambda kind: kind != expected)
        found = next(filter(None, (_parse(contents, kind) for kind in kinds)), None)
        self.problems = () if found else (_explain(contents, expected),)
        self._kind, _, meta_graph, graph = found or (expected, None, MetaGraphDef(), GraphDef())
        self.description = f"TensorFlow {self._kind}"
        network = Network(list(map(Node.of, graph.node)), graph, read_serving(meta_graph))
        self.adopt(network, is_saved_model=self._kind == "SavedModel")

    def with_contents(self, contents: bytes) -> BinaryGraph:
        return BinaryGraph(contents, self.path)

    def patch(self, edits: Sequence[Edit], weights: Weights) -> Patch:
        self.ensure_intact("change")
        copy = _parse(self.contents or b"", self._kind)
        assert copy is not None
        Patcher(self, copy.graph, copy.meta_graph).apply(edits)
        return Patch([], contents=copy.message.SerializeToString(deterministic=True))


def _expected_kind(path: Path | None) -> str:
    if path and path.name == "saved_model.pb":
        return "SavedModel"
    return "MetaGraph" if path and path.suffix.lower() == ".meta" else "GraphDef"


def _explain(contents: bytes, kind: str) -> SyntaxProblem:
    try:
        _KINDS[kind].FromString(contents)
        is_damaged = False
    except (DecodeError, UnicodeDecodeError):
        is_damaged = contents[:1] == (b"\x08" if kind == "SavedModel" else b"\n")
    advice = "If it is a graph in text form, name the file .pbtxt."
    return explain_unreadable(contents, f"a TensorFlow {kind}", is_damaged, advice)
