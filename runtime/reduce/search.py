"""Shrinks a model for as long as it fails in the same way, in few trials."""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...model.core.model import Model
from ...model.formats.part import Part
from ...model.ops.data.boundary import Result
from ...model.text import plural
from ..load.bisection import growth_order, shortest_failing
from ..worker.client import OnProgress
from ..worker.protocol import Progress
from .candidates import Candidate, Candidates
from .faults import Fault
from .messages import Trial

# A part with more layers may need them because its cuts were simplified, so plain ones are tried.
_FEW_LAYERS = 3
_LARGE_BYTES = 500_000
"""For a model that is still larger, it is worth a trial whether the fault needs its weights."""


class Found(NamedTuple):
    candidate: Candidate
    trial: Trial


def fewest_failing(order: Sequence[int], fails: Callable[[Sequence[int]], object]) -> list[int]:
    """A failing choice from `order` that has its first item, and needs each of the others.

    `order` as a whole fails. Most faults lie in the first item or two, so those are tried first.
    """
    length = 1
    while length < len(order) and not fails(order[:length]):
        length *= 2
    first, *rest = order[:length]
    step = len(rest)
    while step:
        step = (step + 1) // 2 if step > 1 else 1
        for start in reversed(range(0, len(rest), step)):
            if fails([first, *(fewer := rest[:start] + rest[start + step :])]):
                rest = fewer
        step = 0 if step == 1 else step
    return [first, *rest]


class Search:
    """`smallest` holds at any time, so the search can be interrupted."""

    def __init__(
        self, model: Model, fault: Fault, candidates: Candidates, show: OnProgress | None
    ) -> None:
        self.smallest: Found | None = None
        self.trials = fault.trials
        self._model, self._fault, self._candidates, self._show = model, fault, candidates, show
        self._verdicts: dict[bytes, bool | None] = {}

    def run(self) -> None:
        """First the layer with which the failure begins, then the others that it takes."""
        graph, candidates = self._model.graph, self._candidates
        self._report("capturing tensors")
        self._fault.ensure_captured()
        results = set(graph.positions_of(Result))
        # Constants, and what is computed from them alone, come with the layers that use them.
        order = [
            at
            for at in growth_order(graph)
            if (at in candidates.varying and at in candidates.working)
            or (at not in results and results.issuperset(graph.wiring.consumers[at]))
        ]
        suspects = (layer.outermost.position for layer in self._fault.suspects())
        guesses = [at for at in dict.fromkeys(suspects) if at in order]
        length = shortest_failing(order, self._start_fails, guesses, is_known_to_fail=True)
        may_need_none = length == 1 and self._fault.whole.verdict != "differs"
        if may_need_none and self._fails(Part(frozenset())):
            return
        if length:
            self._drop_front(order[length - 1], candidates.start(order[:length]))
        if self.smallest is None:
            self._fails(candidates.whole())
        elif self.smallest.candidate.size > _LARGE_BYTES and self._fault.whole.verdict != "differs":
            layers = self.smallest.candidate.layers
            self._fails(candidates.only(layers, simplifies=True, has_weights=False))

    def _start_fails(self, layers: Sequence[int]) -> bool | None:
        return self._fails(self._candidates.start(layers))

    def _drop_front(self, last: int, start: Part) -> None:
        candidates, graph = self._candidates, self._model.graph
        layers = [at for at in graph.wiring.order if at in start.layers & candidates.working]
        self._keep_fewest(last, layers, simplifies=True)
        left = self.smallest.candidate.layers if self.smallest else layers
        if len(left) > _FEW_LAYERS or len(left) == len(layers) > 1:
            self._keep_fewest(last, left, simplifies=False)
        # An engine folds constants as it loads, so the fault may lie before their first user.
        left = self.smallest.candidate.layers if self.smallest else layers
        fixed = [at for at in left if at not in candidates.varying and at != last]
        if fixed and self._fails(candidates.start(fixed)):
            length = shortest_failing(fixed, self._start_fails, is_known_to_fail=True) or 1
            self._keep_fewest(fixed[length - 1], fixed[:length], simplifies=True)

    def _keep_fewest(self, last: int, layers: Sequence[int], *, simplifies: bool) -> None:
        def fails(chosen: Sequence[int]) -> bool | None:
            return self._fails(self._candidates.only(chosen, simplifies=simplifies))

        fails(fewest_failing(self._nearest_first(last, layers), fails))

    def _nearest_first(self, last: int, layers: Sequence[int]) -> list[int]:
        """By their distance upstream of `last`, data before sizes and weights; then the others."""
        sources, data, among = self._model.graph.sources, self._candidates.data, set(layers)
        found, pending = {last: None}, deque([last])
        while pending:
            fed = sorted(filter(None, sources[pending.popleft()]), key=lambda s: s not in data)
            for at in (s.layer for s in fed if s.layer in among and s.layer not in found):
                found[at] = None
                pending.append(at)
        return list(found | dict.fromkeys(reversed(layers)))

    def _fails(self, part: Part) -> bool | None:
        """None if it fails in another way, or cannot show the fault."""
        candidate = self._candidates.write(part)
        # Different choices of layers can come to the same file.
        digest = hashlib.sha256(candidate.path.read_bytes()).digest()
        if digest in self._verdicts:
            self._candidates.remove(candidate)
        else:
            self._verdicts[digest] = self._try(candidate)
        return self._verdicts[digest]

    def _try(self, candidate: Candidate) -> bool | None:
        self._report(f"trial {self.trials + 1}: {plural(len(candidate.layers), 'layer')}")
        trial, spare = self._fault.attempt(candidate), candidate
        self.trials += trial is not None
        fails = trial is not None and self._fault.is_same(trial)
        if trial and fails:
            former = self.smallest and self.smallest.candidate
            if former is None or _size(candidate) < _size(former):
                self.smallest, spare = Found(candidate, trial), former
        if spare:
            self._candidates.remove(spare)
        return fails if fails or (trial and trial.verdict == "passed") else None

    def _report(self, doing: str) -> None:
        whole = len(self._candidates.working)
        left = len(self.smallest.candidate.layers) if self.smallest else whole
        if self._show:
            self._show(Progress(1 - left / max(whole, 1), f"{doing}; smallest so far {left:,}"))


def _size(candidate: Candidate) -> tuple[int, int]:
    return len(candidate.layers), candidate.size
