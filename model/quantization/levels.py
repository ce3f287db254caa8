"""The values that a quantizer can give, and weights stored as whole numbers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.dtypes import Array

INT16_MAX, INT32_MAX = 2**15 - 1, 2**31 - 1
# The mean distance between two of NF4's levels, weighted as weights fall on them.
_NF4_STEP = 0.13
MAX_LEVELS = 2**16
"""More than these lose nothing worth a look."""
_MIN_STEP = 1e-12
_MAX_PAIRED_ROWS = 64


class Grid(NamedTuple):
    """Evenly spaced levels. `low` and `high` have one shape, which broadcasts to the tensor's."""

    low: Array
    high: Array
    levels: int

    @staticmethod
    def covering(
        low: Array | float, high: Array | float, levels: int, *, is_symmetric: bool
    ) -> Grid:
        """The narrowest that reaches both ends and has a level at 0, as integer kernels need."""
        low, high, steps = np.minimum(low, 0.0), np.maximum(high, 0.0), levels - 1
        if is_symmetric:
            zero = np.float32(levels // 2)
        else:
            zero = np.rint(-low / np.maximum(high - low, _MIN_STEP) * steps)
            zero = np.clip(zero, np.where(low < 0, 1, 0), np.where(high > 0, steps - 1, steps))
        step = np.maximum(-low / np.maximum(zero, 1), high / np.maximum(steps - zero, 1))
        step = np.maximum(step, _MIN_STEP)
        first, last = (np.asarray(end * step, np.float32) for end in (0 - zero, steps - zero))
        return Grid(first, last, levels)

    @property
    def step(self) -> Array:
        return np.asarray((self.high - self.low) / np.float32(self.levels - 1))

    @property
    def zero(self) -> Array:
        """The number of the level at 0."""
        return np.asarray(-self.low / np.maximum(self.step, np.float32(_MIN_STEP)))

    @property
    def is_symmetric(self) -> bool:
        return bool((np.abs(self.zero - (self.levels - 1) / 2) < 0.51).all())

    @property
    def ends(self) -> tuple[float, float]:
        """Over all channels."""
        return float(self.low.min()), float(self.high.max())

    def equals(self, other: Grid) -> bool:
        return self.levels == other.levels and all(
            a.size == b.size and np.allclose(a.ravel(), b.ravel(), 1e-4, 0)
            for a, b in ((self.low, other.low), (self.high, other.high))
        )

    def nearest(self, values: Array) -> Array:
        """The number of each value's level, as if the levels went on past both ends."""
        numbers = np.asarray(values - self.low)
        numbers /= np.maximum(self.step, np.float32(_MIN_STEP))
        return np.rint(numbers, out=numbers)

    def apply(self, values: Array) -> Array:
        result = self.nearest(values)
        np.clip(result, 0, self.levels - 1, out=result)
        result *= self.step
        result += self.low
        return result


class Codes(NamedTuple):
    """Weights of the values `(codes - zero) * scale`. `scale` and `zero` broadcast to `codes`."""

    codes: Array
    scale: Array
    zero: Array
    limits: tuple[int, int] | None
    """The least and the greatest code. None for NF4, whose levels are not evenly spaced."""

    @property
    def levels(self) -> int:
        return self.limits[1] - self.limits[0] + 1 if self.limits else 16

    @property
    def step(self) -> Array:
        return np.abs(self.scale) * (1 if self.limits else _NF4_STEP)

    @property
    def is_signed_8_bit(self) -> bool:
        """Whether a kernel would take the weights as int8, without a zero point."""
        if self.limits is None or self.levels not in (255, 256):
            return False
        return bool((np.abs(self.zero - sum(self.limits) / 2) <= 0.51).all())

    def centred(self) -> Array:
        codes = self.codes.astype(np.float32)
        if self.zero.any():
            codes -= self.zero
        return codes

    def values(self) -> Array:
        values = self.centred()
        values *= self.scale
        return values

    def holding(
        self, values: Array, min_scale: Array | float = 0, *, is_halved: bool = False
    ) -> Codes:
        """Other values, with new scales. If these use only 7 of 8 bits, so do those."""
        assert self.limits is not None
        (low, high), values = self.limits, values.reshape(self.codes.shape)
        # As quantizers do, a symmetric range leaves its lowest code unused.
        below, above = (
            self.zero - low - self.is_signed_8_bit * (self.levels == 256),
            high - self.zero,
        )
        is_halved = is_halved or (self.is_signed_8_bit and np.abs(self.centred()).max() <= 64)
        share = 0.5 if is_halved else 1
        reach = np.maximum(np.floor(np.where(values < 0, below, above) * share), 1)
        padded = (1,) * (values.ndim - self.scale.ndim) + self.scale.shape
        shared = tuple(axis for axis, size in enumerate(padded) if size == 1)
        scale = (np.abs(values) / reach).max(shared, keepdims=True).reshape(self.scale.shape)
        scale = np.asarray(np.maximum(np.maximum(scale, min_scale), _MIN_STEP), np.float32)
        codes = np.clip(np.rint(values / scale + self.zero), low, high)
        return self._replace(codes=codes.astype(self.codes.dtype), scale=scale)


def integer_limits(dtype: str) -> tuple[int, int]:
    bits = int(dtype[1:])
    low = -(2 ** (bits - 1)) if dtype.startswith("i") else 0
    return low, low + 2**bits - 1


def weight_pairs(weights: Array, input_axis: int) -> Array:
    """Some rows of weights, each as the pairs of input channels that a CPU multiplies at once."""
    rows = np.moveaxis(weights, input_axis, -1).reshape(-1, weights.shape[input_axis])
    rows = rows[:: max(len(rows) // _MAX_PAIRED_ROWS, 1), : rows.shape[1] // 2 * 2]
    return rows.reshape(len(rows), rows.shape[1] // 2, 2)
