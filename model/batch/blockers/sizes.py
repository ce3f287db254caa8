"""Resizes, broadcasts and slices that have the batch size among their constants."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.attributes import format_attribute
from ...core.dims import Dim, Shape, format_shape
from ...core.dtypes import is_integer
from ...core.graph import Layer
from ...edit.edits import Edit, Feed, SetAttribute, Term
from ...edit.rewiring import source_of
from ...ops.movement.indexing import with_dim
from ...ops.movement.slicing import Slice, StridedSlice
from ..steps import FAILS, Blocker, Repair, Site, Step, indices, item_of, size_list, try_infer
from ..tensors import Batched, Place, batch_axes

# TensorFlow's Slice takes -1 for "all the rest"; every other slice clamps its end.
_TO_THE_END = (-1, 2**31 - 1)
_TOLD_THEIR_RESULT = ("backpropinput", "backpropinputv2")


def follow_fixed_size(site: Site, *, fails: bool) -> Step:
    """For a node that fails at another batch, or whose output no longer has the batch."""
    is_slice = isinstance(site.node.op, Slice | StridedSlice)
    silent = "so the samples of a larger batch are silently dropped"
    consequence = FAILS if fails else silent if is_slice else "so a larger batch fails or is lost"
    for index, sizes, result in _freed_sizes(site, _TO_THE_END if is_slice else ()):
        written = format_shape(site.values[index].info.elements())
        text = f"the sizes {written} for the input {site.shown} have the batch written in"
        blocker = Blocker("size", f"{text}, {consequence}", _repair(site, index, sizes), (index,))
        return Step((result,), blocker, is_for_layer=True)
    text = f"it takes a fixed number of samples from {site.shown}, {consequence}"
    return _unshrunk(site, text) or Step(None, Blocker("size", text))


def _unshrunk(site: Site, text: str) -> Step | None:
    """For a StridedSlice that drops the batch axis, as x[0] does."""
    op, (dims, place) = site.node.op, site.data
    if not (isinstance(op, StridedSlice) and site.type == "stridedslice" and site.present == 1):
        return None
    if place.axis or dims[0] != site.batch or op.shrink_axis_mask[:1] != (1,):
        return None
    firsts = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 0}
    masks = {name: (first, *getattr(op, name)[1:]) for name, first in firsts.items()}
    outputs = try_infer(op.replace(**masks), site.infos)
    if not isinstance(outputs, tuple) or outputs[0].dims[:1] != (site.batch,):
        return None

    def edits(layer: Layer, _: Term) -> Iterator[Edit]:
        for name, bits in masks.items():
            number = sum(bit << at for at, bit in enumerate(bits))
            yield SetAttribute(
                layer, name, format_attribute(number if site.is_tensorflow else bits)
            )

    result = Batched(outputs[0], Place(0, dropped_at=frozenset([site.position])))
    return Step(
        (result,), Blocker("size", text, Repair("Keep every sample", edits)), is_for_layer=True
    )


def check_stated_result(site: Site) -> Blocker | None:
    """TensorFlow's transposed convolutions are told the whole shape of their result."""
    sizes = site.values[0].info.values if site.type.endswith(_TOLD_THEIR_RESULT) else None
    if not sizes or sizes[0] != site.present:
        return None
    text = f"the sizes {format_shape(sizes)} of its result have the batch written in, {FAILS}"
    return Blocker("size", text, _repair(site, 0, (site.batch, *sizes[1:])), (0,))


def _freed_sizes(site: Site, ends: tuple[int, ...]) -> Iterator[tuple[int, Shape, Batched]]:
    """Tries the batch in each place of each list of sizes, so that no op needs a recipe."""
    dims, place = site.data
    extent, lowered = dims[place.axis], site.lowered
    infos = [each.info for each in site.values[: len(lowered.inputs)]]
    present = lowered.outputs[0].shape
    for index, info in enumerate(infos):
        if not index or info.values is None or not is_integer(info.dtype) or info.rank != 1:
            continue
        for at, size in enumerate(info.values):
            for other in (ends or (extent,)) if size == site.now([extent])[0] else ():
                sizes = with_dim(info.values, at, other)
                tried = (*infos[:index], info._replace(values=sizes), *infos[index + 1 :])
                results = site.inference.lower(lowered.source, tried).results
                shape = results[0].info.shape if results else None
                axes = batch_axes(shape)
                if not (results and shape and len(axes) == 1 and shape[axes[0]] == extent):
                    continue
                if present is None or site.now(shape) == site.now(present) or ends:
                    yield index, sizes, Batched(results[0].info, place._replace(axis=axes[0]))


def _repair(site: Site, index: int, sizes: Shape) -> Repair | None:
    numbers = [size for size in sizes if isinstance(size, int)]
    if len(numbers) == len(sizes):
        title = "Let the slice run to the last sample"
        return Repair(title, lambda layer, _: [Feed(layer, index, indices(*numbers))])
    old = site.values[index].info.elements()
    if any(a != b and not isinstance(a // site.batch, int) for a, b in zip(sizes, old)):
        return None

    def edits(layer: Layer, count: Term) -> list[Edit]:
        items: list[Dim | Term] = [
            new if isinstance(kept, int) else item_of(source_of(layer, index), at)
            for at, (new, kept) in enumerate(zip(sizes, old))
        ]
        return [Feed(layer, index, size_list(items, site.batch, count))]

    return Repair("Take the batch from the input's shape", edits, adds_layers=True)
