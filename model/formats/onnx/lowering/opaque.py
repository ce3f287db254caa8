"""Nodes that are not lowered, with the shapes that ONNX's own inference gives them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from onnx import (
    NodeProto,
    TensorProto,
    TypeProto,
    checker,
    helper,
    numpy_helper,
    shape_inference,
)

from ....core.dims import UNKNOWN, Dim, OpenDim, is_anonymous
from ....core.dtypes import Array
from ....core.graph import Lowered
from ....core.tensor import TensorInfo
from ....ops.base import Op
from ....problems import (
    AttributeProblem,
    IrlensError,
    Problem,
    ShapeProblem,
    TypeProblem,
    Undecided,
)
from ..element_types import CODES, DTYPES
from ..natives import Operator, domain_name, find_schema

_PREFIX = re.compile(r"^(\[\w+\]|\(op_type:[^)]*\):|\s)+")


class Opaque(Op):
    """Nothing is known about the axes that it mixes."""

    node: bytes
    """The node, with its tensors named after their indices."""
    version: int
    name = "Opaque"
    since = 1
    is_foldable = False

    @staticmethod
    def of(operator: Operator) -> Opaque:
        return Opaque(node=anonymous(operator.node), version=operator.version)

    def infer(self, *inputs: TensorInfo) -> list[TensorInfo]:
        node = NodeProto.FromString(self.node)
        schema = find_schema(node.op_type, self.version, node.domain)
        if schema is None or any(info.dtype not in CODES for info in inputs):
            raise Undecided
        named = dict(zip(filter(None, node.input), inputs))
        # Open dims go in under made-up names, by which they are recognised in the result.
        dims = {dim for info in inputs for dim in info.shape or () if not isinstance(dim, int)}
        labels = {dim: f"dim{at}" for at, dim in enumerate(dims) if not is_anonymous(dim)}
        types = {name: _as_type(info, labels) for name, info in named.items()}
        data = {name: _as_tensor(info) for name, info in named.items() if info.is_constant}
        opsets = [helper.make_opsetid(node.domain, self.version)]
        try:
            found = shape_inference.infer_node_outputs(schema, node, types, data, None, opsets)
        except (shape_inference.InferenceError, checker.ValidationError) as error:
            if dims:
                # Some rules refuse an open dim where they want a 1, which is no proof.
                with suppress(Problem):
                    self.infer(*map(_smallest, inputs))
                    raise Undecided from None
            raise _as_problem(error, inputs) from None
        except ValueError as error:
            raise AttributeProblem(f"ONNX refuses it: {str(error).rstrip('.')}") from None
        except RuntimeError:
            raise Undecided from None
        by_label = {label: dim for dim, label in labels.items()}
        infos = [_as_info(found.get(name, TypeProto()), by_label) for name in node.output if name]
        # For want of an input's rank, some of ONNX's rules leave an empty shape behind.
        is_vague = any(info.shape is None for info in inputs)
        return [TensorInfo(info.dtype) if is_vague and not info.shape else info for info in infos]

    def compute(self, *inputs: Array) -> Array:
        raise IrlensError("the simulator has no kernel for it; use --backend onnxruntime")


def needs_contents(lowered: Lowered, index: int) -> bool:
    """Whether ONNX's inference reads the numbers of this input, which it cannot in a data file."""
    operator, inputs = lowered.source.native, lowered.inputs
    if not isinstance(operator, Operator) or not (schema := operator.schema):
        return False
    if lowered.problem or lowered.source.bodies or any(info.dtype not in CODES for info in inputs):
        return False
    node = NodeProto.FromString(anonymous(operator.node))
    named = dict(zip(filter(None, node.input), inputs))
    types = {name: _as_type(info, {}) for name, info in named.items()}
    data = {name: _as_tensor(info) for name, info in named.items() if info.is_constant}
    data[list(named)[index]].data_location = TensorProto.EXTERNAL
    opsets = [helper.make_opsetid(node.domain, operator.version)]
    try:
        shape_inference.infer_node_outputs(schema, node, types, data, None, opsets)
    except (shape_inference.InferenceError, checker.ValidationError, ValueError) as error:
        return "external" in str(error)
    return False


def anonymous(node: NodeProto) -> bytes:
    """The node without its names, so that nodes which do the same are equal."""
    return NodeProto(
        op_type=node.op_type,
        domain=domain_name(node.domain),
        input=[name and f"input{at}" for at, name in enumerate(node.input)],
        output=[name and f"output{at}" for at, name in enumerate(node.output)],
        attribute=node.attribute,
    ).SerializeToString()


def _smallest(info: TensorInfo) -> TensorInfo:
    return info._replace(
        shape=info.shape and tuple(d if isinstance(d, int) else 1 for d in info.shape)
    )


def _as_type(info: TensorInfo, labels: Mapping[OpenDim, str]) -> TypeProto:
    dims = [d if isinstance(d, int) else labels.get(d) for d in info.shape or ()]
    shape = None if info.shape is None else dims
    return helper.make_tensor_type_proto(CODES[info.dtype or ""], shape)


def _as_tensor(info: TensorInfo) -> TensorProto:
    dtype = helper.tensor_dtype_to_np_dtype(CODES[info.dtype or ""])
    return numpy_helper.from_array(info.array().astype(dtype))


def _as_info(kind: TypeProto, by_label: Mapping[str, Dim]) -> TensorInfo:
    tensor = kind.tensor_type
    dims = tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else by_label.get(dim.dim_param, UNKNOWN)
        for dim in tensor.shape.dim
    )
    return TensorInfo(DTYPES.get(tensor.elem_type), dims if tensor.HasField("shape") else None)


def _as_problem(error: Exception, inputs: Sequence[TensorInfo]) -> Problem | Undecided:
    text = str(error)
    reason = _PREFIX.sub("", text).partition("\n")[0].rstrip(". ")
    message = f"ONNX refuses it with the inputs {', '.join(map(str, inputs))}: {reason}"
    if isinstance(error, checker.ValidationError) and "type" not in text:
        return AttributeProblem(f"ONNX refuses it: {reason}")
    if isinstance(error, checker.ValidationError):
        return TypeProblem(message)
    if any(info.shape is None for info in inputs):
        return Undecided()
    return TypeProblem(message) if "[TypeInferenceError]" in text else ShapeProblem(message)
