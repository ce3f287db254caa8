"""Short ways to write the edits that hypotheses propose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ....model.core.dtypes import Array
from ....model.core.graph import Layer
from ....model.edit.edits import (
    Apply,
    Edit,
    Feed,
    RemoveAttribute,
    Replace,
    SetAttribute,
    SetBlob,
    Term,
)
from ....model.edit.rewiring import source_of

Step: TypeAlias = tuple[str, Sequence[ArrayLike]]
"""An op, and the constants that it takes after its data."""


def step(op: str, *constants: ArrayLike) -> Step:
    return op, constants


def set_attributes(layer: Layer, values: Mapping[str, str | None]) -> list[Edit]:
    """None removes an attribute."""
    return [
        RemoveAttribute(layer, name) if value is None else SetAttribute(layer, name, value)
        for name, value in values.items()
    ]


def set_constant(layer: Layer, slot: int | str, contents: Array) -> Edit:
    """`slot` is an input's index, or a blob's name."""
    return SetBlob(layer, slot, contents) if isinstance(slot, str) else Feed(layer, slot, contents)


def insert_before(uses: Sequence[tuple[Layer, int]], *steps: Step) -> list[Edit]:
    """`uses` are inputs that take one tensor, and share what is put before them."""
    term = _applied(source_of(*uses[0]), steps)
    return [Feed(layer, index, term) for layer, index in uses]


def replace_by(layer: Layer, *steps: Step) -> Edit:
    term = _applied(source_of(layer, 0), steps)
    assert isinstance(term, Apply)
    return Replace(layer, term)


def _applied(term: Term, steps: Sequence[Step]) -> Term:
    for op, constants in steps:
        attributes = {"special_zero": False} if op == "Reshape" else {}
        term = Apply(op, [term, *map(np.asarray, constants)], attributes)
    return term
