"""Writes the new layers of a fix as ONNX nodes, in the opset that the model imports."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from ....core.dims import Shape
from ....core.dtypes import Array, dtype_of, is_float, storage_type
from ....core.graph import Layer
from ....core.tensor import TensorInfo
from ....edit.edits import Apply, Existing, Term
from ....problems import IrlensError, Undecided
from ...framework_node_writer import infer_term
from ..element_types import CODES
from ..lowering.elementwise import CORE_NAMES
from ..natives import find_schema, imported_opsets
from .graph_editor import GraphEditor

_ELEMENTWISE = {core: name for name, core in CORE_NAMES.items()} | {
    "Divide": "Div",
    "Maximum": "Max",
    "Minimum": "Min",
    "Power": "Pow",
}
_OF_ONE_TYPE = {*_ELEMENTWISE, "Concat"} - {"Select"}
_REDUCTIONS = ("ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum")
# With these opsets came NumPy's broadcasting, and the inputs that are written here.
_FIRST_OPSET = {
    "Reshape": 5,
    "Slice": 10,
    "Resize": 11,
    "Tile": 6,
    "Max": 8,
    "Min": 8,
} | dict.fromkeys(("Add", "Sub", "Mul", "Div", "Pow"), 7)

_Spelling = tuple[str, Sequence[Term], dict[str, Any]]


class NodeWriter:
    def __init__(self, editor: GraphEditor) -> None:
        self._editor = editor
        self._opset = imported_opsets(editor.model.opset_import).get("", 1)
        self._written: dict[Apply, str] = {}

    def write(self, term: Term, user: Layer) -> str:
        """The name of the tensor that holds `term`. New ones are named after `user`."""
        if isinstance(term, Existing):
            return term.layer.source.outputs[term.port].names[0]
        if not isinstance(term, Apply):
            return self._editor.add_constant(np.asarray(term), f"{user.name}/constant")
        if term not in self._written:
            node = self.node(term, user)
            node.name = self._written[term] = self._editor.fresh_name(f"{user.name}/{node.op_type}")
            node.output.append(node.name)
            self._editor.add_node(user.view, node)
        return self._written[term]

    def node(self, term: Apply, user: Layer) -> NodeProto:
        """A node without a name or outputs, whose inputs have been written."""
        try:
            op_type, inputs, attributes = self._spell(term)
        except Undecided:
            raise IrlensError(
                f"cannot write the {term.op} for {user.label} in opset {self._opset}: "
                "that needs sizes which are not known"
            ) from None
        if self._opset < _FIRST_OPSET.get(op_type, 0) or not find_schema(op_type, self._opset):
            raise IrlensError(
                f"the fix needs a {op_type} that opset {self._opset} does not have; "
                "export the model with a later opset"
            )
        return helper.make_node(op_type, [self.write(t, user) for t in inputs], [], **attributes)

    def _spell(self, term: Apply) -> _Spelling:
        (data, *others), given = term.inputs, term.attributes
        match term.op:
            case "ShapeOf":
                return "Shape", [data], {}
            case "Gather" if not given.get("batch_dims"):
                return "Gather", [data, others[0]], {"axis": _ints(others[1])[0]}
            case "Concat":
                return "Concat", _of_one_type(term), {"axis": given["axis"]}
            case "Broadcast" if len(others) == 1:
                return "Expand", [data, _as_shape(others[0])], {}
            case "Reshape" | "Tile":
                return term.op, [data, _as_shape(others[0])], {}
            case "Slice":
                start, stop, step, axes = others
                return "Slice", [data, start, stop, axes, step], {}
            case "Range":
                return "Range", term.inputs, {}
            case "MatMul" if not any(given.values()):
                return "MatMul", _of_one_type(term), {}
            case "Interpolate" if given["mode"] == "cubic":
                # Empty tensors stand for the region and the scales in every opset that has them.
                unused = np.empty(0, np.float32)
                cubic = {"mode": "cubic", "cubic_coeff_a": given["cube_coeff"]}
                return "Resize", [data, unused, unused, others[0]], cubic
            case "Transpose":
                return "Transpose", [data], {"perm": _ints(others[0]) or None}
            case "Squeeze" | "Unsqueeze":
                return self._with_axes(term, {})
            case name if name in _REDUCTIONS:
                return self._with_axes(term, {"keepdims": int(given.get("keep_dims", False))})
            case "Convert":
                return "Cast", [data], {"to": CODES[given["destination_type"]]}
            case "Clamp" if self._opset < 11:
                return "Clip", [data], {end: float(given[end]) for end in ("min", "max")}
            case "Clamp":
                return "Clip", [data, *(_typed(given[end], term) for end in ("min", "max"))], {}
            case "Softmax" | "LogSoftmax":
                return self._softmax(term, given["axis"])
            case "MVN" if given.get("eps_mode", "INSIDE_SQRT").upper() == "INSIDE_SQRT":
                return self._normalization(term)
            case "InstanceNormalization":
                return term.op, term.inputs, dict(given)
            case "MaxPool":
                pads = [*given.get("pads_begin", ()), *given.get("pads_end", ())]
                window = {"strides": given.get("strides") or None, "pads": pads or None}
                return "MaxPool", [data], {"kernel_shape": given["kernel"], **window}
            case "Select":
                return "Where", term.inputs, {}
            case name if name in _ELEMENTWISE:
                return _ELEMENTWISE[name], _of_one_type(term), {}
            case name:
                raise IrlensError(f"the fix needs a {name} that irlens cannot write as ONNX")

    def _with_axes(self, term: Apply, attributes: dict[str, Any]) -> _Spelling:
        """Early opsets have the axes as an attribute, and later ones as the second input."""
        (data, *listed), schema = term.inputs, find_schema(term.op, self._opset)
        if listed and schema and "axes" in schema.attributes:
            return term.op, [data], attributes | {"axes": _ints(listed[0])}
        return term.op, [data, *(np.array(_ints(axes), np.int64) for axes in listed)], attributes

    def _softmax(self, term: Apply, axis: int) -> _Spelling:
        """Until opset 13 it spans all the axes from `axis` on, so that has to be the last."""
        (data,) = term.inputs
        if self._opset >= 13 or (axis == -1 and self._opset >= 11):
            return term.op, [data], {"axis": axis}
        last = len(_shape(data)) - 1
        if axis in (-1, last):
            return term.op, [data], {"axis": last}
        return self._at_the_end(data, [axis], lambda x: Apply(term.op, [x], {"axis": last}))

    def _normalization(self, term: Apply) -> _Spelling:
        """One operator does the sums, because runtimes keep those in f32."""
        (data, *listed), given = term.inputs, term.attributes
        dims = _shape(data)
        first = 1 if given.get("across_channels") else 2
        axes = sorted(
            a % len(dims) for a in (_ints(*listed) if listed else range(first, len(dims)))
        )
        if not given.get("normalize_variance", True):
            mean = Apply("ReduceMean", [data, np.array(axes)], {"keep_dims": True})
            return "Sub", [data, mean], {}
        trailing = np.arange(len(dims) - len(axes), len(dims))
        if axes != trailing.tolist():
            options = {"eps": given["eps"]}
            return self._at_the_end(data, axes, lambda x: Apply("MVN", [x, trailing], options))
        sizes, epsilon = TensorInfo(None, dims[axes[0] :]).static_shape, float(given["eps"])
        if sizes is None:
            raise Undecided
        if self._opset >= 17:
            ones = _typed(np.ones(sizes), term)
            return "LayerNormalization", [data, ones], {"axis": -len(axes), "epsilon": epsilon}
        rows = Apply("Reshape", [data, np.array([-1, 1, math.prod(sizes)])])
        operands = [rows, _typed([1], term), _typed([0], term)]
        normal = Apply("InstanceNormalization", operands, {"epsilon": epsilon})
        return "Reshape", [normal, Apply("ShapeOf", [data])], {}

    def _at_the_end(self, data: Term, axes: list[int], apply: Callable[[Term], Apply]) -> _Spelling:
        """Applies an op to `data` with these axes moved to the end, and moves them back."""
        rank = len(_shape(data))
        moved = [axis % rank for axis in axes]
        order = np.array([*(axis for axis in range(rank) if axis not in moved), *moved])
        result = apply(Apply("Transpose", [data, order]))
        return self._spell(Apply("Transpose", [result, np.argsort(order)]))


def in_type(term: Term, dtype: str | None) -> Term:
    """`term`, with the constant that decides its type given the type of the input that it feeds."""
    if isinstance(term, Existing) or dtype is None or _dtype(term) in (None, dtype):
        return term
    if not isinstance(term, Apply):
        is_lossy = is_float(_dtype(term)) and not is_float(dtype)
        return term if is_lossy else np.asarray(term).astype(storage_type(dtype))
    if term.op in ("ShapeOf", "Convert", "Select", "Range"):
        return term
    return Apply(term.op, [in_type(term.inputs[0], dtype), *term.inputs[1:]], term.attributes)


def _ints(term: Term) -> list[int]:
    if isinstance(term, Existing):
        info = term.layer.lowered.outputs[term.port]
        if info.is_constant:
            return list(info.ints())
    if isinstance(term, Existing | Apply):
        raise IrlensError("the fix computes axes, which ONNX needs as constants")
    return np.ravel(term).tolist()


def _as_shape(term: Term) -> Term:
    if not isinstance(term, Existing | Apply):
        return np.asarray(term, np.int64)
    return term if _dtype(term) != "i32" else Apply("Convert", [term], {"destination_type": "i64"})


def _of_one_type(term: Apply) -> list[Term]:
    return [t if isinstance(t, Existing | Apply) else _typed(t, term) for t in term.inputs]


def _typed(contents: Any, like: Apply) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(contents).astype(storage_type(_dtype(like) or "f32"))


def _dtype(term: Term) -> str | None:
    if isinstance(term, Existing):
        return term.layer.lowered.outputs[term.port].dtype
    if not isinstance(term, Apply):
        return dtype_of(np.asarray(term))
    if term.op in ("ShapeOf", "Convert"):
        return term.attributes.get("destination_type", "i64")
    if term.op == "Select":
        return _dtype(term.inputs[-1])
    operands = term.inputs if term.op in _OF_ONE_TYPE else term.inputs[:1]
    return _dtype(next((t for t in operands if isinstance(t, Existing | Apply)), operands[0]))


def _shape(term: Term) -> Shape:
    return _info(term).dims


def _info(term: Term) -> TensorInfo:
    if isinstance(term, Existing):
        return term.layer.lowered.outputs[term.port]
    if not isinstance(term, Apply):
        return TensorInfo.of(np.asarray(term))
    operands = _of_one_type(term) if term.op in _OF_ONE_TYPE else term.inputs
    return infer_term(term, map(_info, operands))
