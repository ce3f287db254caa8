"""Indexes the byte ranges that a model's constants take in its weights file."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

from ...model.core.model import Model

Range: TypeAlias = tuple[int, int]
"""The first byte of a constant, and the one after its last."""


def follows(end: int, start: int) -> bool:
    """Whether only padding lies between the two: writers align a constant to its element type."""
    return start in (end, end + -end % 2, end + -end % 4, end + -end % 8)


class Storage:
    """It holds no layer, so it outlives every edit that leaves the constants alone."""

    def __init__(self, model: Model) -> None:
        self.weights = model.weights
        self.blobs = [
            blob
            for view in model.views
            for layer in view.graph.scope.layers
            if layer.blobs
            for blob in layer.blobs.values()
        ]
        self.ranges: list[Range] = list({(at, at + n): None for at, n, _ in self.blobs if n})
        """The distinct ranges of bytes, in the order in which the model first uses them."""
        self.end = max([end for _, end in self.ranges], default=0)

    @cached_property
    def ordered(self) -> list[Range]:
        """The ranges by offset, but for those past the end of the file."""
        limit = self.weights.size if self.weights.state == "present" else self.end
        return sorted([each for each in self.ranges if each[1] <= limit])

    @cached_property
    def seams(self) -> list[tuple[Range, Range]]:
        """The neighbours that overlap, or have more than padding between them."""
        apart = [(a, b) for a, b in pairwise([(0, 0), *self.ordered]) if a[1] != b[0]]
        return [(a, b) for a, b in apart if not (follows(a[1], b[0]) and b[0] - a[1] < b[1] - b[0])]

    @cached_property
    def clashes(self) -> dict[Range, Range]:
        """Each range that is out of place, with one that it runs into."""
        if not any(second[0] < first[1] for first, second in self.seams):
            return {}
        support = self._support()
        clashes: dict[Range, Range] = {}
        kept, *others = self.ordered
        for current in others:
            if current[0] >= kept[1]:
                kept = current
            elif support[current] < support[kept]:
                clashes[current] = kept
            else:
                clashes[kept], kept = current, current
        return clashes

    def _support(self) -> Counter[Range]:
        """How well each range joins the others: converters write them end to end, in order."""
        starts = {start for start, _ in self.ranges} | {self.weights.size}
        ends = {end for _, end in self.ranges} | {0}
        support = Counter({each: (each[0] in ends) + (each[1] in starts) for each in self.ranges})
        for first, second in pairwise([(0, 0), *self.ranges]):
            if follows(first[1], second[0]):
                support.update((first, second))
        return support
