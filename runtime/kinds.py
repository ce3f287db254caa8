"""Tells the layers whose outputs two correct runs need not share: random ones, and choices."""

from __future__ import annotations

from ..model.core.dtypes import is_float
from ..model.core.graph import Layer
from ..model.ops.traits import Trait

NOISE_TYPES = frozenset(
    (
        *("RandomUniform", "RandomUniformLike", "RandomUniformInt", "RandomNormal"),
        *("RandomNormalLike", "RandomStandardNormal", "TruncatedNormal"),
    )
)
"""Types of layers, in any format, that draw values whatever their inputs hold."""
_SAMPLING_TYPES = frozenset(
    ("Multinomial", "Bernoulli", "RandomShuffle", "RandomGamma", "RandomPoisson", "RandomPoissonV2")
)


def is_random(layer: Layer) -> bool:
    return layer.source.type in NOISE_TYPES or layer.source.type in _SAMPLING_TYPES


def is_deciding(layer: Layer) -> bool:
    """Whether the least change of an input can change the output outright."""
    sides = (layer.lowered.inputs, layer.lowered.outputs)
    takes_floats, gives_floats = (any(is_float(info.dtype) for info in side) for side in sides)
    is_made_whole = takes_floats and not gives_floats and "ShapeOf" not in layer.active_ops
    return is_made_whole or layer.does(Trait.DECIDES)
