"""Indices that were worked out for one sample, as exporters write them for an attention mask."""

from __future__ import annotations

import numpy as np

from ...core.graph import Layer
from ...edit.edits import Apply, Edit, Feed, Term
from ...edit.rewiring import source_of
from ...ops.movement.gather import Gather, GatherND
from ...ops.movement.indexing import with_dim
from ..steps import BatchFix, Blocker, NodeContext, Step, indices, item_of, try_infer
from ..tensors import Batched, Place, batch_axes


def follow_indices(context: NodeContext) -> Step | None:
    """For indices [1,...] into the samples: each sample gets a row of them, moved to its place.

    None if they are not of that kind.
    """
    op, (dims, place), picks = context.node.op, context.data, context.inputs[1]
    is_nd = isinstance(op, GatherND)
    if not isinstance(op, Gather | GatherND) or getattr(op, "batch_dims", 0) or picks.place:
        return None
    shape = list(picks.info.shape or ())
    # Fewer axes are rather those of a sample that is picked, as by x[0].
    has_row = len(shape) > 1 + is_nd and shape[0] == 1 and not batch_axes(picks.info.values)
    is_first = place.axis == 0 and place.outer == 1 and context.present == 1
    if not (has_row and is_first and context.node.inputs[0].slot == 0):
        return None
    width = shape[-1] if isinstance(shape[-1], int) else 0
    if is_nd and not (dims[0] == context.batch and width):
        return None
    rows = picks.info.with_shape(with_dim(picks.info.dims, 0, context.batch))
    outputs = try_infer(op, (context.infos[0], rows, *context.infos[2:]))
    if not isinstance(outputs, tuple):
        return None

    def edits(layer: Layer, count: Term) -> list[Edit]:
        zero, one = np.array(0, np.int64), np.array(1, np.int64)
        samples = Apply("Range", [zero, Apply("Squeeze", [count, indices(0)]), one])
        column = indices(-1, *[1] * (len(shape) - 1))
        stride: Term = indices(1, *[0] * (width - 1)) if is_nd else _share(layer, count)
        offsets = Apply(
            "Multiply", [Apply("Reshape", [samples, column], {"special_zero": False}), stride]
        )
        if (dtype := picks.info.dtype or "i64") != "i64":
            offsets = Apply("Convert", [offsets], {"destination_type": dtype})
        return [Feed(layer, 1, Apply("Add", [source_of(layer, 1), offsets]))]

    text = (
        f"its indices lead to the first sample of {context.shown} only, "
        "so a larger batch silently gets that sample's values in every row"
    )
    values = picks.info.values if picks.info.is_constant else ()
    # An index that counts from the end would land in the last sample.
    fix = BatchFix("Repeat the indices for each sample", edits, adds_layers=True)
    blocker = Blocker("size", text, fix if is_nd or min(values or (0,)) >= 0 else None, (1,))
    return Step((Batched(outputs[0], Place(0)),), blocker, is_for_layer=True)


def _share(layer: Layer, count: Term) -> Term:
    """How much of the first axis each sample takes."""
    return Apply("Divide", [item_of(Apply("ShapeOf", [source_of(layer, 0)]), 0), count])
