"""Changes of element type."""

from __future__ import annotations

import numpy as np

from ...core.dims import ANY_NUMBER, Dim, OpenDim
from ...core.dtypes import (
    ELEMENT_TYPES,
    Array,
    ElementType,
    compute_type,
    is_float,
    wrapped,
)
from ...core.tensor import TensorInfo
from ...problems import TypeProblem
from .. import open_numbers
from ..base import Op
from ..folding import infer_outputs
from ..registry import register
from ..traits import Trait


@register("Convert")
class Convert(Op):
    """Narrow floats are left for the executor to round, which may be asked not to."""

    destination_type: ElementType | None
    symbolic_inputs = slice(1)
    traits = Trait.PASSIVE

    def infer(self, data: TensorInfo) -> TensorInfo:
        return TensorInfo(self.destination_type, data.shape)

    def compute(self, data: Array) -> Array:
        dtype = self.destination_type
        if dtype is None:
            return data
        if open_numbers.is_open(data):
            return open_numbers.each(lambda dim: _convert_open(dim, dtype), self.compute, data)
        converted = data.astype(compute_type(dtype), copy=False)
        if dtype == "f8e8m0":
            return _ready_for_power_of_two(converted)
        return wrapped(converted, dtype)


@register("ConvertLike")
class ConvertLike(Op):
    is_foldable = False

    def infer(self, data: TensorInfo, like: TensorInfo) -> TensorInfo:
        return _converted(data, like.dtype)

    def compute(self, data: Array, like: Array) -> Array:
        return data.astype(like.dtype, copy=False)


@register("ConvertPromoteTypes", since=14)
class ConvertPromoteTypes(Op):
    """Gives both inputs one type that suits them. Unless `promote_unsafe`, no value may suffer."""

    promote_unsafe: bool = False
    pytorch_scalar_promotion: bool = False
    u64_integer_promotion_target: ElementType | None = ElementType("f32")
    output_count = 2
    is_foldable = False

    def infer(self, a: TensorInfo, b: TensorInfo) -> tuple[TensorInfo, TensorInfo]:
        dtype = None
        if a.dtype and b.dtype:
            dtype, is_safe = self._promote(a.dtype, b.dtype, a, b)
            if not is_safe and not self.promote_unsafe:
                raise TypeProblem(
                    f"expected types that have a safe common type, found {a.dtype} and {b.dtype}",
                    attribute="promote_unsafe",
                    advice='Convert one input first, or set promote_unsafe="true".',
                )
        return _converted(a, dtype), _converted(b, dtype)

    def compute(self, a: Array, b: Array) -> tuple[Array, Array]:
        """The executor casts both to the inferred type."""
        return a, b

    def _promote(self, a: str, b: str, *inputs: TensorInfo) -> tuple[str | None, bool]:
        if a == b or "boolean" in (a, b):
            return (b if a == "boolean" else a), True
        if is_float(a) != is_float(b):
            whole, real = sorted((a, b), key=is_float)
            return real, _bits(real) >= 2 * _bits(whole)
        scalars = [self.pytorch_scalar_promotion and info.rank == 0 for info in inputs]
        if scalars.count(True) == 1:
            scalar, tensor = (a, b) if scalars[0] else (b, a)
            if _is_signed(scalar) == _is_signed(tensor):
                return tensor, _bits(tensor) >= _bits(scalar)
            return tensor, _is_signed(tensor) and 2 * _bits(tensor) >= _bits(scalar)
        if _is_signed(a) != _is_signed(b):
            unsigned, signed = sorted((a, b), key=_is_signed)
            needed = max(2 * _bits(unsigned), _bits(signed))
            target = f"i{needed}" if needed <= 64 else self.u64_integer_promotion_target
            return target, needed == _bits(signed)
        if _bits(a) == _bits(b):
            return ("f32" if _bits(a) == 16 else "f16"), False
        return max(a, b, key=_bits), True


def _converted(data: TensorInfo, dtype: str | None) -> TensorInfo:
    """With its contents, which folding would give up on if another input's are unknown."""
    convert = Convert(destination_type=ElementType(dtype) if dtype else None)
    return infer_outputs(convert, (data,))[0]


def _ready_for_power_of_two(data: Array) -> Array:
    """OpenVINO saturates and breaks ties to the even code; ml_dtypes, which rounds, does not."""
    fraction, exponent = np.frexp(data)
    untied = np.where((fraction == 0.75) & (exponent % 2 == 0), data / 1.5, data)
    return np.clip(untied, 2.0**-127, 2.0**127)


def _convert_open(dim: OpenDim, dtype: str) -> Dim:
    if dtype == "boolean":
        return 1 - open_numbers.is_equal(dim, 0)
    return dim if _bits(dtype) >= (16 if is_float(dtype) else 32) else ANY_NUMBER


def _bits(dtype: str) -> int:
    return ELEMENT_TYPES[dtype].bits


def _is_signed(dtype: str) -> bool:
    return not dtype.startswith("u")
