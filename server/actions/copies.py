"""The one new file in which the fixes of a model add up, where the editor cannot take them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ...model.core.model import Model
from ...model.files.destinations import free_name
from ...model.files.saving import save_copy, save_in_place
from ...model.formats.loading import load
from ..conditions import stamp_of


class FixedCopy(NamedTuple):
    path: Path
    stamp: object
    """A copy that something else has written to is no longer ours to replace."""
    origin: object
    """Tells whether the model is still the one that the copy was made of."""


def model_to_fix(copies: dict[Path, FixedCopy], model: Model) -> Model:
    """The copy that has the model's earlier fixes, if there is one."""
    copy = _own_copy(copies, model)
    return load(copy.path) if copy and copy.path != model.path else model


def store(copies: dict[Path, FixedCopy], opened: Model, before: Model, after: Model) -> Path:
    """`before` is what `model_to_fix` gave for the `opened` model."""
    assert opened.path is not None
    if (copy := _own_copy(copies, opened)) and copy.path == before.path:
        save_in_place(before, after)
        path = copy.path
    else:
        save_copy(after, path := free_name(opened.path, "fixed"))
        copies[opened.path] = FixedCopy(path, None, _identity(opened))
    copies[path] = FixedCopy(path, None, None)
    copies |= {
        key: each._replace(stamp=stamp_of(path))
        for key, each in copies.items()
        if each.path == path
    }
    return path


def _own_copy(copies: dict[Path, FixedCopy], model: Model) -> FixedCopy | None:
    copy = copies.get(model.path) if model.path else None
    if copy is None or copy.stamp != stamp_of(copy.path):
        return None
    if copy.path == model.path:
        # Unsaved edits to a text are not the file's.
        return copy if model.document.contents is not None else None
    return copy if copy.origin == _identity(model) else None


def _identity(model: Model) -> int:
    return hash(model.document.content)
