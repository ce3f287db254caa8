"""The argument through which a lowering reads its node's attributes and adds core ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnx import defs

from ....core.graph import Value
from ....inference.builder import Builder
from ....problems import Undecided
from ...framework_lowering import Lowerings, like
from ..attributes import read_attributes
from ..natives import Operator

LOWERINGS = Lowerings()
lowers = LOWERINGS.register


class NoLoweringError(Undecided):
    """The node uses a mode that no core op has, and so stays opaque."""


class Call:
    """One node. `call["axis"]` is an attribute: None if this version has none, or no default."""

    def __init__(self, builder: Builder, operator: Operator, schema: defs.OpSchema) -> None:
        self.b = builder
        self.operator = operator
        self.version = schema.since_version
        self._attributes = read_attributes(operator, schema)
        fed = {port.id: value for port, value in zip(builder.layer.inputs, builder.inputs)}
        self.inputs = [fed.get(str(index)) for index in range(len(operator.node.input))]

    def __getitem__(self, name: str) -> Any:
        return self._attributes.get(name)

    def op(self, name: str, /, *inputs: Any, **attributes: Any) -> Value:
        return self.ops(name, *inputs, **attributes)[0]

    def ops(self, name: str, /, *inputs: Any, **attributes: Any) -> tuple[Value, ...]:
        """Adds a core node. Plain numbers become i64 constants, and None is left out."""
        values = [
            each if isinstance(each, Value) else self.b.constant(each)
            for each in inputs
            if each is not None
        ]
        return self.b.ops(name, *values, **attributes)

    def like(self, number: float, other: Value) -> Value:
        return like(self.b, number, other)

    def scaled(self, value: Value, factor: float) -> Value:
        return value if factor == 1 else self.op("Multiply", value, self.like(factor, value))

    def dims(self, value: Value, axes: Sequence[int]) -> Value:
        """Some of a tensor's dims, read when the model runs."""
        return self.op("Gather", self.op("ShapeOf", value), list(axes), 0)

    def per_channel(self, vector: Value, rank: int) -> Value:
        """A vector, shaped to broadcast along axis 1 of a tensor of this rank."""
        return self.op("Unsqueeze", vector, [0, *range(2, rank)])
