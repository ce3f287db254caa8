"""Slices, splits and resizes that have the traced size among their numbers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from ..core.dims import Dim
from ..core.graph import Node, Value
from ..ops.image.resize import Interpolate, Resizing
from ..ops.movement.joining import VariadicSplit
from ..ops.movement.slicing import Slice, StridedSlice
from .blocker import Visit
from .symbols import Sizes


def follow_extents(visit: Visit) -> None:
    for node in visit.layer.lowered.nodes:
        if isinstance(node.op, Slice | StridedSlice) and node.inputs[0].slot == 0:
            _follow_slice(visit, node)
        elif isinstance(node.op, VariadicSplit) and node.inputs[0].slot == 0:
            _follow_split(visit, node)
        elif isinstance(node.op, Resizing | Interpolate):
            _follow_resize(visit, node)


def _is_input(visit: Visit, value: Value) -> bool:
    return value.slot < len(visit.inputs)


def _sliced_axes(node: Node) -> Iterator[tuple[int, int]]:
    """Each place in the lists of starts and stops, with its axis."""
    count, op = len(node.inputs[1].info.elements()), node.op
    if isinstance(op, Slice):
        yield from enumerate(node.inputs[4].info.ints() if node.inputs[4:] else range(count))
    elif isinstance(op, StridedSlice) and not any((*op.new_axis_mask, *op.ellipsis_mask)):
        yield from enumerate(range(count))


def _follow_slice(visit: Visit, node: Node) -> None:
    sizes, dims, op = visit.sizes, visit.inputs[0].dims, node.op
    masks = (op.begin_mask, op.end_mask) if isinstance(op, StridedSlice) else ((), ())
    for value, mask, what in zip(node.inputs[1:3], masks, ("its start", "its end")):
        if not _is_input(visit, value):
            continue
        ends = list(visit.inputs[value.slot].elements())
        for at, axis in _sliced_axes(node):
            if mask[at : at + 1] == (1,):
                continue
            if sizes.varies(dims[axis]):
                ends[at] = _moved_end(sizes, dims[axis], ends[at])
            elif sizes.varies(ends[at]) and isinstance(length := dims[axis], int):
                # The rows of a table, cut to the length of the input.
                sizes.limit(ends[at], length, visit.layer.producers[0] or visit.layer)
        visit.set_sizes(value.slot, ends, what)


def _moved_end(sizes: Sizes, extent: Dim, end: Dim) -> Dim:
    """The end of the axis, of one of its parts, or of all but its last element moves with it."""
    traced, parts = sizes.traced(extent), sizes.parts.get(extent)
    joints = accumulate(parts.dims) if parts and parts.kind == "sum" else [extent]
    for joint in joints:
        if sizes.traced(joint) == end:
            return joint
    return -1 if isinstance(traced, int) and traced > 3 and end == traced - 1 else end


def _follow_split(visit: Visit, node: Node) -> None:
    sizes, lengths = visit.sizes, node.inputs[2]
    extent = visit.inputs[0].dims[node.inputs[1].info.ints()[0]]
    if not (sizes.varies(extent) and _is_input(visit, lengths)):
        return
    written, parts = visit.inputs[lengths.slot].elements(), sizes.parts.get(extent)
    if any(not isinstance(length, int) or length < 0 for length in written):
        return
    if parts and parts.kind == "sum" and sizes.traced_shape(parts.dims) == written:
        visit.set_sizes(lengths.slot, parts.dims, "its lengths")
    elif sizes.traced(extent) == sum(written) and written.count(1) >= len(written) - 1:
        # Single tokens are split off, and the rest is as long as it may be.
        rest = extent - (len(written) - 1)
        visit.set_sizes(lengths.slot, [rest if n != 1 else n for n in written], "its lengths")


def _follow_resize(visit: Visit, node: Node) -> None:
    """Sizes that were a multiple of the input's stay one; those of an earlier tensor follow it."""
    sizes, op, dims = visit.sizes, node.op, visit.inputs[0].dims
    if (isinstance(op, Resizing) and op.by_scales) or len(dims) != node.inputs[0].info.rank:
        return
    pairs = zip(node.inputs[0].info.dims, node.outputs[0].info.dims, dims)
    # The layer's own input may list other axes than the node's, or have its channels last.
    changing = [dim for dim in dims if sizes.varies(dim)]
    results = [new for old, new, _ in pairs if old != new] or sizes.traced_shape(changing)
    for index, info in enumerate(visit.inputs[1:], 1):
        written = list(info.elements()) if info.dtype in ("i32", "i64") and info.is_constant else []
        starts = (
            range(len(written) - len(changing), -1, -1) if len(results) == len(changing) else ()
        )
        start = next(
            (at for at in starts if written[at : at + len(results)] == list(results)), None
        )
        if changing and start is not None:
            written[start : start + len(changing)] = map(
                _scaled, [sizes] * len(changing), changing, results
            )
            visit.set_sizes(index, written, "its sizes")
            return


def _scaled(sizes: Sizes, dim: Dim, size: Dim) -> Dim:
    traced = sizes.traced(dim)
    if not (isinstance(traced, int) and isinstance(size, int)):
        return size
    if earlier := next(sizes.with_traced(size, sizes.origin(dim)), None):
        return earlier
    if size % traced == 0:
        return dim * (size // traced)
    return (traced % size == 0 and size > 1 and sizes.quotient(dim, traced // size)) or size
