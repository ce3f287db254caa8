"""Layers that sum up an axis, or find its largest elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

from .....core.dims import format_shape, less
from .....core.dtypes import is_integer
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import expect_positive, normalize_axis
from .....problems import ShapeProblem
from ..base import LegacyLayer, declared_shape, layer_type
from ..values import add_spelled, floats, integers, output_type, reshaped, unified, with_rank

_REDUCTIONS = "And L1 L2 LogSum LogSumExp Max Mean Min Or Prod Sum SumSquare"


class _Reduce(LegacyLayer):
    kind: ClassVar[str]
    keep_dims: bool = True

    def lower(self, b: Builder, data: Value, axes: Value) -> Value:
        axes = integers(b, axes)

        def reduce(kind: str, value: Value) -> Value:
            return b.op(f"Reduce{kind}", value, axes, keep_dims=self.keep_dims)

        match self.kind:
            case "And" | "Or":
                result = reduce(f"Logical{self.kind}", b.cast(data, "boolean"))
                return b.cast(result, output_type(b))
            case "LogSum":
                return b.op("Log", reduce("Sum", floats(b, data)))
            case "LogSumExp":
                return b.op("Log", reduce("Sum", b.op("Exp", floats(b, data))))
            case "SumSquare":
                (numbers,) = unified(b, [data])
                return reduce("Sum", b.op("Multiply", numbers, numbers))
            case "L2":
                return reduce("L2", floats(b, data))
            case kind:
                return reduce(kind, *unified(b, [data]))


for _kind in _REDUCTIONS.split():
    layer_type(f"Reduce{_kind}")(type(f"Reduce{_kind}", (_Reduce,), {"kind": _kind}))


@layer_type("ArgMax")
class ArgMax(LegacyLayer):
    top_k: int
    out_max_val: bool = False
    axis: int | None = None

    def lower(self, b: Builder, data: Value) -> Value:
        expect_positive(self.top_k, "top_k")
        dtype, data = output_type(b), floats(b, data)
        if self.axis is not None:
            axis = normalize_axis(self.axis, data.rank, attribute="axis")
            values, indices = self._largest(b, data, axis)
            return values if self.out_max_val else b.cast(indices, dtype)
        # Each sample gives a row of indices, and then perhaps a row of values.
        values, indices = self._largest(b, reshaped(b, data, (0, 1, -1)), 2)
        if self.out_max_val:
            rows = b.op("Concat", floats(b, indices), values, axis=1)
        else:
            rows = b.cast(indices, dtype)
        rank = 3 if len(declared_shape(b) or ()) == 3 else data.rank
        return with_rank(b, rows, rank)

    def _largest(self, b: Builder, data: Value, axis: int) -> Sequence[Value]:
        if less(data.dims[axis], self.top_k):
            raise ShapeProblem(
                f"expected a 'top_k' of at most {data.dims[axis]} for the input "
                f"{format_shape(b.inputs[0].dims)}, found {self.top_k}",
                attribute="top_k",
            )
        return TopK(axis=axis, sort="value").select(b, data, b.constant(self.top_k))


@layer_type("TopK")
class TopK(LegacyLayer):
    axis: int = -1
    mode: Literal["max", "min"] = "max"
    sort: Literal["index", "value", "none"] = "index"

    def lower(self, b: Builder, data: Value, k: Value) -> Sequence[Value]:
        values, indices = self.select(b, floats(b, data), reshaped(b, integers(b, k), ()))
        # A lone output is the one that its precision suits.
        is_index_only = len(b.layer.outputs) == 1 and is_integer(output_type(b))
        return [indices] if is_index_only else [values, indices]

    def select(self, b: Builder, data: Value, k: Value) -> Sequence[Value]:
        return add_spelled(b, "TopK", self.spelled() | {"index_element_type": "i32"}, data, k)


@layer_type("CumSum")
class CumSum(LegacyLayer):
    exclusive: bool = False
    reverse: bool = False

    def lower(self, b: Builder, data: Value, axis: Value | None = None) -> Value:
        axis = reshaped(b, integers(b, axis), ()) if axis else b.constant(0)
        return b.op("CumSum", data, axis, exclusive=self.exclusive, reverse=self.reverse)
