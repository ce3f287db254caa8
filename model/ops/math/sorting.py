"""Selection of the greatest or least elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...core.dims import UNKNOWN, is_anonymous, less, minimum
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import as_size, expect_integers, normalize_axis
from ..movement.indexing import single_number
from ..registry import register
from ..traits import Trait


@register("TopK")
class TopK(Op):
    """Of equal elements the earlier wins, which is also what `stable` asks for."""

    axis: int
    mode: Literal["max", "min"] = "max"
    sort: Literal["none", "index", "value"] = "none"
    index_element_type: Literal["i32", "i64"] = "i32"
    output_count = 2
    traits = Trait.DECIDES

    def infer(self, data: TensorInfo, k: TensorInfo) -> tuple[TensorInfo, TensorInfo]:
        expect_integers(k, "k", 1)
        single_number(k, "k", 1)
        shape = data.shape
        if shape is not None:
            (axis,) = self.mixed_axes(data, k)
            count = as_size(k.elements()[0], "k", 1) if k.is_small else UNKNOWN
            if less(shape[axis], count):
                raise ShapeProblem(
                    f"expected k to be at most {shape[axis]}, the size of axis {axis}, "
                    f"found {count}",
                    input=1,
                )
            if is_anonymous(count):
                count = minimum(count, shape[axis])
            shape = (*shape[:axis], count, *shape[axis + 1 :])
        return TensorInfo(data.dtype, shape), TensorInfo(self.index_element_type, shape)

    def compute(self, data: Array, k: Array) -> tuple[Array, Array]:
        keys = data
        if self.mode == "max":
            keys = -data if data.dtype.kind == "f" else ~data
        if k.item() == 1 and data.size:
            indices = keys.argmin(self.axis, keepdims=True)
        else:
            order = np.argsort(keys, self.axis, kind="stable")
            indices = order.take(np.arange(min(k.item(), data.shape[self.axis])), self.axis)
        if self.sort == "index":
            indices = np.sort(indices, self.axis)
        return np.take_along_axis(data, indices, self.axis), indices

    def mixed_axes(self, data: TensorInfo, k: TensorInfo) -> Sequence[int]:
        return [normalize_axis(self.axis, data.rank, attribute="axis")]


@register("TopK", since=11)
class TopK11(TopK):
    stable: bool = False
