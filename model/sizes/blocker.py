"""What the sweep of sizes knows at one layer, and what it can find there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from ..core.dims import Dim
from ..core.graph import Layer
from ..core.tensor import TensorInfo
from ..edit.edits import Edit, Feed
from .symbols import InputAxis, Sizes
from .terms import SizeTerms

if TYPE_CHECKING:
    from .constants import Constants


class Exactness(IntEnum):
    """How a fix comes by the values for another size, from the surest way down."""

    COMPUTED = 0
    SLICED = 1
    INTERPOLATED = 2


class SizeBlocker(NamedTuple):
    """A layer that works only at the size of the export."""

    layer: Layer
    fault: str
    """A clause that says which size is written where."""
    origins: set[InputAxis]
    edits: Sequence[Edit] = ()
    """Empty if nothing can be done."""
    exactness: Exactness = Exactness.COMPUTED
    input: int | None = None
    """The layer's input that holds the size."""

    @property
    def holder(self) -> Layer:
        """The constant with the size in it, or else the layer itself."""
        producer = None if self.input is None else self.layer.producers[self.input]
        return producer if producer and producer.is_constant else self.layer


class Unfixable(Exception):
    """No edit lets the layer take another size. The message is a clause that says why."""


@dataclass
class Visit:
    """One layer, as the sweep reaches it. Fixes change `inputs` to what they will be."""

    layer: Layer
    inputs: list[TensorInfo]
    sizes: Sizes
    terms: SizeTerms
    constants: Constants
    blockers: list[SizeBlocker] = field(default_factory=list)

    def add(
        self,
        fault: str,
        dims: Sequence[Dim],
        edit: Edit,
        index: int | None,
        exactness: Exactness = Exactness.COMPUTED,
    ) -> None:
        origins = self.sizes.origins(dims)
        self.blockers.append(SizeBlocker(self.layer, fault, origins, [edit], exactness, index))

    def set_sizes(self, index: int, sizes: Sequence[Dim], what: str) -> None:
        """Gives an input that lists sizes these, if they are others than it has."""
        info = self.inputs[index]
        if tuple(sizes) == (old := info.elements()):
            return
        self.inputs[index] = info._replace(values=tuple(sizes))
        if tuple(map(self.sizes.wanted, sizes)) != old or not self.terms.are_final:
            shown = self.sizes.shown
            fault = f"{what} {shown(old)} for the input {shown(self.inputs[0].shape)}"
            self.add(fault, sizes, Feed(self.layer, index, self.terms.like(info, sizes)), index)

    def stretch(self, index: int, extents: dict[int, Dim]) -> None:
        """Gives an input these sizes, by axis, in the place of the traced ones."""
        old = self.inputs[index]
        dims = tuple(extents.get(axis, dim) for axis, dim in enumerate(old.dims))
        self.inputs[index] = old.with_shape(dims)
        if self.terms.are_final and all(map(self.sizes.stays, extents.values())):
            return
        term, exactness = self.constants.stretched(self.layer, index, old, extents)
        shown = self.sizes.shown
        fault = f"its input {shown(old.shape)}"
        self.add(fault, list(extents.values()), Feed(self.layer, index, term), index, exactness)
