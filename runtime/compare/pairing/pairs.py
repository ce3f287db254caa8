"""Finds, for the tensors of one side, the same tensors on the other."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.graph import Output
from ....model.ops.traits import Trait
from ...measures import is_numeric, output_difference, relative_error
from ...outputs import meanings_of, valid_positions
from ...run.statistics import rms
from ..sides import Side, foldable_after
from .alignment import Alignment, align, align_output, usual_orders
from .modules import pair_modules
from .names import Basis, aliases_of, is_numbered, shared_names
from .output_pairs import match_outputs

# Values alone pair two tensors only if there are enough of them, and they are this close.
_MIN_VALUES = 4
_MAX_ERROR_BY_VALUES = 0.05
_MAX_LOOKALIKES = 4
_MAX_NAMESAKES = 8
_MAX_SIZE_CHANGE = 2


@dataclass(eq=False)
class TensorLink:
    """A tensor of the own side, and the one that it is taken for on the other."""

    own: Output
    other: Output
    basis: Basis
    alignment: Alignment | None
    """None if the sizes differ."""
    error: float


class Pairing:
    """Names propose and values decide, since a converter keeps the name of a layer that it fuses.

    `own` is the side that can be run again, and `limit` the largest error that rounding may
    leave.
    """

    def __init__(
        self, own: Side, other: Side, limit: float, *, is_own_reference: bool = False
    ) -> None:
        self.is_own_reference = is_own_reference
        self.own, self.other, self.limit = own, other, limit
        self.meanings = meanings_of(own.model, own.inputs) if own.model else {}
        self._valid = own.model and valid_positions(own.model, own.inputs)
        # A recording may be in either layout.
        layouts = [
            side.model.format.is_channels_last if side.model else None for side in (own, other)
        ]
        self._layouts_differ = layouts[0] != layouts[1]
        self._has_channels_last = True in layouts
        self._found: dict[Output, TensorLink] = {}
        self._claims = shared_names(aliases_of(own, own.tensors), aliases_of(other, other.tensors))
        has_outputs = own.model and (other.model or other.manifest)
        self._outputs = self._pair_outputs() if has_outputs else {}
        self._found |= self._outputs
        self._pair_agreeing_names()
        if own.model and other.manifest:
            for pair in pair_modules(own, other, set(self._found), limit):
                self._found[pair[0]] = self.link(*pair)
        else:
            self._pair_equal_values()
        self._pair_other_names()
        self.links: dict[Output, TensorLink] = {}
        """In the order in which the own side computes them."""
        self.extend(self._found)

    @property
    def outputs(self) -> list[TensorLink]:
        """Those of the own model's outputs that are outputs of the other, or are recorded."""
        if self.own.model is None:
            return self._recorded_outputs()
        if self.other.model:
            return [link for tensor, link in self.links.items() if tensor in self._outputs]
        return [link for tensor, link in self.links.items() if tensor in self.own.outputs]

    def extend(self, links: Mapping[Output, TensorLink]) -> None:
        every = {**self.links, **links}
        self.links = {tensor: every[tensor] for tensor in self.own.tensors if tensor in every}

    def link(
        self, own: Output, other: Output, basis: Basis, array: Array | None = None
    ) -> TensorLink:
        """`array` stands in for the own tensor, as a new run has given it."""
        array = self.own.tensors[own] if array is None else array
        theirs = self.other.tensors[other]
        if own in self.own.outputs and (other in self.other.outputs or not self.other.model):
            alignment = align_output(array, theirs, has_tensorflow=self._has_channels_last)
        else:
            alignment = align(array, theirs, layouts_differ=self._layouts_differ)
        if alignment is None:
            return TensorLink(own, other, basis, None, math.inf)
        pair = (array, alignment.apply(theirs))
        error = self.error(own, *(pair if self.is_own_reference else pair[::-1]))
        return TensorLink(own, other, basis, alignment, error)

    def error(self, tensor: Output, expected: Array, actual: Array) -> float:
        """Between two values of an own tensor. An output also has the measure that fits it."""
        error = relative_error(*self.unpadded(expected, actual))
        if tensor not in self.meanings:
            return error
        return max(error, output_difference(expected, actual, self.meanings[tensor]).distance)

    def unpadded(self, one: Array, other: Array) -> tuple[Array, Array]:
        """With zeros at the padded positions, where converters and quantizers leave anything."""
        valid = self._valid
        if valid is None or one.ndim < 3 or one.shape != other.shape or len(one) != len(valid):
            return one, other
        # [batch, length, size], or with heads: [batch, heads, length, length or size].
        axes = [
            at for at in (1, 2, 3)[: 1 if one.ndim == 3 else 3] if one.shape[at] == valid.shape[1]
        ]
        for axis in axes if is_numeric(one) and is_numeric(other) else ():
            mask = np.expand_dims(valid, [at for at in range(1, one.ndim) if at != axis])
            one, other = (np.where(mask, each, each.dtype.type(0)) for each in (one, other))
        return one, other

    def counterpart(self, link: TensorLink) -> Array:
        """The other side's tensor, in the own layout if the sizes allow it."""
        array = self.other.tensors[link.other]
        return link.alignment.apply(array) if link.alignment else array

    def _recorded_outputs(self) -> list[TensorLink]:
        """Two recordings do not tell outputs from layers, so all count but for clashing numbers."""
        links = list(self.links.values())
        return [
            each for each in links if each is links[-1] or not is_numbered(self.own.name(each.own))
        ]

    def _pair_outputs(self) -> dict[Output, TensorLink]:
        def agree(own: Output, other: Output) -> bool:
            return self.link(own, other, Basis.EQUAL_VALUES).error <= self.limit

        matches = match_outputs(self.own, self.other, self._claims, agree)
        return {tensor: self.link(tensor, *match) for tensor, match in matches.items()}

    def _pair_agreeing_names(self) -> None:
        for tensor, claims in self._claims.items():
            if tensor in self._outputs:
                continue
            named = sorted(claims.items(), key=lambda claim: claim[1])[:_MAX_NAMESAKES]
            options = (
                self.link(*each) for claim in named for each in self._readings(tensor, *claim)
            )
            best: TensorLink | None = None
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
        folded = Trait.AFFINE | Trait.RECTIFIES
        yield from ((own, later, basis) for later in foldable_after(self.other, other, folded))
        if self.other.model is None or basis is not Basis.TENSOR_NAME:
            yield from ((later, other, basis) for later in foldable_after(self.own, own, folded))

    def _pair_equal_values(self) -> None:
        by_size: dict[int, list[tuple[Output, float, float]]] = {}
        wanted = [tensor for tensor in self.own.tensors if tensor not in self._found]
        sizes = {self.own.tensors[tensor].size for tensor in wanted}
        named = () if self.other.model else (t for each in self._claims.values() for t in each)
        recorded = {tensor for tensor in named if not is_numbered(self.other.name(tensor))}
        for tensor, array in self.other.tensors.items():
            if array.size in sizes and tensor not in recorded and (moments := _moments(array)):
                by_size.setdefault(array.size, []).append((tensor, *moments))
        limit = min(self.limit, _MAX_ERROR_BY_VALUES)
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
                by_size[array.size][i][0] for gap, i in distances[:_MAX_LOOKALIKES] if gap <= limit
            )
            links = (self.link(tensor, other, Basis.EQUAL_VALUES) for other in alike)
            link = min(links, key=lambda each: each.error, default=None)
            if link and link.error <= limit:
                self._found[tensor] = link

    def _is_named(self, tensor: Output) -> bool:
        """Inner layers' names can clash by chance. A move shares its values with its input."""
        if all(is_numbered(self.other.name(other)) for other in self._claims[tensor]):
            return False
        is_binding = (
            not (self.own.model and self.other.model)
            or tensor in self.own.outputs
            or self.own.layer(tensor).does_only(Trait.MOVES)
        )
        return any(
            is_binding or basis < Basis.LAYER_NAME for basis in self._claims[tensor].values()
        )

    def _pair_other_names(self) -> None:
        """Of several tensors with a claim, the surest gets it, and then the last."""
        taken = {link.other for t, link in self._found.items() if t not in self._outputs}
        named = {other for claims in self._claims.values() for other in claims}
        outputs = {link.other for link in self._outputs.values()}
        claiming = self._found.keys() | {t for t, claims in self._claims.items() if claims}
        is_source = self.own.model and self.own.model.format.is_source
        places = {tensor: place for place, tensor in enumerate(self.other.tensors)}
        offers = [
            (basis, -place, -places[other], tensor, other)
            for place, (tensor, claims) in enumerate(self._claims.items())
            for other, basis in claims.items()
        ]
        for basis, _, _, tensor, other in sorted(offers):
            is_output = tensor in self.own.outputs and self.other.model is None
            if tensor in self._found or (other in taken and not is_output):
                continue
            taken.add(other)
            if basis is not Basis.MAPPING and self._has_folded_bias(tensor):
                other = _fused_end(self.other, other, named)
            elif self.other.model is None and is_source:
                tensor = _fused_end(self.own, tensor, claiming)
            if other in outputs:
                continue
            link = self.link(tensor, other, basis)
            is_alike = _are_alike(self.own.tensors[tensor], self.other.tensors[other])
            if link.alignment or is_output or is_alike:
                self._found[tensor] = link

    def _has_folded_bias(self, tensor: Output) -> bool:
        ops = self.own.layer(tensor).active_ops if self.own.model else set[str]()
        return "Add" in ops and len(ops) > 1


def _fused_end(side: Side, tensor: Output, named: Container[Output]) -> Output:
    """The last of the biases and scales after a tensor that the other side has no name for."""
    return [tensor, *takewhile(lambda t: t not in named, foldable_after(side, tensor))][-1]


def _moments(array: Array) -> tuple[float, float] | None:
    """Figures that no reordering changes. None if the values could be equal by chance."""
    if array.size < _MIN_VALUES or not is_numeric(array):
        return None
    mean, size = float(array.mean(dtype=np.float64)), rms(array)
    return (mean, size) if math.isfinite(size) and array.min() != array.max() else None


def _are_alike(one: Array, other: Array) -> bool:
    """Whether another padding or rounding could account for the two shapes."""
    shapes = [other.transpose(axes).shape for axes in usual_orders(other.ndim)]
    return one.ndim == other.ndim and any(
        all(abs(a - b) <= _MAX_SIZE_CHANGE for a, b in zip(one.shape, shape)) for shape in shapes
    )
