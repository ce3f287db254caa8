"""Random numbers. Runs are repeatable, even with the seeds of zero that ask for chance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...core.dims import UNKNOWN, less
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import as_size, common_type, expect_floats, expect_integers, expect_rank
from ..movement.indexing import single_number
from ..registry import register

_WORD = 2**32
_PHILOX_ROUNDS = 10
_PHILOX_FACTORS = (0xD2511F53, 0xCD9E8D57)
_PHILOX_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_FRACTION_BITS = {"f64": 52, "f32": 23, "f16": 10, "bf16": 7}


class Seeded(Op):
    global_seed: int = 0
    op_seed: int = 0
    is_foldable = False

    def philox(self, count: int) -> Array:
        """The first 32-bit words of the stream Philox4x32-10, as TensorFlow seeds it."""
        blocks = np.arange(-(-count // 4), dtype=np.uint64)
        seed = np.full_like(blocks, self.op_seed % _WORD**2)
        a, b, c, d = blocks % _WORD, blocks >> 32, seed % _WORD, seed >> 32
        key = (self.global_seed % _WORD, self.global_seed // _WORD % _WORD)
        for _ in range(_PHILOX_ROUNDS):
            p, q = a * _PHILOX_FACTORS[0], c * _PHILOX_FACTORS[1]
            a, b, c, d = (q >> 32) ^ b ^ key[0], q % _WORD, (p >> 32) ^ d ^ key[1], p % _WORD
            key = [(half + step) % _WORD for half, step in zip(key, _PHILOX_KEY_STEPS)]
        return np.stack([a, b, c, d], axis=-1).ravel()[:count]


@register("RandomUniform", since=8)
class RandomUniform(Seeded):
    output_type: Literal["f32", "f16", "bf16", "f64", "i32", "i64"]
    alignment: Literal["tensorflow", "pytorch"] = "tensorflow"

    def infer(self, shape: TensorInfo, low: TensorInfo, high: TensorInfo) -> TensorInfo:
        expect_integers(shape, "the shape", 0)
        common_type(None, low, high)
        for index, limit in enumerate((low, high), 1):
            single_number(limit, "a limit", index)
        if low.is_constant and high.is_constant and low.scalar() > high.scalar():
            raise ShapeProblem(
                f"expected the lower limit first, found {low.scalar():g} and {high.scalar():g}",
                input=1,
            )
        expect_rank(shape, 1, "a shape", 0)
        dims = tuple(as_size(element, "the shape", 0) for element in shape.elements())
        return TensorInfo(self.output_type, dims)

    def compute(self, shape: Array, low: Array, high: Array) -> Array:
        span = high.item() - low.item()
        words = self._words(math.prod(shape.tolist()), span).reshape(shape.tolist())
        if self.output_type not in _FRACTION_BITS:
            return (words % max(int(span), 1)).astype(np.int64) + low.item()
        levels = 2 ** (_FRACTION_BITS[self.output_type] + (self.alignment == "pytorch"))
        return words % levels / levels * span + low.item()

    def _words(self, count: int, span: float) -> Array:
        """One unsigned number for each element, of 64 bits where the type needs them."""
        is_wide = self.output_type in ("f64", "i64")
        if self.alignment == "tensorflow":
            words = self.philox(count * (1 + is_wide))
            order = -1 if self.output_type == "i64" else 1
        else:
            is_wide = is_wide and (self.output_type == "f64" or span >= _WORD)
            twister = np.random.RandomState(self.global_seed % _WORD)
            words = twister.randint(_WORD, size=count * (1 + is_wide), dtype=np.uint32)
            words, order = words.astype(np.uint64), 1
        if not is_wide:
            return words
        upper, lower = words.reshape(-1, 2).T[::order]
        return upper << 32 | lower


@register("Multinomial", since=13)
class Multinomial(Seeded):
    """Each of OpenVINO's devices draws its own samples, so only their distribution is the same."""

    convert_type: Literal["i32", "i64"]
    with_replacement: bool = False
    log_probs: bool = False

    def infer(self, probabilities: TensorInfo, samples: TensorInfo) -> TensorInfo:
        expect_floats(probabilities, "probabilities", 0)
        expect_integers(samples, "the number of samples", 1)
        single_number(samples, "the number of samples", 1)
        batch, classes = expect_rank(probabilities, 2, "probabilities", 0)
        count = as_size(samples.elements()[0], "the samples", 1) if samples.is_small else UNKNOWN
        if not self.with_replacement and less(classes, count):
            raise ShapeProblem(
                f"expected at most {classes} samples without replacement, found {count}", input=1
            )
        return TensorInfo(self.convert_type, (batch, count))

    def compute(self, probabilities: Array, samples: Array) -> Array:
        weights = probabilities.astype(np.float64)
        if self.log_probs:
            weights = np.exp(weights - weights.max(1, keepdims=True))
        batch, count = len(weights), samples.item()
        draws = ((self.philox(batch * count) + 0.5) / _WORD).reshape(batch, count)
        chosen = np.zeros((batch, count), np.int64)
        for row, row_draws, row_chosen in zip(weights, draws, chosen):
            if self.with_replacement:
                row_chosen[:] = _draw(row, row_draws)
                continue
            for index, draw in enumerate(row_draws):
                row_chosen[index] = _draw(row, draw)
                row[row_chosen[index]] = 0
        return chosen

    def mixed_axes(self, probabilities: TensorInfo, samples: TensorInfo) -> Sequence[int]:
        return [1]


def _draw(weights: Array, fractions: Array) -> Array:
    totals = weights.cumsum()
    return np.searchsorted(totals[:-1], fractions * totals[-1])
