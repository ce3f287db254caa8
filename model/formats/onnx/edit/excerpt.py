"""Deletes nodes from an ONNX file, with the tensors that only they had."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from onnx import ModelProto, TensorProto, helper

from ....core.document import Document
from ....core.graph import Output
from ..natives import GraphOutput, Operator
from ..tensors import as_text


def excerpt_onnx(document: Document, kept: Collection[int], exits: Sequence[Output]) -> bytes:
    model, layers = ModelProto.FromString(document.to_bytes()), document.scope.layers
    graph, sources = model.graph, [layers[at] for at in kept]
    nodes = {each.native.position for each in sources if isinstance(each.native, Operator)}
    tensors = {port.names[0] for each in sources for port in each.outputs}
    leaving = [layers[at].outputs[port].names[0] for at, port in exits]
    outputs = {*leaving, *(each.name for each in sources if isinstance(each.native, GraphOutput))}
    _keep(graph.node, lambda at, _: at in nodes)
    for values in (graph.input, graph.initializer, graph.value_info):
        _keep(values, lambda _, value: as_text(value.name) in tensors)
    _keep(graph.sparse_initializer, lambda _, tensor: as_text(tensor.values.name) in tensors)
    _keep(graph.output, lambda _, value: as_text(value.name) in outputs)
    declared = {value.name: value for value in (*graph.value_info, *graph.input)}
    present = {as_text(value.name) for value in graph.output}
    for name in (name for name in leaving if name not in present):
        graph.output.append(declared.get(name) or helper.make_empty_tensor_value_info(name))
    if not kept:
        passed = helper.make_tensor_value_info("excerpt", TensorProto.FLOAT, [1])
        graph.input.append(passed)
        graph.output.append(passed)
    return model.SerializeToString()


def _keep(items: Any, is_kept: Callable[[int, Any], bool]) -> None:
    for at in reversed(range(len(items))):
        if not is_kept(at, items[at]):
            del items[at]
