"""Adds a suppression to the text of the settings file, keeping its comments and its layout."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...model.formats.loading import read_text
from ...model.problems import IrlensError
from ...model.text import Text
from .loading import OWN_FILE, SHARED_FILE, find_config, find_settings_file, full_path

_BARE_LINE_FEED = re.compile(r"(?<!\r)\n")


def with_suppression(model_path: Path, rule: str, layer: str | None = None) -> tuple[Path, Text]:
    """The settings file, and its text with a rule off for a model, or for its layers of one name.

    Nothing is written. Without a settings file, the path is that of a new one beside the model.
    Raises `SettingsError` if the file is invalid.
    """
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    find_config(model_path)
    model_path = full_path(model_path)
    file = find_settings_file(model_path)
    path = file.path if file else model_path.with_name(OWN_FILE)
    old, encoding = read_text(path) if file else ("", "utf-8")
    keys = ["tool", "irlens"] if path.name == SHARED_FILE else []
    keys += ["models", model_path.relative_to(path.parent).as_posix()]
    keys += ["ignore"] if layer is None else ["per-layer-ignores", layer]

    wanted = tomllib.loads(old)
    _add(wanted, keys, rule, dict)
    if wanted == tomllib.loads(old):
        return path, Text(old, encoding)

    def appended() -> str:
        """At the end, since tomlkit would put it between the next table and the comment on that."""
        _add(table := {}, keys, rule, dict)
        gap = "\n" if old.endswith("\n") else "\n\n"
        return (old + gap if old else "") + tomlkit.dumps(table)

    def in_place() -> str:
        """With inline tables, since a header among dotted keys would capture the keys after it."""
        _add(document := tomlkit.parse(old), keys, rule, tomlkit.inline_table)
        return document.as_string()

    is_crlf = "\r\n" in old and not _BARE_LINE_FEED.search(old)
    for write in (appended, in_place):
        with suppress(tomllib.TOMLDecodeError, TOMLKitError):
            if tomllib.loads(new := write()) == wanted:
                return path, Text(_BARE_LINE_FEED.sub("\r\n", new) if is_crlf else new, encoding)
    entry = f"{tomlkit.key(keys).as_string()} = {tomlkit.item([rule]).as_string()}"
    raise IrlensError(f"cannot edit {path}; add {entry} by hand")


def _add(table: Any, keys: list[str], rule: str, new_table: Callable[[], Any]) -> None:
    """Puts the rule into the list at `keys`, and makes the tables that are missing."""
    key, *rest = keys
    if rest and key in table:
        _add(table[key], rest, rule, new_table)
    elif rest:
        _add(inner := new_table(), rest, rule, new_table)
        table[key] = inner
    elif key not in table:
        table[key] = [rule]
    elif rule not in table[key]:
        table[key].append(rule)
