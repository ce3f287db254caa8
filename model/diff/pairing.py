"""Pairs the layers of two scopes: by name, and the rest by their place in the graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import TypeAlias

from ..core.weights import Weights
from .attributes import normalized
from .units import Unit
from .weights import fingerprint

_Key: TypeAlias = Callable[[Unit], Hashable]


def pair(
    left: Sequence[Unit], right: Sequence[Unit], files: tuple[Weights, Weights]
) -> dict[Unit, Unit]:
    """The partner in `right` of each unit of `left` that has one."""
    pairing = _Pairing(left, right, files)
    # Converters number their layers anew each time, so a name counts first only if it is
    # unique without its numbers, and otherwise after the layers that are alike in every way.
    pairing.by_key(lambda unit: (unit.stem, unit.kind))
    pairing.by_key(pairing.traits)
    pairing.spread(pairing.sure_keys)
    pairing.by_key(lambda unit: (unit.name, unit.kind))
    pairing.by_key(lambda unit: (unit.name, _shapes(unit)))
    # A converter names a layer after its source, with more behind a slash.
    pairing.by_key(lambda unit: (unit.name.partition("/")[0], unit.kind))
    inputs = ([unit for unit in side if not unit.producers] for side in (left, right))
    pairing.match(*inputs, keys=pairing.all_keys)
    pairing.spread(pairing.all_keys)
    pairing.by_key(lambda unit: (unit.kind, _shapes(unit)))
    pairing.by_key(lambda unit: unit.name)
    pairing.spread(pairing.all_keys)
    return pairing.partners


def _shapes(unit: Unit) -> Hashable:
    """The sizes of the first output in any order, as formats differ in their layout."""
    shape = next((output.shape for output in unit.last.lowered.outputs), None)
    return shape and tuple(sorted(dim if isinstance(dim, int) else -1 for dim in shape))


class _Pairing:
    def __init__(
        self, left: Sequence[Unit], right: Sequence[Unit], files: tuple[Weights, Weights]
    ) -> None:
        self.partners: dict[Unit, Unit] = {}
        self.traits = cache(self._traits)
        self._sides = (left, right)
        self._file = {unit: file for side, file in zip(self._sides, files) for unit in side}
        self._taken: set[Unit] = set()
        self._paired: list[Unit] = []
        self.sure_keys: list[_Key] = [
            lambda unit: (self.traits(unit), unit.name, self._surroundings(unit)),
            lambda unit: (self.traits(unit), self._surroundings(unit)),
            lambda unit: (self.traits(unit), unit.name),
            self.traits,
        ]
        self.all_keys: list[_Key] = [
            *self.sure_keys,
            lambda unit: (unit.kind, _shapes(unit)),
            lambda unit: unit.kind,
        ]

    def by_key(self, key: _Key) -> None:
        """Pairs the units whose key no other free unit has."""
        left, right = (self._groups(side, key) for side in self._sides)
        for value, units in left.items():
            if len(units) == 1 == len(right.get(value, ())):
                self._join(units[0], right[value][0])

    def spread(self, keys: Sequence[_Key]) -> None:
        """Pairs the neighbours of pairs, and theirs in turn: the list grows during the loop."""
        for one in self._paired:
            other = self.partners[one]
            for mine, theirs in zip(one.producers, other.producers):
                if mine and theirs:
                    self.match([mine[0]], [theirs[0]], keys=keys)
            self.match(*([unit for unit, _ in each.consumers] for each in (one, other)), keys=keys)

    def match(self, left: Sequence[Unit], right: Sequence[Unit], *, keys: Sequence[_Key]) -> None:
        """Pairs units with equal keys, the earlier keys first."""
        if self._taken.issuperset(left) or self._taken.issuperset(right):
            return
        for key in keys:
            candidates = self._groups(right, key)
            for value, units in self._groups(left, key).items():
                for one, other in zip(units, candidates.get(value, ())):
                    self._join(one, other)

    def _traits(self, unit: Unit) -> Hashable:
        attributes = frozenset((k, normalized(v)) for k, v in unit.layer.source.attributes.items())
        weights = tuple(fingerprint(each.op, self._file[unit]) for each in unit.weights)
        return unit.kind, _shapes(unit), attributes, weights

    def _surroundings(self, unit: Unit) -> Hashable:
        """What tells twin branches apart: the very producers, and what the consumers are like."""
        fed = tuple(
            (self.partners.get(source[0], source[0]), source[1])
            for source in unit.producers
            if source and source[0] in self._taken
        )
        return fed, frozenset((self.traits(user), port) for user, port in unit.consumers)

    def _groups(self, units: Iterable[Unit], key: _Key) -> dict[Hashable, list[Unit]]:
        groups: dict[Hashable, list[Unit]] = {}
        for unit in dict.fromkeys(units):
            if unit not in self._taken:
                groups.setdefault(key(unit), []).append(unit)
        return groups

    def _join(self, one: Unit, other: Unit) -> None:
        self.partners[one] = other
        self._taken |= {one, other}
        self._paired.append(one)
