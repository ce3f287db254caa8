"""Walks the pairs of layers and collects what differs in each."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from ..core.dims import format_shape
from ..core.dtypes import is_float
from ..core.graph import Layer, View
from ..core.model import Model
from ..core.tensor import TensorInfo
from ..ops.data.boundary import Constant
from ..problems import IrlensError
from .attributes import changed_attributes, changed_work, computes_alike
from .constants import Stored
from .pairing import pair
from .units import Unit, read_units
from .weights import WeightChange, align, fit, head, is_readable, measure

Kind: TypeAlias = Literal["removed", "added", "name", "type", "attribute", "edge", "shape", "value"]
_Found: TypeAlias = tuple[Kind, str, str | None, str | None]
"""A `Change` without its layer: the kind, the subject, and the values in A and in B."""
_MAX_LISTED = 8


class Change(NamedTuple):
    kind: Kind
    layer: str
    type: str
    subject: str
    """What of the layer differs, such as an attribute's name."""
    a: str | None
    b: str | None


@dataclass
class Difference:
    changes: list[Change] = field(default_factory=list)
    weights: list[WeightChange] = field(default_factory=list)
    retyped: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many constants are stored in another element type, by the two types."""
    paired: int = 0
    followers: int = 0
    """The layers whose outputs differ only as their inputs do."""
    compared_tensors: int = 0
    compared_elements: int = 0
    unreadable: list[int] = field(default_factory=lambda: [0, 0])
    """For each model, the constants that could not be compared because it lacks their data."""

    @property
    def is_same(self) -> bool:
        is_even = self.unreadable[0] == self.unreadable[1]
        return is_even and not (self.changes or self.weights or self.retyped or self.followers)

    @property
    def largest(self) -> float:
        return max((change.distance.largest for change in self.weights), default=0.0)

    @property
    def mean(self) -> float:
        return sum(change.distance.total for change in self.weights) / (self.compared_elements or 1)


def diff_models(a: Model, b: Model) -> Difference:
    """Raises `IrlensError` if either could be read only in part."""
    for model in (a, b):
        try:
            model.document.ensure_intact("compare")
        except IrlensError as error:
            raise IrlensError(f"{model.path}: {error}") from None
    comparison = _Comparison(a, b)
    comparison.scopes(a.top, b.top)
    comparison.result.weights.sort(key=lambda w: (-w.distance.not_finite, -w.distance.largest))
    return comparison.result


class _Comparison:
    def __init__(self, a: Model, b: Model) -> None:
        self.result = Difference()
        self._models, self._files = (a, b), (a.weights, b.weights)
        self._is_same_format = type(a.document.dialect) is type(b.document.dialect)
        self._is_same_version = a.document.description == b.document.description
        self._measure = cache(lambda *both: measure(both, self._files))

    def scopes(self, a: View, b: View) -> None:
        left, right = (read_units(v, in_core_terms=not self._is_same_format) for v in (a, b))
        partners = pair(left, right, self._files)
        taken = set(partners.values())
        self.result.paired += len(partners)
        for unit in left:
            if other := partners.get(unit):
                found = [*self._definitions(unit, other), *_edges(unit, other, partners, taken)]
                found += self._constants(unit, other)
                found += self._shapes(unit, other, found)
                self._add(unit, *found)
                self._bodies(unit.layer, other.layer)
            else:
                self._add(unit, ("removed", _place(unit), None, None))
        for unit in right:
            if unit not in taken:
                self._add(unit, ("added", _place(unit), None, None))

    def _add(self, unit: Unit, *found: _Found) -> None:
        name, kind = unit.layer.name, unit.layer.source.type
        self.result.changes += [Change(each[0], name, kind, *each[1:]) for each in found]

    def _bodies(self, one: Layer, other: Layer) -> None:
        for (name, body), (its, partner) in zip(*(x.lowered.bodies.items() for x in (one, other))):
            self.scopes(View(body, one, name), View(partner, other, its))

    def _definitions(self, unit: Unit, partner: Unit) -> Iterator[_Found]:
        """The differences in name, type and attributes."""
        one, other = unit.layer, partner.layer
        yield from self._names(unit, partner)
        if unit.kind != partner.kind and not computes_alike(one, other):
            yield "type", "type", one.source.type, other.source.type
            return
        if self._is_same_format:
            versions = one.source.version, other.source.version
            if all(versions) and versions[0] != versions[1] and _classes(one) != _classes(other):
                yield "type", "version", *versions
            changed = changed_attributes(one, other, is_same_version=self._is_same_version)
        else:
            changed = changed_work(unit, partner)
        for name, (mine, theirs) in changed.items():
            yield "attribute", name, mine, theirs

    def _names(self, unit: Unit, partner: Unit) -> Iterator[_Found]:
        """Programs know inputs and outputs by their tensors' names, so those must be exact."""
        shorter, longer = sorted((unit.stem, partner.stem), key=len)
        is_derived = not self._is_same_format and longer.startswith(f"{shorter}/")
        is_renamed = shorter != longer and not is_derived
        if is_renamed:
            yield "name", "name", unit.layer.name, partner.layer.name
        ports = {0} if unit.kind == "parameter" else {*unit.outputs} & {*partner.outputs}
        for port in sorted(ports) if unit.layer.view.owner is None else ():
            mine, theirs = (
                [name.removesuffix(":0") for name in model.tensor_names(each.last, port)]
                for model, each in zip(self._models, (unit, partner))
            )
            is_told = is_renamed and (mine, theirs) == ([unit.name], [partner.name])
            if mine and theirs and {*mine}.isdisjoint(theirs) and not is_told:
                yield "name", "tensor name", mine[0], theirs[0]

    def _shapes(self, unit: Unit, partner: Unit, found: list[_Found]) -> list[_Found]:
        one, other = unit.last.lowered, partner.last.lowered
        if bool(one.problem) != bool(other.problem):
            mine, theirs = (each.problem and each.problem.message for each in (one, other))
            return [("shape", "fault", mine, theirs)]
        # Later versions of an op add outputs, such as MaxPool's indices.
        count = None if self._is_same_version else min(len(one.outputs), len(other.outputs))
        mine, theirs = (", ".join(map(str, each.outputs[:count])) for each in (one, other))
        is_fed_alike = _arriving(unit) == _arriving(partner)
        if mine == theirs:
            stale = _stale(unit.layer), _stale(partner.layer)
            is_new = is_fed_alike and stale[0] != stale[1]
            return [("shape", "wrongly declared dims", *stale)] if is_new else []
        causes = {kind for kind, *_ in found} - {"name"}
        if not (is_fed_alike or (causes and self._is_same_format)):
            self.result.followers += not causes
            return []
        is_told = unit.kind == "parameter" and "attribute" in causes
        return [] if is_told else [("shape", "output", mine, theirs)]

    def _constants(self, unit: Unit, partner: Unit) -> Iterator[_Found]:
        if unit.layer.lowered.problem or partner.layer.lowered.problem:
            return
        for one, other in align(self._weights(unit), self._weights(partner)):
            role = next(each.role for each in (one, other) if each)
            if one and other and one.op is None and other.op is None:
                continue
            if not (one and other and one.op and other.op and fit(one, other)):
                yield "value", role, _describe(one, other), _describe(other, one)
                continue
            is_moved = role != other.role and role.startswith("input") and self._is_same_version
            if is_moved and other.role.startswith("input"):
                yield "edge", "constant at", role, other.role
            yield from self._values(unit.layer, (one, other), (one.op, other.op))

    def _weights(self, unit: Unit) -> list[Stored]:
        """One format's axes and targets are another's attributes, and are compared as such."""
        if self._is_same_format:
            return unit.weights
        return [
            each for each in unit.weights if not (_is_setting(each.op) or unit.kind == "reshape")
        ]

    def _values(
        self, layer: Layer, both: tuple[Stored, Stored], ops: tuple[Constant, Constant]
    ) -> Iterator[_Found]:
        result, readable = self.result, [*map(is_readable, ops, self._files)]
        role, dtypes = both[0].role, (ops[0].element_type, ops[1].element_type)
        is_setting = any(map(_is_setting, ops))
        if dtypes[0] != dtypes[1] and not is_setting:
            result.retyped[dtypes] += 1
        if not all(readable):
            result.unreadable = [n + (not is_ok) for n, is_ok in zip(result.unreadable, readable)]
            return
        distance = self._measure(*both)
        if is_setting:
            if distance.changed:
                heads = [head(op, file, _MAX_LISTED) for op, file in zip(ops, self._files)]
                mine, theirs = (None if h is None else str(h.tolist()) for h in heads)
                yield "value", role, mine, theirs
            return
        result.compared_tensors += 1
        result.compared_elements += distance.elements
        if distance.changed:
            change = WeightChange(layer.name, layer.source.type, role, dtypes, distance)
            result.weights.append(change)


def _edges(
    unit: Unit, other: Unit, partners: dict[Unit, Unit], taken: set[Unit]
) -> Iterator[_Found]:
    """An edge to or from a layer that only one model has is part of that layer's change."""
    if len(unit.producers) != len(other.producers):
        lists = [", ".join(map(_source, each.producers)) for each in (unit, other)]
        yield "edge", "inputs", lists[0], lists[1]
        return
    for mine, theirs in zip(unit.producers, other.producers):
        is_detour = mine and theirs and (mine[0] not in partners or theirs[0] not in taken)
        expected = mine and (partners.get(mine[0]), mine[1])
        if expected != theirs and not is_detour:
            yield "edge", "fed by", _source(mine), _source(theirs)
    if sorted(unit.outputs) != sorted(other.outputs):
        ports = [",".join(map(str, sorted(each.outputs))) or None for each in (unit, other)]
        yield "edge", "ports that are outputs", ports[0], ports[1]


def _source(source: tuple[Unit, int] | None) -> str:
    if source is None:
        return "nothing"
    unit, port = source
    return f"'{unit.layer.name}':{port}" if port else f"'{unit.layer.name}'"


def _place(unit: Unit) -> str:
    return f"after {_source(unit.producers[0])}" if any(unit.producers[:1]) else ""


def _arriving(unit: Unit) -> list[str]:
    """The types and shapes of the inputs that are no constants."""
    return [str(source.last.lowered.outputs[port]) for source, port in filter(None, unit.producers)]


def _classes(layer: Layer) -> object:
    return [type(node.op) for node in layer.lowered.nodes] or layer.source.version


def _stale(layer: Layer) -> str | None:
    source, lowered = layer.source, layer.lowered
    ports = [source.inputs[at] for at in lowered.stale_inputs]
    ports += [source.outputs[at] for at in lowered.stale_outputs]
    return ", ".join(format_shape(port.declared.shape) for port in ports) or None


def _is_setting(op: Constant | None) -> bool:
    """Whether the constant holds something like axes or a target, and no learned numbers."""
    return bool(op and not is_float(op.element_type) and math.prod(op.shape) <= _MAX_LISTED)


def _describe(stored: Stored | None, other: Stored | None) -> str | None:
    """As it is stored, unless only the way in which it is used differs."""
    if stored is None or stored.op is None:
        return stored and "faulty"
    is_stored_alike = other and other.op and other.op.shape == stored.op.shape
    shape = stored.shape if is_stored_alike else stored.op.shape
    return str(TensorInfo(stored.op.element_type, shape))
