"""Keeps a little of every tensor, so that two runs can be compared without keeping either."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...model.dtypes import Array
from ...model.graph import Layer
from ..computed import Computed
from ..statistics import rms
from .narrowing import LARGEST, SMALLEST_NORMAL
from .origins import furthest, is_finite

_MOST_VALUES = 2048
# A prime stride falls on every channel and row, whatever the shape.
_STRIDES = np.arange(_MOST_VALUES, dtype=np.int64) * 2_147_483_647


class Sample(NamedTuple):
    """Of a layer's first output, the last time that it ran."""

    values: Array
    shape: tuple[int, ...]
    peak: float
    is_finite: bool

    @property
    def typical(self) -> float:
        return rms(self.values[np.isfinite(self.values)])


class Samples(dict[Layer, Sample]):
    def see(self, computed: Computed) -> None:
        layer, outputs = computed.layer, computed.outputs
        if not outputs or outputs[0].dtype.kind not in "fiub":
            return
        array = outputs[0]
        values = array.flat[_STRIDES % array.size] if array.size > _MOST_VALUES else array.flatten()
        peak, is_sound = max(abs(furthest(each)) for each in outputs), all(map(is_finite, outputs))
        if layer.view.owner and (earlier := self.get(layer)):
            peak, is_sound = max(peak, earlier.peak), is_sound and earlier.is_finite
        self[layer] = Sample(np.asarray(values, np.float32), array.shape, peak, is_sound)


def output_error(expected: Array, actual: Array, dtype: str = "bf16") -> float:
    """The relative L2; 0 if both outputs are nearly zero, as unlikely classes are."""
    error = relative_l2(expected, actual, dtype)
    if 0 < error < math.inf:
        peak = max(abs(furthest(array.astype(np.float64))) for array in (expected, actual))
        return error if peak > SMALLEST_NORMAL["f16"] else 0.0
    return error


def relative_l2(expected: Array, actual: Array, dtype: str) -> float:
    """The L2 difference over the values that are finite in `expected` and fit `dtype`."""
    if expected.shape != actual.shape:
        return math.inf
    if expected.dtype.hasobject:
        return 0.0
    expected, actual = expected.astype(np.float64), actual.astype(np.float64)
    fits = np.abs(expected) <= LARGEST[dtype]
    difference = rms(actual[fits] - expected[fits])
    if not math.isfinite(difference):
        return math.inf
    return difference / (rms(expected[fits]) or 1.0)
