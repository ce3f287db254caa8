"""Linear algebra."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.dims import UNKNOWN, Dim, Shape, differ, format_shape, merge, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import broadcast_shapes, common_type, expect_floats, expect_integers, expect_shape
from ..registry import register
from ..traits import Trait


@register("MatMul")
class MatMul(Op):
    transpose_a: bool = False
    transpose_b: bool = False

    traits = Trait.WEIGHTED

    def infer(self, a: TensorInfo, b: TensorInfo) -> TensorInfo:
        dtype = common_type(a, b)
        for index, info in enumerate((a, b)):
            if info.shape == ():
                raise ShapeProblem("expected a vector or a matrix, found a scalar", input=index)
        if a.shape is None or b.shape is None:
            return TensorInfo(dtype)
        left, right = _turned(a.dims, self.transpose_a), _turned(b.dims, self.transpose_b)
        columns, rows = left[-1], right[-2:][0]
        if differ(columns, rows):
            raise ShapeProblem(
                f"expected inner sizes that agree, found {columns} and {rows} in "
                f"{_operand(a, self.transpose_a)} times {_operand(b, self.transpose_b)}",
                input=1,
            )
        batch = broadcast_shapes(left[:-2], right[:-2])
        return TensorInfo(dtype, batch + left[-2:-1] + (right[-1:] if b.rank > 1 else ()))

    def compute(self, a: Array, b: Array) -> Array:
        a = a.mT if self.transpose_a and a.ndim > 1 else a
        b = b.mT if self.transpose_b and b.ndim > 1 else b
        if a.ndim > 2 and b.ndim == 2 and a.size:
            # One large product is much quicker than a stack of small ones.
            return (a.reshape(-1, a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[1])
        return np.matmul(a, b)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return 2 * product(outputs[0].dims) * _turned(inputs[0].dims, self.transpose_a)[-1]

    def mixed_axes(self, a: TensorInfo, b: TensorInfo) -> Sequence[int]:
        return [a.rank - 2 if self.transpose_a and a.rank > 1 else a.rank - 1]


@register("GroupedMatMul", since=17)
class GroupedMatMul(Op):
    """Each group has its own transposed matrix. `ends` cuts the rows of a matrix into groups."""

    traits = Trait.WEIGHTED

    def infer(self, a: TensorInfo, b: TensorInfo, ends: TensorInfo | None = None) -> TensorInfo:
        dtype = common_type(a, b)
        groups, columns, inner = expect_shape(b, (UNKNOWN,) * 3, "a stack of matrices", 1)
        if ends:
            expect_integers(ends, "the groups' ends", 2)
            expect_shape(ends, (groups,), "the groups' ends", 2)
        wanted = (UNKNOWN, inner) if ends else (groups, UNKNOWN, inner)
        return TensorInfo(dtype, (*expect_shape(a, wanted, "rows", 0)[:-1], columns))

    def compute(self, a: Array, b: Array, ends: Array | None = None) -> Array:
        if ends is None:
            return a @ b.mT
        result = np.zeros((len(a), b.shape[1]), a.dtype)
        for matrix, start, end in zip(b, (0, *ends), ends):
            result[start:end] = a[start:end] @ matrix.T
        return result

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return 2 * product(outputs[0].dims) * inputs[1].dims[-1]

    def mixed_axes(self, a: TensorInfo, *others: TensorInfo) -> Sequence[int]:
        return [0, a.rank - 1]


@register("Inverse", since=14)
class Inverse(Op):
    adjoint: bool = False

    def infer(self, data: TensorInfo) -> TensorInfo:
        expect_floats(data, "matrices", 0)
        if data.shape is None:
            return TensorInfo(data.dtype)
        if data.rank < 2 or differ(*data.dims[-2:]):
            raise ShapeProblem(
                f"expected square matrices in the last two axes, found {format_shape(data.shape)}",
                input=0,
            )
        size = merge(*data.dims[-2:])
        return data.with_shape((*data.dims[:-2], size, size))

    def compute(self, data: Array) -> Array:
        # NumPy refuses a whole stack for one singular matrix; an engine gives that one NaNs.
        is_singular = (np.linalg.slogdet(data).sign == 0)[..., None, None]
        regular = np.where(is_singular, np.eye(data.shape[-1], dtype=data.dtype), data)
        inverse = np.where(is_singular, np.nan, np.linalg.inv(regular))
        return inverse.mT if self.adjoint else inverse

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return 2 * product(outputs[0].dims) * outputs[0].dims[-1]

    def mixed_axes(self, data: TensorInfo) -> Sequence[int]:
        return [data.rank - 2, data.rank - 1]


def _turned(dims: Shape, is_transposed: bool) -> Shape:
    return dims[:-2] + dims[-2:][::-1] if is_transposed else dims


def _operand(info: TensorInfo, is_transposed: bool) -> str:
    return format_shape(info.shape) + (" transposed" if is_transposed and info.rank > 1 else "")
