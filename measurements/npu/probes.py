"""A small model for each op, and its variations: by type, rank, operand, open dim and attribute.

A variation is named by the conditions that analyzers/devices/npu/table.py finds in a layer.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
from openvino import opset16
from openvino.utils.node_factory import NodeFactory

SHAPE = (1, 4, 6, 8)
RANKS = (5, 6, 7)
MIN_RANK = min(RANKS)
FLOATS = ("f16", "bf16", "f64")
NUMBERS = (*FLOATS, "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")


class Input(NamedTuple):
    """An operand that is an input of the model. Without a type, it has the one that is probed."""

    shape: Sequence[Any]
    dtype: str | None = None


@dataclass(frozen=True)
class Probe:
    op: str
    operands: Sequence[Any]
    """Each is an `Input`, or the contents of a constant."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    opset: int = 16
    dtype: str = "f32"
    outputs: int | None = None
    """How many of the outputs are used; by default all."""
    condition: str = "plain"

    def varied(self, condition: str, **changes: Any) -> Probe:
        return replace(self, condition=condition, **changes)

    def setting(self, condition: str = "", **attributes: Any) -> Probe:
        spelled = "&".join(f"{name}={str(value).lower()}" for name, value in attributes.items())
        return self.varied(condition or spelled, attributes={**self.attributes, **attributes})

    def with_operand(self, condition: str, index: int, operand: Any) -> Probe:
        operands = [*self.operands[:index], operand, *self.operands[index + 1 :]]
        return self.varied(condition, operands=operands)

    def build(self) -> ov.Model:
        nodes = [self._node(operand) for operand in self.operands]
        inputs = [node for node in nodes if node.get_type_name() == "Parameter"]
        if self.op == "Parameter":
            return ov.Model([_flat(node.output(0)) for node in nodes], inputs)
        # The model's inputs and outputs have a limit of their own on the rank.
        for index, node in enumerate(inputs):
            if len(shape := node.partial_shape) > MIN_RANK:
                dims = list(shape.to_shape())
                inputs[index] = opset16.parameter([math.prod(dims)], node.element_type)
                nodes[nodes.index(node)] = opset16.reshape(inputs[index], dims, False)
        if self.op == "Result":
            return ov.Model(nodes, inputs)
        node = NodeFactory(f"opset{self.opset}").create(self.op, nodes, dict(self.attributes))
        results = [opset16.result(_flat(output)) for output in node.outputs()[: self.outputs]]
        if not inputs:
            inputs = [opset16.parameter(node.output(0).partial_shape, node.output(0).element_type)]
            results = [opset16.result(opset16.add(node, inputs[0]))]
        return ov.Model(results, inputs)

    def _node(self, operand: Any) -> ov.Node:
        if isinstance(operand, Input):
            dtype = getattr(ov.Type, operand.dtype or self.dtype)
            return opset16.parameter(ov.PartialShape(list(operand.shape)), dtype)
        array = np.asarray(operand)
        # NumPy's default float stands for the type that is probed.
        if array.dtype == np.float64:
            return opset16.constant(array, getattr(ov.Type, self.dtype))
        return opset16.constant(array)


def _flat(output: ov.Output) -> ov.Output:
    rank = output.partial_shape.rank
    is_high = rank.is_static and rank.get_length() > MIN_RANK
    return opset16.reshape(output, [-1], False).output(0) if is_high else output


def shape_of_rank(rank: int) -> tuple[int, ...]:
    return ((2, 3) * rank)[:rank]


def with_types(probe: Probe, types: Sequence[str]) -> Iterator[Probe]:
    return (probe.varied(f"type={dtype}", dtype=dtype) for dtype in types)


def with_varying_operands(probe: Probe) -> Iterator[Probe]:
    for index, operand in enumerate(probe.operands):
        if not isinstance(operand, Input):
            array = np.asarray(operand)
            dtype = None if array.dtype == np.float64 else ov.Type(array.dtype).to_string()
            yield probe.with_operand(f"varying={index}", index, Input(array.shape, dtype))


def with_open_dims(probe: Probe) -> Iterator[Probe]:
    yield _with_dim(probe, "open=first", 0, (1, 32))
    yield _with_dim(probe, "open=inner", len(probe.operands[0].shape) - 2, (1, 32))


def with_no_elements(probe: Probe) -> Probe:
    return _with_dim(probe, "empty", 0, 0)


def _with_dim(probe: Probe, condition: str, axis: int, dim: int | tuple[int, int]) -> Probe:
    """Changes each input that has the shape of the first."""
    old = probe.operands[0].shape
    new = [*old[:axis], dim, *old[axis + 1 :]]
    operands = [
        each._replace(shape=new) if isinstance(each, Input) and each.shape == old else each
        for each in probe.operands
    ]
    return probe.varied(condition, operands=operands)
