"""Runs a check that looks at a layer and its neighbours only where an edit can have changed it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.ops import Op
from .report import Report

REACH = 5
"""How many edges upstream or downstream of its layer a check may look."""

Examine: TypeAlias = Callable[[Layer], Report | None]


class LocalChecks:
    def __init__(self, model: Model, previous: LocalChecks | None) -> None:
        self._top = model.top
        self._reported: dict[tuple[type[Op], Examine], set[int]] = {}
        self._earlier: dict[tuple[type[Op], Examine], set[int]] = {}
        self._changed: Sequence[int] = ()
        if previous and (edit := model.graph.edit_since(previous._top.graph)):
            # A rule that was passed over has yet to see what changed then.
            skipped = previous._earlier.keys() - previous._reported.keys()
            due = previous._reported | {k: previous._earlier[k] | previous._near for k in skipped}
            self._earlier = {key: set(edit.splice.moved(own)) for key, own in due.items()}
            self._changed = edit.changed

    def reports(self, kind: type[Op], examine: Examine) -> Iterator[Report]:
        """Examines the layers with a node of this kind, outside the bodies."""
        among, reported = None, set[int]()
        if (kind, examine) in self._earlier:
            among = self._near | self._earlier[kind, examine]
        for position in sorted(self._top.graph.set_of(kind, among)):
            if report := examine(self._top.layer(position)):
                reported.add(position)
                yield report
        self._reported[kind, examine] = reported

    @cached_property
    def _near(self) -> set[int]:
        graph = self._top.graph
        before = after = near = set(self._changed)
        for _ in range(REACH):
            before = {source.layer for at in before for source in graph.sources[at] if source}
            after = {consumer for at in after for consumer in graph.wiring.consumers[at]}
            near = near | before | after
        return near
