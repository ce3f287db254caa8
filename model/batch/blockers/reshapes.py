"""Whether a Reshape keeps the samples apart at any batch, and what would."""

from __future__ import annotations

from typing import cast

from ...core.dims import Dim, Shape, format_shape, is_anonymous, product, same
from ...core.graph import Layer
from ...edit.edits import Apply, Edit, Feed, SetReshapeTarget, Term
from ...edit.rewiring import source_of
from ...ops.movement.indexing import with_dim
from ...ops.movement.reshaping import Reshape
from ...problems import ShapeProblem
from ..steps import (
    FAILS,
    FROM_AXIS_1,
    UNTRACKED,
    BatchFix,
    Blocker,
    NodeContext,
    Step,
    indices,
    item_of,
    size_list,
)
from ..tensors import Batched, Place, batch_axes, exact_quotient

_PINNED = f"has the batch written in, {FAILS}"
_FOLDED = "has 1 for the batch, so a larger batch is silently merged into one sample"
_INTERLEAVED = "cuts across the samples, so a larger batch silently interleaves them"
_DROPPED = "leaves the batch no axis of its own, so later layers fail or silently mix the samples"


def follow_reshape(context: NodeContext) -> Step:
    op, (dims, place) = cast(Reshape, context.node.op), context.data
    target = context.infos[1].elements()
    if any(map(is_anonymous, (*dims, *target))):
        return UNTRACKED
    now = _resolve(op, context.now(dims), context.now(target))
    shape = _resolve(op, dims, target)
    axes = batch_axes(shape)
    if now is None or len(axes) > 1 or any(map(is_anonymous, shape or ())):
        return UNTRACKED
    # With another dim that is open, and so may be 0, a pinned target is not provably wrong.
    shape = shape if axes else None
    repeats = place.repeats(dims)
    actual = None if shape is None else _place_on(now, axes[0], repeats, context.present)
    # A target that is computed from the batch was written with other batches in mind.
    is_deliberate = bool(batch_axes(target))
    if shape is not None and actual and (context.hint in (None, "elsewhere") or is_deliberate):
        return Step((_result(context, shape, actual, may_fold=not is_deliberate),))
    if shape is not None and is_deliberate:
        return UNTRACKED
    meant = axes[0] if axes and now[axes[0]] == context.present else None
    wanted = _wanted_place(context, now, repeats, meant)
    if shape is None:
        fault = _PINNED
    elif actual is None or actual.outer != 1:
        fault = _INTERLEAVED
    else:
        fault = _DROPPED if wanted and wanted.dropped_at else _FOLDED
    return _fixed(context, now, wanted, fault)


def _resolve(op: Reshape, dims: Shape, target: Shape) -> Shape | None:
    try:
        return op.resolve(dims, target)
    except ShapeProblem:
        return None


def _result(context: NodeContext, shape: Shape, place: Place, *, may_fold: bool) -> Batched:
    """A merge is no fault yet: a later Reshape may undo it."""
    if shape[place.axis] != context.batch:
        dims, earlier = context.data
        is_new = dims[earlier.axis] == context.batch
        has_slot = place.axis > 0 and shape[0] == context.present and (is_new or earlier.axis == 0)
        is_folded = may_fold and has_slot
        place = place._replace(merged_at=context.position, is_folded=is_folded)
        if earlier.merged_at is not None and (earlier.is_folded or earlier.outer != 1):
            place = place._replace(merged_at=earlier.merged_at, is_folded=earlier.is_folded)
    return Batched(context.infos[0].with_shape(shape), place)


def _wanted_place(
    context: NodeContext, now: Shape, repeats: Dim, meant: int | None
) -> Place | None:
    places = [
        p for axis in range(len(now)) if (p := _place_on(now, axis, repeats, context.present))
    ]
    whole = [place for place in places if now[place.axis] == context.present]
    # At batch 1 every axis boundary fits: prefer an axis of its own, then a block for each sample.
    if whole:
        first = next((p for p in whole if p.axis in (meant, context.data[1].axis)), whole[0])
        if meant is not None or len(whole) == 1:
            return first
        if context.hint == "elsewhere":
            return next(place for place in whole if place != first)
        return first._replace(guessed_at=context.position)
    if context.present == 1:
        # One sample is in every order at once, so the samples may be brought into another.
        if meant is not None or now[:1] == (1,):
            return Place(meant or 0)
        if context.hint == "apart" and 1 in now:
            return Place(now.index(1))
        if context.hint == "apart" or not now:
            return Place(0, dropped_at=frozenset([context.position]))
        if context.hint == "rows":
            return Place(0)
    return next(iter([place for place in places if place.outer == 1] or places), None)


def _place_on(shape: Shape, axis: int, repeats: Dim, present: int) -> Place | None:
    """Where the samples lie if they lie on this axis; None if they cannot."""
    outer = exact_quotient(repeats, product(shape[:axis]))
    if outer is None or exact_quotient(shape[axis], outer * present) is None:
        return None
    return Place(axis, outer)


def _fixed(context: NodeContext, now: Shape, wanted: Place | None, fault: str) -> Step:
    dims, _ = context.data
    target = context.infos[1].elements()
    if context.type == "reshape":
        text = f"its target {format_shape(target)} for the input {format_shape(dims)} {fault}"
    elif context.lowered.source.attributes.get("axis", "").strip() == "0":
        text = f'with axis="0" it takes {format_shape(dims)} as one sample, and silently mixes them'
    else:
        # The Reshape is only part of how irlens models this layer.
        return UNTRACKED
    holders = (1,) if len(context.lowered.inputs) > 1 else ()
    if wanted is None:
        return Step(None, Blocker("reshape", text, None, holders))
    if wanted.dropped_at:
        shape: Shape = (context.batch, *now)
    else:
        shape = with_dim(now, wanted.axis, now[wanted.axis] // context.present * context.batch)
    result = _result(context, shape, wanted, may_fold=False)
    if context.type == "reshape":
        fix = retarget(context, shape, wanted)
    else:
        is_rows = len(now) == 2 and dims[0] == context.batch and context.present == 1
        fix = FROM_AXIS_1 if is_rows and context.type == "flatten" else None
    return Step((result,), Blocker("reshape", text, fix, holders))


def retarget(context: NodeContext, shape: Shape, wanted: Place) -> BatchFix | None:
    """Makes a Reshape give `shape`, with the samples at `wanted`."""
    dims, place = context.data
    old = context.infos[1].elements()
    has, needs = place.repeats(dims), wanted.repeats(shape)
    total = product(dims) // context.batch
    if has != needs:
        target = constant_target((), shape, old)
        if target is None or not all(isinstance(n, int) for n in (has, needs, total)):
            return None

        def regroup(layer: Layer, _: Term) -> list[Edit]:
            ordered = _reordered(
                context, source_of(layer, 0), *cast(list[int], [has, needs, total])
            )
            return [Feed(layer, 0, ordered), SetReshapeTarget(layer, target, shape)]

        title = f"Transpose the samples into order, and reshape to {format_shape(target)}"
        return BatchFix(title, regroup, adds_layers=True)
    if (target := constant_target(dims, shape, old)) is not None:
        # In TensorFlow a 0 does not copy, and the fix writes -1.
        written = [dim if isinstance(dim, int) else -1 for dim in shape]
        shown = written if context.is_tensorflow else target
        return BatchFix(
            f"Free the batch: reshape to {format_shape(shown)}",
            lambda layer, _: [SetReshapeTarget(layer, target, shape)],
        )
    extent = shape[wanted.axis]
    if wanted.dropped_at or not isinstance(extent // context.batch, int):
        return None

    def compute(layer: Layer, count: Term) -> list[Edit]:
        sizes = [
            dim if isinstance(dim, int) else item_of(source_of(layer, 1), axis)
            for axis, dim in enumerate(old)
        ]
        sizes[wanted.axis] = size_list([extent], context.batch, count)
        return [Feed(layer, 1, size_list(sizes, context.batch, count))]

    return BatchFix("Free the batch: take it from the input's shape", compute, adds_layers=True)


def _reordered(context: NodeContext, data: Term, has: int, needs: int, total: int) -> Term:
    """The data, in which the samples repeat `has` times, with them repeating `needs` times."""

    def swapped(term: Term, *target: int) -> Term:
        grouped = Apply("Reshape", [term, indices(*target)], {"special_zero": False})
        return Apply("Transpose", [grouped, indices(1, 0, 2)])

    dims, place = context.data
    if has != 1 and dims[place.axis] == context.batch:
        others = (axis for axis in range(len(dims)) if axis != place.axis)
        data = Apply("Transpose", [data, indices(place.axis, *others)])
    elif has != 1:
        data = swapped(data, has, -1, total // has)
    return data if needs == 1 else swapped(data, -1, needs, total // needs)


def constant_target(dims: Shape, shape: Shape, old: Shape) -> tuple[int, ...] | None:
    """Changes as little of the old target as it can."""
    copyable = [axis < len(dims) and same(dim, dims[axis]) for axis, dim in enumerate(shape)]
    target = [
        dim if isinstance(dim, int) else 0 if copies else -1 for dim, copies in zip(shape, copyable)
    ]
    if target.count(-1) > 1 or 0 in shape:
        return None
    for axis, item in enumerate(old if len(old) == len(shape) else ()):
        if (item == 0 and copyable[axis]) or (item == -1 and -1 not in target and target[axis] > 0):
            target[axis] = 0 if item == 0 else -1
    return tuple(target)
