"""Finds the layer with which a failure begins, by trying ever smaller parts of a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeAlias

from ...model.core.graph import Graph
from ..backends.scheduling import schedule

Probe: TypeAlias = Callable[[Sequence[int]], bool | None]
"""Whether the part with these layers has the failure. None if it fails in another way."""

_MAX_GUESSES = 2
_MAX_SKIPPED = 8


def growth_order(graph: Graph) -> list[int]:
    """Every layer, in an order of which each start is a model.

    Constants come just before their first use, and the layers that no output needs come last.
    """
    needed = schedule(graph, graph.outputs, frozenset(graph.inputs))
    return list(dict.fromkeys([*needed, *graph.wiring.order]))


def shortest_failing(
    order: Sequence[int],
    probe: Probe,
    guesses: Iterable[int] = (),
    *,
    is_known_to_fail: bool = False,
) -> int | None:
    """The length of the shortest start of `order` that fails, or None if even the whole does not.

    With 0, the failure needs no layer. `guesses` are layers to try first: a right one takes two
    probes, in the place of about log2 of the number of layers. If the whole `is_known_to_fail`,
    neither it nor the start without any layer is tried.
    """
    fails = cache(lambda length: probe(order[:length]))
    # The answer lies above `low`. `high` is the shortest length that is known to fail.
    lowest, high = (0, len(order)) if is_known_to_fail else (-1, len(order) + 1)
    low = lowest
    guessed = [order.index(position) + 1 for position in guesses][:_MAX_GUESSES]
    planned = [*(length for guess in guessed for length in (guess, guess - 1)), 0]
    while True:
        while high - low > 1:
            length = next((each for each in planned if low < each < high), (low + high) // 2)
            low, high = (low, length) if fails(length) else (length, high)
        # The cut itself can cause another failure, which hides whether this one is there.
        earlier = range(low, max(low - _MAX_SKIPPED, lowest), -1)
        decided = next((length for length in earlier if fails(length) is not None), None)
        if decided is None or not fails(decided):
            return high if high <= len(order) else None
        low, high = lowest, decided
