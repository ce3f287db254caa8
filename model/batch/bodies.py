"""Follows the batch axis through the bodies of loops and branches."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import cast

from ..core.graph import Graph
from ..ops.control import If, Iteration, TensorIterator, truth_of
from ..ops.movement.indexing import with_dim
from .blockers.operands import tiled
from .steps import UNTRACKED, InnerBlocker, NodeContext, Step
from .tensors import Batched, batch_axes

FollowBody = Callable[[Graph, Mapping[int, Batched]], Sequence[Step]]


def follow_loop(context: NodeContext, follow_body: FollowBody) -> Step:
    op, inputs = cast(Iteration, context.node.op), context.inputs
    body = op.body
    places = [(entry, inputs[entry.external].place) for entry in body.inputs]
    fed = {entry.layer for entry, place in places if place}
    is_over_samples = any(
        place
        and entry.slicing
        and entry.slicing.axis % inputs[entry.external].info.rank == place.axis
        for entry, place in places
    )
    if not fed or is_over_samples or any(each.dropped_at for each in inputs):
        return UNTRACKED
    # A state that comes to depend on the samples needs a row for each from the start.
    states = [
        entry.external
        for entry, place in places
        if entry.back_edge
        and not place
        and fed & body.graph.wiring.upstream([entry.back_edge.layer])
    ]
    blocker = None
    if states:
        fit = all(inputs[at].info.dims[:1] == (context.present,) for at in states)
        found = fit and isinstance(op, TensorIterator) and tiled(context, dict.fromkeys(states, 0))
        if not found:
            return UNTRACKED
        inputs, blocker = found
    infos = [each.info for each in inputs]
    supplied = {
        entry.layer: Batched(
            entry.first(infos), place._replace(merged_at=None, is_folded=False, guessed_at=None)
        )
        for entry in body.inputs
        if (place := inputs[entry.external].place)
    }
    steps = follow_body(body.graph, supplied)
    results = []
    for (source, slicing), value in zip(body.outputs, context.node.outputs):
        outputs = steps[source.layer].outputs
        if not outputs or value.info.shape is None:
            return UNTRACKED
        info, place = outputs[source.port]
        if place is None:
            results.append(Batched(value.info))
            continue
        if place.dropped_at or (slicing and slicing.axis % info.rank == place.axis):
            return UNTRACKED
        shape = with_dim(value.dims, place.axis, info.dims[place.axis])
        results.append(
            Batched(info.with_shape(shape), place._replace(merged_at=None, guessed_at=None))
        )
    return Step(tuple(results), blocker, inner=_inner_blockers(context, body.graph, steps))


def follow_branches(context: NodeContext, follow_body: FollowBody) -> Step:
    """For an If that chooses alike for all samples, and whose branches agree on where they lie."""
    op, inputs = cast(If, context.node.op), context.inputs
    condition = inputs[0]
    if condition.place or batch_axes(condition.info.values) or any(e.dropped_at for e in inputs):
        return UNTRACKED
    branches: list[list[Batched]] = []
    inner: tuple[InnerBlocker, ...] = ()
    for body, runs_if in ((op.then_body, True), (op.else_body, False)):
        if truth_of(condition.info) not in (None, runs_if):
            continue
        given = {entry.layer: inputs[entry.external] for entry in body.inputs}
        steps = follow_body(body.graph, {at: _without_history(e) for at, e in given.items()})
        outputs = [(steps[source.layer].outputs, source.port) for source, _ in body.outputs]
        branches.append([_without_history(each[port]) for each, port in outputs if each])
        inner += _inner_blockers(context, body.graph, steps)
    first = branches[0]
    is_whole = len(first) == len(context.node.outputs) and not any(e.dropped_at for e in first)
    return Step(tuple(first) if is_whole and first == branches[-1] else None, inner=inner)


def _without_history(tensor: Batched) -> Batched:
    """A place names layers by their positions, which mean nothing in another scope."""
    info, place = tensor
    return Batched(info, place and place._replace(merged_at=None, is_folded=False, guessed_at=None))


def _inner_blockers(
    context: NodeContext, graph: Graph, steps: Sequence[Step]
) -> tuple[InnerBlocker, ...]:
    name = next(name for name, body in context.lowered.bodies.items() if body is graph)
    inner = []
    for at, step in enumerate(steps):
        if step.blocker:
            inner.append(InnerBlocker(((name, at),), step.blocker))
        inner += (InnerBlocker(((name, at), *way), deeper) for way, deeper in step.inner)
    return tuple(inner)
