"""The branches of a TF1 graph. Loops stay opaque: a shape may change on the way round."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.dims import Shape, widen
from ....core.dtypes import Array
from ....core.graph import Value
from ....core.tensor import TensorInfo
from ....inference.builder import Builder
from ....ops.base import Op
from ....problems import IrlensError, Undecided
from .table import lowers


class Branch(Op):
    """A tensor of a known shape that may or may not be computed.

    With any other shape it is undecided. That keeps the batch from being followed into, say,
    the training half of a batch norm, which inference never takes.
    """

    seen: Shape
    shape: Shape
    name = "Branch"
    since = 1
    is_foldable = False

    def infer(self, data: TensorInfo) -> TensorInfo:
        if data.shape != self.seen:
            raise Undecided
        return TensorInfo(data.dtype, self.shape)

    def compute(self, data: Array) -> Array:
        raise IrlensError("the simulator cannot take a branch; use --backend tensorflow")


@lowers("Switch", "RefSwitch")
def _switch(builder: Builder) -> Sequence[Value]:
    data = builder.inputs[0]
    return builder.add(Branch(seen=data.dims, shape=data.dims), data) * 2


@lowers("Merge")
def _merge(builder: Builder) -> Sequence[Value]:
    # The edge that closes a loop is not among the inputs.
    if len(builder.inputs) != 2 or builder.inputs[0].rank != builder.inputs[1].rank:
        raise Undecided
    first, second = builder.inputs
    shape = tuple(map(widen, first.dims, second.dims))
    return builder.add(Branch(seen=first.dims, shape=shape), first)
