"""Finds the settings of a model in `irlens.toml` or `pyproject.toml`."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...model.formats import read_text
from ...model.problems import IrlensError
from ...runtime.inputs.prepare import InputOptions
from ..engine.context import Settings
from .patterns import matches_path

if TYPE_CHECKING:
    from ...runtime.backends.simulator import Precision

OWN_FILE = "irlens.toml"
SHARED_FILE = "pyproject.toml"
FILE_NAMES = (OWN_FILE, SHARED_FILE)

_SETTINGS = ("select", "ignore", "batch", "device", "release", "per_layer_ignores")
_INPUT_FIELDS = {"input": "files", "shape": "shapes"} | {
    name: name for name in ("seed", "mean", "scale", "color_order")
}


class SettingsError(IrlensError):
    """A settings file that cannot be used. `Config()` holds the defaults."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path}: {problem}")
        self.path = path


@dataclass(frozen=True)
class Config:
    """Everything that is set for one model."""

    settings: Settings = field(default_factory=Settings)
    inputs: InputOptions = field(default_factory=InputOptions)
    precision: Precision = "declared"
    source: Path | None = None
    """The model that this one was converted from, and is compared with."""
    tolerance: float | None = None
    """The error that an output may have. None leaves it to the number formats."""

    def overridden(self, folder: str | Path = "", **given: Any) -> Config:
        """The settings with flags laid over them.

        The keywords are the file's keys with `_` for `-`. None, or an empty list or table, stands
        for a flag that was not given. `folder` is what `input` and `source` are relative to.
        """
        given = {key: value for key, value in given.items() if value not in (None, (), [], {})}
        # Whoever asks for rules by a flag wants to see them, whatever the file ignores.
        settings = replace(self.settings, ignore=()) if "select" in given else self.settings
        return replace(self, settings=settings)._with_table(folder, given)

    def _with_table(self, folder: str | Path, given: dict[str, Any]) -> Config:
        settings, inputs = self.settings, self.inputs
        given["ignore"] = (*settings.ignore, *given.get("ignore", ()))
        given["per_layer_ignores"] = dict(settings.per_layer_ignores) | {
            layer: (*settings.per_layer_ignores.get(layer, ()), *rules)
            for layer, rules in given.get("per_layer_ignores", {}).items()
        }
        if "input" in given:
            inputs = replace(inputs, folder=str(folder))
        settings = replace(settings, **{key: given.pop(key) for key in _SETTINGS if key in given})
        changes = {name: given.pop(key) for key, name in _INPUT_FIELDS.items() if key in given}
        if "source" in given:
            given["source"] = Path(folder, given["source"])
        return replace(self, settings=settings, inputs=replace(inputs, **changes), **given)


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
            config = config._with_table(folder, values)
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
