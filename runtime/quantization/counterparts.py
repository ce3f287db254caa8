"""Finds the source's weights and biases for quantized ones, by their values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...model.core.dtypes import Array, is_float
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.quantization.constants import size_of
from ...model.quantization.inventory import Inventory, varying_layers
from ...model.quantization.levels import Codes
from ...model.quantization.neighbours import bias_uses, channel_axes, value_uses
from ...model.quantization.parts import WeightQuantizer
from ..compare.pairing.alignment import Alignment, Axes, possible_orders
from .sweep import Constants, Kept

_FINGERPRINT_SIZE = 512
_MAX_TRIED = 3
_MIN_LIKENESS = 0.5
# In units of the error that rounding to the nearest level leaves. GPTQ and the like leave more.
_PLAIN_ERROR, _MAX_ERROR = 1.1, 3
_MAX_RELATIVE_ERROR = 0.7
_MIN_GAIN_OF_SCALES = 0.8
_MAX_COUNTED = 1 << 16


@dataclass(frozen=True, eq=False)
class Counterpart:
    tensor: Output
    users: Sequence[Layer]
    """Like `tensor`, in the source."""
    alignment: Alignment
    factors: Sequence[Array] = ()
    """Scales by channel that a tool has moved into the weights, as SmoothQuant and AWQ do."""
    bias: Array | None = None
    """In the shape of the quantized layer's; None if that has none, or none like it."""
    error: float = 0.0
    """The square of the weights' own relative error."""
    clipped: float = 0.0
    levels_used: int = 0
    levels: int = 0


class Counterparts:
    def __init__(self, inventory: Inventory, source: Model, kept: Kept) -> None:
        self._inventory, self._source, self._kept = inventory, source, kept
        self._constants = Constants(source)
        self._varying = varying_layers(source)
        self._by_size: dict[int, list[Layer]] = {}
        for layer in source.top.layers():
            is_real = layer.lowered.outputs and is_float(layer.lowered.outputs[0].dtype)
            if is_real and layer.position not in self._varying and self._users(layer):
                self._by_size.setdefault(size_of(layer), []).append(layer)
        self._fingerprints: dict[tuple[Layer, Alignment], Array] = {}

    def find(self, weights: WeightQuantizer) -> Counterpart | None:
        """None if no constant of the source is as near as rounding leaves it."""
        codes = weights.read()
        own = self._kept.get(weights, lambda: weights.arranged(codes.values()))
        for layer, alignment in self._candidates(weights, own):
            found = Counterpart(Output(layer.position, 0), self._users(layer), alignment)
            if fitted := self._fitted(found, weights, codes, own):
                return replace(fitted, bias=self._bias(fitted, weights))
        return None

    def values(self, found: Counterpart) -> Array:
        def make() -> Array:
            array = found.alignment.apply(self._constants.compute(found.tensor))
            for factor in found.factors:
                array = array * factor
            return np.ascontiguousarray(array, np.float32)

        return self._kept.get((found.tensor, found.alignment, *map(id, found.factors), self), make)

    def _users(self, layer: Layer) -> list[Layer]:
        return [user for user, _ in value_uses(layer) if user.position in self._varying]

    def _candidates(
        self, weights: WeightQuantizer, own: Array
    ) -> Iterator[tuple[Layer, Alignment]]:
        """Those of a layer with the same name, and then the most alike of all."""
        options = [
            (layer, Alignment(axes, own.shape))
            for layer in self._by_size.get(own.size, ())
            for axes in _orders(own.shape, layer.lowered.outputs[0].static_shape or ())
        ]
        name = self._inventory.layer_of(weights).name.removesuffix("_quant")
        named = [each for each in options if any(u.name == name for u in self._users(each[0]))]
        mark = _fingerprint(own)
        for group in (named, options):
            scores = [_likeness(mark, self._fingerprint(*each)) for each in group]
            best = sorted(range(len(group)), key=lambda at: -scores[at])[:_MAX_TRIED]
            yield from (group[at] for at in best if scores[at] >= _MIN_LIKENESS)

    def _fingerprint(self, layer: Layer, alignment: Alignment) -> Array:
        if (layer, alignment) not in self._fingerprints:
            array = self._constants.compute(Output(layer.position, 0))
            self._fingerprints[layer, alignment] = _fingerprint(array.transpose(alignment.axes))
        return self._fingerprints[layer, alignment]

    def _fitted(
        self, found: Counterpart, weights: WeightQuantizer, codes: Codes, own: Array
    ) -> Counterpart | None:
        theirs, noise = self.values(found), _power(codes.step) / 12
        error = _power(own - theirs)
        if error > _PLAIN_ERROR**2 * noise:
            for axes in _scale_axes(own.ndim):
                factor = _least_squares(theirs, own, axes)
                scaled = theirs * factor
                # Each fitted number also takes a little of the noise away.
                left = _power(own - scaled) / max(1 - factor.size / own.size, 1e-6)
                if factor.size < own.size and left < _MIN_GAIN_OF_SCALES * error:
                    found = replace(found, factors=(*found.factors, factor))
                    theirs, error = scaled, left
        size = _power(theirs)
        if not error <= min(_MAX_ERROR**2 * noise, _MAX_RELATIVE_ERROR**2 * size):
            return None
        some = _some_places(own.size)
        steps, stored = (np.broadcast_to(x, codes.codes.shape) for x in (codes.step, codes.codes))
        steps, stored = (
            weights.arranged(x).flat[some] if weights.unpack else x.flat[some]
            for x in (steps, stored)
        )
        is_far = np.abs(own.flat[some] - theirs.flat[some]) > 0.6 * steps
        clipped = float((is_far & np.isin(stored, codes.limits or ())).mean())
        used = len(np.unique(stored))
        return replace(
            found, error=error / size, clipped=clipped, levels_used=used, levels=codes.levels
        )

    def _bias(self, found: Counterpart, weights: WeightQuantizer) -> Array | None:
        """A scale for each output comes from a folded BatchNorm, whose shift is in the bias too."""
        own, axes = self._inventory.bias(weights), channel_axes(weights.uses[-1])
        for_inputs = [f for f in found.factors if axes and f.size == f.shape[axes[1]] > 1]
        if own is None or len(for_inputs) < len(found.factors):
            return None
        for layer, index in (use for user in found.users for use in bias_uses(user)):
            source = self._source.graph.sources[layer.position][index]
            if source is None or source.layer in self._varying:
                continue
            theirs = self._constants.compute(source)
            if theirs.size == own.values.size:
                return theirs.reshape(own.values.shape).astype(np.float32)
        return None


def _orders(wanted: tuple[int, ...], shape: tuple[int, ...]) -> list[Axes]:
    """A square matrix fits as it is, and may be transposed all the same."""
    is_square = len(shape) == 2 and shape[0] == shape[1]
    return [(0, 1), (1, 0)] if is_square else possible_orders(wanted, shape)


def _some_places(size: int) -> Array:
    if size <= _MAX_COUNTED:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).integers(size, size=_MAX_COUNTED))


def _fingerprint(array: Array) -> Array:
    places = np.random.default_rng(0).integers(array.size, size=_FINGERPRINT_SIZE)
    return array.flat[places].astype(np.float64)


def _likeness(own: Array, theirs: Array) -> float:
    """From 0 for unrelated weights to 2. Signs survive any scale, and values tell the rest."""
    signs = float(np.sign(own * theirs).sum()) / max(np.count_nonzero(own), 1)
    sizes = float(np.linalg.norm(own) * np.linalg.norm(theirs))
    return signs + (float(own @ theirs) / sizes if sizes else 0.0)


def _scale_axes(rank: int) -> list[tuple[int, ...]]:
    """Weights have their channels on the first two axes, or on both if they are in groups."""
    return [(axis,) for axis in (1, 0) if axis < rank] + ([(0, 1)] if rank > 4 else [])


def _least_squares(theirs: Array, own: Array, axes: tuple[int, ...]) -> Array:
    others = tuple(axis for axis in range(own.ndim) if axis not in axes)
    products, squares = ((theirs * each).sum(others, keepdims=True) for each in (own, theirs))
    return np.divide(products, squares, out=np.ones_like(squares), where=squares > 0)


def _power(values: Array) -> float:
    flat = values.ravel()
    return float(flat @ flat) / flat.size
