"""Copies some nodes of an ONNX file as they are, with the tensors that they need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import Message
from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)

from ....core.dims import Dim
from ....core.graph import Output
from ....core.model import Model
from ....core.tensor import TensorInfo
from ....core.traversal import reach
from ....core.weights import Weights
from ....names import recorded_name
from ....problems import IrlensError
from ...format import Export
from ...part import Part
from ..document import OnnxDocument
from ..element_types import CODES
from ..large_tensors import with_large_tensors
from ..natives import ORIGIN_PREFIX, Operator
from ..tensors import as_text, external_data, messages

_FIRST_IR_WITH_PLAIN_INITIALIZERS = 4
_ALIGNMENT = 64
_REMARKS = frozenset(("doc_string", "metadata_props", "producer_name", "producer_version"))


def excerpt_onnx(model: Model, part: Part, *, declares_outputs: bool = False) -> ModelProto:
    """A new output that the file says nothing of is declared as inferred, if that is asked for."""
    assert isinstance(model.document, OnnxDocument) and model.document.proto is not None
    whole, layers = model.document.proto, model.document.scope.layers
    kept = [layers[at] for at in part.layers]
    nodes = {each.native.position for each in kept if isinstance(each.native, Operator)}
    replaced = {_name(model, tensor) for tensor in (*part.inputs, *part.constants)}
    tensors = {port.names[0] for each in kept for port in each.outputs} - replaced
    excerpt = ModelProto(**_fields_but(whole, "graph"))
    graph, old = excerpt.graph, whole.graph
    graph.name = old.name
    graph.node.extend(node for at, node in enumerate(old.node) if at in nodes)
    _rename_replaced(graph, replaced)
    graph.input.extend(_input(model, part, tensor) for tensor in part.inputs)
    # The declaration of a new output moves from among the other tensors' to the outputs.
    results = part.results(model.graph)
    inner = tensors - {_name(model, tensor) for tensor, result in results if result is None}
    for field, names in (("input", tensors), ("initializer", tensors), ("value_info", inner)):
        getattr(graph, field).extend(v for v in getattr(old, field) if as_text(v.name) in names)
    sparse = (each for each in old.sparse_initializer if as_text(each.values.name) in tensors)
    graph.sparse_initializer.extend(sparse)
    for tensor, array in part.constants.items():
        graph.initializer.append(stored := numpy_helper.from_array(array, _name(model, tensor)))
        if whole.ir_version < _FIRST_IR_WITH_PLAIN_INITIALIZERS:
            listed = helper.make_tensor_value_info(stored.name, stored.data_type, array.shape)
            graph.input.append(listed)
    declared = {as_text(value.name): value for value in (*old.value_info, *old.input)}
    own = {as_text(value.name): value for value in old.output}
    for tensor, result in results:
        name, info = _name(model, tensor), model.graph.lowered[tensor.layer].outputs[tensor.port]
        inferred = _declaration(name, info if declares_outputs else TensorInfo())
        graph.output.append((declared if result is None else own).get(name, inferred))
    if not graph.output and not part.layers:
        graph.input.append(passed := _declaration("excerpt", TensorInfo("f32", (1,))))
        graph.output.append(passed)
    return excerpt


def export_onnx_part(model: Model, part: Part, data_file: Path | None) -> Export:
    """Tensors that lie in other files go into `data_file`."""
    excerpt = excerpt_onnx(model, part, declares_outputs=True)
    excerpt.ClearField("training_info")
    _keep_called_functions(excerpt)
    for message in () if part.keeps_remarks else list(messages(excerpt)):
        for name in _REMARKS.intersection(message.DESCRIPTOR.fields_by_name):
            message.ClearField(name)
    pieces, end = dict[int, tuple[Weights, int, int]](), 0
    for tensor, external in external_data(excerpt, model.path):
        if external.path is None or data_file is None:
            raise IrlensError(f"the data file '{external.location}' is outside the model's folder")
        weights = Weights.open(external.path)
        if not weights.holds(external.offset, external.size):
            raise IrlensError(weights.explain_absence())
        offset = end + -end % _ALIGNMENT
        pieces[offset], end = (weights, external.offset, external.size), offset + external.size
        _relocate(tensor, {"location": data_file.name, "offset": str(offset)})
    content = with_large_tensors(excerpt.SerializeToString(), model.path)
    return Export(content, [], partial(_write, pieces) if pieces else None)


def _name(model: Model, tensor: Output) -> str:
    return model.document.scope.layers[tensor.layer].outputs[tensor.port].names[0]


def _fields_but(message: Message, left_out: str) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields() if field.name != left_out}


def _input(model: Model, part: Part, tensor: Output) -> ValueInfoProto:
    value = _declaration(_name(model, tensor), part.inputs[tensor])
    origin = recorded_name(model.top.layer(tensor.layer), tensor.port)
    if part.takes_recording and origin != value.name:
        value.doc_string = ORIGIN_PREFIX + origin
    return value


def _declaration(name: str, info: TensorInfo) -> ValueInfoProto:
    if info.dtype not in CODES:
        return helper.make_empty_tensor_value_info(name)
    shape = None if info.shape is None else [*map(_declared_dim, info.shape)]
    return helper.make_tensor_value_info(name, CODES[info.dtype], shape)


def _declared_dim(dim: Dim) -> int | str | None:
    if isinstance(dim, int):
        return dim
    return str(dim) if str(dim).isidentifier() else None


def _rename_replaced(graph: GraphProto, replaced: set[str]) -> None:
    """A node may stay for another of its outputs, and a tensor can have only one source."""
    for node in graph.node:
        for index, name in enumerate(node.output):
            if name in replaced:
                node.output[index] = f"{name}/unused"


def _keep_called_functions(model: ModelProto) -> None:
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def called(holder: GraphProto | FunctionProto) -> Iterable[tuple[str, str, str]]:
        nodes = (each for each in messages(holder) if isinstance(each, NodeProto))
        return functions.keys() & {(each.domain, each.op_type, each.overload) for each in nodes}

    used = set(reach(called(model.graph), lambda key: called(functions[key]))) if functions else ()
    for at, function in reversed(list(enumerate(model.functions))):
        if (function.domain, function.name, function.overload) not in used:
            del model.functions[at]


def _relocate(tensor: TensorProto, place: Mapping[str, str]) -> None:
    """The stated length stays, right or wrong. A checksum would be that of the old file."""
    lengths = {entry.key: entry.value for entry in tensor.external_data if entry.key == "length"}
    tensor.ClearField("external_data")
    for key, value in {**place, **lengths}.items():
        tensor.external_data.add(key=key, value=value)


def _write(pieces: Mapping[int, tuple[Weights, int, int]], file: BinaryIO) -> None:
    written = 0
    for offset, (weights, start, size) in pieces.items():
        file.write(bytes(offset - written))
        file.writelines(weights.chunks(start, size))
        written = offset + size
