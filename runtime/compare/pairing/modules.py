"""Pairs a model's tensors with the outputs of the modules that it was exported from.

The paths that converters leave say where to look, and values decide. Past a fault no values are
equal, so there the closest are taken.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.graph import Output
from ....model.modules import module_paths
from ...measures import is_numeric
from ...pytorch.manifest import ModuleCall
from ..sides import Side, foldable_after, upstream
from .names import Basis

_Parts = tuple[str, ...]

_SAMPLES = 1024
_MIN_VALUES = 4
_MAX_OFFERS = 8
_MAX_WRAPPERS = 3
# Weights stored in 16 bits move a tensor about this far. Nothing before such a one is faulty.
_SURELY_EQUAL = 3e-3
_MIN_CORRELATION = 0.3
# Where the other modules are found by their paths, one that is not has most likely been fused.
_MIN_CORRELATION_AMONG_NAMED = 0.9
_LATER_CALL = re.compile(r"_\d+$")


class _Offer(NamedTuple):
    distance: float
    own: Output
    recorded: Output
    is_named: bool


def pair_modules(
    own: Side, recording: Side, settled: Collection[Output], limit: float
) -> Iterator[tuple[Output, Output, Basis]]:
    """Each own tensor with a recorded one. Those that are `settled` have theirs already."""
    return _Matcher(own, recording, limit).pairs(settled)


class _Matcher:
    def __init__(self, own: Side, recording: Side, limit: float) -> None:
        assert own.model is not None
        self._own, self._recording, self._limit = own, recording, limit
        self._graph = own.model.graph
        recorded = {_parts(call.path) for calls in recording.modules.values() for call in calls}
        paths = [_parts(".".join(path)) for path in module_paths(own.model)]
        self._paths = _aligned(paths, recorded)
        self._inside: dict[_Parts, set[Output]] = defaultdict(set)
        for tensor in own.tensors:
            path = self._paths[tensor.layer]
            for depth in range(1, len(path) + 1):
                self._inside[path[:depth]].add(tensor)
        has_names = 2 * len(recorded & self._inside.keys()) > len(recorded)
        self._min_correlation = _MIN_CORRELATION_AMONG_NAMED if has_names else _MIN_CORRELATION
        self._is_unfinished = {t: bool(foldable_after(own, t)) for t in own.tensors}
        """Whether a scale or a bias follows, which a module would have applied itself."""

    def pairs(self, settled: Collection[Output]) -> Iterator[tuple[Output, Output, Basis]]:
        equal, close = list[_Offer](), list[_Offer]()
        for ours, theirs in self._by_size():
            for tensor, distances, correlations in zip(theirs, *self._measure(ours, theirs)):
                equal += self._equal_offers(tensor, ours, distances)
                close += self._close_offers(tensor, ours, correlations)
        sound = (offer.own for offer in equal if offer.distance <= _SURELY_EQUAL)
        cleared = upstream(self._own, sound)[0]
        close = [offer for offer in close if offer.own not in cleared]
        taken, placed = set[Output](), set[Output]()
        for offers in (equal, close):
            for _, tensor, recorded, is_named in sorted(offers, key=lambda each: each.distance):
                if tensor not in taken and recorded not in placed:
                    taken.add(tensor)
                    placed.add(recorded)
                    if tensor not in settled:
                        yield tensor, recorded, Basis.MODULE if is_named else Basis.CLOSEST_VALUES

    def _by_size(self) -> Iterator[tuple[list[Output], list[Output]]]:
        groups: dict[int, tuple[list[Output], list[Output]]] = defaultdict(lambda: ([], []))
        for index, side in enumerate((self._own, self._recording)):
            for tensor, array in side.tensors.items():
                is_wanted = tensor in side.modules if index else not side.is_input(tensor)
                if is_wanted and array.size and is_numeric(array):
                    groups[array.size][index].append(tensor)
        return (group for group in groups.values() if all(group))

    def _measure(self, ours: Sequence[Output], theirs: Sequence[Output]) -> tuple[Array, Array]:
        """Relative distances and correlations, by recorded and by own tensor."""
        size = self._own.tensors[ours[0]].size
        places = np.random.default_rng(0).integers(size, size=_SAMPLES)
        places = places if size > _SAMPLES else np.arange(size)
        own = _samples([self._own.tensors[tensor] for tensor in ours], places)
        recorded = _samples([self._recording.tensors[tensor] for tensor in theirs], places)
        powers = np.square(recorded).sum(1)[:, None]
        squares = (powers + np.square(own).sum(1) - 2 * recorded @ own.T).clip(0)
        distances = np.sqrt(squares / np.maximum(powers, np.finfo(np.float64).tiny))
        return distances, _standardized(recorded) @ _standardized(own).T

    def _equal_offers(
        self, recorded: Output, ours: Sequence[Output], distances: Array
    ) -> list[_Offer]:
        array, offers = self._recording.tensors[recorded], list[_Offer]()
        is_telling = array.size >= _MIN_VALUES and array.min() != array.max()
        # Below a millionth, the way that distances are computed here has no digits left.
        bound = min(self._limit, max(1.01 * float(distances.min()), 1e-6))
        for index in np.flatnonzero(distances <= bound).tolist():
            tensor = ours[index]
            is_named = any(tensor in self._of(call) for call in self._recording.modules[recorded])
            if is_named or is_telling:
                offers.append(_Offer(bound, tensor, recorded, is_named))
        offers.sort(key=lambda o: (self._own.tensors[o.own].shape != array.shape, not o.is_named))
        return offers[:_MAX_OFFERS]

    def _close_offers(
        self, recorded: Output, ours: Sequence[Output], correlations: Array
    ) -> list[_Offer]:
        shape = self._recording.tensors[recorded].shape
        call = next((each for each in self._recording.modules[recorded] if self._of(each)), None)
        offers = []
        for tensor, correlation in zip(ours, correlations.tolist()):
            if call:
                fits = tensor in self._of(call) and self._leaves(tensor, _parts(call.path))
            else:
                fits = correlation >= self._min_correlation and not self._is_unfinished[tensor]
            if fits and (call or self._own.tensors[tensor].shape == shape):
                offers.append(_Offer(1 - correlation, tensor, recorded, call is not None))
        return sorted(offers, key=lambda each: each.distance)[:_MAX_OFFERS]

    def _of(self, call: ModuleCall) -> Collection[Output]:
        return self._inside.get(_parts(call.path), ())

    def _leaves(self, tensor: Output, module: _Parts) -> bool:
        users = self._own.layer(tensor).consumers(tensor.port)
        outside = (self._paths[user.position][: len(module)] != module for user, _ in users)
        return tensor in self._own.outputs or any(outside)


def _parts(dotted: str) -> _Parts:
    return tuple(filter(None, dotted.split(".")))


def _aligned(paths: Sequence[_Parts], recorded: Collection[_Parts]) -> list[_Parts]:
    """As the recording spells them. Either side may have had a wrapper around the model."""
    known = {path[:depth] for path in recorded for depth in range(1, len(path) + 1)}
    prefixes = sorted({(), *(path for path in known if len(path) <= _MAX_WRAPPERS)}, key=len)
    prefixes = [each for each in prefixes if not any(part.isdecimal() for part in each)]
    distinct = set(paths)

    def matches(option: tuple[int, _Parts]) -> int:
        return len({(*option[1], *path[option[0] :]) for path in distinct} & known)

    dropped, prefix = max(product(range(_MAX_WRAPPERS + 1), prefixes), key=matches)

    def respelt(path: _Parts) -> _Parts:
        # TorchScript's exporter calls the second use of `relu` "relu_1".
        result = prefix
        for part in path[dropped:]:
            result = (*result, part if (*result, part) in known else _LATER_CALL.sub("", part))
        return result

    spellings = {path: respelt(path) if len(path) >= dropped else () for path in distinct}
    return [spellings[path] for path in paths]


def _samples(arrays: Sequence[Array], places: Array) -> Array:
    rows = np.array([array.flat[places] for array in arrays], np.float64)
    largest = float(np.finfo(np.float32).max)
    return np.nan_to_num(rows).clip(-largest, largest)


def _standardized(rows: Array) -> Array:
    centred = rows - rows.mean(1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(lengths, lengths, 1)
