"""Brings a tensor into the layout of its counterpart, as NHWC into NCHW."""

from __future__ import annotations

from itertools import permutations
from typing import NamedTuple, TypeAlias

import numpy as np

from ....model.core.dtypes import Array
from ...measures import relative_error

Axes: TypeAlias = tuple[int, ...]

_SAMPLES = 2048
_MAX_AXES_PERMUTED = 5


class Alignment(NamedTuple):
    axes: Axes
    shape: tuple[int, ...]

    def apply(self, array: Array) -> Array:
        return array.transpose(self.axes).reshape(self.shape)

    @property
    def is_transposed(self) -> bool:
        return self.axes != tuple(sorted(self.axes))


def channel_moves(rank: int) -> list[Axes]:
    """The orders that take the channels from last to first, and back."""
    if rank == 3:
        return [(2, 0, 1), (1, 2, 0), (0, 2, 1)]
    return [(0, rank - 1, *range(1, rank - 1)), (0, *range(2, rank), 1)] if rank > 3 else []


def usual_orders(rank: int) -> list[Axes]:
    """The plain order, then those that move the channels."""
    return [tuple(range(rank)), *channel_moves(rank)]


def all_orders(rank: int) -> list[Axes]:
    """The usual orders, then the rest."""
    rest = permutations(range(rank)) if rank <= _MAX_AXES_PERMUTED else ()
    return list(dict.fromkeys([*usual_orders(rank), *rest]))


def align(own: Array, other: Array, *, layouts_differ: bool) -> Alignment | None:
    """How to make `other` most like `own`; None if their sizes differ.

    Tensors of one shape are only transposed if the two sides may have different layouts.
    """
    if own.size != other.size:
        return None
    options = [Alignment(axes, own.shape) for axes in possible_orders(own.shape, other.shape)]
    if len(options) == 1 or not own.size or (own.shape == other.shape and not layouts_differ):
        return options[0]
    places = np.random.default_rng(0).integers(own.size, size=min(_SAMPLES, 8 * own.size))
    sample = own.flat[places]
    return min(options, key=lambda o: relative_error(sample, other.transpose(o.axes).flat[places]))


def align_output(own: Array, other: Array, *, has_tensorflow: bool) -> Alignment | None:
    """Programs read an output, so only its axes of 1 and the place of its channels may differ."""
    alignment = align(own, other, layouts_differ=has_tensorflow and own.ndim > 3)
    if alignment is None or not own.size:
        return alignment
    moved = other.transpose(alignment.axes).shape
    is_layout = alignment.axes in usual_orders(other.ndim) and (has_tensorflow or other.ndim > 3)
    is_kept = _without_ones(other.shape) == _without_ones(own.shape) and not alignment.is_transposed
    # Legacy converters flatten an output, or keep a flat one's axes.
    is_flat = min(len(_without_ones(each.shape)) for each in (own, other)) <= 1
    fits = _without_ones(moved) == _without_ones(own.shape)
    return alignment if is_kept or is_flat or (is_layout and fits) else None


def possible_orders(wanted: tuple[int, ...], shape: tuple[int, ...]) -> list[Axes]:
    """The orders of its axes in which a tensor of `shape` may be one of the shape `wanted`."""
    usual = usual_orders(len(shape))
    # An unusual order is no layout but a fault, unless nothing else gives the shape.
    for orders in (usual, all_orders(len(shape))):
        for outline in (tuple, _without_ones):
            moved = ((axes, tuple(shape[axis] for axis in axes)) for axes in orders)
            if fitting := [axes for axes, dims in moved if outline(dims) == outline(wanted)]:
                return fitting
    return usual if len(wanted) != len(shape) else usual[:1]


def _without_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)
