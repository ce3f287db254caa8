"""Checks the tables of a settings file, and the same keys given as flags or by an editor."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

from ...model.problems import IrlensError
from ...runtime.backends.registry import find_backend
from ...runtime.formatting import quote
from ...runtime.option_reader import option_fields, suggest
from ...runtime.options import RunOptions
from ..engine.rule import find_rules
from .settings import Settings

KEYS = {**option_fields(Settings), **option_fields(RunOptions)}


def read_tables(file: object) -> list[tuple[str, dict[str, Any]]]:
    """Each pattern of paths with its values by field name, the most general first."""
    if not isinstance(file, dict):
        raise IrlensError(f"expected a table of settings, found {quote(file)}")
    models = file.get("models", {})
    if not isinstance(models, dict) or not all(isinstance(t, dict) for t in models.values()):
        raise IrlensError(
            f'models: expected a table for each path, as [models."*.xml"], found {quote(models)}'
        )
    general = {key: value for key, value in file.items() if key != "models"}
    return [
        ("*", read_table(general)),
        *((pattern, read_table(table, pattern)) for pattern, table in models.items()),
    ]


def read_table(
    table: Mapping[str, Any], pattern: str | None = None, prefix: str = ""
) -> dict[str, Any]:
    """The values by field name. A message names a key with `prefix` before it."""
    place = "" if pattern is None else f" in [models.{quote(pattern)}]"
    values = {}
    for key, given in table.items():
        if key not in KEYS:
            advice = _advise(key, given, pattern)
            raise IrlensError(f"there is no setting called {quote(key)}{place}{advice}")
        try:
            value = values[KEYS[key].name] = KEYS[key].read(given)
            _ensure_names_exist(key, value)
        except IrlensError as error:
            raise IrlensError(f"{prefix}{key}{place}: {error}") from None
    return values


def _ensure_names_exist(key: str, value: Any) -> None:
    if key == "backend":
        find_backend(value)
    elif key in ("select", "ignore", "per-layer-ignores"):
        for name in chain(*value.values()) if isinstance(value, dict) else value:
            find_rules(name)


def _advise(name: str, value: object, pattern: str | None) -> str:
    if pattern is None and name in ("tool", "irlens"):
        return "; settings go at the top of irlens.toml, or under [tool.irlens] in pyproject.toml"
    names = [*KEYS, "models"] if pattern is None else list(KEYS)
    if advice := suggest(name, names):
        return advice
    if pattern is not None and isinstance(value, dict):
        return f"; a path needs quotes, as in [models.{quote(f'{pattern}.{name}')}]"
    return f"; expected one of {', '.join(names)}"
