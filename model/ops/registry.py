"""Finds the definition of an op by type and opset."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TypeVar

from ..discovery import import_all
from .base import Op

LATEST_OPSET = 17

_Definition = TypeVar("_Definition", bound=type[Op])
_VERSIONS: dict[str, list[type[Op]]] = {}


def register(name: str, since: int = 1) -> Callable[[_Definition], _Definition]:
    """Makes a class the definition of `name`, from opset `since` until its next version."""

    def decorate(definition: _Definition) -> _Definition:
        assert "name" not in vars(definition), "each version needs a class of its own"
        definition.name, definition.since = name, since
        _VERSIONS.setdefault(name.lower(), []).append(definition)
        return definition

    return decorate


@cache
def all_ops() -> dict[str, list[type[Op]]]:
    """Every op by its lower-case name, with its versions from the oldest on."""
    import_all(__package__)
    return {name: sorted(ops, key=lambda op: op.since) for name, ops in sorted(_VERSIONS.items())}


@lru_cache(maxsize=4096)
def find_op(name: str, opset: int = LATEST_OPSET) -> type[Op] | None:
    """The newest version that is not later than `opset`. Letter case does not matter."""
    versions = all_ops().get(name.lower(), [])
    return next((op for op in reversed(versions) if op.since <= opset), None)


def opset_of(version: str | None) -> int | None:
    """The number in a version such as "opset13"."""
    match = re.fullmatch(r"opset([1-9][0-9]{0,2})", version or "")
    return int(match[1]) if match else None
