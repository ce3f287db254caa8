"""Finds what an edit has changed, by comparing the identities of objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress, count
from operator import is_not


def changed_positions(old: Sequence[object], new: Sequence[object]) -> list[int]:
    """For two sequences of one length."""
    return list(compress(count(), map(is_not, old, new)))


def exchanged(old: Sequence[object], new: Sequence[object]) -> tuple[Sequence[int], Sequence[int]]:
    """The positions of what has left `old`, and of what has entered `new`."""
    if len(old) == len(new):
        return (changed := changed_positions(old, new)), changed
    shorter = min(len(old), len(new))
    head = _first_difference(old, new, shorter)
    tail = min(_first_difference(reversed(old), reversed(new), shorter), shorter - head)
    return range(head, len(old) - tail), range(head, len(new) - tail)


def _first_difference(old: Iterable[object], new: Iterable[object], default: int) -> int:
    return next(compress(count(), map(is_not, old, new)), default)
