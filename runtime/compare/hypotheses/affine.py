"""Fits a scale and a shift for each channel between two tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....model.core.dtypes import Array
from ...measures import relative_error
from ...run.statistics import rms

_EXACT = 1e-4
_NEGLIGIBLE = 2e-3
_STEP = 1e-2
_MAX_ROUNDS = 6
_MAX_VALUES = 1 << 14
_VALUES_PER_UNKNOWN = 2


class Affine(NamedTuple):
    """`x * scale + shift`. Both have the rank of `x`, and one value or one for each channel."""

    scale: Array
    shift: Array

    def apply(self, data: Array) -> Array:
        return (data * self.scale + self.shift).astype(data.dtype)

    def inverse(self) -> Affine:
        return Affine(1 / self.scale, -self.shift / self.scale)

    def tidied(self, data: Array) -> Affine:
        """Without the parts that are only noise, and with one value where all are the same."""
        scale, shift = (_uniform(each) for each in self)
        if np.allclose(scale, 1, rtol=0, atol=_NEGLIGIBLE / 10):
            scale = np.ones((1,) * data.ndim)
        if np.abs(shift).max() <= _NEGLIGIBLE * rms(data * scale):
            shift = np.zeros((1,) * data.ndim)
        return Affine(scale.astype(np.float32), shift.astype(np.float32))


def fit(data: Array, result: Array, axis: int) -> Affine | None:
    """The affine map along `axis` that turns `data` into `result`, if there is one."""
    others = tuple(each for each in range(data.ndim) if each != axis % data.ndim)
    for axes in (tuple(range(data.ndim)), others):
        x, y = data.astype(np.float64), result.astype(np.float64)
        x_mean, y_mean = x.mean(axes, keepdims=True), y.mean(axes, keepdims=True)
        spread = ((x - x_mean) ** 2).sum(axes, keepdims=True)
        joint = ((x - x_mean) * (y - y_mean)).sum(axes, keepdims=True)
        scale = np.divide(joint, spread, out=np.ones_like(joint), where=spread > 0)
        found = Affine(scale, y_mean - scale * x_mean)
        if relative_error(found.apply(x), y) <= _EXACT:
            return found
    return None


def solve(
    data: Array, start: Affine, run: Callable[[Array], Array | None], wanted: Array
) -> Affine | None:
    """Gauss-Newton: the affine map of `data` for which `run` comes closest to `wanted`."""
    shape, count = start.scale.shape, start.scale.size
    stride = wanted.size // _MAX_VALUES + 1
    if wanted.size < 2 * count * _VALUES_PER_UNKNOWN + 1:
        return None

    def affine(unknowns: Array) -> Affine:
        return Affine(unknowns[:count].reshape(shape), unknowns[count:].reshape(shape))

    def residual(unknowns: Array) -> Array:
        result = run(affine(unknowns).apply(data))
        if result is None or result.shape != wanted.shape or not np.isfinite(result).all():
            raise ArithmeticError
        return (result.astype(np.float64) - wanted).ravel()[::stride]

    unknowns = np.concatenate([start.scale.ravel(), start.shift.ravel()]).astype(np.float64)
    try:
        left = residual(unknowns)
        for _ in range(_MAX_ROUNDS):
            size = rms(affine(unknowns).apply(data))
            steps = np.diag(np.repeat([size / (rms(data) or 1), size], count) * _STEP)
            slopes = np.stack([residual(unknowns + step) - left for step in steps], axis=1)
            moved = unknowns - steps @ np.linalg.lstsq(slopes, left, rcond=None)[0]
            remaining = residual(moved)
            if not rms(remaining) < 0.8 * rms(left):
                break
            unknowns, left = moved, remaining
    except (ArithmeticError, np.linalg.LinAlgError):
        return None
    return affine(unknowns)


def _uniform(values: Array) -> Array:
    mean = values.mean(keepdims=True)
    return mean if np.allclose(values, mean, rtol=_NEGLIGIBLE / 10, atol=0) else values
