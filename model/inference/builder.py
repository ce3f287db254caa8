"""The API with which a format lowers one of its layers to core ops."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.dims import format_shape
from ..core.dtypes import byte_size, storage_type
from ..core.graph import Graph, Node, Value
from ..core.source import Blob, Scope, SourceLayer
from ..core.tensor import TensorInfo
from ..core.weights import Weights
from ..limits import MAX_RANK
from ..ops import LATEST_OPSET, Op, find_op, infer_outputs
from ..ops.data.boundary import Constant, ForeignConstant, InlineConstant, StoredConstant
from ..problems import BlobProblem, Part, Problem, ShapeProblem, Undecided


class Builder:
    """Collects the core nodes of one layer, inferring each node's outputs as it is added."""

    def __init__(
        self,
        layer: SourceLayer,
        inputs: Sequence[TensorInfo],
        weights: Weights,
        infer_body: Callable[[Scope, Mapping[str, TensorInfo]], Graph],
        supplied: TensorInfo | None = None,
    ) -> None:
        self.layer = layer
        self.inputs = [Value(slot, info) for slot, info in enumerate(inputs)]
        self.supplied = supplied
        """For an input of a body: what the enclosing layer passes in."""
        self.nodes: list[Node] = []
        self.bodies: dict[str, Graph] = {}
        self.is_assumed = False
        self.weights = weights
        self._infer_body = infer_body
        self._slots = len(inputs)

    def add(self, op: Op, *inputs: Value, outputs: int | None = None) -> tuple[Value, ...]:
        """Adds a node. `outputs` counts the outputs of an op such as Split, if it cannot."""
        # A cached op that holds a body or a file's tensor would keep each version of it alive.
        is_heavy = self.bodies or isinstance(op, ForeignConstant)
        infer = infer_outputs.__wrapped__ if is_heavy else infer_outputs
        try:
            infos = infer(op, tuple(value.info for value in inputs))
        except Undecided:
            infos = (TensorInfo(),) * (op.output_count if outputs is None else outputs)
        except Problem as problem:
            # The op counts its own inputs; the user sees the layer's.
            if problem.input is not None:
                slot = inputs[problem.input].slot
                problem.input = slot if slot < len(self.inputs) else None
            raise
        return self._append(op, inputs, infos)

    def op(
        self, name: str, /, *inputs: Value, opset: int = LATEST_OPSET, **attributes: Any
    ) -> Value:
        """Adds a node by its type's name, and returns its first output."""
        return self.ops(name, *inputs, opset=opset, **attributes)[0]

    def ops(
        self,
        name: str,
        /,
        *inputs: Value,
        opset: int = LATEST_OPSET,
        outputs: int | None = None,
        **attributes: Any,
    ) -> tuple[Value, ...]:
        definition = find_op(name, opset)
        assert definition is not None, f"opset{opset} has no {name}"
        return self.add(definition(**attributes), *inputs, outputs=outputs)

    def constant(self, contents: Any, dtype: str = "i64") -> Value:
        """A constant that the lowering itself supplies, such as the axes of a reduction."""
        array = np.asarray(contents, storage_type(dtype))
        op = InlineConstant(element_type=dtype, shape=array.shape, data=array.tobytes())
        return self.add(op)[0]

    def stored(self, blob: Blob, shape: Sequence[int], part: Part, *, exact: bool) -> Value:
        """A constant in the weights file. Unless `exact`, the blob may have bytes to spare."""
        _check_rank(shape)
        dtype, count = blob.dtype or "f32", math.prod(shape)
        needed = byte_size(dtype, count)
        if blob.size < needed or (exact and blob.size != needed):
            raise BlobProblem(
                f"expected {needed:,} bytes for {dtype} {format_shape(shape)}, "
                f'found size="{blob.size}"',
                part=part,
                sizes=(needed, blob.size),
            )
        op = StoredConstant(
            element_type=dtype, shape=tuple(shape), offset=blob.offset, size=blob.size
        )
        return self._append(op, (), (self._describe(op),))[0]

    def cast(self, value: Value, dtype: str | None) -> Value:
        if dtype is None or value.dtype == dtype:
            return value
        return self.op("Convert", value, destination_type=dtype)

    def declared(self, port: int = 0) -> TensorInfo:
        """What the file declares for an output, for layers whose result follows from that."""
        self.is_assumed = True
        return self.layer.outputs[port].declared

    def body(self, name: str, scope: Scope, inputs: Mapping[str, TensorInfo]) -> Graph:
        """Analyses a body, given what its input layers (by id) receive. The last call counts."""
        self.bodies[name] = self._infer_body(scope, inputs)
        return self.bodies[name]

    def _describe(self, op: StoredConstant) -> TensorInfo:
        info = Constant.infer(op)
        if not info.is_small:
            return info
        contents = self.weights.read(op.offset, op.element_type, math.prod(op.shape))
        return info if contents is None else info._replace(values=tuple(contents.tolist()))

    def _append(
        self, op: Op, inputs: tuple[Value, ...], infos: Sequence[TensorInfo]
    ) -> tuple[Value, ...]:
        for info in infos:
            _check_rank(info.shape or ())
        outputs = tuple(Value(slot, info) for slot, info in enumerate(infos, self._slots))
        self._slots += len(outputs)
        self.nodes.append(Node(op, inputs, outputs))
        return outputs


def _check_rank(shape: Sequence[object]) -> None:
    if len(shape) > MAX_RANK:
        raise ShapeProblem(f"expected a shape of at most {MAX_RANK} dims, found {len(shape):,}")
