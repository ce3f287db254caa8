"""Adds, removes and rewires the nodes of an ONNX model, keeping it valid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ....core.dtypes import Array
from ....core.graph import Layer, View
from ....problems import IrlensError
from ...framework_node_writer import unused_name
from ..natives import FUNCTION_BODY, Operator

# Up to this IR version, every initializer is also an input of the graph.
_LISTED_INITIALIZERS = 3


class GraphEditor:
    """Layers are those of the model as it was read, however many changes have been made since."""

    def __init__(self, model: ModelProto) -> None:
        self.model = model
        self._graphs = list(_nested(model.graph))
        self._nodes = {id(graph): list(graph.node) for graph in self._graphs}
        self._taken = {name for graph in self._graphs for name in _names(graph)}
        self._released: dict[View, set[str]] = {}
        self._unsorted: dict[int, GraphProto] = {}

    def graph(self, view: View) -> GraphProto:
        if view.owner is None:
            return self.model.graph
        if view.body == FUNCTION_BODY:
            raise IrlensError(
                f"cannot change the function {view.owner.source.type}, which all its calls share; "
                "export the model with its functions inlined"
            )
        return next(a.g for a in self.node(view.owner).attribute if a.name == view.body)

    def node(self, layer: Layer) -> NodeProto:
        native = layer.source.native
        if not isinstance(native, Operator):
            raise IrlensError(f"cannot make this change to {layer.label}, which is not a node")
        return self._nodes[id(self.graph(layer.view))][native.position]

    def tensor(self, layer: Layer) -> TensorProto:
        """The tensor of an initializer or of a Constant."""
        if isinstance(layer.source.native, Operator):
            found = (a.t for a in self.node(layer).attribute if a.HasField("t"))
        else:
            found = (t for t in self.graph(layer.view).initializer if t.name == layer.name)
        if (tensor := next(found, None)) is None:
            raise IrlensError(f"cannot change {layer.label}, which is stored as a sparse tensor")
        return tensor

    def fresh_name(self, hint: str) -> str:
        self._taken.add(name := unused_name(hint, self._taken))
        return name

    def add_constant(self, array: Array, hint: str) -> str:
        graph = self.model.graph
        tensor = numpy_helper.from_array(array, self.fresh_name(hint))
        graph.initializer.append(tensor)
        if self.model.ir_version <= _LISTED_INITIALIZERS:
            listed = helper.make_tensor_value_info(tensor.name, tensor.data_type, array.shape)
            graph.input.append(listed)
        return tensor.name

    def add_node(self, view: View, node: NodeProto) -> None:
        """`finish` moves it to its place."""
        self.graph(view).node.append(node)
        self._reorder(view)

    def feed(self, layer: Layer, index: int, name: str) -> None:
        node = self.node(layer)
        node.input.extend([""] * (index + 1 - len(node.input)))
        self.release(layer.view, node.input[index])
        node.input[index] = name
        self._reorder(layer.view)

    def feed_bodies(self, layer: Layer, old: str, new: str) -> None:
        """Changes a tensor that the layer's bodies take from outside."""
        for body in _bodies(self.node(layer)):
            _redirect(body, old, new)
        self.release(layer.view, old)
        self._reorder(layer.view)

    def redirect(self, view: View, old: str, new: str) -> None:
        """Gives `new` to all that use `old`, but for the outputs of this graph."""
        _redirect(self.graph(view), old, new)

    def release(self, view: View, name: str) -> None:
        """Marks a tensor for removal, should nothing use it in the end."""
        if name:
            self._released.setdefault(view, set()).add(name)

    def finish(self) -> None:
        while self._released:
            self._remove_unused(*self._released.popitem())
        for graph in self._unsorted.values():
            _sort(graph)

    def _reorder(self, view: View) -> None:
        graph = self.graph(view)
        self._unsorted[id(graph)] = graph

    def _remove_unused(self, view: View, released: set[str]) -> None:
        """What only the removed nodes used goes too, be it in this graph or in one around it."""
        graph, pending, gone = self.graph(view), list(released), set[str]()
        producers = {name: node for node in graph.node for name in node.output if name}
        stored = {tensor.name for tensor in graph.initializer}
        uses = Counter(_used(graph))
        while pending:
            name = pending.pop()
            node = producers.get(name)
            if node is None and name not in stored:
                if view.owner:
                    self.release(view.owner.view, name)
                continue
            names = set(filter(None, node.output)) if node else {name}
            if name not in gone and not any(uses[each] for each in names):
                gone |= names
                if node:
                    uses.subtract(node.input)
                    pending += node.input
        for values in (graph.initializer, graph.input, graph.value_info):
            _delete(values, [value.name in gone for value in values])
        _delete(graph.node, [not gone.isdisjoint(node.output) for node in graph.node])


def _delete(items: Any, is_deleted: Sequence[bool]) -> None:
    for index in reversed(range(len(items))):
        if is_deleted[index]:
            del items[index]


def _nested(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for body in _bodies(node):
            yield from _nested(body)


def _redirect(top: GraphProto, old: str, new: str) -> None:
    for node in (node for graph in _nested(top) for node in graph.node):
        if old in node.input:
            node.input[:] = [new if name == old else name for name in node.input]


def _bodies(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _names(graph: GraphProto) -> Iterator[str]:
    yield from (value.name for value in (*graph.input, *graph.initializer, *graph.node))
    yield from (name for node in graph.node for name in node.output)


def _used(top: GraphProto) -> Iterator[str]:
    for graph in _nested(top):
        yield from (value.name for value in graph.output)
        yield from (name for node in graph.node for name in node.input)


def _sort(graph: GraphProto) -> None:
    """Moves a node up where it now feeds an earlier one. The rest keep their order."""
    nodes = list(graph.node)
    producers = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    ranks: dict[int, int] = {}
    seen: set[int] = set()
    stack = list(reversed(range(len(nodes))))
    while stack:
        at = stack.pop()
        if at in seen:
            ranks.setdefault(at, len(ranks))
            continue
        seen.add(at)
        names = (*nodes[at].input, *(name for body in _bodies(nodes[at]) for name in _used(body)))
        stack += [at, *(producers[n] for n in names if producers.get(n, at) not in seen)]
    by_node = {id(nodes[at]): rank for at, rank in ranks.items()}
    graph.node.sort(key=lambda node: by_node[id(node)])
