"""Finds what an edit has changed, by comparing the identities of objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress, count
from operator import is_not
from typing import NamedTuple, TypeVar

_Item = TypeVar("_Item")


class Splice(NamedTuple):
    """Layers that were removed or added at one place, which moves all the later ones."""

    start: int = 0
    removed: int = 0
    added: int = 0

    @staticmethod
    def between(old: Sequence[object], new: Sequence[object]) -> Splice:
        """Where lists of one length differ, they do so in place."""
        if len(old) == len(new):
            return Splice()
        shorter = min(len(old), len(new))
        head = _first_difference(old, new, shorter)
        tail = min(_first_difference(reversed(old), reversed(new), shorter), shorter - head)
        return Splice(head, len(old) - head - tail, len(new) - head - tail)

    @property
    def end(self) -> int:
        """The old position of the first layer that has moved."""
        return self.start + self.removed

    @property
    def growth(self) -> int:
        return self.added - self.removed

    @property
    def left(self) -> range:
        """The old positions of those that were removed."""
        return range(self.start, self.end)

    @property
    def entered(self) -> range:
        """The new positions of those that were added."""
        return range(self.start, self.start + self.added)

    def applied(self, items: Sequence[_Item], filler: _Item) -> list[_Item]:
        """A list that ran parallel to the old layers, for the new ones."""
        result = list(items)
        result[self.start : self.end] = [filler] * self.added
        return result

    def aligned(self, items: Sequence[_Item]) -> Sequence[_Item | None]:
        """As `applied`, for reading only."""
        return self.applied(list[_Item | None](items), None) if self.growth else items

    def moved(self, positions: Iterable[int]) -> list[int]:
        """Without those that were removed."""
        start, end, growth = self.start, self.end, self.growth
        return [at if at < start else at + growth for at in positions if not start <= at < end]


def changed_positions(old: Sequence[object], new: Sequence[object]) -> list[int]:
    """For two sequences of one length."""
    return list(compress(count(), map(is_not, old, new)))


def exchanged(old: Sequence[object], new: Sequence[object]) -> tuple[Sequence[int], Sequence[int]]:
    """The positions of what has left `old`, and of what has entered `new`."""
    if len(old) == len(new):
        return (changed := changed_positions(old, new)), changed
    splice = Splice.between(old, new)
    return splice.left, splice.entered


def _first_difference(old: Iterable[object], new: Iterable[object], default: int) -> int:
    return next(compress(count(), map(is_not, old, new)), default)
