"""Where data enters and leaves a graph."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from ...core.attributes import Ints, PartialShape
from ...core.dtypes import Array, ElementType, decode
from ...core.tensor import TensorInfo
from ...core.weights import Weights
from ...problems import IrlensError
from ..base import Machine, Op
from ..registry import register
from ..traits import Trait


@register("Parameter")
class Parameter(Op):
    """The executor supplies its value."""

    shape: PartialShape | None = PartialShape(())
    element_type: ElementType | None = None

    def infer(self) -> TensorInfo:
        return TensorInfo(self.element_type, self.shape)


@register("Result")
class Result(Op):
    output_count = 0
    is_sink = True

    def infer(self, data: TensorInfo) -> tuple[()]:
        return ()

    def compute(self, data: Array) -> tuple[()]:
        return ()


@register("Constant")
class Constant(Op):
    element_type: str
    shape: Ints

    traits = Trait.PASSIVE

    def infer(self) -> TensorInfo:
        return TensorInfo(self.element_type, self.shape)

    def read(self, weights: Weights, count: int) -> Array | None:
        """A copy of the first `count` elements, flat; None if they cannot be read."""
        raise NotImplementedError


class StoredConstant(Constant):
    """A constant in the weights file."""

    offset: int
    size: int

    def read(self, weights: Weights, count: int) -> Array | None:
        return weights.read(self.offset, self.element_type, count)

    def run(self, machine: Machine, *inputs: Array) -> Array:
        return machine.weights.load(self.offset, self.size, self.element_type, self.shape)


class ForeignConstant(Constant):
    """A constant of a framework's file, fetched only when it is needed."""

    fetch: Callable[[int], Array | None]
    """Gives at least the first so many elements, or None if they cannot be read."""
    is_foldable = False

    def infer(self) -> TensorInfo:
        info = super().infer()
        contents = self.read(Weights(), math.prod(self.shape)) if info.is_small else None
        return info if contents is None else info._replace(values=tuple(contents.tolist()))

    def read(self, weights: Weights, count: int) -> Array | None:
        contents = self.fetch(count)
        return None if contents is None else contents.ravel()[:count]

    def compute(self) -> Array:
        contents = self.read(Weights(), math.prod(self.shape))
        if contents is None:
            raise IrlensError("its data cannot be read; `irlens check` says why")
        return contents.reshape(self.shape)


class AbsentConstant(Constant):
    """Stands for weights that a layer needs and that its weights file does not supply."""

    cause: Literal["file", "layer", "shape"]
    """The file cannot be read, it lacks the layer, or the layer's weights there do not fit."""
    reason: str
    is_foldable = False

    def read(self, weights: Weights, count: int) -> None:
        return None

    def compute(self) -> Array:
        raise IrlensError(self.reason)


class InlineConstant(Constant):
    """A constant that a lowering supplies, which carries its own bytes."""

    data: bytes

    def read(self, weights: Weights, count: int) -> Array | None:
        return self.compute().ravel()[:count]

    def infer(self) -> TensorInfo:
        return TensorInfo.of(self.compute(), self.element_type)

    def compute(self) -> Array:
        raw = np.frombuffer(self.data, np.uint8)
        return decode(raw, self.element_type, math.prod(self.shape)).reshape(self.shape)
