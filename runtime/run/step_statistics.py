"""Each layer's statistics over all the steps of a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ...model.core.dtypes import Array
from ...model.ops.traits import Trait
from ..backends.computed import Computed
from .statistics import Statistics, pool, summarize

# A decoder's tensors are so small that summing each up would take longer than computing it.
_MAX_WAITING_BYTES = 128 * 2**20
_LARGE_BYTES = 2**20


class StepStatistics:
    """`dtypes_of` gives the element types of a layer's outputs."""

    def __init__(self, dtypes_of: Callable[[Computed], Sequence[str]]) -> None:
        self._dtypes_of = dtypes_of
        self._dtypes: dict[str, Sequence[str]] = {}
        """Like the rest, by the layer's key."""
        self._origins: dict[str, tuple[str, int]] = {}
        """For a layer that only rearranges values, the output that has the same ones."""
        self._waiting: dict[str, list[Sequence[Array]]] = {}
        self._sizes = Counter[str]()
        self._size = 0
        self._so_far: dict[str, tuple[Statistics, ...]] = {}

    def add(self, key: str, computed: Computed) -> None:
        if key not in self._dtypes:
            self._meet(key, computed)
        if key in self._origins:
            return
        arrays = computed.outputs
        if (size := sum([array.nbytes for array in arrays])) >= _LARGE_BYTES:
            self._pool(key, arrays)
            return
        # A view would keep all of its base alive.
        flat = [array.ravel("K") if array.base is None else array.flatten("K") for array in arrays]
        self._waiting.setdefault(key, []).append(flat)
        self._sizes[key] += size
        self._size += size
        if self._size > _MAX_WAITING_BYTES:
            self._flush(_MAX_WAITING_BYTES // 2)

    def results(self) -> dict[str, tuple[Statistics, ...]]:
        self._flush()
        found = dict(self._so_far)
        for key, (origin, port) in self._origins.items():
            found[key] = (found[origin][port],)
        return found

    def _meet(self, key: str, computed: Computed) -> None:
        layer = computed.layer
        dtypes = self._dtypes[key] = self._dtypes_of(computed)
        source = next(iter(layer.view.graph.sources[layer.position]), None)
        is_move = layer.does_only(Trait.MOVES, "Assign") and "Convert" not in layer.lowered.op_names
        if source and is_move and len(dtypes) == 1:
            origin = layer.view.layer(source.layer).key
            if self._dtypes.get(origin, ())[source.port : source.port + 1] == dtypes:
                self._origins[key] = origin, source.port

    def _flush(self, max_left: int = -1) -> None:
        """The largest first: a few layers, those of the cache, have most of the bytes."""
        for key, size in self._sizes.most_common():
            if self._size <= max_left:
                break
            self._pool(key, [np.concatenate(arrays) for arrays in zip(*self._waiting.pop(key))])
            self._size -= size
            del self._sizes[key]

    def _pool(self, key: str, arrays: Sequence[Array]) -> None:
        new, earlier = map(summarize, arrays, self._dtypes[key]), self._so_far.get(key)
        self._so_far[key] = tuple(map(pool, earlier, new) if earlier else new)
