"""Makes edits in a copy of a graph's messages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ....core.dims import Shape
from ....core.dtypes import dtype_of, storage_type
from ....core.graph import Layer
from ....core.traversal import descend, reach
from ....core.weights import Weights
from ....edit import edits
from ....edit.edits import Apply, Edit, Existing, Term
from ....inference.propagation import Inference
from ....ops.math.reduction import Reduce
from ....problems import IrlensError, Problem
from ...framework_node_writer import first_input
from ..attributes import write_attribute
from ..document import GraphDocument
from ..files.serving import read_serving
from ..graph.functions import called_functions
from ..graph.network import Network, native_of
from ..graph.nodes import OUTPUT_SHAPES, Call, Node, TensorRef
from ..graph.pruning import PLACEHOLDERS
from ..protos import Message, MetaGraphDef
from ..tensors import write_shape, write_tensor
from .graph_editor import GraphEditor
from .node_writer import NodeWriter, Written, reshape_target
from .stored_shapes import changed_shapes, declare, forget, forget_in_function

_RESHAPING = (
    edits.SetInputShape
    | edits.SetReshapeTarget
    | edits.SetAxes
    | edits.SetAttribute
    | edits.Feed
    | edits.Bypass
    | edits.Replace
)


class Patcher:
    def __init__(self, document: GraphDocument, graph: Message, meta_graph: Message = None) -> None:
        self._network, self._dialect, self._graph = document.network, document.dialect, graph
        self._meta_graph = MetaGraphDef() if meta_graph is None else meta_graph
        self._functions = {each.signature.name: each for each in graph.library.function}
        self._workspaces = {"": GraphEditor(graph.node, None, set(self._exposed()))}
        self._written: dict[GraphEditor, dict[Apply, Written]] = defaultdict(dict)

    def apply(self, changes: Sequence[Edit]) -> None:
        # A layer is bypassed last, so that the other edits find it, and its new input counts.
        for edit in sorted(changes, key=lambda edit: isinstance(edit, edits.Bypass)):
            try:
                self._make(edit)
            except Problem as problem:
                raise IrlensError(f"cannot change {edit.layer.label}: {problem.message}") from None
        for editor in self._workspaces.values():
            editor.finish()
        if reshaping := [edit.layer for edit in changes if isinstance(edit, _RESHAPING)]:
            self._refresh_shapes(reshaping)

    def _make(self, edit: Edit) -> None:
        layer = edit.layer
        if isinstance(edit, edits.DeclareDims) and not edit.is_output:
            return
        if native_of(layer.source).is_result:
            raise _impossible(layer)
        editor, node = self._find(native_of(layer.source).node)
        match edit:
            case edits.SetType():
                node.op = edit.type
            case edits.SetAttribute():
                write_attribute(node, edit.name, edit.value)
            case edits.RemoveAttribute():
                node.attr.pop(edit.name, None)
            case edits.DeclareDims():
                declare(node, edit.port, edit.dims)
                self._serve_as(TensorRef(layer.name, edit.port), edit.dims)
            case edits.SetInputShape():
                self._set_input_shape(layer, node, edit.dims)
            case edits.SetReshapeTarget() if node.op == "Reshape":
                self._feed(layer, 1, reshape_target(first_input(layer), edit.target, edit.shape))
            case edits.SetAxes() if node.op == "Squeeze":
                node.attr["squeeze_dims"].list.i[:] = edit.axes
            case edits.SetAxes() if node.op == "ExpandDims" and len(edit.axes) == 1:
                self._feed(layer, 1, np.array(edit.axes[0]))
            case edits.SetAxes() if layer.node(Reduce) and len(layer.source.inputs) == 2:
                self._feed(layer, 1, np.array(edit.axes, np.int64))
            case edits.Feed():
                self._feed(layer, edit.input, edit.term)
            case edits.Replace() if len(layer.source.outputs) == 1:
                editor.replace(node, self._writer(layer).write(edit.term).reference)
            case edits.Bypass() if layer.source.inputs and not native_of(layer.source).node.callee:
                editor.bypass(node, layer.lowered.inputs[0].dtype)
            case _:
                raise _impossible(layer)

    def _find(self, node: Node) -> tuple[GraphEditor, Message]:
        name = node.call.function.signature.name if node.call else ""
        if name not in self._workspaces:
            function = self._functions[name]
            awaited = set(function.control_ret.values())
            self._workspaces[name] = GraphEditor(function.node_def, function.ret, awaited)
        return self._workspaces[name], self._workspaces[name].named(node.proto.name)

    def _writer(self, layer: Layer, controls: Sequence[str] = ()) -> NodeWriter:
        native = native_of(layer.source).node
        if native.callee:
            # What the layer passes on are the function's results.
            raise _impossible(layer)
        editor, node = self._find(native)
        refer = partial(_refer, native.call)
        return NodeWriter(editor, node, controls, refer, self._written[editor])

    def _feed(self, layer: Layer, index: int, term: Term) -> None:
        editor, node = self._find(native_of(layer.source).node)
        texts, dtype = node.input[index : index + 1], layer.lowered.inputs[index].dtype
        old = editor.producer(texts[0]) if texts else None
        constant = old if old is not None and old.op == "Const" else None
        # In a TF1 loop or branch, a control edge says where a constant belongs.
        writer = self._writer(layer, list(constant.input) if constant else [])
        if isinstance(term, np.ndarray):
            term = term.astype(storage_type(dtype or dtype_of(term)))
            if constant and editor.uses(constant.name) == 1:
                constant.attr["value"].tensor.CopyFrom(write_tensor(term))
                return declare(constant, 0, term.shape)
        value = writer.write(term)
        editor.connect(node, index, (writer.cast(value, dtype) if dtype else value).reference)

    def _set_input_shape(self, layer: Layer, node: Message, dims: Shape) -> None:
        tensor = native_of(layer.source).fed
        if tensor is None or (node.op not in PLACEHOLDERS and OUTPUT_SHAPES not in node.attr):
            raise _impossible(layer)
        if node.op in PLACEHOLDERS:
            node.attr["shape"].shape.CopyFrom(write_shape(dims))
        declare(node, tensor.port, dims)
        self._serve_as(tensor, dims)

    def _serve_as(self, tensor: TensorRef, dims: Shape | None) -> None:
        for key, info in self._served():
            if TensorRef.parse(info.name) == tensor:
                shape = write_shape(dims)
                info.tensor_shape.CopyFrom(shape)
                # `tf.saved_model.load` checks its arguments against these.
                for spec in _tensor_specs(self._meta_graph.object_graph_def):
                    if spec.name == key:
                        spec.shape.CopyFrom(shape)

    def _refresh_shapes(self, edited: Sequence[Layer]) -> None:
        nodes = [Node.of(proto) for proto in self._graph.node]
        after = Network(nodes, self._graph, read_serving(self._meta_graph))
        ids, inference = {layer.source.id for layer in edited}, Inference(self._dialect, Weights())
        changed = set()
        for layer, port, dims in changed_shapes(edited[0].view.graph, after, ids, inference):
            node, fed, *_ = native_of(layer)
            tensor = fed or TensorRef(node.name, port)
            changed.add(tensor)
            self._serve_as(tensor, dims)
            if node.call is None:
                declare(node.proto, tensor.port, dims)
        _forget_uninferred_shapes(after, changed)

    def _served(self) -> Iterator[tuple[str, Message]]:
        for signature in self._meta_graph.signature_def.values():
            yield from (*signature.inputs.items(), *signature.outputs.items())

    def _exposed(self) -> Iterator[str]:
        natives = map(native_of, self._network.scope.layers)
        yield from (native.node.name for native in natives if native.is_result)
        yield from (TensorRef.parse(info.name).node for _, info in self._served())
        for collection in self._meta_graph.collection_def.values():
            yield from (TensorRef.parse(name).node for name in collection.node_list.value)


def _forget_uninferred_shapes(after: Network, changed: Iterable[TensorRef]) -> None:
    """Functions and pruned nodes are not inferred, so their shapes can only be dropped."""
    users = defaultdict(list)
    for node in after.nodes.values():
        for tensor in (node.callee.caller if node.callee else node).inputs + node.inputs:
            users[tensor.node].append(node.name)
    shown = {layer.id for layer in after.scope.layers}
    called: set[str] = set()
    for name in reach((tensor.node for tensor in changed), users.__getitem__):
        proto = after.nodes[name].proto
        if name not in shown:
            forget(proto)
        called |= called_functions(proto, after.functions)
    for name in called:
        forget_in_function(after.functions[name])


def _refer(call: Call | None, term: Existing) -> str:
    """How a node of this call, or of the graph itself, names an existing tensor."""
    node, fed, *_ = native_of(term.layer.source)
    tensor = fed or TensorRef(node.name, term.port)
    if call is None and node.call is None:
        return str(tensor)
    for reference, meant in call.tensors.items() if call else ():
        if meant == tensor:
            return reference
    raise IrlensError(f"the fix needs '{tensor}' in a function that does not receive it")


def _tensor_specs(objects: Message) -> Iterator[Message]:
    def parts(value: Message) -> Sequence[Message]:
        return (
            *value.tuple_value.values,
            *value.list_value.values,
            *value.dict_value.fields.values(),
        )

    signatures = (
        each.canonicalized_input_signature for each in objects.concrete_functions.values()
    )
    for value in descend(signatures, parts):
        if value.HasField("tensor_spec_value"):
            yield value.tensor_spec_value


def _impossible(layer: Layer) -> IrlensError:
    return IrlensError(f"irlens cannot make this change to {layer.label} in a TensorFlow graph")
