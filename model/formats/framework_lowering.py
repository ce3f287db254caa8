"""What the lowerings of ONNX's and TensorFlow's ops share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from ..core.dims import differ, format_shape
from ..core.graph import Value
from ..inference.builder import Builder
from ..problems import ShapeProblem, Undecided

Lowering: TypeAlias = Callable[..., Value | Sequence[Value] | None]
_Lowering = TypeVar("_Lowering", bound=Lowering)


class Lowerings(dict[str, Lowering]):
    """By the type of the op."""

    def register(self, *op_types: str) -> Callable[[_Lowering], _Lowering]:
        def decorate(lowering: _Lowering) -> _Lowering:
            self.update(dict.fromkeys(op_types, lowering))
            return lowering

        return decorate


def like(builder: Builder, number: Any, other: Value) -> Value:
    """A constant of the element type of `other`."""
    if other.dtype in (None, "string"):
        raise Undecided
    return builder.constant(number, other.dtype)


def expect_unit_axes(data: Value, axes: Iterable[int]) -> None:
    """The frameworks refuse to squeeze a longer axis, which the core op would leave alone."""
    for axis in axes:
        if differ(data.dims[axis], 1):
            raise ShapeProblem(
                f"expected size 1 on axis {axis}, found {format_shape(data.dims)}", input=0
            )
