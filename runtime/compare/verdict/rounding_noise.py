"""Simulates quantization and 16-bit storage by adding noise of the size of one rounding.

Each rounded weight gets as much noise again as its rounding left in it, and quantizers are turned
off. The outputs then move about as far as the formats have moved them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence, Set

import numpy as np

from ....model.core.dtypes import ELEMENT_TYPES, Array, is_float, rounded
from ....model.core.graph import Layer, Node
from ....model.ops.math.quantization import FakeQuantize
from ...backends.backend import Adjuster
from ...number_formats import FAKE_QUANTIZERS, constant_format, is_quantizer

_FRACTION_BITS = {"f16": 10, "bf16": 7, "f8e4m3": 3, "f8e5m2": 2, "f4e2m1": 1}
_MIN_F16_STEP = 2.0**-24
_NF4_STEP = 2 / 15
# Rounding leaves a variance of a twelfth of a step, as does a whole step in one value of twelve.
_ROUNDING_SHARE = 1 / 12
# Two runs of one quantizer differ only where a value lies on the boundary of a step.
_BOUNDARY_SHARE = 0.001
_CHUNK = 2**16


class Roundings(Adjuster):
    """Notes the narrow constants and the quantizers of a run, to tell which another model has."""

    def __init__(self) -> None:
        self.seen: set[Hashable] = set()

    def constant(self, layer: Layer, node: Node, array: Array) -> Array:
        if constant_format(layer, node) != "f32":
            self.seen.add(_fingerprint(array))
        return array

    def outputs(self, layer: Layer, inputs: Sequence[Array], arrays: list[Array]) -> list[Array]:
        if is_quantizer(layer):
            self.seen.add(_quantizer_key(layer, inputs))
        return arrays


class RoundingNoise(Adjuster):
    """What is `shared` with the other model has the same error on both sides, and gets none."""

    def __init__(self, seed: int, shared: Set[Hashable]) -> None:
        self._random, self._shared = np.random.default_rng(seed), shared
        self._unquantized: dict[Layer, Array] = {}

    def constant(self, layer: Layer, node: Node, array: Array) -> Array:
        dtype = node.outputs[0].dtype or "f32"
        if constant_format(layer, node) == "f32" or _is_small_range(layer, array):
            return array
        if self._shared and _fingerprint(array) in self._shared:
            return array
        flat, noisy = array.reshape(-1), np.empty(array.shape, array.dtype)
        for part in _chunks(array):
            noisy.reshape(-1)[part] = self._with_noise(flat[part], dtype)
        return noisy

    def _with_noise(self, array: Array, dtype: str) -> Array:
        if not is_float(dtype):
            return self._stepped_integers(array, dtype, _ROUNDING_SHARE)
        if dtype == "nf4":
            steps = np.float32(_NF4_STEP)
        else:
            steps = np.ldexp(np.float32(1), np.frexp(array)[1] - 1 - _FRACTION_BITS[dtype])
            steps = np.maximum(steps, np.float32(_MIN_F16_STEP)) if dtype == "f16" else steps
        if dtype in ("f16", "bf16"):
            # Whole numbers and those of few digits were exact, like the 2 of a square.
            coarser = rounded(array, "bf16" if dtype == "f16" else "f8e4m3")
            steps = np.where((array == coarser) | (array == np.rint(array)), np.float32(0), steps)
        return array + steps * (self._random.random(array.shape, np.float32) - np.float32(0.5))

    def outputs(self, layer: Layer, inputs: Sequence[Array], arrays: list[Array]) -> list[Array]:
        producer = layer.producers[0] if layer.source.type == "DequantizeLinear" else None
        if producer and producer in self._unquantized:
            return [self._unquantized[producer]]
        if not is_quantizer(layer):
            return arrays
        is_shared = _quantizer_key(layer, inputs) in self._shared
        share, kind = _BOUNDARY_SHARE if is_shared else _ROUNDING_SHARE, layer.source.type
        if kind in FAKE_QUANTIZERS:
            return [self._faked(layer, inputs, arrays[0], share)]
        users = [user.source.type for user, _ in layer.consumers(0)]
        if kind == "QuantizeLinear" and not is_shared and set(users) == {"DequantizeLinear"}:
            self._unquantized[layer] = inputs[0]
        elif arrays[0].dtype.kind in "iu":
            dtype = layer.lowered.outputs[0].dtype or "u8"
            return [self._stepped_integers(arrays[0], dtype, share), *arrays[1:]]
        return arrays

    def _faked(self, layer: Layer, inputs: Sequence[Array], array: Array, share: float) -> Array:
        node, is_shared = layer.node(FakeQuantize), share == _BOUNDARY_SHARE
        if node is None or not isinstance(node.op, FakeQuantize):
            return array if is_shared else inputs[0]
        data, low, high, first, last = inputs
        is_weights = (source := layer.producers[0]) is not None and source.is_constant
        keeps_range = all(np.allclose(*pair, rtol=0.01) for pair in ((low, first), (high, last)))
        if keeps_range and not is_shared and not is_weights:
            return data
        if is_shared and is_weights:
            return array
        steps = np.asarray((last - first) / (node.op.levels - 1))
        try:
            return np.clip(array + steps * self._signs(array.shape, share), first, last)
        except ValueError:  # Legacy IR lists its ranges along the first axis.
            return array + steps.mean() * self._signs(array.shape, share)

    def _stepped_integers(self, array: Array, dtype: str, share: float) -> Array:
        bits = ELEMENT_TYPES[dtype].bits
        low = -(2 ** (bits - 1)) if dtype.startswith("i") else 0
        moved = array.astype(np.int16) + self._signs(array.shape, share)
        return moved.clip(low, low + 2**bits - 1).astype(array.dtype)

    def _signs(self, shape: tuple[int, ...], share: float) -> Array:
        """Zeros, but for a share of ones and minus ones."""
        draws = self._random.random(shape, np.float32)
        return np.asarray(draws < share / 2).astype(np.int8) - np.asarray(draws > 1 - share / 2)


def _chunks(array: Array) -> Iterator[slice]:
    """Of its flat values. The temporaries for a whole embedding table would take gigabytes."""
    return (slice(start, start + _CHUNK) for start in range(0, array.size, _CHUNK))


def _is_small_range(layer: Layer, array: Array) -> bool:
    """A matrix of zeros and ones chooses or connects, and was never rounded."""
    return array.dtype.kind in "iu" and int(array.max()) - int(array.min()) <= 1


def _fingerprint(array: Array) -> Hashable:
    """The same in any order and shape, since converters transpose weights."""
    flat = array.ravel("K")
    squares = (np.square(flat[part], dtype=np.float32) for part in _chunks(array))
    sums = flat.sum(dtype=np.float64), sum(each.sum(dtype=np.float64) for each in squares)
    return array.size, *(f"{each:.9g}" for each in sums)


def _quantizer_key(layer: Layer, inputs: Sequence[Array]) -> Hashable:
    # The ranges of a quantizer in an f16 model get noise themselves, so few digits must do.
    ranges = (f"{np.abs(each, dtype=np.float32).sum():.3g}" for each in inputs[1:])
    return layer.source.type, inputs[0].size, *ranges
