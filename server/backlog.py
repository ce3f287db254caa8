"""What waits for a document: edits that are analysed together, and the requests between them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lsprotocol import types


class Change(NamedTuple):
    version: int
    edits: Sequence[types.TextDocumentContentChangeEvent]


@dataclass
class HeldRequest:
    """It is about the text as it was when it came, so later edits wait for it."""

    answer: Callable[[], None]
    is_cancelled: bool = False


class Backlog:
    """The event loop adds to it, also while the thread that analyses takes changes from it."""

    def __init__(self) -> None:
        self._items: deque[Change | HeldRequest] = deque()

    @property
    def has_changes(self) -> bool:
        return any(isinstance(item, Change) for item in self._items.copy())

    @property
    def starts_with_change(self) -> bool:
        live = (item for item in self._items.copy() if not _is_cancelled(item))
        return isinstance(next(live, None), Change)

    def add(self, item: Change | HeldRequest) -> None:
        self._items.append(item)

    def take_changes(self) -> Iterator[Change]:
        """Those before the next request, with any that arrive meanwhile."""
        while self.starts_with_change:
            if isinstance(item := self._items.popleft(), Change):
                yield item

    def release(self, *, is_closed: bool = False) -> None:
        """Answers the requests before the next change; or, for a closed document, all."""
        while self._items and (is_closed or not self.starts_with_change):
            item = self._items.popleft()
            if isinstance(item, HeldRequest) and not item.is_cancelled:
                item.answer()


def _is_cancelled(item: Change | HeldRequest) -> bool:
    return isinstance(item, HeldRequest) and item.is_cancelled
