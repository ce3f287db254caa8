"""Tensors whose shapes have the symbol N for the batch, and that know where the samples lie."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..core.dims import Dim, OpenDim, Shape, mentions, product, same, substitute, symbol
from ..core.tensor import TensorInfo

NAME = "N"
LARGEST_BATCH = 2**20


class Place(NamedTuple):
    """Shapes alone cannot tell [T*N] from [N*T]: the sizes agree, the order does not."""

    axis: int
    outer: Dim = 1
    """How many times the samples repeat within the axis; 1 when each sample is one block."""
    merged_at: int | None = None
    """The layer that made the samples share the axis with something else."""
    is_folded: bool = False
    """Whether that layer left a literal 1 where the batch belongs."""
    guessed_at: int | None = None
    """A layer that could as well put the samples elsewhere: a Reshape to [1,1,8], or one that
    gives a tensor without the batch axis a first axis of 1."""
    dropped_at: frozenset[int] = frozenset()
    """The layers that dropped this axis: the model as it is has only the others."""
    counts_samples: bool = False
    """Whether the values are whole numbers worked out from 0, 1, 2... for the samples."""

    def repeats(self, dims: Shape) -> Dim:
        """How many times the samples repeat in the flattened tensor."""
        return product(dims[: self.axis]) * self.outer


class Batched(NamedTuple):
    info: TensorInfo
    place: Place | None = None

    @property
    def extent(self) -> Dim | None:
        """The size of the axis that holds the samples."""
        return self.place and self.info.dims[self.place.axis]

    @property
    def dropped_at(self) -> frozenset[int]:
        return self.place.dropped_at if self.place else frozenset()


def other_batch(present: int) -> OpenDim:
    """Any larger batch. Shape rules can prove that it differs from the present one."""
    return symbol(NAME, present + 1, LARGEST_BATCH + present)


def batch_axes(shape: Shape | None) -> list[int]:
    return [axis for axis, dim in enumerate(shape or ()) if mentions(dim, NAME)]


def at_batch(shape: Iterable[Dim], size: int) -> Shape:
    return tuple(substitute(dim, NAME, size) for dim in shape)


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    return a // b if b != 0 and same(a // b * b, a) else None
