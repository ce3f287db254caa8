"""Adapts the layers after one that dropped the batch axis, so that they keep it.

Such layers were written for one sample. Each is changed to take the batch as an extra first
axis, up to the layer that brings the axis back.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...core.dims import Shape
from ...core.graph import Layer
from ...core.tensor import TensorInfo
from ...edit.edits import Apply, Bypass, Edit, Feed, SetAttribute, SetAxes, Term
from ...edit.rewiring import source_of
from ...ops.checks import normalize_axes
from ...ops.data.boundary import Result
from ...ops.math.conversion import Convert
from ...ops.math.linear import MatMul
from ...ops.math.reduction import Reduce
from ...ops.math.unary import Elementwise
from ...ops.movement.joining import Concat
from ...ops.movement.layout import Transpose
from ...ops.movement.reshaping import Reshape, Squeeze, Unsqueeze
from ...ops.nn.activations import Softmax
from ...ops.nn.normalization import AlongAxes
from ..steps import UNTRACKED, BatchFix, NodeContext, Step, indices, try_infer
from ..tensors import Batched, Place
from .reshapes import retarget

_UNCHANGED = BatchFix("", lambda layer, count: ())


class _Lifted(NamedTuple):
    fix: BatchFix
    is_restored: bool = False
    """Whether the result's own first axis, a 1, becomes the batch. Else it gains an axis."""


def lift(context: NodeContext) -> Step:
    """UNTRACKED if the node cannot be given the axis."""
    op = context.node.op
    single = [_for_one_sample(context, each) for each in context.inputs]
    outputs = try_infer(op, single)
    if isinstance(op, Result):
        return Step(())
    if not isinstance(outputs, tuple) or len(outputs) != 1 or outputs[0].shape is None:
        return UNTRACKED
    shape = outputs[0].dims
    if isinstance(op, Elementwise | Convert):
        found = _elementwise(context, shape)
    elif isinstance(op, Reshape | Unsqueeze) and context.is_whole_layer and context.inputs[0].place:
        found = _reshaping(context, single, shape)
    elif context.hint == "elsewhere" and _reduces_first_axis_to_1(context, single):
        found = _Lifted(_without_kept_axis(context), is_restored=True)
    else:
        fix = _along_axes(context, single) if context.inputs[0].dropped_at else None
        found = fix and _Lifted(fix)
    if not found:
        return UNTRACKED
    fix, is_restored = found
    if is_restored:
        result = Batched(outputs[0].with_shape((context.batch, *shape[1:])), Place(0))
    else:
        dropped_at = frozenset().union(*(each.dropped_at for each in context.inputs))
        guessed_at = _maker_of_first_axis(context, single) if shape[:1] == (1,) else None
        place = Place(0, guessed_at=guessed_at, dropped_at=dropped_at)
        result = Batched(outputs[0].with_shape((context.batch, *shape)), place)
    return Step((result,), lift=None if fix is _UNCHANGED else fix)


def _for_one_sample(context: NodeContext, tensor: Batched) -> TensorInfo:
    """The tensor as the unchanged model has it."""
    info = tensor.info
    if tensor.place is None:
        return info
    return info.with_shape(context.now(info.dims[1:] if tensor.dropped_at else info.dims))


def _maker_of_first_axis(context: NodeContext, single: Sequence[TensorInfo]) -> int | None:
    """For a result [1,...]: the layer that could put the samples in the place of that 1."""
    if _reduces_first_axis_to_1(context, single):
        return context.position
    return next((each.place.guessed_at for each in context.inputs if each.place), None)


def _reduces_first_axis_to_1(context: NodeContext, single: Sequence[TensorInfo]) -> bool:
    op = context.node.op
    is_kept = isinstance(op, Reduce) and op.keep_dims and context.is_whole_layer
    return is_kept and list(op.mixed_axes(*single)) == [0]


def _without_kept_axis(context: NodeContext) -> BatchFix:
    is_onnx = "keep_dims" not in context.lowered.source.attributes
    name, value = ("keepdims", "0") if is_onnx else ("keep_dims", "false")
    return BatchFix("", lambda layer, _: [SetAxes(layer, (1,)), SetAttribute(layer, name, value)])


def _elementwise(context: NodeContext, shape: Shape) -> _Lifted | None:
    """Broadcasting counts from the last axis, so an operand of lower rank needs axes of 1."""
    ranks = {at: each.info.rank for at, each in enumerate(context.inputs) if each.dropped_at}
    is_restored = len(shape) >= max(ranks.values())
    others = [each for each in context.inputs if each.place and not each.dropped_at]
    if (is_restored and shape[0] != 1) or (others and not is_restored):
        return None
    if any(each.info.rank != len(shape) or each.info.dims[0] != context.batch for each in others):
        return None
    wanted = len(shape) + (not is_restored)
    short = {
        context.node.inputs[at].slot: (*(1,) * (wanted - rank), *context.infos[at].dims[1:])
        for at, rank in ranks.items()
        if rank < wanted
    }
    targets = {slot: [d for d in dims if isinstance(d, int)] for slot, dims in short.items()}
    if any(
        slot >= len(context.lowered.inputs) or len(targets[slot]) < wanted - 1 for slot in short
    ):
        return None

    def edits(layer: Layer, _: Term) -> list[Edit]:
        return [
            Feed(layer, at, Apply("Reshape", [source_of(layer, at), indices(-1, *dims)]))
            for at, dims in targets.items()
        ]

    return _Lifted(BatchFix("", edits) if short else _UNCHANGED, is_restored)


def _reshaping(context: NodeContext, single: Sequence[TensorInfo], shape: Shape) -> _Lifted | None:
    is_restored = shape[:1] == (1,)
    if isinstance(context.node.op, Reshape):
        lifted = (context.batch, *shape[is_restored:])
        fix = retarget(context, lifted, Place(0)) if context.type == "reshape" else None
        return _Lifted(fix, is_restored) if fix and not fix.adds_layers else None
    axes = normalize_axes(single[1], len(shape), 1)
    is_restored = 0 in axes
    shift = 0 if is_restored else 1
    return _Lifted(_with_axes([axis + shift for axis in axes if axis]), is_restored)


def _along_axes(context: NodeContext, single: Sequence[TensorInfo]) -> BatchFix | None:
    op, rank, attributes = context.node.op, single[0].rank, context.lowered.source.attributes
    if isinstance(op, MatMul):
        # Gemm and TensorFlow's MatMul take matrices only.
        is_general = context.type.startswith("batchmatmul") or (
            context.type == "matmul" and not context.is_tensorflow
        )
        ranks = [each.info.rank for each in context.inputs]
        if context.inputs[1].place:
            fits = bool(context.inputs[1].dropped_at) and ranks[0] == ranks[1] > 2
        else:
            fits = ranks[1] <= max(rank, 2) and not (rank == 1 and op.transpose_a)
        return _UNCHANGED if is_general and fits else None
    if not context.is_whole_layer:
        return None
    if isinstance(op, Softmax | Concat):
        if isinstance(op, Concat) and not all(each.dropped_at for each in context.inputs):
            return None
        if "axis" not in attributes or op.axis < 0:
            return _UNCHANGED if isinstance(op, Softmax) or op.axis < 0 else None
        return BatchFix("", lambda layer, _: [SetAttribute(layer, "axis", str(op.axis + 1))])
    if isinstance(op, Squeeze):
        listed = normalize_axes(single[1], rank, 1) if len(single) > 1 else []
        ones = (axis for axis, dim in enumerate(single[0].dims) if dim == 1)
        return _with_axes([axis + 1 for axis in ones if axis in listed or not listed])
    if isinstance(op, Reduce | AlongAxes):
        axes = [axis + 1 for axis in op.mixed_axes(*single)]
        return _with_axes(axes) if axes else _UNCHANGED
    if isinstance(op, Transpose):
        order = [axis % rank + 1 for axis in single[1].ints()] or range(rank, 0, -1)
        if len(context.lowered.inputs) == 2:
            return BatchFix("", lambda layer, _: [Feed(layer, 1, indices(0, *order))])
        written = ",".join(map(str, (0, *order)))
        return BatchFix("", lambda layer, _: [SetAttribute(layer, "perm", written)])
    return None


def _with_axes(axes: Sequence[int]) -> BatchFix:
    return BatchFix("", lambda layer, _: [SetAxes(layer, tuple(axes)) if axes else Bypass(layer)])
