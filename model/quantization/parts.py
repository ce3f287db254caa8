"""The parts of a quantized model, each with the edits that give it other numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ..core.dtypes import Array
from ..core.graph import Layer
from ..edit.edits import Edit, Term
from .levels import Codes, Grid

Use: TypeAlias = tuple[Layer, int]
"""An input of a layer."""

MIN_WEIGHTS = 16


@dataclass(frozen=True, eq=False)
class Rounding:
    """A FakeQuantize, or a QuantizeLinear with the layers that make floats of its integers."""

    head: Layer
    decoders: Sequence[Layer]
    grid: Grid | None
    """None where each run takes the range from the tensor."""
    regrid: Callable[[Grid], list[Edit]] | None
    """None if no other range can be written."""

    @property
    def layers(self) -> list[Layer]:
        return [self.head, *self.decoders]

    @cached_property
    def ends(self) -> list[Layer]:
        """The layers that give the rounded values to the rest of the model."""
        own = set(self.layers)
        return [each for each in self.layers if any(u not in own for u, _ in each.consumers())]


@dataclass(frozen=True, eq=False)
class ActivationQuantizer:
    """Tools repeat a rounding after each Reshape or MaxPool. The repeats belong to the first."""

    roundings: Sequence[Rounding]

    @property
    def layer(self) -> Layer:
        return self.roundings[0].head

    @property
    def grid(self) -> Grid | None:
        return self.roundings[0].grid


@dataclass(frozen=True, eq=False)
class WeightQuantizer:
    uses: Sequence[Use]
    """The inputs that take the weights."""
    shape: tuple[int, ...]
    """As they take them."""
    read: Callable[[], Codes]
    rewrite: Callable[[Codes], list[Edit]] | None
    restore: Callable[[Term], list[Edit]]
    """Puts floats in their place."""
    unpack: Callable[[Array], Array] | None = None
    """For a matrix product that holds its weights packed: makes its matrix of the codes' values."""
    packed_bias: int | None = None
    """The input at which such a product takes a bias."""

    def arranged(self, array: Array) -> Array:
        """What has the shape of the codes, as the weights are used."""
        return self.unpack(array) if self.unpack else array.reshape(self.shape)

    def values(self) -> Array:
        return self.arranged(self.read().values())


class Bias(NamedTuple):
    use: Use
    values: Array
    step: Array | None = None
    """For a bias that is stored as int32: the value of 1."""
    rewrite: Callable[[Array, Array], list[Edit]] | None = None
    """For such a bias: takes new values, and a new step."""
