"""Finds, for the tensors of one side, the same tensors on the other."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ...model.dtypes import Array
from ...model.graph import Output
from ..kinds import AFFINE, MOVING, RECTIFYING, does_only, ops_of
from ..measures import is_numeric
from ..statistics import rms
from .alignment import Alignment, align, aligned_error, usual_orders
from .names import Basis, aliases_of, shared_names
from .sides import Side, foldable_after

# Values alone pair two tensors only if there are enough of them, and they are this close.
_FEWEST_VALUES = 4
_MOST_ERROR_BY_VALUES = 0.05
_MOST_LOOKALIKES = 4
_MOST_NAMESAKES = 8
_MOST_SIZE_CHANGE = 2


@dataclass(eq=False)
class Link:
    """A tensor of the own side, and the one that it is taken for on the other."""

    own: Output
    other: Output
    basis: Basis
    alignment: Alignment | None
    """None if the sizes differ."""
    error: float


class Pairing:
    """Names propose and values decide, since a converter keeps the name of a layer that it fuses.

    `own` is the side that can be run again, and `limit` the error up to which tensors agree.
    """

    def __init__(
        self, own: Side, other: Side, limit: float, *, is_own_reference: bool = False
    ) -> None:
        self.is_own_reference = is_own_reference
        self.own, self.other, self.limit = own, other, limit
        backends = {side.model and side.model.document.backend for side in (own, other)}
        self._layouts_differ = len(backends) > 1 and not backends.isdisjoint((None, "tensorflow"))
        self._found: dict[Output, Link] = {}
        self._claims = shared_names(aliases_of(own, own.tensors), aliases_of(other, other.tensors))
        self._pair_agreeing_names()
        self._pair_equal_values()
        self._pair_other_names()
        self._pair_only_outputs()
        self.links: dict[Output, Link] = {}
        """In the order in which the own side computes them."""
        self.extend(self._found)

    def extend(self, links: Mapping[Output, Link]) -> None:
        every = {**self.links, **links}
        self.links = {tensor: every[tensor] for tensor in self.own.tensors if tensor in every}

    def link(self, own: Output, other: Output, basis: Basis, array: Array | None = None) -> Link:
        """`array` stands in for the own tensor, as a new run has given it."""
        array = self.own.tensors[own] if array is None else array
        theirs = self.other.tensors[other]
        alignment = align(array, theirs, layouts_differ=self._layouts_differ)
        return Link(own, other, basis, alignment, aligned_error(array, theirs, alignment))

    def counterpart(self, link: Link) -> Array:
        """The other side's tensor, in the own layout if the sizes allow it."""
        array = self.other.tensors[link.other]
        return link.alignment.apply(array) if link.alignment else array

    def _pair_agreeing_names(self) -> None:
        for tensor, claims in self._claims.items():
            named = sorted(claims.items(), key=lambda claim: claim[1])[:_MOST_NAMESAKES]
            options = (
                self.link(*each) for claim in named for each in self._readings(tensor, *claim)
            )
            best: Link | None = None
            for link in options:
                # Of equally good readings the first is taken, whose evidence is the surest.
                if link.error <= self.limit and (best is None or link.error < best.error / 4):
                    best = link
                if best and best.error <= self.limit / 100:
                    break
            if best and (best.own == tensor or best.own not in self._found):
                self._found[best.own] = best

    def _readings(
        self, own: Output, other: Output, basis: Basis
    ) -> Iterator[tuple[Output, Output, Basis]]:
        """A name may stand for its layer with what follows folded in, on either side."""
        yield own, other, basis
        folded = AFFINE | RECTIFYING
        yield from ((own, later, basis) for later in foldable_after(self.other, other, folded))
        if self.other.model is None or basis is not Basis.TENSOR_NAME:
            yield from ((later, other, basis) for later in foldable_after(self.own, own, folded))

    def _pair_equal_values(self) -> None:
        by_size: dict[int, list[tuple[Output, float, float]]] = {}
        wanted = [tensor for tensor in self.own.tensors if tensor not in self._found]
        sizes = {self.own.tensors[tensor].size for tensor in wanted}
        recorded = () if self.other.model else {t for each in self._claims.values() for t in each}
        for tensor, array in self.other.tensors.items():
            if array.size in sizes and tensor not in recorded and (moments := _moments(array)):
                by_size.setdefault(array.size, []).append((tensor, *moments))
        limit = min(self.limit, _MOST_ERROR_BY_VALUES)
        for tensor in wanted:
            array = self.own.tensors[tensor]
            is_named = self._is_named(tensor)
            if is_named or array.size not in by_size or not (moments := _moments(array)):
                continue
            mean, size = moments
            distances = sorted(
                (max(abs(mean - their_mean), abs(size - their_size)) / size, index)
                for index, (_, their_mean, their_size) in enumerate(by_size[array.size])
            )
            alike = (
                by_size[array.size][i][0] for gap, i in distances[:_MOST_LOOKALIKES] if gap <= limit
            )
            links = (self.link(tensor, other, Basis.EQUAL_VALUES) for other in alike)
            if link := next((each for each in links if each.error <= limit), None):
                self._found[tensor] = link

    def _is_named(self, tensor: Output) -> bool:
        """Inner layers' names can clash by chance. A move shares its values with its input."""
        is_binding = (
            not (self.own.model and self.other.model)
            or tensor in self.own.outputs
            or does_only(self.own.layer(tensor), MOVING)
        )
        return any(
            is_binding or basis < Basis.LAYER_NAME for basis in self._claims[tensor].values()
        )

    def _pair_other_names(self) -> None:
        """Of several tensors with a claim, the surest gets it, and then the last."""
        taken = {link.other for link in self._found.values()}
        named = {other for claims in self._claims.values() for other in claims}
        claiming = self._found.keys() | {t for t, claims in self._claims.items() if claims}
        is_source = self.own.model and not self.own.model.document.is_ir
        places = {tensor: place for place, tensor in enumerate(self.other.tensors)}
        offers = [
            (basis, -place, -places[other], tensor, other)
            for place, (tensor, claims) in enumerate(self._claims.items())
            for other, basis in claims.items()
        ]
        for basis, _, _, tensor, other in sorted(offers):
            is_output = tensor in self.own.outputs and other in self.other.outputs
            if tensor in self._found or (other in taken and not is_output):
                continue
            taken.add(other)
            if basis is not Basis.MAPPING and self._has_folded_bias(tensor):
                other = _fused_end(self.other, other, named)
            elif self.other.model is None and is_source:
                tensor = _fused_end(self.own, tensor, claiming)
            link = self.link(tensor, other, basis)
            is_alike = _are_alike(self.own.tensors[tensor], self.other.tensors[other])
            if link.alignment or is_output or is_alike:
                self._found[tensor] = link

    def _has_folded_bias(self, tensor: Output) -> bool:
        ops = ops_of(self.own.layer(tensor)) if self.own.model else set[str]()
        return "Add" in ops and len(ops) > 1

    def _pair_only_outputs(self) -> None:
        taken = {link.other for link in self._found.values()}
        ours = [t for t in self.own.outputs if t in self.own.tensors and t not in self._found]
        theirs = [t for t in self.other.outputs if t in self.other.tensors and t not in taken]
        our_sizes = [self.own.tensors[tensor].size for tensor in ours]
        their_sizes = [self.other.tensors[tensor].size for tensor in theirs]
        for tensor, size in zip(ours, our_sizes):
            if our_sizes.count(size) == their_sizes.count(size) == 1:
                other = theirs[their_sizes.index(size)]
                self._found[tensor] = self.link(tensor, other, Basis.ONLY_OUTPUT)


def _fused_end(side: Side, tensor: Output, named: Container[Output]) -> Output:
    """The last of the biases and scales after a tensor that the other side has no name for."""
    return [tensor, *takewhile(lambda t: t not in named, foldable_after(side, tensor))][-1]


def _moments(array: Array) -> tuple[float, float] | None:
    """Figures that no reordering changes. None if the values could be equal by chance."""
    if array.size < _FEWEST_VALUES or not is_numeric(array):
        return None
    mean, size = float(array.mean(dtype=np.float64)), rms(array)
    return (mean, size) if math.isfinite(size) and array.min() != array.max() else None


def _are_alike(one: Array, other: Array) -> bool:
    """Whether another padding or rounding could account for the two shapes."""
    shapes = [other.transpose(axes).shape for axes in usual_orders(other.ndim)]
    return one.ndim == other.ndim and any(
        all(abs(a - b) <= _MOST_SIZE_CHANGE for a, b in zip(one.shape, shape)) for shape in shapes
    )
