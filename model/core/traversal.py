"""Walks over any graph, without recursion: models are deeper than Python's stack."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)
_Item = TypeVar("_Item")


def reach(
    starts: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]
) -> Iterator[_Node]:
    """`starts`, and then each node that they lead to, once, as it is found."""
    pending = list(dict.fromkeys(starts))
    seen = set(pending)
    yield from tuple(pending)
    while pending:
        for node in neighbours(pending.pop()):
            if node not in seen:
                seen.add(node)
                pending.append(node)
                yield node


def dependencies_first(root: _Item, waiting: Callable[[_Item], Sequence[_Item]]) -> Iterator[_Item]:
    """Each node after those that it is `waiting` for, and `root` last.

    The caller records what it has been given, and `waiting` leaves that out. A node that two others
    wait for may come twice.
    """
    stack = [root]
    while stack:
        if before := waiting(stack[-1]):
            stack += reversed(before)
        else:
            yield stack.pop()


def descend(
    roots: Iterable[_Item], children: Callable[[_Item], Iterable[_Item]]
) -> Iterator[_Item]:
    """Every node of a tree, which need not be hashable."""
    pending = list(roots)
    while pending:
        yield (node := pending.pop())
        pending += children(node)
