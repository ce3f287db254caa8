"""Keeps a little of every tensor, so that two runs can be compared without keeping either."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ..backends.computed import Computed
from ..run.statistics import rms
from .nan_sources import furthest, is_finite

_MAX_VALUES = 2048
_STRETCHES = 256
# Spread evenly, so that no row is missed, but with jitter: a fixed stride can fall on the same few
# channels every time.
_PLACES = (np.arange(_MAX_VALUES) + np.random.default_rng(0).random(_MAX_VALUES)) / _MAX_VALUES


class TensorSample(NamedTuple):
    """Of a layer's first output, the last time that it ran."""

    values: Array
    extremes: Array
    """The least and the greatest of each stretch of values: one outlier may outweigh the rest."""
    shape: tuple[int, ...]
    peak: float
    is_finite: bool

    @property
    def typical(self) -> float:
        return rms(self.values[np.isfinite(self.values)])


class Samples(dict[Layer, TensorSample]):
    def see(self, computed: Computed) -> None:
        layer, outputs = computed.layer, computed.outputs
        if not outputs or outputs[0].dtype.kind not in "fiub":
            return
        array = outputs[0]
        values = extremes = array.reshape(-1)
        if array.size > _MAX_VALUES:
            starts = np.arange(_STRETCHES) * array.size // _STRETCHES
            extremes = np.append(*(f.reduceat(values, starts) for f in (np.minimum, np.maximum)))
            values = values[(_PLACES * array.size).astype(np.int64)]
        peak, is_sound = max(abs(furthest(each)) for each in outputs), all(map(is_finite, outputs))
        if layer.view.owner and (earlier := self.get(layer)):
            peak, is_sound = max(peak, earlier.peak), is_sound and earlier.is_finite
        kept = values.astype(np.float32), extremes.astype(np.float32)
        self[layer] = TensorSample(*kept, array.shape, peak, is_sound)
