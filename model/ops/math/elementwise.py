"""Arithmetic, comparison and logic between tensors that broadcast together."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ...core.dims import Dim, Shape, differ, format_shape, maximum, merge, minimum
from ...core.dtypes import Array
from ...core.tensor import TensorInfo, shapes_conflict
from ...problems import ShapeProblem
from .. import open_numbers
from ..checks import broadcast_shapes, common_type
from ..open_numbers import is_equal, is_less, is_open, on_dims
from ..registry import register
from ..traits import Trait
from .unary import ANYTHING, BOOLEANS, INTEGERS, Elementwise, define, expect_kind


class Broadcasting(Elementwise):
    auto_broadcast: Literal["numpy", "none", "explicit", "pdpd"] = "numpy"
    pdpd_axis: int | None = None
    """The axis of the first operand at which the others begin; -1 aligns their ends."""
    spellings = {"pdpd_axis": "auto_broadcast.auto_broadcast_axis"}

    def broadcast(self, *operands: TensorInfo, leading: int = 0) -> Shape | None:
        """The result's shape. In the mode `pdpd`, the operand at `leading` dictates it."""
        shapes = [info.shape for info in operands]
        if self.auto_broadcast == "numpy":
            shape = broadcast_shapes(*(shape or () for shape in shapes))
            return None if None in shapes else shape
        result = shapes[leading]
        for index, shape in enumerate(shapes):
            if self.auto_broadcast != "pdpd":
                result = _merge_equal(result, shape, index)
            elif result is not None and shape is not None and index != leading:
                self._expect_to_fit(shape, result, index)
        return result

    def aligned(self, operand: Array, leading: Array) -> Array:
        """`operand` with the axes that make NumPy's rule agree with this op's."""
        if self.auto_broadcast != "pdpd":
            return operand
        return operand.reshape(self._padded(operand.shape, leading.ndim))

    def _padded(self, shape: tuple[Any, ...], rank: int) -> tuple[Any, ...]:
        start = rank - len(shape) if self.pdpd_axis == -1 else self.pdpd_axis or 0
        padded = (1,) * start + shape + (1,) * (rank - start - len(shape))
        return padded[:rank] if all(dim == 1 for dim in padded[rank:]) else padded

    def _expect_to_fit(self, shape: Shape, target: Shape, input: int) -> None:
        padded = self._padded(shape, len(target))
        if len(padded) > len(target) or any(
            differ(dim, 1) and differ(dim, size) for dim, size in zip(padded, target)
        ):
            raise ShapeProblem(
                f"expected a shape that fits into {format_shape(target)} "
                f"from axis {self.pdpd_axis or 0}, found {format_shape(shape)}",
                input=input,
            )


class Binary(Broadcasting):
    def infer(self, a: TensorInfo, b: TensorInfo) -> TensorInfo:
        dtype = common_type(a, b)
        expect_kind(dtype, self.accepts)
        return TensorInfo(self.result_type or dtype, self.broadcast(a, b))

    def compute(self, a: Array, b: Array) -> Array:
        return self.apply(a, self.aligned(b, a))


class Comparison(Binary):
    accepts = ANYTHING
    result_type = "boolean"
    traits = Trait.DECIDES


@register("Divide")
class Divide(Binary):
    m_pythondiv: bool = True
    """Whether integers are rounded down, and not towards zero."""
    symbolic_inputs = slice(None)
    traits = Trait.AFFINE

    def compute(self, a: Array, b: Array) -> Array:
        b = self.aligned(b, a)
        if is_open(a, b):
            return open_numbers.each(self._divide_open, self._divide, a, b)
        return self._divide(a, b)

    def _divide(self, a: Array, b: Array) -> Array:
        if a.dtype.kind == "f":
            return a / b
        return a // b if self.m_pythondiv else (a - np.fmod(a, b)) // b

    def _divide_open(self, a: Dim, b: Dim) -> Dim:
        # Between two open dims, nothing tells whether the tensors hold integers.
        if not isinstance(a, int) and not isinstance(b, int):
            return open_numbers.true_divide(a, b)
        return a // b if self.m_pythondiv else open_numbers.truncated_divide(a, b)


@register("Select")
class Select(Broadcasting):
    symbolic_inputs = slice(None)

    def infer(self, condition: TensorInfo, then: TensorInfo, otherwise: TensorInfo) -> TensorInfo:
        expect_kind(condition.dtype, BOOLEANS)
        shape = self.broadcast(condition, then, otherwise, leading=1)
        return TensorInfo(common_type(None, then, otherwise), shape)

    def compute(self, condition: Array, then: Array, otherwise: Array) -> Array:
        operands = (self.aligned(condition, then), then, self.aligned(otherwise, then))
        if is_open(*operands):
            return open_numbers.each(open_numbers.choose, np.where, *operands)
        return np.where(*operands)


def _merge_equal(a: Shape | None, b: Shape | None, input: int) -> Shape | None:
    if shapes_conflict(a, b):
        raise ShapeProblem(
            f"expected equal shapes, since broadcasting is off, "
            f"found {format_shape(a)} and {format_shape(b)}",
            input=input,
            advice='Set auto_broadcast="numpy" if the shapes are meant to broadcast.',
        )
    return b if a is None else a if b is None else tuple(map(merge, a, b))


def _power(base: Array, exponent: Array) -> Array:
    if base.dtype.kind == "f":
        # Normalisation layers square whole activations, and NumPy is quick at that for scalars.
        is_single = exponent.size == 1 and exponent.ndim <= base.ndim
        return base ** exponent.item() if is_single else np.power(base, exponent)
    # NumPy refuses negative powers of integers. They round to zero, except those of 1 and -1.
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, np.power(base, np.abs(exponent)))


define(Binary, "Add", np.add, on_dims(lambda a, b: a + b), traits=Trait.AFFINE)
define(Binary, "Subtract", np.subtract, on_dims(lambda a, b: a - b), traits=Trait.AFFINE)
define(Binary, "Multiply", np.multiply, open_numbers.multiply, traits=Trait.AFFINE)
define(Binary, "Maximum", np.maximum, on_dims(maximum))
define(Binary, "Minimum", np.minimum, on_dims(minimum))
define(Binary, "Mod", np.fmod, on_dims(open_numbers.remainder))
define(Binary, "FloorMod", np.mod, on_dims(open_numbers.remainder))
define(Binary, "Power", _power)
define(Binary, "SquaredDifference", lambda a, b: np.square(a - b))

define(Comparison, "Equal", np.equal, on_dims(is_equal))
define(Comparison, "NotEqual", np.not_equal, on_dims(lambda a, b: 1 - is_equal(a, b)))
define(Comparison, "Less", np.less, on_dims(is_less))
define(Comparison, "Greater", np.greater, on_dims(lambda a, b: is_less(b, a)))
define(Comparison, "LessEqual", np.less_equal, on_dims(lambda a, b: 1 - is_less(b, a)))
define(Comparison, "GreaterEqual", np.greater_equal, on_dims(lambda a, b: 1 - is_less(a, b)))

define(Binary, "LogicalAnd", np.logical_and, on_dims(minimum), accepts=BOOLEANS)
define(Binary, "LogicalOr", np.logical_or, on_dims(maximum), accepts=BOOLEANS)
define(Binary, "LogicalXor", np.logical_xor, accepts=BOOLEANS)
define(Binary, "Xor", np.logical_xor, accepts=BOOLEANS)

define(Binary, "BitwiseAnd", np.bitwise_and, since=13, accepts=INTEGERS + BOOLEANS)
define(Binary, "BitwiseOr", np.bitwise_or, since=13, accepts=INTEGERS + BOOLEANS)
define(Binary, "BitwiseXor", np.bitwise_xor, since=13, accepts=INTEGERS + BOOLEANS)
define(Binary, "BitwiseLeftShift", np.left_shift, since=15, accepts=INTEGERS)
define(Binary, "BitwiseRightShift", np.right_shift, since=15, accepts=INTEGERS)
