"""Each layer's statistics over all the steps of a run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...model.core.dtypes import Array
from .statistics import Statistics, pool, summarize

# A decoder's tensors are so small that summing each up would take longer than computing it.
_MAX_WAITING_BYTES = 64 * 2**20
_LARGE_BYTES = 2**20


class StepStatistics:
    """Layers are known by their keys."""

    def __init__(self) -> None:
        self._dtypes: dict[str, Sequence[str]] = {}
        self._waiting: dict[str, list[Sequence[Array]]] = {}
        self._size = 0
        self._so_far: dict[str, tuple[Statistics, ...]] = {}

    def add(self, key: str, arrays: Sequence[Array], dtypes: Callable[[], Sequence[str]]) -> None:
        if key not in self._dtypes:
            self._dtypes[key] = dtypes()
        if (size := sum(array.nbytes for array in arrays)) >= _LARGE_BYTES:
            self._pool(key, arrays)
            return
        # A view would keep all of its base alive.
        self._waiting.setdefault(key, []).append([array.flatten("K") for array in arrays])
        self._size += size
        if self._size > _MAX_WAITING_BYTES:
            self.results()

    def results(self) -> dict[str, tuple[Statistics, ...]]:
        while self._waiting:
            key, steps = self._waiting.popitem()
            self._pool(key, [np.concatenate(arrays) for arrays in zip(*steps)])
        self._size = 0
        return self._so_far

    def _pool(self, key: str, arrays: Sequence[Array]) -> None:
        new, earlier = map(summarize, arrays, self._dtypes[key]), self._so_far.get(key)
        self._so_far[key] = tuple(map(pool, earlier, new) if earlier else new)
