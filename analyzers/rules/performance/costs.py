"""Which of a profile's nodes still stand for the model, and whether they cost enough to report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ....model.core.graph import Layer
from ....runtime.formatting import format_ms
from ...engine.context import Context
from ...engine.report import Note

if TYPE_CHECKING:
    from ....runtime.profile.messages import NodeTime, Profile

MIN_SHARE = 0.05
"""Of an inference, for one layer."""
MIN_SHARE_TOGETHER = 0.1
"""For all the layers with one cause."""


class Cost(NamedTuple):
    layer: Layer
    """The node's first layer, or the one that an added node serves."""
    node: NodeTime


def current_costs(context: Context) -> Iterator[Cost]:
    """The slowest first. An edit to a layer, or before it, outdates its time."""
    evidence = context.timings
    for node in evidence.result.nodes if evidence else ():
        key = next(iter(node.keys), node.neighbour)
        if evidence and key is not None and (layer := evidence.current_layer(context.model, key)):
            yield Cost(layer, node)


def profile_of(context: Context) -> Profile:
    assert context.timings is not None
    return context.timings.result


def are_costly(profile: Profile, costs: Sequence[Cost]) -> bool:
    shares = [profile.sure_share([cost.node]) for cost in costs]
    return max(shares, default=0) >= MIN_SHARE or sum(shares) >= MIN_SHARE_TOGETHER


def describe_others(profile: Profile, costs: Sequence[Cost]) -> str:
    """A sentence on all but the first, with a space before it."""
    if len(costs) < 2:
        return ""
    together = profile.describe_cost(cost.node for cost in costs)
    return f" With {len(costs) - 1:,} more of the kind, that is {together}."


def other_notes(costs: Sequence[Cost]) -> list[Note]:
    return [
        Note(
            layer, f"{'has a reorder that ' if node.is_added else ''}takes {format_ms(node.ms)} ms"
        )
        for layer, node in costs[1:]
    ]
