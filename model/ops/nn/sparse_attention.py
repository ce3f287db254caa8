"""Attention over chosen blocks of keys: the keys that index them, the choice, and the attention.

Sequences of a batch are padded at the front, and `key_length` counts each one's real tokens.
Blocks and positions are counted from its first real token.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.dims import UNKNOWN, Dim, ceil_div, differ, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, ShapeProblem
from ..base import Op
from ..checks import (
    common_type,
    expect_at_least,
    expect_dim,
    expect_floats,
    expect_integers,
    expect_positive,
    expect_shape,
)
from ..registry import register
from ..traits import Trait
from .attention import ScaledDotProductAttention

_ANY = UNKNOWN


@register("QSAPrepare", since=17)
class QSAPrepare(Op):
    """Pools, normalizes and rotates the keys of each block that the new tokens complete.

    An empty input turns off the rotation or the normalization.
    """

    key_block_size: int
    epsilon: float = 1e-6
    output_count = 3
    is_foldable = False

    def infer(
        self,
        keys: TensorInfo,
        past_blocks: TensorInfo,
        key_length: TensorInfo,
        cos: TensorInfo,
        sin: TensorInfo,
        weight: TensorInfo,
        past_keys: TensorInfo,
        past_rope: TensorInfo,
    ) -> list[TensorInfo]:
        size = self.key_block_size
        expect_at_least(2, size, "key_block_size")
        expect_floats(keys, "keys", 0)
        dtype = common_type(keys, past_blocks, None, None, None, None, past_keys)
        batch, tokens, width = expect_shape(keys, (_ANY, _ANY, _ANY), "keys", 0)
        expect_shape(past_blocks, (batch, _ANY, width), "earlier block keys", 1)
        _expect_lengths(key_length, batch, 2)
        if 0 not in (weight.shape or ()):
            expect_shape(weight, (width,), "a scale", 5)
        waiting = expect_shape(past_keys, (batch, size - 1, width), "earlier keys", 6)
        rope: Dim = 0
        if 0 not in (cos.shape or ()):
            rotated = expect_shape(cos, (_ANY, tokens, _ANY), "cosines", 3)[2]
            expect_shape(sin, (_ANY, tokens, rotated), "sines", 4)
            rope = expect_shape(past_rope, (batch, 2 * rotated), "earlier angles", 7)[1]
        blocks = max(key_length.ints(), default=0) // size if key_length.is_constant else UNKNOWN
        shapes = (batch, blocks, width), waiting, (batch, rope)
        return [TensorInfo(dtype, shape) for shape in shapes]

    def compute(
        self,
        keys: Array,
        past_blocks: Array,
        key_length: Array,
        cos: Array,
        sin: Array,
        weight: Array,
        past_keys: Array,
        past_rope: Array,
    ) -> list[Array]:
        (batch, tokens, width), size = keys.shape, self.key_block_size
        if cos.size:
            angles = np.concatenate(np.broadcast_arrays(cos, sin), -1)
            angles = np.broadcast_to(angles, (batch, *angles.shape[1:]))
        else:
            angles, past_rope = keys[..., :0], keys[:, 0, :0]
        blocks = np.zeros((batch, key_length.max() // size, width), keys.dtype)
        waiting, rope = np.zeros_like(past_keys), np.zeros_like(past_rope)
        for row, length in enumerate(np.broadcast_to(key_length, batch).tolist()):
            padding = max(tokens - length, 0)
            done, left = divmod(max(length - tokens, 0), size)
            pending = np.concatenate([past_keys[row, :left], keys[row, padding:]])
            # Only the first token of a block gives an angle.
            firsts = np.concatenate([past_rope[[row] * left], angles[row, padding:]])[::size]
            count, rest = divmod(len(pending), size)
            pooled = pending[: count * size].reshape(count, size, width).mean(1)
            blocks[row, :done] = past_blocks[row, :done]
            blocks[row, done : done + count] = self._finish(pooled, weight, firsts[:count])
            if rest:
                waiting[row, :rest], rope[row] = pending[-rest:], firsts[-1]
        return [blocks, waiting, rope]

    def _finish(self, pooled: Array, weight: Array, angles: Array) -> Array:
        if weight.size:
            pooled = weight * pooled / np.sqrt((pooled**2).mean(1, keepdims=True) + self.epsilon)
        cos, sin = np.split(angles, 2, 1)
        turned, kept = np.split(pooled, [cos.shape[1]], 1)
        first, second = np.split(turned, 2, 1)
        return np.hstack([turned * cos + np.hstack([-second, first]) * sin, kept])

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (1, 2)


@register("SparseAttentionIndexer", since=17)
class SparseAttentionIndexer(Op):
    """For each query, the best of the complete blocks up to it, padded with -1, and their count."""

    key_block_size: int
    token_budget: int
    num_selection_heads: int = 1
    output_count = 2
    traits = Trait.DECIDES
    is_foldable = False

    def infer(
        self,
        query: TensorInfo,
        blocks: TensorInfo,
        key_length: TensorInfo,
        weights: TensorInfo | None = None,
    ) -> list[TensorInfo]:
        for name in self.fields():
            expect_positive(getattr(self, name), name)
        most, spare = divmod(self.token_budget, self.key_block_size)
        if spare:
            raise AttributeProblem(
                f"expected a multiple of {self.key_block_size} in 'token_budget', "
                f"found {self.token_budget}",
                attribute="token_budget",
            )
        expect_floats(query, "queries", 0)
        common_type(query, blocks, None, weights)
        batch, heads, tokens, width = expect_shape(query, (_ANY,) * 4, "queries", 0)
        _expect_groups(heads, self.num_selection_heads, "selections", 0)
        expect_shape(blocks, (batch, _ANY, width), "block keys", 1)
        _expect_lengths(key_length, batch, 2)
        if weights:
            expect_shape(weights, (batch, tokens, heads), "weights", 3)
        rows = batch, self.num_selection_heads, tokens
        return [TensorInfo("i32", (*rows, most)), TensorInfo("i32", rows)]

    def compute(
        self, query: Array, blocks: Array, key_length: Array, weights: Array | None = None
    ) -> list[Array]:
        (batch, _, tokens, _), count = query.shape, blocks.shape[1]
        most = self.token_budget // self.key_block_size
        scores = np.maximum(query @ blocks[:, None].mT, 0)
        if weights is not None:
            scores = scores * weights.mT[..., None]
        groups = self.num_selection_heads, query.shape[1] // self.num_selection_heads
        scores = scores.reshape(batch, *groups, tokens, count).sum(2)
        visible = _seen_tokens(key_length, tokens) // self.key_block_size
        order = np.argsort(np.where(np.arange(count) < visible, -scores, np.inf), stable=True)
        order = np.pad(order[..., :most], [(0, 0)] * 3 + [(0, max(most - count, 0))])
        counts = np.broadcast_to(np.minimum(visible[..., 0], most), order.shape[:3])
        return [np.where(np.arange(most) < visible, order, -1), counts]

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (1, 3)


@register("SparseAttention", since=17)
class SparseAttention(Op):
    """If `causal`, a query also sees the tokens of its own block while that is incomplete."""

    key_block_size: int
    query_block_size: int = 1
    causal: bool = True
    is_foldable = False

    def infer(
        self,
        query: TensorInfo,
        key: TensorInfo,
        value: TensorInfo,
        chosen: TensorInfo,
        counts: TensorInfo,
        key_length: TensorInfo | None = None,
        scale: TensorInfo | None = None,
        sinks: TensorInfo | None = None,
    ) -> TensorInfo:
        expect_positive(self.key_block_size, "key_block_size")
        expect_positive(self.query_block_size, "query_block_size")
        expect_floats(query, "queries", 0)
        dtype = common_type(query, key, value)
        batch, heads, tokens, width = expect_shape(query, (_ANY,) * 4, "queries", 0)
        keys = expect_shape(key, (batch, _ANY, _ANY, width), "keys", 1)
        _expect_groups(heads, keys[1], "heads of keys", 1)
        features = expect_shape(value, (*keys[:3], _ANY), "values", 2)[3]
        expect_integers(chosen, "block indices", 3)
        expect_integers(counts, "block counts", 4)
        rows = batch, _ANY, ceil_div(tokens, self.query_block_size)
        rows = expect_shape(chosen, (*rows, _ANY), "block indices", 3)[:3]
        _expect_groups(heads, rows[1], "selections", 3)
        expect_shape(counts, rows, "block counts", 4)
        if key_length:
            _expect_lengths(key_length, batch, 5)
        if sinks:
            expect_shape(sinks, (heads,), "sinks", 7)
        return TensorInfo(dtype, (batch, heads, tokens, features))

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        chosen: Array,
        counts: Array,
        key_length: Array | None = None,
        scale: Array | None = None,
        sinks: Array | None = None,
    ) -> Array:
        (batch, heads, tokens, _), length, size = query.shape, key.shape[2], self.key_block_size
        lengths = np.broadcast_to(length if key_length is None else key_length, batch)
        positions = np.arange(length) - (length - lengths).reshape(-1, 1, 1, 1)
        # The last place stands for no block: unused entries are written there, and it is not read.
        is_chosen = np.zeros((*counts.shape, -(-length // size) + 1), bool)
        is_used = np.arange(chosen.shape[-1]) < counts[..., None]
        np.put_along_axis(is_chosen, np.where(is_used, chosen, -1), True, -1)
        mask = np.take_along_axis(is_chosen, np.maximum(positions, 0) // size, -1)
        mask = mask.repeat(self.query_block_size, 2)[:, :, :tokens]
        if self.causal:
            seen = _seen_tokens(lengths, tokens)
            mask = mask | ((seen // size * size <= positions) & (positions < seen))
        mask = mask & (positions >= 0)
        key, value, mask = (each.repeat(heads // each.shape[1], 1) for each in (key, value, mask))
        sinks = None if sinks is None else sinks.reshape(-1, 1, 1)
        return ScaledDotProductAttention().compute(query, key, value, mask, scale, sinks)

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        *queries, width = outputs[0].dims
        keys = inputs[3].dims[-1] * self.key_block_size
        return 2 * product(queries) * keys * (inputs[0].dims[-1] + width)

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        return (3,)


def _seen_tokens(key_length: Array, tokens: int) -> Array:
    """How many keys lie at or before each query, as [batch, 1, queries, 1]."""
    return np.maximum(key_length.reshape(-1, 1, 1, 1) + np.arange(1 - tokens, 1)[:, None], 0)


def _expect_lengths(lengths: TensorInfo, batch: Dim, input: int) -> None:
    expect_integers(lengths, "key lengths", input)
    (count,) = expect_shape(lengths, (_ANY,), "key lengths", input)
    if differ(count, 1):
        expect_dim(count, batch, "key lengths", input)


def _expect_groups(heads: Dim, groups: Dim, what: str, input: int) -> None:
    if isinstance(heads, int) and isinstance(groups, int) and (not groups or heads % groups):
        raise ShapeProblem(
            f"expected a number of {what} that divides the {heads} heads, found {groups}",
            input=input,
        )
