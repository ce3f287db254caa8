"""Layers that work across the samples, or that drop the axis which holds them."""

from __future__ import annotations

from ...core.dims import differ, format_shape
from ...core.dtypes import is_float
from ...edit.edits import Bypass, SetAttribute, SetAxes
from ...ops.checks import normalize_axes
from ...ops.math.linear import MatMul
from ...ops.math.reduction import CumSum, Reduce
from ...ops.math.sorting import TopK
from ...ops.movement.gather import Gather, GatherND
from ...ops.nn.activations import Softmax
from ...ops.nn.convolution import Filtering
from ...ops.nn.normalization import AlongAxes, Normalization
from ...ops.nn.pooling import Pooling
from ...ops.nn.recurrent import Recurrence
from ...problems import Problem, Undecided
from ..steps import FROM_AXIS_1, UNTRACKED, BatchFix, Blocker, NodeContext, Step, try_infer
from ..tensors import Batched, Place
from .indices import follow_indices

# Other ops may be told which sample is which by their other inputs, as GatherND is.
_MIXING = (
    Softmax | Reduce | CumSum | Normalization | TopK | MatMul | Filtering | Pooling | Recurrence
)
# Over one value, these give that value.
_IDEMPOTENT = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd")


def mixed_axes(context: NodeContext) -> list[int]:
    try:
        return list(context.node.op.mixed_axes(*context.infos))
    except (Problem, Undecided):
        return []


def follow_mixing(context: NodeContext) -> Step:
    """For a node whose result at one sample depends on the others."""
    op, (dims, place) = context.node.op, context.data
    if isinstance(op, Gather | GatherND) and (step := follow_indices(context)):
        return step
    if isinstance(op, Gather) and context.infos[1].is_constant:
        return _follow_pick(context)
    if isinstance(op, GatherND) and context.infos[1].is_constant and context.is_whole_layer:
        text = (
            f"its constant indices name the samples of {context.shown} that it reads, "
            "so a larger batch fails, or silently gets the values of those samples in every row"
        )
        return Step(None, Blocker("size", text, None, (1,)))
    # Integers that span the batch are mostly lengths and checks, not data.
    if not isinstance(op, _MIXING) or not is_float(context.infos[0].dtype):
        return UNTRACKED
    text = (
        f"it works across the samples of {context.shown}, "
        "so in a larger batch they silently change each other's results"
    )
    others = tuple(axis for axis in mixed_axes(context) if axis != place.axis)
    is_editable = dims[place.axis] == context.batch and context.is_whole_layer
    holders = (
        (1,) if isinstance(op, Reduce | AlongAxes) and len(context.lowered.inputs) == 2 else ()
    )
    fix, result = None, None
    if isinstance(op, Reduce) and is_editable:
        result = _reduced(context, op, others)
        fix = _set_axes(context, others) if result and (others or op.name in _IDEMPOTENT) else None
    elif isinstance(op, Softmax | Normalization | CumSum):
        result = context.inputs[0]
        wide = [axis for axis, dim in enumerate(dims) if axis != place.axis and dim != 1]
        if is_editable and holders and others:
            fix = _set_axes(context, others)
        elif not context.is_whole_layer and context.lowered.source.attributes.get("axis") == "0":
            # Until opset 13, ONNX's Softmax spans all the axes from `axis` on.
            fix = FROM_AXIS_1 if context.values[0].info.dims[0] == context.batch else None
        elif is_editable and len(wide) == 1 and "axis" in context.lowered.source.attributes:
            fix = BatchFix(
                f"Work along axis {wide[0]}, within each sample",
                lambda layer, _: [SetAttribute(layer, "axis", str(wide[0]))],
                keeps_numbers=False,
            )
    return Step(result and (result,), Blocker("mixing", text, fix, holders))


def follow_squeeze(context: NodeContext) -> Step | None:
    """None for a Squeeze that leaves the batch alone."""
    (dims, place), infos = context.data, context.infos
    listed = normalize_axes(infos[1], len(dims), 1) if len(infos) > 1 else []
    if dims[place.axis] != context.batch or (
        listed and (place.axis not in listed or context.present > 1)
    ):
        return None
    is_decided = listed or all(dim == 1 or differ(dim, 1) for dim in dims)
    if not (context.is_whole_layer and is_decided):
        return UNTRACKED
    axes = tuple(a for a, dim in enumerate(dims) if dim == 1 and (a in listed or not listed))
    kept = [axis for axis in range(len(dims)) if axis not in axes]
    text = (
        f"it removes axis {place.axis} of {context.shown}, which holds the samples"
        if listed
        else f"without axes it removes the batch from {context.shown} exactly when that is 1"
    ) + ", so at another batch later layers fail or silently work on the wrong axes"
    is_dropped = context.present == 1
    if is_dropped and kept[0] != place.axis:
        return Step(None, Blocker("squeeze", text))
    place = Place(kept.index(place.axis))
    leaves_a_1 = len(kept) > 1 and dims[kept[1]] == 1
    if is_dropped and leaves_a_1 and context.hint == "elsewhere":
        axes = tuple(sorted((*axes, kept.pop(1))))
    elif is_dropped:
        guessed_at = context.position if leaves_a_1 else None
        place = place._replace(guessed_at=guessed_at, dropped_at=frozenset([context.position]))
    result = Batched(context.infos[0].with_shape(dims[axis] for axis in kept), place)
    fix = _set_axes(context, axes)._replace(keeps_numbers=True)
    return Step((result,), Blocker("squeeze", text, fix))


def _reduced(context: NodeContext, op: Reduce, axes: tuple[int, ...]) -> Batched | None:
    dims, place = context.data
    if op.keep_dims:
        shape = (1 if axis in axes else dim for axis, dim in enumerate(dims))
        return Batched(context.infos[0].with_shape(shape), place)
    kept = [axis for axis in range(len(dims)) if axis not in axes]
    if kept[0] != place.axis or context.present > 1:
        return None
    dropped = Place(0, dropped_at=frozenset([context.position]))
    return Batched(context.infos[0].with_shape(dims[axis] for axis in kept), dropped)


def _set_axes(context: NodeContext, axes: tuple[int, ...]) -> BatchFix:
    # With an open batch the mixing already is part of what the model computes.
    dims = context.lowered.inputs[0].shape
    is_single = dims is not None and dims[context.data[1].axis] == 1
    if not axes:
        return BatchFix("Remove the layer", lambda layer, _: [Bypass(layer)], is_single)
    title = f"Leave the batch out: use the axes {format_shape(axes)}"
    return BatchFix(title, lambda layer, _: [SetAxes(layer, axes)], is_single)


def _follow_pick(context: NodeContext) -> Step:
    """A Gather that takes fixed samples, as x[0] does."""
    (dims, place), (data, picked, *_) = context.data, context.infos
    if not isinstance(try_infer(context.node.op, context.infos), tuple):
        return UNTRACKED
    text = (
        f"it takes only {format_shape(picked.numbers())} along the batch axis of {context.shown}, "
        "so the other samples of a larger batch are silently dropped"
    )
    is_all = (
        context.present == 1 and dims[place.axis] == context.batch and len(picked.numbers()) == 1
    )
    keeps_order = picked.rank == 1 or (picked.rank == 0 and place.axis == 0)
    if not (is_all and context.is_whole_layer and keeps_order):
        return Step(None, Blocker("size", text, None, (1,)))
    dropped_at = frozenset([context.position] if picked.rank == 0 else [])
    fix = BatchFix("Remove the layer, to keep every sample", lambda layer, _: [Bypass(layer)])
    result = Batched(data, place._replace(dropped_at=dropped_at))
    return Step((result,), Blocker("size", text, fix, (1,)))
