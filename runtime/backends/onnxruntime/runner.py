"""Runs an ONNX model with ONNX Runtime's kernels, one node at a time."""

from __future__ import annotations

from collections.abc import Sequence

from ....model.core.dims import bounds
from ....model.core.dtypes import Array
from ....model.core.graph import Layer, Lowered
from ....model.core.tensor import TensorInfo
from ....model.formats.onnx.lowering.opaque import Opaque, anonymous
from ....model.formats.onnx.natives import Operator, find_schema
from ....model.ops import infer_outputs
from ....model.ops.data.boundary import Constant
from ....model.problems import IrlensError, Problem, Undecided
from ..computed import ensure_connected
from ..simulator.runner import Simulator
from .sessions import Kernel, run_node

_OLDEST_OPSET = 7


class OnnxRunner(Simulator):
    """Inputs, constants and the stepping of bodies are left to the executor, so that the layers
    inside a body are seen too. So are the operators of old opsets for which ONNX Runtime has no
    kernel. Every other node is ONNX Runtime's.
    """

    def _ensure_runnable(self, layer: Layer) -> None:
        # A problem with the declared shapes need not be one with those of this run.
        if _is_delegated(layer):
            ensure_connected(layer)
        else:
            super()._ensure_runnable(layer)

    def _compute(
        self, layer: Layer, values: list[Array], given: Array | None
    ) -> tuple[list[Array], int]:
        lowered = layer.lowered
        if not _is_delegated(layer):
            return super()._compute(layer, values, given)
        try:
            results = run_node(_kernel(lowered), values)
        except IrlensError:
            if lowered.problem:
                raise IrlensError(lowered.problem.message) from None
            raise
        outputs = [self._settle(array, info.dtype) for array, info in zip(results, lowered.outputs)]
        return outputs, _count_flops(lowered, values) if self._observe and self.counts_flops else 0


def _is_delegated(layer: Layer) -> bool:
    source, operator = layer.source, layer.source.native
    if not isinstance(operator, Operator) or source.read_problems:
        return False
    if operator.value and (source.type == "Constant" or operator.value.external):
        return False
    if source.bodies or _is_obsolete(operator):
        return layer.lowered.results is None
    return True


def _is_obsolete(operator: Operator) -> bool:
    """Whether a later version replaced it by the oldest opset that ONNX Runtime supports."""
    if operator.domain or operator.opsets.get("", 0) >= _OLDEST_OPSET:
        return False
    supported = find_schema(operator.node.op_type, _OLDEST_OPSET)
    return supported is not None and supported.since_version > operator.opsets.get("", 0)


def _kernel(lowered: Lowered) -> Kernel:
    source, operator = lowered.source, lowered.source.native
    assert isinstance(operator, Operator)
    if source.bodies:
        # Bodies know the tensors that they capture by name.
        node, names = operator.node.SerializeToString(), [p.names[0] for p in source.inputs]
    else:
        node, names = anonymous(operator.node), [f"input{port.id}" for port in source.inputs]
    opsets = operator.opsets.items()
    return Kernel(
        node,
        tuple(entry for entry in opsets if source.bodies or entry[0] in ("", operator.domain)),
        tuple((name, info.dtype) for name, info in zip(names, lowered.inputs)),
        tuple(info.dtype for info in lowered.outputs),
        # ONNX Runtime refuses a MatMulNBits whose bias has no known shape.
        getattr(operator.schema, "has_context_dependent_function", False)
        or (source.type == "MatMulNBits" and source.inputs[-1].id == "5"),
    )


def _count_flops(lowered: Lowered, inputs: Sequence[Array]) -> int:
    """Infers the layer's core nodes again, with the shapes of this run."""
    infos = [TensorInfo.of(array, info.dtype) for array, info in zip(inputs, lowered.inputs)]
    flops = 0
    try:
        for op, operands, outputs in lowered.nodes:
            if isinstance(op, Opaque):
                return 0
            given = tuple(infos[value.slot] for value in operands)
            is_stored = isinstance(op, Constant)
            results = [value.info for value in outputs] if is_stored else infer_outputs(op, given)
            flops += int(bounds(op.flops(given, results))[0])
            infos += results
    except (Problem, Undecided, ArithmeticError, LookupError, ValueError):
        return 0
    return flops
