from collections.abc import Iterator
from functools import partial

from ....model.core.graph import Layer
from ....model.edit.edits import Edit, Feed
from ....model.edit.rewiring import source_of
from ....model.ops.movement.layout import Transpose
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule
from .layouts import bypass, is_output, only_user, permutation
from .measured_cost import with_measured_cost


@rule("cancelling-transposes", "reshape", "hint", uses="timings")
@with_measured_cost
def check(context: Context) -> Iterator[Report]:
    """A Transpose or Permute undoes the one before it, or leaves every axis where it is.

    Converters between channels-last and channels-first leave such pairs. Each can cost a copy of
    the tensor, and the legacy engine refuses dynamic batching for any network with a Permute.

    The fix connects the later layers to the tensor from before the pair.
    """
    return context.local.reports(Transpose, _examine)


def _examine(layer: Layer) -> Report | None:
    if not (order := permutation(layer)):
        return None
    identity, first = tuple(range(len(order))), layer.producers[0]
    earlier = permutation(first)
    if order == identity and not is_output(layer):
        fix = Fix(f"Remove the {layer.source.type}", partial(bypass, [layer]))
        return Report(layer, "it leaves every axis where it is. Remove it.", fix=fix)
    if first and earlier and _undoes(order, earlier) and not is_output(layer):
        fix = Fix("Skip both layers", partial(_skip, first, layer))
        message = f"it undoes '{first.name}'. Skip both."
        return Report(layer, message, related=[Note(first, "is undone")], fix=fix)
    return None


def _undoes(order: tuple[int, ...], earlier: tuple[int, ...]) -> bool:
    return all(earlier[axis] == place for place, axis in enumerate(order))


def _skip(first: Layer, second: Layer) -> list[Edit]:
    if only_user(first) == second:
        return bypass([first, second])
    return [Feed(user, at, source_of(first, 0)) for user, at in second.consumers()]
