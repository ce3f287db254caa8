"""Tells the error that a layer makes itself from the error that it inherits."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property

import numpy as np

from ....model.core.graph import Output
from ....model.core.traversal import reach
from ....model.ops.data.state import Assign
from ....model.ops.traits import Trait
from ...kinds import is_deciding
from ...measures import is_numeric, is_reordered
from ..messages import PairStatus
from ..pairing.pairs import Pairing, TensorLink
from ..sides import data_sources, upstream
from .regions import Region

# Each takes a run of its own, and only the first few faults are of any use.
_MAX_REGIONS = 400
_MAX_LINKS_AHEAD = 12
# A difference is gone once it is this far below the limit, and clear when this far above it.
_MARGIN = 5
_MAX_FLIPPED = 0.25


class Tracer:
    """Goes through the links in order. One that differs is run again on the other side's inputs.

    `limit` gives the error up to which a link agrees. `is_lossy` says that rounding is expected at
    all, and `is_converted` that the graphs may get there in other ways.
    """

    def __init__(
        self,
        pairing: Pairing,
        limit: Callable[[TensorLink], float],
        *,
        is_lossy: bool,
        is_converted: bool,
    ) -> None:
        self.pairing = pairing
        self.statuses: dict[Output, PairStatus] = {}
        self.own_errors: dict[Output, float] = {}
        self._limit, self._is_lossy, self._is_converted = cache(limit), is_lossy, is_converted
        self._trusted: dict[Output, TensorLink] = {}
        self._faulty: set[Output] = set()
        self._regions = 0

    def faults(self, on_link: Callable[[TensorLink], None]) -> Iterator[Region]:
        """The regions that make an error which lasts. `statuses` is complete afterwards."""
        for tensor, link in self.pairing.links.items():
            if link.error <= self._limit(link):
                self.statuses[tensor] = "agrees"
                self._trust(link)
            elif self.pairing.own.is_input(tensor) or self._regions >= _MAX_REGIONS:
                self.statuses[tensor] = "differs"
                # Wrong state is the fault of the layers that wrote it, not of those that read it.
                if self.pairing.own.is_input(tensor):
                    self._trust(link)
            else:
                on_link(link)
                region = self._region(link, self._trusted)
                self.own_errors[tensor] = region.own.error
                status = self.statuses[tensor] = self._judge(region)
                if status == "diverges":
                    yield region
                    self._faulty.add(tensor)
                if status not in ("undone", "differs"):
                    self._trust(region.fixed or region.own)

    def _trust(self, link: TensorLink) -> None:
        side = self.pairing.own
        # A move can agree, once aligned, and still be wrong; so it stays in the next region.
        if side.layer(link.own).does_only(Trait.MOVES) and link.own not in self._faulty:
            return
        if link.alignment and link.alignment.shape == side.tensors[link.own].shape:
            self._trusted[link.own] = link

    def _region(self, link: TensorLink, trusted: Mapping[Output, TensorLink]) -> Region:
        self._regions += 1
        return Region(self.pairing, link, trusted)

    def _judge(self, region: Region) -> PairStatus:
        link, error, limit = region.link, region.own.error, self._limit(region.link)
        # Nothing can stand in for a faulty tensor of another shape, so the region includes it.
        entries = {entry.own for entry in region.entries}
        if error <= limit or not self._faulty.isdisjoint(set(region.tensors) - entries):
            return "inherited"
        if not region.values:
            return "inherited" if self._faulty else "diverges"
        if self._is_lossy and self._has_few_flips(region):
            return "rounding"
        is_shuffled = self.is_shuffled(region)
        if link.own in self.ends or not (self._is_converted or is_shuffled):
            return "diverges"
        lasting = self._error_at_ends[link.own]
        if not lasting or self._vanishes(link):
            return "undone"
        if lasting <= 1 and error <= limit * _MARGIN:
            return "rounding" if self._is_lossy else "differs"
        # Weights may have been sorted to match; then putting the values in order does not help.
        return "differs" if is_shuffled and not self._is_fixed_by(region.own) else "diverges"

    def is_shuffled(self, region: Region) -> bool:
        array, theirs = region.values.get(region.link.own), self.pairing.counterpart(region.link)
        if array is None or not (is_numeric(array) and is_numeric(theirs)):
            return False
        return is_reordered(array, theirs, self.pairing.limit)

    def _has_few_flips(self, region: Region) -> bool:
        """Whether rounding inside the region may have tipped some of its decisions."""
        if region.own.alignment is None or not any(map(is_deciding, region.layers[1:])):
            return False
        array, theirs = region.values[region.link.own], self.pairing.counterpart(region.own)
        if not (is_numeric(array) and is_numeric(theirs)):
            return False
        limit = self._limit(region.link)
        return float(np.mean(~np.isclose(array, theirs, limit, limit))) <= _MAX_FLIPPED

    def _vanishes(self, link: TensorLink) -> bool:
        """Whether every way on from the link soon leads to a pair that agrees again."""

        @cache
        def differs(tensor: Output) -> bool:
            ahead = self.pairing.links[tensor]
            return self._region(ahead, self._trusted).own.error > self._limit(ahead) / _MARGIN

        ahead = reach(self._next[link.own], lambda at: self._next[at] if differs(at) else ())
        return not any(
            differs(tensor) and (tensor in self.ends or count > _MAX_LINKS_AHEAD)
            for count, tensor in enumerate(ahead, 1)
        )

    def _is_fixed_by(self, link: TensorLink) -> bool:
        """Whether the other side's order leaves the next pairs agreeing, or only reordered."""
        following = (self.pairing.links[tensor] for tensor in self._next[link.own])
        regions = (self._region(each, self._trusted | {link.own: link}) for each in following)
        return any(r.own.error <= self._limit(r.link) or self.is_shuffled(r) for r in regions)

    @cached_property
    def _next(self) -> dict[Output, list[Output]]:
        """For each tensor, the first linked ones that are computed from it."""
        side, links = self.pairing.own, self.pairing.links
        found: dict[Output, dict[Output, None]] = {tensor: {} for tensor in side.tensors}
        for tensor in reversed(side.tensors):
            for source in data_sources(side, tensor.layer):
                found[source] |= {tensor: None} if tensor in links else found[tensor]
        return {tensor: list(following) for tensor, following in found.items()}

    @cached_property
    def hidden(self) -> set[Output]:
        """The links before a last Softmax or choice, which can hide any error on this input."""
        side, links = self.pairing.own, self.pairing.links
        layers = (side.layer(tensor) for tensor in side.outputs & links.keys())
        hiding = (each for each in layers if each.does(Trait.SATURATES) or is_deciding(each))
        return {t for layer in hiding for t in data_sources(side, layer.position) if t in links}

    @cached_property
    def ends(self) -> set[Output]:
        """`hidden`, and the last links on the way to an output or to the state."""
        side, links = self.pairing.own, self.pairing.links
        writers = side.model.graph.positions_of(Assign) if side.model else ()
        stored = (source for at in writers for source in side.sources(at))
        used = {tensor for tensor in (*side.outputs, *stored) if tensor in side.tensors}
        if side.failure:
            used = {tensor for tensor in links if not self._next[tensor]}
        _, before = upstream(side, used - links.keys(), links.__contains__)
        return (used & links.keys()) | {t for t in before if not self._next[t]} | self.hidden

    @cached_property
    def _error_at_ends(self) -> dict[Output, float]:
        """The largest error at the ends after each link, in limits; 0 where it is gone."""
        found: dict[Output, float] = {}
        for tensor, link in reversed(self.pairing.links.items()):
            share = link.error / self._limit(link) if tensor in self.ends else 0.0
            own = 0.0 if share <= 1 / _MARGIN or self._limit(link) == math.inf else share
            found[tensor] = max([own, *(found[following] for following in self._next[tensor])])
        return found
