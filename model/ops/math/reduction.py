"""Ops that combine the elements along some axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from ...core.dims import UNKNOWN, Dim, Shape, between, bounds, maximum, minimum, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import Undecided
from .. import open_numbers
from ..base import Op
from ..checks import expect_integers, expect_rank, normalize_axes, normalize_axis
from ..registry import register
from .unary import ANYTHING, BOOLEANS, Kinds, expect_kind


class Reduce(Op):
    keep_dims: bool = False
    accepts: ClassVar[Kinds] = ANYTHING
    kernel: ClassVar[Callable[..., Array]]
    """Takes the data, `axis` and `keepdims`, like NumPy's reductions."""
    open_rule: ClassVar[Callable[..., Any]]
    """Combines two elements of a shape tensor."""

    def infer(self, data: TensorInfo, axes: TensorInfo) -> TensorInfo:
        expect_kind(data.dtype, self.accepts)
        expect_integers(axes, "the axes", 1)
        if axes.shape is not None:
            expect_rank(axes, (0, 1), "axes", 1)
        try:
            reduced = self.mixed_axes(data, axes)
        except Undecided:
            return TensorInfo(data.dtype, self._shape_for_unknown_axes(data.shape, axes))
        return data.with_shape(
            1 if axis in reduced else dim
            for axis, dim in enumerate(data.dims)
            if self.keep_dims or axis not in reduced
        )

    def compute(self, data: Array, axes: Array) -> Array:
        listed = tuple({a + data.ndim if a < 0 else a for a in axes.flat}) if data.ndim else ()
        if not open_numbers.is_open(data):
            return type(self).kernel(data, axis=listed, keepdims=self.keep_dims)
        # Folding restores the shape.
        rows = np.moveaxis(data, listed, range(-len(listed), 0))
        rows = rows.reshape(*rows.shape[: data.ndim - len(listed)], -1)
        return reduce(np.frompyfunc(type(self).open_rule, 2, 1), np.moveaxis(rows, -1, 0))

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return product(inputs[0].dims)

    def mixed_axes(self, data: TensorInfo, axes: TensorInfo) -> Sequence[int]:
        return sorted(set(normalize_axes(axes, max(data.rank, 1), 1)))[: data.rank]

    def _shape_for_unknown_axes(self, shape: Shape | None, axes: TensorInfo) -> Shape | None:
        if shape is None or axes.shape == (0,):
            return shape
        if self.keep_dims:
            return tuple(between(min(low, 1), max(high, 1)) for low, high in map(bounds, shape))
        # Of several axes, some may be the same.
        return (UNKNOWN,) * (len(shape) - 1) if axes.shape in ((), (1,)) else None


def _define(
    name: str,
    kernel: Callable[..., Any],
    open_rule: Callable[..., Any] | None = None,
    *,
    since: int = 1,
    accepts: Kinds = ANYTHING,
) -> None:
    traits = {"kernel": kernel, "open_rule": open_rule, "accepts": accepts}
    symbolic = {"symbolic_inputs": slice(1 if open_rule else 0)}
    register(name, since)(type(name, (Reduce,), traits | symbolic))


def _extremes(data: Array) -> tuple[Any, Any]:
    """The least and the greatest value of the array's type: what no elements reduce to."""
    if data.dtype.kind in "iu":
        return np.iinfo(data.dtype).min, np.iinfo(data.dtype).max
    return (False, True) if data.dtype == bool else (-np.inf, np.inf)


def _mean(data: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    total = data.sum(axis, keepdims=keepdims)
    count = math.prod(data.shape[each] for each in axis)
    return total / count if data.dtype.kind == "f" else (total - np.fmod(total, count)) // count


_define("ReduceSum", np.sum, lambda a, b: a + b)
_define("ReduceProd", np.prod, lambda a, b: a * b)
_define("ReduceMean", _mean)
_define(
    "ReduceMax",
    lambda x, **along: x.max(**along, initial=_extremes(x)[0]),
    open_numbers.on_dims(maximum),
)
_define(
    "ReduceMin",
    lambda x, **along: x.min(**along, initial=_extremes(x)[1]),
    open_numbers.on_dims(minimum),
)
_define("ReduceL1", lambda x, **along: np.abs(x).sum(**along), since=4)
_define("ReduceL2", lambda x, **along: np.sqrt(np.square(x).sum(**along)), since=4)
_define("ReduceLogicalAnd", np.all, open_numbers.on_dims(minimum), accepts=BOOLEANS)
_define("ReduceLogicalOr", np.any, open_numbers.on_dims(maximum), accepts=BOOLEANS)


@register("CumSum", since=3)
class CumSum(Op):
    exclusive: bool = False
    reverse: bool = False

    def infer(self, data: TensorInfo, axis: TensorInfo | None = None) -> TensorInfo:
        if axis:
            expect_integers(axis, "the axis", 1)
            if data.shape and axis.is_constant:
                normalize_axes(axis, data.rank, 1)
        return TensorInfo(data.dtype, data.shape)

    def compute(self, data: Array, axis: Array | None = None) -> Array:
        along = 0 if axis is None else axis.item()
        order = slice(None, None, -1 if self.reverse else 1)
        rows = np.moveaxis(np.atleast_1d(data), along, 0)[order]
        sums = np.cumsum(rows, axis=0, dtype=data.dtype)
        if self.exclusive:
            sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
        return np.moveaxis(sums[order], 0, along).reshape(data.shape)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return product(inputs[0].dims)

    def mixed_axes(self, data: TensorInfo, axis: TensorInfo | None = None) -> Sequence[int]:
        along = int(axis.scalar()) if axis else 0
        return [normalize_axis(along, data.rank, input=1)] if data.rank else []
