"""Attention as one op."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.dims import Dim, differ, format_shape, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import broadcast_shapes, common_type, expect_dim, expect_floats
from ..registry import register


@register("ScaledDotProductAttention", since=13)
class ScaledDotProductAttention(Op):
    """A scalar mask stands for none. A sink is a score that takes a share but has no value."""

    causal: bool = False
    is_foldable = False

    def infer(
        self,
        query: TensorInfo,
        key: TensorInfo,
        value: TensorInfo,
        mask: TensorInfo | None = None,
        scale: TensorInfo | None = None,
        sink: TensorInfo | None = None,
    ) -> TensorInfo:
        dtype = common_type(query, key, value)
        expect_floats(query, "queries", 0)
        if None in (query.shape, key.shape, value.shape):
            return TensorInfo(dtype)
        for index, info in enumerate((query, key, value)):
            if info.rank < 3:
                raise ShapeProblem(
                    f"expected batch axes, positions and features, "
                    f"found {format_shape(info.shape)}",
                    input=index,
                )
        _expect_matching(key.dims[-1], query.dims[-1], "features in each key", 1)
        _expect_matching(value.dims[-2], key.dims[-2], "values, one for each key", 2)
        masked = () if mask is None or self.causal else mask.shape or ()
        for size, wanted in zip(reversed(masked), (key.dims[-2], query.dims[-2])):
            _expect_matching(size, wanted, "positions in the mask", 3)
        batch = broadcast_shapes(query.dims[:-2], key.dims[:-2], value.dims[:-2], masked[:-2])
        return TensorInfo(dtype, (*batch, query.dims[-2], value.dims[-1]))

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        mask: Array | None = None,
        scale: Array | None = None,
        sink: Array | None = None,
    ) -> Array:
        factor = max(query.shape[-1], 1) ** -0.5 if scale is None else scale.item()
        scores = (query * factor) @ key.mT
        if self.causal:
            mask = np.tri(*scores.shape[-2:], dtype=bool)
        if mask is not None and mask.ndim:
            scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
        peak = scores.max(-1, keepdims=True, initial=np.finfo(scores.dtype).min)
        if sink is not None:
            peak = np.maximum(peak, sink)
        weights = np.exp(scores - peak)
        total = weights.sum(-1, keepdims=True) + (0 if sink is None else np.exp(sink - peak))
        # A query that may see no key at all gives zeros.
        return weights @ value / np.where(total == 0, 1, total)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        *queries, width = outputs[0].dims
        keys, features = inputs[1].dims[-2:]
        return 2 * product(queries) * keys * (features + width)

    def mixed_axes(self, query: TensorInfo, *others: TensorInfo) -> Sequence[int]:
        return [query.rank - 1]


def _expect_matching(found: Dim, expected: Dim, what: str, input: int) -> None:
    if differ(found, 1) and differ(expected, 1):
        expect_dim(found, expected, what, input)
