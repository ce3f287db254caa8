"""Ops that give the same elements, in the same order, another shape; and those that read one."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...core.dims import (
    UNKNOWN,
    Dim,
    OpenDim,
    Shape,
    bounds,
    differ,
    format_shape,
    is_anonymous,
    product,
)
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem, Undecided
from ..base import Op
from ..checks import expect_integers, expect_rank, normalize_axes
from ..registry import register
from ..traits import Trait


@register("Reshape")
class Reshape(Op):
    special_zero: bool = False
    symbolic_inputs = slice(1)
    traits = Trait.RESHAPES

    def infer(self, data: TensorInfo, target: TensorInfo) -> TensorInfo:
        expect_integers(target, "the target shape", 1)
        expect_rank(target, (0, 1), "a target shape", 1)
        wanted = target.elements()
        if target.rank == 0:
            return data.with_shape(())
        if data.shape is None:
            known = (d if isinstance(d, int) and d > 0 else UNKNOWN for d in wanted)
            return data.with_shape(known)
        return data.with_shape(self.resolve(data.dims, wanted))

    def compute(self, data: Array, target: Array) -> Array:
        wanted = tuple(target.tolist()) if target.ndim else ()
        return data.reshape([int(bounds(dim)[0]) for dim in self.resolve(data.shape, wanted)])

    def resolve(self, dims: Shape, target: Shape) -> Shape:
        """`target` with its zeros and its -1 replaced by the sizes that they stand for."""
        shown = format_shape(target)
        if target.count(-1) > 1 or any(bounds(dim)[1] < -1 for dim in target):
            raise ShapeProblem(
                f"expected at most one -1 and no other negative size, found {shown}", input=1
            )
        copied = [axis for axis, dim in enumerate(target) if dim == 0 and self.special_zero]
        if copied and copied[-1] >= len(dims):
            raise ShapeProblem(
                f"the target {shown} copies axis {copied[-1]}, "
                f"which the input {format_shape(dims)} does not have",
                input=1,
            )
        # Copied axes cancel, so that an unknown size among them hides nothing.
        cancelled = [axis for axis in copied if dims[axis] != 0]
        available = product(dim for axis, dim in enumerate(dims) if axis not in cancelled)
        sizes = [UNKNOWN if is_anonymous(dim) else dim for dim in target]
        taken = product(
            dim for axis, dim in enumerate(sizes) if axis not in cancelled and dim != -1
        )
        rest: Dim = 0 if taken == 0 else available // taken
        fits = not differ(available, taken * rest if -1 in target else taken)
        if not fits:
            raise ShapeProblem(
                f"the target {shown} cannot hold the {_count(product(dims))} elements "
                f"of the input {format_shape(dims)}",
                input=0,
            )
        return tuple(
            dims[axis] if axis in copied else rest if dim == -1 else dim
            for axis, dim in enumerate(sizes)
        )


@register("Squeeze")
class Squeeze(Op):
    """An axis that is listed but not 1 is left as it is."""

    symbolic_inputs = slice(1)
    traits = Trait.RESHAPES

    def infer(self, data: TensorInfo, axes: TensorInfo | None = None) -> TensorInfo:
        listed = normalize_axes(axes, max(data.rank, 1), 1) if axes else []
        if not listed and any(_may_be_one(dim) for dim in data.dims):
            raise Undecided
        return data.with_shape(
            dim
            for axis, dim in enumerate(data.dims)
            if differ(dim, 1) or (listed and axis not in listed)
        )

    def compute(self, data: Array, axes: Array | None = None) -> Array:
        if axes is None or not axes.size or not data.ndim:
            return data.squeeze()
        return data.squeeze(tuple({a % data.ndim for a in axes.flat if data.shape[a] == 1}))


@register("Squeeze", since=15)
class Squeeze15(Squeeze):
    allow_axis_skip: bool = False

    def infer(self, data: TensorInfo, axes: TensorInfo | None = None) -> TensorInfo:
        listed = normalize_axes(axes, max(data.rank, 1), 1) if axes and data.rank else []
        if self.allow_axis_skip and any(_may_be_one(data.dims[axis]) for axis in listed):
            raise Undecided
        return super().infer(data, axes)


@register("Unsqueeze")
class Unsqueeze(Op):
    symbolic_inputs = slice(1)
    traits = Trait.RESHAPES

    def infer(self, data: TensorInfo, axes: TensorInfo) -> TensorInfo:
        dims = list(data.dims)
        for axis in sorted(set(normalize_axes(axes, data.rank + len(set(axes.ints())), 1))):
            dims.insert(axis, 1)
        return data.with_shape(dims)

    def compute(self, data: Array, axes: Array) -> Array:
        listed = set(axes.ravel().tolist())
        return np.expand_dims(data, tuple({axis % (data.ndim + len(listed)) for axis in listed}))


@register("ShapeOf")
class ShapeOf(Op):
    is_foldable = False

    def infer(self, data: TensorInfo) -> TensorInfo:
        return TensorInfo("i64", (data.rank,), data.dims)

    def compute(self, data: Array) -> Array:
        return np.array(data.shape, np.int64)


@register("ShapeOf", since=3)
class ShapeOf3(ShapeOf):
    output_type: Literal["i64", "i32"] = "i64"

    def infer(self, data: TensorInfo) -> TensorInfo:
        return super().infer(data)._replace(dtype=self.output_type)


def _may_be_one(dim: Dim) -> bool:
    return isinstance(dim, OpenDim) and not differ(dim, 1)


def _count(elements: Dim) -> str:
    return f"{elements:,}" if isinstance(elements, int) else str(elements)
