"""Writes the new layers of a fix as TensorFlow nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....core.dims import Shape
from ....core.dtypes import is_float, storage_type
from ....core.tensor import TensorInfo
from ....edit.edits import Apply, Existing, Term
from ....problems import IrlensError, Undecided
from ...framework_node_writer import infer_term
from ..protos import Message
from ..tensors import type_number
from .graph_editor import GraphEditor

_RENAMED = {
    "Gather": "GatherV2",
    "Multiply": "Mul",
    "Add": "AddV2",
    "Subtract": "Sub",
    **{name: name for name in ("Transpose", "Tile", "Maximum", "Minimum", "Relu", "Sqrt")},
}


class Written(NamedTuple):
    reference: str
    info: TensorInfo

    @property
    def dtype(self) -> str:
        if self.info.dtype is None:
            raise IrlensError(
                f"the fix needs the element type of '{self.reference}', which is unknown"
            )
        return self.info.dtype


class NodeWriter:
    """Adds nodes before `user`. `written` is shared by all the writers of one workspace."""

    def __init__(
        self,
        editor: GraphEditor,
        user: Message,
        controls: Sequence[str],
        refer: Callable[[Existing], str],
        written: dict[Apply, Written],
    ) -> None:
        self._editor, self._user, self._controls = editor, user, controls
        self._refer, self._written = refer, written

    def write(self, term: Term) -> Written:
        if isinstance(term, Existing):
            return Written(self._refer(term), term.layer.lowered.outputs[term.port])
        if not isinstance(term, Apply):
            reference = self._editor.add_constant(self._user, term, self._controls)
            return Written(reference, TensorInfo.of(term))
        if term not in self._written:
            self._written[term] = self._apply(term)
        return self._written[term]

    def cast(self, value: Written, dtype: str) -> Written:
        if value.dtype == dtype:
            return value
        info = value.info._replace(dtype=dtype)
        return self._node("Cast", [value], info, DstT={"type": type_number(dtype)})

    def _node(self, op: str, inputs: Sequence[Written], info: TensorInfo, **attr: Any) -> Written:
        typed = [(value.reference, value.dtype) for value in inputs]
        return Written(self._editor.add(self._user, op, typed, **attr), info)

    def _constant(self, contents: Any, dtype: str = "i32") -> Written:
        return self.write(np.array(contents, storage_type(dtype)))

    def _apply(self, term: Apply) -> Written:
        # TensorFlow takes these ops' axes in another form.
        has_axes = term.op in ("Squeeze", "Unsqueeze")
        inputs = [self.write(each) for each in term.inputs[: 1 if has_axes else None]]
        axes = [np.asarray(each) for each in term.inputs[len(inputs) :]]
        info = _infer(term, [*(value.info for value in inputs), *map(TensorInfo.of, axes)])
        data, attributes = inputs[0], term.attributes
        listed = sorted(int(axis) for each in axes for axis in each.flat)
        match term.op:
            case "ShapeOf":
                return self._node(
                    "Shape", inputs, info, out_type={"type": type_number(info.dtype or "i64")}
                )
            case "Concat":
                # Shapes are 32-bit in TensorFlow's graphs, and 64-bit in new constants.
                parts = [self.cast(value, data.dtype) for value in inputs]
                return self._node("ConcatV2", [*parts, self._constant(attributes["axis"])], info)
            case "Broadcast" if attributes.get("mode") == "bidirectional":
                ones = self._node("Fill", [inputs[1], self._constant(1, data.dtype)], info)
                return self._node("Mul", [data, ones], info)
            case "Broadcast":
                return self._node("BroadcastTo", inputs, info)
            case "Reshape" if not (
                attributes.get("special_zero") and 0 in (inputs[1].info.values or ())
            ):
                return self._node("Reshape", inputs, info)
            case "Reshape":
                target = reshape_target(term.inputs[0], inputs[1].info.ints(), info.shape)
                self._editor.release(inputs[1].reference)
                return self._node("Reshape", [data, self.write(target)], info)
            case "Squeeze":
                return self._node("Squeeze", inputs, info, squeeze_dims={"list": {"i": listed}})
            case "Unsqueeze":
                for axis in sorted(a % len(info.shape) if info.shape else a for a in listed):
                    data = self._node("ExpandDims", [data, self._constant(axis)], info)
                return data
            case "Convert":
                return self.cast(data, attributes["destination_type"])
            case "Clamp":
                limits = _limits(attributes["min"], attributes["max"], data.dtype)
                for op, limit in zip(("Maximum", "Minimum"), limits):
                    data = self._node(op, [data, self._constant(limit, data.dtype)], info)
                return data
            case "MaxPool" if set(attributes["kernel"]) == {1}:
                ones = {"list": {"i": [1] * 4}}
                return self._node(
                    "MaxPool", inputs, info, ksize=ones, strides=ones, padding={"s": b"VALID"}
                )
        if term.op not in _RENAMED:
            raise IrlensError(
                f"the fix needs a {term.op}, which irlens cannot write for TensorFlow"
            )
        return self._node(_RENAMED[term.op], inputs, info)


def reshape_target(data: Term, target: Sequence[int], shape: Shape | None) -> Term:
    """`target` without zeros, which TensorFlow takes for sizes. `shape` is the result."""
    if 0 not in target:
        return np.array(target, np.int64)
    sizes = [
        size if size > 0 else dim if isinstance(dim, int) else -1
        for size, dim in zip(target, shape or [None] * len(target))
    ]
    if sizes.count(-1) <= 1:
        return np.array(sizes, np.int64)
    dims = Apply("ShapeOf", [data])
    parts: list[Term] = [
        np.array([size], np.int64)
        if size
        else Apply("Gather", [dims, np.array([axis]), np.array(0)])
        for axis, size in enumerate(target)
    ]
    return Apply("Concat", parts, {"axis": 0})


def _limits(low: float, high: float, dtype: str) -> tuple[float, float]:
    if is_float(dtype):
        return low, high
    whole = np.iinfo(storage_type(dtype))
    return max(np.ceil(low), whole.min), min(np.floor(high), whole.max)


def _infer(term: Apply, inputs: Sequence[TensorInfo]) -> TensorInfo:
    try:
        return infer_term(term, inputs)
    except Undecided:
        stated = term.attributes.get("output_type", "i64") if term.op == "ShapeOf" else None
        return TensorInfo(stated or inputs[0].dtype)
