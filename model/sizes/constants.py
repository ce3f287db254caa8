"""Gives a tensor that was made for one size another: grids, masks and tables of positions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from ..batch.steps import indices
from ..core.dims import Dim, Shape
from ..core.dtypes import Array, is_float, storage_type
from ..core.graph import Layer
from ..core.tensor import TensorInfo
from ..core.weights import Weights
from ..edit.edits import Apply, Existing, Term
from ..edit.rewiring import source_of
from ..ops.math.unary import Elementwise
from ..ops.movement.gather import Gather
from ..ops.movement.indexing import with_dim
from ..ops.traits import Trait
from .blocker import Exactness, Unfixable
from .folding import constant_values
from .symbols import Sizes
from .terms import SizeTerms, reshaped, sliced

# Any two values lie on a line.
_MIN_POINTS = 3
_MAX_MASK_LAYERS = 12
# What PyTorch's `interpolate(mode="bicubic", align_corners=False)` does, as ViTs use it.
_BICUBIC = {"mode": "cubic", "shape_calculation_mode": "sizes", "cube_coeff": -0.75}


class Stretched(NamedTuple):
    term: Term
    exactness: Exactness = Exactness.COMPUTED


class _Piece(NamedTuple):
    """A tensor, or a part of one, with the dims that it is to have."""

    term: Term
    values: Array | None
    dims: Shape
    axes: tuple[int, ...]
    """Those that have the traced size so far."""


class Constants:
    """For one scope. Layers that take the same tensor, as blocks take a mask, share the result."""

    def __init__(self, sizes: Sizes, terms: SizeTerms, weights: Weights) -> None:
        self._sizes, self._terms, self._weights = sizes, terms, weights
        self._done: dict[object, Stretched] = {}
        self._ranges: dict[Dim, Term] = {}

    def values(self, layer: Layer, index: int) -> Array | None:
        source = source_of(layer, index)
        return constant_values(source.layer, source.port, self._weights)

    def stretched(
        self, layer: Layer, index: int, info: TensorInfo, extents: Mapping[int, Dim]
    ) -> Stretched:
        source = source_of(layer, index)
        if (key := (source, *extents.items())) not in self._done:
            dims = tuple(extents.get(axis, dim) for axis, dim in enumerate(info.dims))
            # What follows the batch or a size on another axis no longer has the values that it had.
            values = self.values(layer, index) if info.static_shape is not None else None
            piece = _Piece(source, values, dims, tuple(extents))
            self._done[key] = self._stretch_tensor(source, piece, info.dtype or "f32")
        return self._done[key]

    def _stretch_tensor(self, source: Existing, piece: _Piece, dtype: str) -> Stretched:
        if piece.values is None and (found := self._through_sum(source.layer, piece)):
            return found
        if piece.values is None:
            even = [a for a in piece.axes if _is_even(source, a - len(piece.dims), self._weights)]
            rest = tuple(axis for axis in piece.axes if axis not in even)
            piece = piece._replace(term=self._repeated(piece, even), axes=rest)
        elif _steps(piece) is None and (term := self._looked_up(source.layer, piece)):
            return Stretched(term)
        return self._stretch(piece, dtype, source.layer)

    def _through_sum(self, layer: Layer, piece: _Piece) -> Stretched | None:
        """Indices with an offset for each sample: it is the indices alone that have the axes."""
        infos, rank = layer.lowered.inputs, len(piece.dims)
        if layer.active_ops != {"Add"} or [len(info.shape or ()) for info in infos] != [rank] * 2:
            return None
        wide = [at for at, info in enumerate(infos) if any(info.dims[a] != 1 for a in piece.axes)]
        if len(wide) != 1 or self.values(layer, wide[0]) is None:
            return None
        extents = {axis: piece.dims[axis] for axis in piece.axes}
        inner = self.stretched(layer, wide[0], infos[wide[0]], extents)
        return inner._replace(term=Apply("Add", [inner.term, source_of(layer, 1 - wide[0])]))

    def _stretch(self, piece: _Piece, dtype: str, holder: Layer) -> Stretched:
        sizes = self._sizes
        axes = tuple(axis for axis in piece.axes if sizes.varies(piece.dims[axis]))
        piece = piece._replace(axes=axes)
        if not axes:
            return Stretched(piece.term)
        is_spatial = all(sizes.origin(piece.dims[axis]).is_spatial for axis in axes)
        for axis in axes:
            parts = sizes.parts.get(piece.dims[axis])
            if parts and parts.kind == "product":
                return self._by_factors(piece, axis, parts.dims, dtype, holder)
            if parts and is_spatial:
                return self._by_segments(piece, axis, parts.dims, dtype, holder)
        if (steps := _steps(piece)) is not None:
            return Stretched(self._counted(piece, steps, dtype))
        if not is_spatial:
            return Stretched(self._cut(piece, holder), Exactness.SLICED)
        if piece.values is None or not is_float(dtype) or len(axes) != 2:
            raise Unfixable(
                f"its input from {holder.label} is made for one image size, and is neither a grid "
                "nor a table that can be interpolated"
            )
        return Stretched(self._interpolated(piece), Exactness.INTERPOLATED)

    def _by_segments(
        self, piece: _Piece, axis: int, parts: Shape, dtype: str, holder: Layer
    ) -> Stretched:
        """A class token before the patches, or the levels of a detector one after another."""
        results, start = [], 0
        for part in parts:
            stop = start + self._traced(part)
            values = None if piece.values is None else piece.values.take(range(start, stop), axis)
            term = sliced(piece.term, axis, start, indices(stop))
            segment = _Piece(term, values, with_dim(piece.dims, axis, part), piece.axes)
            results.append(self._stretch(segment, dtype, holder))
            start = stop
        joined = Apply("Concat", [each.term for each in results], {"axis": axis})
        return Stretched(joined, max(each.exactness for each in results))

    def _by_factors(
        self, piece: _Piece, axis: int, factors: Shape, dtype: str, holder: Layer
    ) -> Stretched:
        dims = (*piece.dims[:axis], *factors, *piece.dims[axis + 1 :])
        later = len(factors) - 1
        axes = [a if a < axis else a + later for a in piece.axes if a != axis]
        axes += range(axis, axis + len(factors))
        shape = [self._traced(dim) if at in axes else dim for at, dim in enumerate(dims)]
        values = None if piece.values is None else piece.values.reshape(cast("list[int]", shape))
        term = reshaped(piece.term, self._terms.listed(shape))
        inner = self._stretch(_Piece(term, values, dims, tuple(sorted(axes))), dtype, holder)
        return inner._replace(term=reshaped(inner.term, self._terms.listed(piece.dims)))

    def _counted(self, piece: _Piece, steps: Mapping[int, Array], dtype: str) -> Term:
        """The first values, plus a step for each position along each axis."""
        assert piece.values is not None
        kind, rank = storage_type(dtype), len(piece.dims)
        term: Term = _collapsed(_first(piece.values, piece.axes)).astype(kind)
        for axis in (axis for axis, step in steps.items() if step.any()):
            count = self._range(piece.dims[axis])
            count = reshaped(count, indices(*(-1 if a == axis else 1 for a in range(rank))))
            if dtype != "i64":
                count = Apply("Convert", [count], {"destination_type": dtype})
            if (steps[axis] != 1).any():
                count = Apply("Multiply", [count, _collapsed(steps[axis]).astype(kind)])
            term = Apply("Add", [count, term])
        return _broadcast(term, self._terms.listed(piece.dims))

    def _range(self, dim: Dim) -> Term:
        if isinstance(size := self._terms.final(dim), int):
            return np.arange(size, dtype=np.int64)
        stop = Apply("Squeeze", [self._terms.size(dim), indices(0)])
        ends = np.array(0, np.int64), stop, np.array(1, np.int64)
        return self._ranges.setdefault(dim, Apply("Range", ends))

    def _repeated(self, piece: _Piece, axes: Sequence[int]) -> Term:
        term = piece.term
        for axis in axes:
            term = sliced(term, axis, 0, indices(1))
        target = [dim if axis in axes else 1 for axis, dim in enumerate(piece.dims)]
        return _broadcast(term, self._terms.listed(target)) if axes else term

    def _cut(self, piece: _Piece, holder: Layer) -> Term:
        term = piece.term
        for axis in piece.axes:
            dim = piece.dims[axis]
            self._sizes.limit(dim, self._traced(dim), holder)
            term = sliced(term, axis, 0, self._terms.size(dim))
        return term

    def _looked_up(self, layer: Layer, piece: _Piece) -> Term | None:
        """For rows 0, 1, 2... of a table that goes on past them."""
        node = layer.node(Gather)
        if not node or len(piece.axes) != 1 or node.inputs[0].slot or not layer.producers[0]:
            return None
        table, picks = layer.lowered.inputs[:2]
        axis, dim = piece.axes[0], piece.dims[piece.axes[0]]
        is_by_rows = node.inputs[2].info.values == (0,) and axis < picks.rank
        values = self.values(layer, 1) if is_by_rows and table.static_shape else None
        if values is None or self._sizes.origin(dim).is_spatial or dim in self._sizes.parts:
            return None
        rows = _Piece(source_of(layer, 1), values, with_dim(picks.dims, axis, dim), (axis,))
        steps = _steps(rows)
        if steps is None or (steps[axis] != 1).any() or values.min() < 0:
            return None
        spare = cast(int, table.dims[0]) - 1 - int(values.max())
        self._sizes.limit(dim, self._traced(dim) + spare, layer.producers[0])
        counted = self._counted(rows, steps, picks.dtype or "i64")
        return Apply("Gather", [source_of(layer, 0), counted, np.array(0, np.int64)])

    def _interpolated(self, piece: _Piece) -> Term:
        """Engines resize only the last two axes of four."""
        order = [*(axis for axis in range(len(piece.dims)) if axis not in piece.axes), *piece.axes]
        dims = [piece.dims[axis] for axis in order]
        channels = int(np.prod(cast("list[int]", dims[:-2])))
        moved = Apply("Transpose", [piece.term, indices(*order)])
        image = reshaped(moved, indices(1, channels, *map(self._traced, dims[-2:])))
        sizes = self._terms.listed([1, channels, *dims[-2:]])
        resized = Apply("Interpolate", [image, sizes], _BICUBIC, opset=11)
        back = indices(*np.argsort(order))
        return Apply("Transpose", [reshaped(resized, self._terms.listed(dims)), back])

    def _traced(self, dim: Dim) -> int:
        if not isinstance(size := self._sizes.traced(dim), int):
            raise Unfixable("its input is made for one size, and nothing tells how it is laid out")
        return size


def _steps(piece: _Piece) -> dict[int, Array] | None:
    """What each position adds along each axis, if that is all that sets the values apart.

    Only whole steps count. Others are fractions of the size, and would change with it.
    """
    if piece.values is None or not piece.values.size:
        return None
    values, first = piece.values, _first(piece.values, piece.axes)
    if (values == first).all():
        return {axis: np.zeros(first.shape) for axis in piece.axes}
    if values.dtype.kind == "b" or any(values.shape[a] < _MIN_POINTS for a in piece.axes):
        return None
    values, steps = values.astype(np.float64), {}
    expected = first.astype(np.float64)
    with np.errstate(all="ignore"):
        for axis in piece.axes:
            steps[axis] = np.rint(_first(np.diff(values, axis=axis), piece.axes))
            shape = with_dim((1,) * values.ndim, axis, values.shape[axis])
            expected = expected + steps[axis] * np.arange(values.shape[axis]).reshape(shape)
    return steps if np.array_equal(expected, values) else None


def _first(values: Array, axes: Sequence[int]) -> Array:
    return values[tuple(slice(1) if axis in axes else slice(None) for axis in range(values.ndim))]


def _collapsed(values: Array) -> Array:
    """With a size of 1 on each axis along which nothing changes."""
    even = [axis for axis in range(values.ndim) if (values == _first(values, [axis])).all()]
    return np.ascontiguousarray(_first(values, even))


def _broadcast(term: Term, target: Term) -> Apply:
    return Apply("Broadcast", [term, target], {"mode": "bidirectional"})


def _is_even(tensor: Existing, axis: int, weights: Weights, depth: int = _MAX_MASK_LAYERS) -> bool:
    """Whether nothing changes along an axis, counted from the end, as along a mask's rows."""
    layer = tensor.layer
    shape = layer.lowered.outputs[tensor.port].shape
    if shape is not None and (len(shape) < -axis or shape[axis] == 1):
        return True
    if (values := constant_values(layer, tensor.port, weights)) is not None:
        return bool((values == _first(values, [axis % values.ndim])).all())
    if layer.does_only(Trait.NONE, "Broadcast"):
        operands = range(min(len(layer.producers), 1))
    elif is_elementwise(layer):
        operands = range(len(layer.producers))
    else:
        return False
    sources = (source_of(layer, index) for index in operands)
    return bool(depth and operands) and all(_is_even(s, axis, weights, depth - 1) for s in sources)


def is_elementwise(layer: Layer) -> bool:
    """Whether its inputs are broadcast against each other as they are."""
    ops = [node.op for node in layer.lowered.nodes]
    return bool(ops) and all(
        isinstance(op, Elementwise) or op.traits == Trait.PASSIVE for op in ops
    )
