"""Finds the layers that a rule on values examines, without a pass over them at each keystroke."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....model.core.graph import Layer
from ....model.core.model import Model
from ....model.ops import Op
from ...engine.context import Context
from ...engine.local import Examine
from ...engine.report import MAX_MARKED, Report, summarized
from .branches import always_runs


def examined(context: Context, kind: type[Op], examine: Examine) -> Iterator[Report]:
    """The reports on the layers with a node of this kind, in every scope."""
    yield from context.local.reports(kind, examine)
    for view in context.model.views[1:]:
        yield from filter(None, map(examine, view.layers(kind)))


def framework_layers(model: Model, types: Collection[str]) -> Iterator[Layer]:
    """For the modes that no core op has, so that the index of ops cannot find their layers."""
    for view in model.views if model.format.is_source else ():
        layers = view.graph.scope.layers
        yield from (view.layer(at) for at, layer in enumerate(layers) if layer.type in types)


def that_run(context: Context, reports: Iterator[Report]) -> list[Report]:
    return [each for each in reports if each.layer and always_runs(context, each.layer)]


def condensed(reports: list[Report]) -> list[Report]:
    """One export spoils every layer of a kind. Those with a fix each need their own finding."""
    plain = [each for each in reports if each.fix is None]
    if len(plain) <= MAX_MARKED:
        return reports
    first = summarized(plain[0], [each.layer for each in plain[1:] if each.layer])
    return [first, *(each for each in reports if each.fix)]
