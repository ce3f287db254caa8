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
from ..steps import (
    FAILS,
    BatchFix,
    Blocker,
    NodeContext,
    Step,
    indices,
    item_of,
    size_list,
    try_infer,
)
from ..tensors import Batched, Place, batch_axes

# TensorFlow's Slice takes -1 for "all the rest"; every other slice clamps its end.
_TO_THE_END = (-1, 2**31 - 1)
_TOLD_THEIR_RESULT = ("backpropinput", "backpropinputv2")


def follow_fixed_size(context: NodeContext, *, fails: bool) -> Step:
    """For a node that fails at another batch, or whose output no longer has the batch."""
    is_slice = isinstance(context.node.op, Slice | StridedSlice)
    silent = "so the samples of a larger batch are silently dropped"
    consequence = FAILS if fails else silent if is_slice else "so a larger batch fails or is lost"
    for index, sizes, result in _freed_sizes(context, _TO_THE_END if is_slice else ()):
        written = format_shape(context.values[index].info.elements())
        text = f"the sizes {written} for the input {context.shown} have the batch written in"
        blocker = Blocker("size", f"{text}, {consequence}", _fix(context, index, sizes), (index,))
        return Step((result,), blocker, is_for_layer=True)
    text = f"it takes a fixed number of samples from {context.shown}, {consequence}"
    return _unshrunk(context, text) or Step(None, Blocker("size", text))


def _unshrunk(context: NodeContext, text: str) -> Step | None:
    """For a StridedSlice that drops the batch axis, as x[0] does."""
    op, (dims, place) = context.node.op, context.data
    if not (
        isinstance(op, StridedSlice) and context.type == "stridedslice" and context.present == 1
    ):
        return None
    if place.axis or dims[0] != context.batch or op.shrink_axis_mask[:1] != (1,):
        return None
    firsts = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 0}
    masks = {name: (first, *getattr(op, name)[1:]) for name, first in firsts.items()}
    outputs = try_infer(op.replace(**masks), context.infos)
    if not isinstance(outputs, tuple) or outputs[0].dims[:1] != (context.batch,):
        return None

    def edits(layer: Layer, _: Term) -> Iterator[Edit]:
        for name, bits in masks.items():
            number = sum(bit << at for at, bit in enumerate(bits))
            yield SetAttribute(
                layer, name, format_attribute(number if context.is_tensorflow else bits)
            )

    result = Batched(outputs[0], Place(0, dropped_at=frozenset([context.position])))
    return Step(
        (result,), Blocker("size", text, BatchFix("Keep every sample", edits)), is_for_layer=True
    )


def check_stated_result(context: NodeContext) -> Blocker | None:
    """TensorFlow's transposed convolutions are told the whole shape of their result."""
    sizes = context.values[0].info.values if context.type.endswith(_TOLD_THEIR_RESULT) else None
    if not sizes or sizes[0] != context.present:
        return None
    text = f"the sizes {format_shape(sizes)} of its result have the batch written in, {FAILS}"
    return Blocker("size", text, _fix(context, 0, (context.batch, *sizes[1:])), (0,))


def _freed_sizes(
    context: NodeContext, ends: tuple[int, ...]
) -> Iterator[tuple[int, Shape, Batched]]:
    """Tries the batch in each place of each list of sizes, so that no op needs a recipe."""
    dims, place = context.data
    extent, lowered = dims[place.axis], context.lowered
    infos = [each.info for each in context.values[: len(lowered.inputs)]]
    present = lowered.outputs[0].shape
    for index, info in enumerate(infos):
        if not index or info.values is None or not is_integer(info.dtype) or info.rank != 1:
            continue
        for at, size in enumerate(info.values):
            for other in (ends or (extent,)) if size == context.now([extent])[0] else ():
                sizes = with_dim(info.values, at, other)
                tried = (*infos[:index], info._replace(values=sizes), *infos[index + 1 :])
                results = context.inference.lower(lowered.source, tried).results
                shape = results[0].info.shape if results else None
                axes = batch_axes(shape)
                if not (results and shape and len(axes) == 1 and shape[axes[0]] == extent):
                    continue
                if present is None or context.now(shape) == context.now(present) or ends:
                    yield index, sizes, Batched(results[0].info, place._replace(axis=axes[0]))


def _fix(context: NodeContext, index: int, sizes: Shape) -> BatchFix | None:
    numbers = [size for size in sizes if isinstance(size, int)]
    if len(numbers) == len(sizes):
        title = "Let the slice run to the last sample"
        return BatchFix(title, lambda layer, _: [Feed(layer, index, indices(*numbers))])
    old = context.values[index].info.elements()
    if any(a != b and not isinstance(a // context.batch, int) for a, b in zip(sizes, old)):
        return None

    def edits(layer: Layer, count: Term) -> list[Edit]:
        items: list[Dim | Term] = [
            new if isinstance(kept, int) else item_of(source_of(layer, index), at)
            for at, (new, kept) in enumerate(zip(sizes, old))
        ]
        return [Feed(layer, index, size_list(items, context.batch, count))]

    return BatchFix("Take the batch from the input's shape", edits, adds_layers=True)
