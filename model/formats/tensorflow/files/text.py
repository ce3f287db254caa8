"""A GraphDef in protobuf's text format."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ....core.source import LayerPath, SyntaxProblem
from ....core.weights import Weights
from ....edit.edits import Edit, Patch
from ....problems import Part
from ...textproto import Editor, Entry, Field, Origin, TextProtoDocument
from ..document import GraphDocument
from ..edit.patching import Patcher
from ..graph.network import Network, native_of
from ..graph.nodes import OUTPUT_SHAPES, Node
from ..protos import GraphDef, NodeDef
from .serving import Serving
from .text_format import Rewriter, fill

_NAME = Part("header", "name")


class _Reading(NamedTuple):
    nodes: Sequence[tuple[Node, Field]]
    problem: SyntaxProblem | None


class TextGraph(GraphDocument, TextProtoDocument):
    siblings = ("node", "library", "versions")
    description = "TensorFlow GraphDef"

    def interpret(self, earlier: TextProtoDocument | None) -> None:
        assert earlier is None or isinstance(earlier, TextGraph)
        known = earlier._readings if earlier else {}
        self._readings: dict[Entry, _Reading] = {
            entry: known.get(entry) or _read_nodes(entry)
            for entry in self.entries
            if entry.field.name == "node"
        }
        # The library and the versions are read together, into `_rest`.
        self._others = [entry for entry in self.entries if entry not in self._readings]
        if earlier and earlier._others == self._others:
            self._rest, self._other_problems = earlier._rest, earlier._other_problems
        else:
            self._rest = GraphDef()
            self._other_problems = [(e, fill(self._rest, e.root)) for e in self._others]
        nodes = [node for reading in self._readings.values() for node, _ in reading.nodes]
        self.is_recognized = any(node.op for node in nodes) and not _is_for_opencv(nodes)
        self.problems = sorted([*self.problems, *self._schema_problems()])
        self.adopt(Network(nodes, self._rest, Serving(), earlier and earlier.network))
        self._parts: dict[int, dict[Part, Field]] = {}

    def origin(self, path: LayerPath, position: int) -> Origin | None:
        node = native_of(self.scope.layers[position]).node
        if node.call is None:
            return self._origins[id(node.proto)]
        return self._function_origins.get((node.call.function.signature.name, node.proto.name))

    def part_field(self, path: LayerPath, position: int, part: Part) -> Field | None:
        if position not in self._parts:
            origin = self.origin(path, position)
            self._parts[position] = _parts_of(origin.field) if origin else {}
        if native_of(self.scope.layers[position]).is_result and part.kind == "input":
            part = _NAME
        elif part.kind == "output":
            part = Part("attribute", OUTPUT_SHAPES)
        parts = self._parts[position]
        return parts.get(part) or parts.get(_NAME)

    def patch(self, edits: Sequence[Edit], weights: Weights) -> Patch:
        self.ensure_intact("change")
        old, new = GraphDef(), GraphDef()
        old.CopyFrom(self._rest)
        old.node.extend(n.proto for reading in self._readings.values() for n, _ in reading.nodes)
        new.CopyFrom(old)
        Patcher(self, new).apply(edits)
        editor = Editor(self)
        rewriter = Rewriter(editor)
        rewriter.rewrite_items("node", list(self._origins.values()), old.node, new.node, "name")
        for entry in self._others:
            if entry.field.name == "library":
                rewriter.rewrite(Origin(entry, entry.field), old.library, new.library)
        return Patch(editor.edits)

    @cached_property
    def _origins(self) -> dict[int, Origin]:
        """By the identity of the NodeDef, which a call shares with the node that replaces it."""
        return {
            id(node.proto): Origin(entry, field)
            for entry, reading in self._readings.items()
            for node, field in reading.nodes
        }

    @cached_property
    def _function_origins(self) -> dict[tuple[str, str], Origin]:
        """By the names of the function and of the node."""
        origins = {}
        for entry in self._others:
            for function in entry.root.all("library.function"):
                name = function.get("signature.name")
                for field in function.all("node_def"):
                    origins[name, field.get("name")] = Origin(entry, field)
        return origins

    def _schema_problems(self) -> list[SyntaxProblem]:
        found = [(e, reading.problem) for e, reading in self._readings.items() if reading.problem]
        return [
            problem._replace(span=problem.span.shifted(self.start_of(entry)))
            for entry, problem in found + self._other_problems
            if problem and not entry.problem
        ]


def _read_nodes(entry: Entry) -> _Reading:
    nodes, first_problem = [], None
    for field in entry.root.children:
        proto = NodeDef()
        problem = fill(proto, field)
        if not problem and not (proto.name and proto.op):
            missing = "op" if proto.name else "name"
            problem = SyntaxProblem(field.head, f"expected `{missing}` in this node, found none")
        node = Node.of(proto)
        node.is_unreadable = bool(problem or entry.problem)
        first_problem = first_problem or (problem and problem._replace(is_in_layer=True))
        nodes.append((node, field))
    return _Reading(nodes, first_problem)


def _parts_of(node: Field) -> dict[Part, Field]:
    parts = {Part("attribute", key.value): key for key in node.all("attr.key")}
    inputs = (each for each in node.all("input") if not each.value.startswith("^"))
    parts |= {Part("input", str(port)): each for port, each in enumerate(inputs)}
    for part, name in ((_NAME, "name"), (Part("header", "type"), "op")):
        if found := node.first(name):
            parts[part] = found
    return parts


def _is_for_opencv(nodes: Sequence[Node]) -> bool:
    """OpenCV takes a text graph beside a frozen one, which holds all the filters that it names."""
    filters = [node.inputs[1] for node in nodes if node.op == "Conv2D" and len(node.inputs) > 1]
    return len(filters) > 2 and {node.name for node in nodes}.isdisjoint(f.node for f in filters)
