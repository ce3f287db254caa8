"""Stops loops that run too long, as early as that can be proved. docs/limits.md has the limits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from ...core.dtypes import Array
from ...core.graph import Graph, Output
from ...problems import IrlensError
from ..base import Machine
from ..data.random import Seeded
from ..data.state import ReadValue
from .bodies import Body

MAX_ITERATIONS = 100_000
"""Of one loop, together with the loops inside it."""
MAX_OPEN_ITERATIONS = 10_000
"""Of a loop that only its condition can end. Text generation takes a few thousand."""


def check_planned(own: float, total: float) -> None:
    """Takes the iterations that a loop is sure to make, alone and with the loops inside it."""
    if own > MAX_ITERATIONS:
        raise _too_long(f"it {_describe(own)}")
    # An endless loop inside is left to refuse itself, so that the message names it.
    if MAX_ITERATIONS < total < math.inf:
        raise _too_long(f"with the loops inside it, it {_describe(total)} or more")


def count_iteration(machine: Machine) -> None:
    machine.iterations += 1
    if machine.iterations > MAX_ITERATIONS:
        raise _refusal(
            f"it has not ended after {MAX_ITERATIONS:,} iterations, which is the limit "
            "(nested loops count together)"
        )


class OpenLoopWatch:
    """Watches a loop whose trip count sets no limit, or one that is too high to be reached.

    If the carried values that decide the condition come round again, it will hold for ever. They
    are compared with those after iteration 1, 2, 4, 8 and so on, which finds a cycle of any length.
    """

    def __init__(self, body: Body, condition: Output, counter: int | None, trips: float) -> None:
        self._deciding = _deciding_values(body, condition, counter)
        self._trips = trips
        self._remembered: list[Array] | None = None

    def check(self, done: int, results: Mapping[Output, Array]) -> None:
        """For a condition that still holds after `done` iterations, of which these are the last."""
        if done == MAX_OPEN_ITERATIONS:
            raise _refusal(
                f"its condition still holds after {done:,} iterations, which is the limit "
                "without a trip count"
            )
        if self._deciding is None:
            return
        values = [results[source] for source in self._deciding]
        if self._remembered is not None and all(map(_is_identical, values, self._remembered)):
            raise _too_long(
                f"the values that decide its condition repeat after {done:,} iterations, "
                f"so it {_describe(self._trips)}"
            )
        if done.bit_count() == 1:
            self._remembered = values


def _deciding_values(body: Body, condition: Output, counter: int | None) -> Sequence[Output] | None:
    """The carried values that the condition depends on; None if something else can change it."""
    deciding: list[Output] = []
    while True:
        layers = body.graph.wiring.upstream(source.layer for source in (condition, *deciding))
        entries = [entry for entry in body.inputs if entry.layer in layers]
        carried = [entry.back_edge for entry in entries if entry.back_edge]
        if carried == deciding:
            break
        deciding = carried
    is_counted = counter in layers or any(entry.slicing for entry in entries)
    return None if is_counted or _has_hidden_state(body.graph, layers) else deciding


def _has_hidden_state(graph: Graph, layers: Iterable[int]) -> bool:
    return any(
        any(isinstance(node.op, Seeded | ReadValue) for node in lowered.nodes)
        or any(
            _has_hidden_state(body, range(len(body.lowered))) for body in lowered.bodies.values()
        )
        for lowered in (graph.lowered[at] for at in layers)
    )


def _is_identical(a: Array, b: Array) -> bool:
    """Bit for bit, since NaN differs from itself and -0 equals 0."""
    return a.shape == b.shape and a.tobytes() == b.tobytes()


def _describe(iterations: float) -> str:
    return "never ends" if iterations == math.inf else f"makes {int(iterations):,} iterations"


def _too_long(fact: str) -> IrlensError:
    return _refusal(f"{fact}, and the limit is {MAX_ITERATIONS:,} iterations")


def _refusal(reason: str) -> IrlensError:
    return IrlensError(f"{reason}; check its trip count and its condition")
