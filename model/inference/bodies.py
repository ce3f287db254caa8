"""Analyses the body of a loop or a branch with what its layer passes in, for every format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..core.graph import Graph
from ..core.source import Scope
from ..core.tensor import TensorInfo, shapes_conflict
from ..ops.control import Body, BodyInput, BodyOutput, If, covering, truth_of
from ..problems import Problem, Undecided
from .builder import Builder

# A change can pass through the carried tensors one by one, each time at the cost of the whole body.
_MAX_WIDENINGS = 16


class BodyPlan(NamedTuple):
    """A body as a format states it, before it is analysed."""

    name: str
    scope: Scope
    inputs: tuple[BodyInput, ...]
    outputs: tuple[BodyOutput, ...]


def analyse_loop(builder: Builder, plan: BodyPlan, outer: Sequence[TensorInfo]) -> Body:
    """`outer` are the op's inputs. Carried shapes are widened until every iteration fits them."""
    supplied = {entry.layer: entry.first(outer) for entry in plan.inputs}
    attempts = 0
    while True:
        body = _analyse(builder, plan, supplied)
        carried = {each.layer: body.info(each.back_edge) for each in plan.inputs if each.back_edge}
        if (attempts := attempts + 1) > _MAX_WIDENINGS:
            carried = {layer: TensorInfo(info.dtype) for layer, info in carried.items()}
        widened = supplied | {at: covering(supplied[at], info) for at, info in carried.items()}
        if widened == supplied:
            return body
        supplied = widened


def analyse_branches(
    builder: Builder, then: BodyPlan, otherwise: BodyPlan, outer: Sequence[TensorInfo]
) -> If:
    """`outer` are the op's inputs, starting with the condition.

    A condition often guards a branch against the very shapes that would break it. So a branch
    that is not known to run is blamed only for what breaks it with the shapes that it declares.
    """
    truth, bodies = truth_of(outer[0]), []
    for plan, runs_if in ((then, True), (otherwise, False)):
        supplied = {entry.layer: entry.first(outer) for entry in plan.inputs}
        body = _analyse(builder, plan, supplied if truth in (None, runs_if) else {})
        if truth is None and _is_faulty(body.graph):
            declared = _analyse(builder, plan, {})
            stated = (declared.graph.lowered[layer].outputs[0].shape for layer in supplied)
            if not any(map(shapes_conflict, stated, (info.shape for info in supplied.values()))):
                body = declared
            builder.bodies[plan.name] = body.graph
        bodies.append(body)
    return If(then_body=bodies[0], else_body=bodies[1])


@contextmanager
def keeping_bodies(builder: Builder, scopes: Mapping[str, Scope]) -> Iterator[None]:
    """Bodies are analysed, as they declare themselves, even if their layer turns out faulty."""
    try:
        yield
    except (Problem, Undecided):
        for name in scopes.keys() - builder.bodies.keys():
            builder.body(name, scopes[name], {})
        raise


def _analyse(builder: Builder, plan: BodyPlan, supplied: Mapping[int, TensorInfo]) -> Body:
    by_id = {plan.scope.layers[layer].id: info for layer, info in supplied.items()}
    return Body(builder.body(plan.name, plan.scope, by_id), plan.inputs, plan.outputs)


def _is_faulty(graph: Graph) -> bool:
    return any(
        lowered.problem or any(map(_is_faulty, lowered.bodies.values()))
        for lowered in graph.lowered
    )
