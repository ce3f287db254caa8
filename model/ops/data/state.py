"""Variables, which carry a tensor from one inference to the next."""

from __future__ import annotations

import numpy as np

from ...core.attributes import PartialShape
from ...core.dims import bounds
from ...core.dtypes import Array, ElementType, compute_type
from ...core.tensor import TensorInfo
from ...problems import IrlensError, TypeProblem
from ..base import Machine, Op
from ..checks import expect_shape
from ..registry import register


@register("ReadValue", since=3)
class ReadValue(Op):
    variable_id: str
    is_foldable = False

    def infer(self, initial: TensorInfo) -> TensorInfo:
        # The contents are those of the initial value in the first inference only.
        return TensorInfo(initial.dtype, initial.shape)

    def run(self, machine: Machine, *inputs: Array) -> Array:
        stored = machine.state.get(self.variable_id)
        return self.compute(*inputs) if stored is None else stored

    def compute(self, initial: Array) -> Array:
        return initial


@register("ReadValue", since=6)
class ReadValue6(ReadValue):
    """The variable's own shape counts: where it is open, later values differ from the first."""

    variable_type: ElementType | None = None
    variable_shape: PartialShape | None = None

    def infer(self, initial: TensorInfo | None = None) -> TensorInfo:
        dtype, shape = self.variable_type, self.variable_shape
        if initial is None:
            return TensorInfo(dtype, shape)
        if dtype and initial.dtype not in (None, dtype):
            raise TypeProblem(
                f"expected an initial value of the variable's type, {dtype}, found {initial.dtype}",
                input=0,
            )
        if shape is not None:
            expect_shape(initial, shape, "an initial value", 0)
        return TensorInfo(dtype or initial.dtype, initial.shape if shape is None else shape)

    def compute(self, initial: Array | None = None) -> Array:
        if initial is not None:
            return initial
        if self.variable_shape is None:
            raise IrlensError("the variable has neither an initial value nor a shape")
        smallest = [int(bounds(dim)[0]) for dim in self.variable_shape]
        return np.zeros(smallest, compute_type(self.variable_type or "f32"))


@register("Assign", since=3)
class Assign(Op):
    variable_id: str
    is_sink = True
    is_foldable = False

    def infer(self, value: TensorInfo) -> TensorInfo:
        return value

    def run(self, machine: Machine, *inputs: Array) -> Array:
        machine.next_state[self.variable_id] = inputs[0]
        return inputs[0]


@register("Assign", since=6)
class Assign6(Assign):
    """OpenVINO pairs it only with a ReadValue of the same version."""
