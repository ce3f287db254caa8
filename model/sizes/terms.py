"""Writes sizes as numbers where they are known, and else as layers that read them from shapes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..batch.steps import indices, item_of
from ..core.dims import Dim, OpenDim, is_anonymous, symbol
from ..core.dtypes import storage_type
from ..core.tensor import TensorInfo
from ..edit.edits import Apply, Existing, Term
from ..problems import Undecided
from .symbols import Sizes


class SizeTerms:
    """For one scope, since a body cannot read the shapes around it."""

    def __init__(self, sizes: Sizes, *, are_final: bool) -> None:
        """With `are_final`, a wanted size is written as a number. Without, every size is read."""
        self.are_final = are_final
        self._sizes = sizes
        self._holders: dict[Dim, tuple[Existing, int]] = {}
        self._shapes: dict[Existing, Apply] = {}
        self._terms: dict[Dim, Term] = {}

    def note(self, tensor: Existing, info: TensorInfo) -> None:
        """The first tensor with a dim comes before every layer that can need it."""
        for axis, dim in enumerate(info.shape or ()):
            if isinstance(dim, OpenDim) and not is_anonymous(dim):
                self._holders.setdefault(dim, (tensor, axis))

    def final(self, dim: Dim) -> Dim:
        return self._sizes.wanted(dim) if self.are_final else dim

    def size(self, dim: Dim) -> Term:
        """A list of one number. Raises `Undecided` if no tensor of the scope shows it."""
        if isinstance(known := self.final(dim), int):
            return indices(known)
        if dim not in self._terms:
            self._terms[dim] = self._read(dim)
        return self._terms[dim]

    def listed(self, dims: Sequence[Dim]) -> Term:
        pieces: list[Term] = []
        for piece in map(self.size, dims):
            if pieces and isinstance(piece, np.ndarray) and isinstance(pieces[-1], np.ndarray):
                pieces[-1] = np.append(pieces[-1], piece)
            else:
                pieces.append(piece)
        return pieces[0] if len(pieces) == 1 else Apply("Concat", pieces, {"axis": 0})

    def like(self, info: TensorInfo, dims: Sequence[Dim]) -> Term:
        """The numbers in the type and the shape of a tensor that they replace."""
        term, dtype, shape = self.listed(dims), info.dtype or "i64", info.static_shape
        if isinstance(term, np.ndarray):
            return term.astype(storage_type(dtype)).reshape(shape or ())
        if shape == ():
            term = Apply("Squeeze", [term, indices(0)])
        elif shape and len(shape) > 1:
            term = reshaped(term, indices(*shape))
        return term if dtype == "i64" else Apply("Convert", [term], {"destination_type": dtype})

    def _read(self, dim: Dim) -> Term:
        assert isinstance(dim, OpenDim)
        if dim in self._holders:
            tensor, axis = self._holders[dim]
            return item_of(self._shapes.setdefault(tensor, Apply("ShapeOf", [tensor])), axis)
        if dim.terms is None:
            raise Undecided
        (monomial, factor), *others = dim.terms
        if not others and factor == 1 and len(monomial) == 1:
            if (quotient := self._sizes.quotient_of(monomial[0].name)) is None:
                raise Undecided
            return Apply("Divide", [self.size(quotient[0]), indices(quotient[1])])
        products = []
        for monomial, factor in dim.terms:
            operands = [self.size(symbol(*each)) for each in monomial]
            operands += [indices(factor)] if factor != 1 or not monomial else []
            products.append(reduce(lambda a, b: Apply("Multiply", [a, b]), operands))
        return reduce(lambda a, b: Apply("Add", [a, b]), products)


def reshaped(data: Term, target: Term) -> Apply:
    return Apply("Reshape", [data, target], {"special_zero": False})


def sliced(data: Term, axis: int, start: int, stop: Term) -> Apply:
    return Apply("Slice", [data, indices(start), stop, indices(1), indices(axis)])
