"""Ops that replace, or combine into, the elements at given indices."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...core.dims import differ, less, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import common_type, expect_integers, expect_rank, expect_shape
from ..registry import register
from .indexing import index_depth, single_axis, updatable_copy

_REDUCTIONS: dict[str, np.ufunc] = {
    "sum": np.add,
    "mean": np.add,
    "sub": np.subtract,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def _result(data: TensorInfo, indices: TensorInfo, updates: TensorInfo) -> TensorInfo:
    expect_integers(indices, "indices", 1)
    return TensorInfo(common_type(data, None, updates), data.shape)


def _expect_inside(indices: TensorInfo, data: TensorInfo, axis: int) -> None:
    size = data.dims[axis]
    for index in indices.values or ():
        if less(size - 1, index) or less(index, -size):
            raise ShapeProblem(
                f"expected indices within axis {axis}, which has size {size}, found {index}",
                input=1,
            )


@register("ScatterUpdate", since=3)
class ScatterUpdate(Op):
    symbolic_inputs = slice(0, 3, 2)

    def infer(
        self, data: TensorInfo, indices: TensorInfo, updates: TensorInfo, axis: TensorInfo
    ) -> TensorInfo:
        result = _result(data, indices, updates)
        at = single_axis(axis, data.rank, 3)
        if at is not None and indices.shape is not None:
            expect_shape(updates, data.dims[:at] + indices.dims + data.dims[at + 1 :], "updates", 2)
            _expect_inside(indices, data, at)
        return result

    def compute(self, data: Array, indices: Array, updates: Array, axis: Array) -> Array:
        result, at = updatable_copy(data, updates), int(axis.item()) % data.ndim
        result[(slice(None),) * at + (indices, ...)] = updates
        return result


@register("ScatterElementsUpdate", since=3)
class ScatterElementsUpdate(Op):
    symbolic_inputs = slice(0, 3, 2)

    def infer(
        self, data: TensorInfo, indices: TensorInfo, updates: TensorInfo, axis: TensorInfo
    ) -> TensorInfo:
        result = _result(data, indices, updates)
        at = single_axis(axis, data.rank, 3)
        if indices.shape is not None:
            expect_shape(updates, expect_rank(indices, data.rank, "indices", 1), "updates", 2)
        if at is not None:
            _expect_inside(indices, data, at)
        return result

    def compute(self, data: Array, indices: Array, updates: Array, axis: Array) -> Array:
        index = list(np.indices(indices.shape, sparse=True))
        index[int(axis.item())] = indices
        result = updatable_copy(data, updates)
        self.apply(result, tuple(index), updates)
        return result

    def apply(self, result: Array, index: tuple[Array, ...], updates: Array) -> None:
        result[index] = updates


@register("ScatterElementsUpdate", since=12)
class ScatterElementsUpdate12(ScatterElementsUpdate):
    reduction: Literal["none", "sum", "prod", "min", "max", "mean"] = "none"
    use_init_val: bool = True

    def apply(self, result: Array, index: tuple[Array, ...], updates: Array) -> None:
        if self.reduction == "none":
            return super().apply(result, index, updates)
        combine = _REDUCTIONS[self.reduction]
        if not self.use_init_val:
            # A minimum or maximum has no identity, but may start from any of its operands.
            result[index] = updates if combine.identity is None else combine.identity
        combine.at(result, index, updates)
        if self.reduction == "mean":
            counts = np.full(result.shape, int(self.use_init_val))
            np.add.at(counts, index, 1)
            # Integers are cut toward zero, as OpenVINO's CPU engine does.
            result[index] = result[index] / counts[index]


@register("ScatterNDUpdate", since=4)
class ScatterNDUpdate(Op):
    symbolic_inputs = slice(0, 3, 2)

    def infer(self, data: TensorInfo, indices: TensorInfo, updates: TensorInfo) -> TensorInfo:
        result = _result(data, indices, updates)
        if indices.shape is not None and (depth := index_depth(indices, data.rank)) is not None:
            expected = indices.dims[:-1] + data.dims[depth:]
            # A single update may have any rank.
            if expected or differ(product(updates.shape or ()), 1):
                expect_shape(updates, expected, "updates", 2)
        return result

    def compute(self, data: Array, indices: Array, updates: Array) -> Array:
        result, depth = updatable_copy(data, updates), indices.shape[-1]
        rows = indices.reshape(-1, depth)
        self.apply(result, tuple(rows.T), updates.reshape(len(rows), *data.shape[depth:]))
        return result

    def apply(self, result: Array, index: tuple[Array, ...], updates: Array) -> None:
        result[index] = updates


@register("ScatterNDUpdate", since=15)
class ScatterNDUpdate15(ScatterNDUpdate):
    reduction: Literal["none", "sum", "sub", "prod", "min", "max"] = "none"

    def apply(self, result: Array, index: tuple[Array, ...], updates: Array) -> None:
        if self.reduction == "none":
            super().apply(result, index, updates)
        elif self.reduction == "sub" and result.dtype == bool:
            np.logical_xor.at(result, index, updates)
        else:
            _REDUCTIONS[self.reduction].at(result, index, updates)
