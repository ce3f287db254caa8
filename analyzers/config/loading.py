"""Finds the settings of a model in `irlens.toml` or `pyproject.toml`."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ...model.formats.loading import read_text
from ...model.problems import IrlensError
from ...runtime.options import RunOptions
from .patterns import matches_path
from .settings import Settings

OWN_FILE = "irlens.toml"
SHARED_FILE = "pyproject.toml"
FILE_NAMES = (OWN_FILE, SHARED_FILE)


class SettingsError(IrlensError):
    """A settings file that cannot be used. `Config()` holds the defaults."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path}: {problem}")
        self.path = path


@dataclass(frozen=True)
class Config:
    """Everything that is set for one model."""

    settings: Settings = field(default_factory=Settings)
    options: RunOptions = field(default_factory=RunOptions)
    given: frozenset[str] = frozenset()
    """The fields that the user has set, if only to their defaults."""

    def overridden(
        self, values: Mapping[str, Any], folder: str | Path = "", prefix: str = ""
    ) -> Config:
        """The settings with flags, or an editor's arguments, laid over them.

        `values` has the keys of a settings file, perhaps with `_` for `-`. None, or an empty list
        or table, is not a value. Paths start at `folder`. Errors put `prefix` before the key.
        """
        table = {k.replace("_", "-"): v for k, v in values.items() if v not in (None, (), [], {})}
        if not table:
            return self
        # The validator takes longer to import than a small model takes to check.
        from .schema import read_table

        # Whoever asks for rules by a flag wants to see them, whatever the file ignores.
        settings = replace(self.settings, ignore=()) if "select" in table else self.settings
        return replace(self, settings=settings).merged(read_table(table, prefix=prefix), folder)

    def merged(self, values: Mapping[str, Any], folder: str | Path) -> Config:
        """`values` have been checked, and are keyed by field. Ignored rules add up."""
        settings, changes = self.settings, dict(values)
        changes["ignore"] = (*settings.ignore, *values.get("ignore", ()))
        changes["per_layer_ignores"] = dict(settings.per_layer_ignores) | {
            layer: (*settings.per_layer_ignores.get(layer, ()), *rules)
            for layer, rules in values.get("per_layer_ignores", {}).items()
        }
        if "files" in values:
            changes["folder"] = str(folder)
        for name in values.keys() & {"source", "prompt_file", "tokenizer"}:
            changes[name] = str(Path(folder, values[name]))
        # Inputs take the place of earlier ones, also of those that were given in another way.
        has_inputs = values.keys() & {"files", "prompts", "prompt_file"}
        options = self.options.without_inputs() if has_inputs else self.options
        settings = replace(settings, **{k: changes.pop(k) for k in vars(settings) if k in changes})
        return Config(settings, replace(options, **changes), self.given.union(values))


class SettingsFile(NamedTuple):
    path: Path
    text: str
    table: Mapping[str, Any]
    """The whole of `irlens.toml`, or `[tool.irlens]`; not validated."""


def find_config(model_path: Path | None) -> Config:
    """The settings of the model, from the nearest file above it. Raises `SettingsError`."""
    file = model_path and find_settings_file(model_path)
    if not (model_path and file):
        return Config()
    from .schema import read_tables

    try:
        tables = read_tables(file.table)
    except IrlensError as error:
        raise SettingsError(file.path, str(error)) from None
    config, folder = Config(), file.path.parent
    for pattern, values in tables:
        if matches_path(pattern, full_path(model_path).relative_to(folder)):
            config = config.merged(values, folder)
    return config


def find_settings_file(model_path: Path) -> SettingsFile | None:
    paths = (folder / name for folder in full_path(model_path).parents for name in FILE_NAMES)
    # Unlike `Path.is_file`, this does not fail in a folder that may not be listed.
    files = (_read(path) for path in paths if os.path.isfile(path))  # noqa: PTH113
    return next(filter(None, files), None)


def full_path(path: Path) -> Path:
    """Links are not followed: a linked model has the settings of the place where it is seen."""
    return Path(os.path.normpath(path.absolute()))


def _read(path: Path) -> SettingsFile | None:
    try:
        text = read_text(path)[0]
    except IrlensError as error:
        reason = getattr(error.__context__, "strerror", "expected a text file in UTF-8")
        raise SettingsError(path, reason) from None
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        if path.name == SHARED_FILE and "tool.irlens" not in text:
            return None
        raise SettingsError(path, f"this is not valid TOML: {error}") from None
    if path.name == SHARED_FILE:
        tools = table.get("tool")
        table = tools.get("irlens") if isinstance(tools, dict) else None
    return None if table is None else SettingsFile(path, text, table)
