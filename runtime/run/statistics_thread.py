"""Lets a second core take the statistics of one layer while the next is computed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

_WORTH_A_THREAD = 2**17
_MAX_WAITING_BYTES = 16 * 2**20
_THREAD = ThreadPoolExecutor(1)


class StatisticsThread:
    """Bounded, since a waiting task keeps tensors alive that the run no longer needs."""

    def __init__(self) -> None:
        self._waiting = deque[tuple[Future[None], int]]()

    def add(self, task: Callable[[], None], size: int) -> None:
        """`size` is that of the task's tensors, in bytes."""
        if size < _WORTH_A_THREAD:
            task()
        else:
            self.wait(_MAX_WAITING_BYTES - size)
            # The context holds NumPy's error settings.
            self._waiting.append((_THREAD.submit(copy_context().run, task), size))

    def wait(self, max_left: int = 0) -> None:
        while self._waiting and sum(size for _, size in self._waiting) > max_left:
            self._waiting.popleft()[0].result()
