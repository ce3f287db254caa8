"""What is known about a tensor without running the model."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, cast

import numpy as np

from ..problems import Undecided
from .dims import ANY_NUMBER, Dim, OpenDim, Shape, differ, format_shape
from .dtypes import Array, compute_type, dtype_of, is_float, is_integer

# Contents are tracked for tensors small enough to be shapes, axes, split lengths or scales.
_MAX_INTEGERS = 256
_MAX_FLOATS = 16


class TensorInfo(NamedTuple):
    """None means unknown. The accessors raise `Undecided` then, so shape rules need not ask."""

    dtype: str | None = None
    shape: Shape | None = None
    values: tuple[Any, ...] | None = None
    """The contents of a small tensor, flat. Elements may be `OpenDim`s."""

    @staticmethod
    def of(array: Array, dtype: str | None = None) -> TensorInfo:
        info = TensorInfo(dtype or dtype_of(array), array.shape)
        return info._replace(values=tuple(array.ravel().tolist())) if info.is_small else info

    @property
    def dims(self) -> Shape:
        if self.shape is None:
            raise Undecided
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        if self.shape is None or any(isinstance(dim, OpenDim) for dim in self.shape):
            return None
        return cast(tuple[int, ...], self.shape)

    @property
    def is_small(self) -> bool:
        shape = self.static_shape
        if shape is None or self.dtype in (None, "string"):
            return False
        return math.prod(shape) <= (_MAX_FLOATS if is_float(self.dtype) else _MAX_INTEGERS)

    @property
    def is_constant(self) -> bool:
        """Whether every element is a known number."""
        return self.values is not None and not any(isinstance(v, OpenDim) for v in self.values)

    def numbers(self) -> tuple[Any, ...]:
        if not self.is_constant:
            raise Undecided
        return self.values or ()

    def ints(self) -> tuple[int, ...]:
        if not all(map(math.isfinite, self.numbers())):
            raise Undecided
        return tuple(map(int, self.numbers()))

    def scalar(self) -> Any:
        if len(self.numbers()) != 1:
            raise Undecided
        return self.numbers()[0]

    def elements(self) -> tuple[Dim, ...]:
        """The contents of a shape-like tensor, with `ANY_NUMBER` for each unknown element."""
        if self.values is not None:
            return tuple(v if isinstance(v, OpenDim) else _whole(v) for v in self.values)
        if not self.is_small:
            raise Undecided
        return (ANY_NUMBER,) * math.prod(self.static_shape or ())

    def array(self) -> Array:
        """The contents; of type `object` when some elements are open."""
        if self.dtype is not None and self.is_constant:
            return np.array(self.values, compute_type(self.dtype)).reshape(self.static_shape or ())
        if self.values is None and not is_integer(self.dtype):
            raise Undecided
        return np.array(self.values or self.elements(), object).reshape(self.static_shape or ())

    def with_shape(self, dims: Any) -> TensorInfo:
        """A tensor of the same element type with the dims in the iterable `dims`."""
        return TensorInfo(self.dtype, tuple(dims))

    def __str__(self) -> str:
        return f"{self.dtype or '?'} {format_shape(self.shape)}"


def shapes_conflict(a: Shape | None, b: Shape | None) -> bool:
    """Whether no tensor can have both shapes."""
    if a is None or b is None or a == b:
        return False
    return len(a) != len(b) or any(map(differ, a, b))


def _whole(number: float) -> Dim:
    return int(number) if math.isfinite(number) else ANY_NUMBER
