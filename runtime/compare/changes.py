"""Fixes as plain data, so that the worker can try them and the editor can apply them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.edit import edits
from ...model.edit.edits import Apply, Edit, Term
from ...model.edit.resizing import with_refreshing
from ...model.edit.rewiring import source_of
from ...model.problems import IrlensError
from .messages import Change, Numbers

Step: TypeAlias = tuple[str, Sequence[Numbers]]


def step(op: str, *constants: ArrayLike) -> Step:
    return op, [_packed(np.asarray(constant)) for constant in constants]


def set_attributes(layer: Layer, values: Mapping[str, str | None]) -> Change:
    """None removes an attribute."""
    return Change("attributes", layer.key, attributes=values)


def set_constant(layer: Layer, slot: int | str, contents: Array) -> Change:
    return Change("constant", layer.key, slot, contents=_packed(contents))


def insert_before(layer: Layer, index: int, *steps: Step) -> Change:
    return Change("before", layer.key, index, steps=steps)


def replace_by(layer: Layer, *steps: Step) -> Change:
    return Change("replace", layer.key, steps=steps)


def bypass(layer: Layer) -> Change:
    return Change("bypass", layer.key)


def edits_for(model: Model, changes: Sequence[Change]) -> list[Edit]:
    """The changes, and the declared dims that they would leave stale."""
    return with_refreshing(model, list(_edits(model, changes)), model.top.layers())


def changed_model(model: Model, changes: Sequence[Change]) -> Model:
    """Raises `IrlensError` if the format cannot take the changes."""
    return model.edited(list(_edits(model, changes)))


def _edits(model: Model, changes: Sequence[Change]) -> Iterator[Edit]:
    terms: dict[object, Term] = {}
    for change in changes:
        layer, slot = model.find(change.key), change.slot
        if layer is None:
            raise IrlensError("the model has changed since it was compared; compare it again")
        if change.kind == "bypass":
            yield edits.Bypass(layer)
        elif change.contents:
            array = _unpacked(change.contents)
            is_blob = isinstance(slot, str)
            yield edits.SetBlob(layer, slot, array) if is_blob else edits.Feed(layer, slot, array)
        elif change.steps:
            source = source_of(layer, int(slot))
            # Layers that take one tensor share what is put before them.
            term = terms.setdefault((source, repr(change.steps)), _applied(source, change.steps))
            assert isinstance(term, Apply)
            is_whole = change.kind == "replace"
            yield edits.Replace(layer, term) if is_whole else edits.Feed(layer, int(slot), term)
        for name, value in change.attributes.items():
            if value is None:
                yield edits.RemoveAttribute(layer, name)
            else:
                yield edits.SetAttribute(layer, name, value)


def _applied(term: Term, steps: Sequence[Step]) -> Term:
    for op, constants in steps:
        attributes = {"special_zero": False} if op == "Reshape" else {}
        term = Apply(op, [term, *map(_unpacked, constants)], attributes)
    return term


def _packed(array: Array) -> Numbers:
    return Numbers(array.shape, array.dtype.name, array.tobytes())


def _unpacked(numbers: Numbers) -> Array:
    return np.frombuffer(numbers.data, numbers.dtype).reshape(numbers.shape)
