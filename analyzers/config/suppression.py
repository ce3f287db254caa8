"""Writes a suppression into the settings file, leaving the rest of its text as it is.

TOML has many spellings of one table. So the places where the text could go are tried in turn,
and the first is taken after which the file means what it did, plus the suppression.
"""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...model.problems import IrlensError
from ...model.text import TextEdit, apply_edits
from .loading import OWN_FILE, SHARED_FILE, find_config, find_settings_file, full_path

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_LIST_END = re.compile(r"\]")
_HEADER = re.compile(r"^[ \t]*\[.*\n|\A", re.MULTILINE)
_INLINE_TABLE = re.compile(r"\{ ?")


class SettingsEdit(NamedTuple):
    path: Path
    text: str | None
    """What `edit` refers to, without a BOM. None if the file has to be created first."""
    edit: TextEdit


def suppression_edit(model_path: Path, rule: str, layer: str | None = None) -> SettingsEdit:
    """Turns a rule off for one model, or for its layers of one name. Nothing is written.

    Without a settings file, the edit is for a new one beside the model. Raises `SettingsError`
    if the file has a fault.
    """
    find_config(model_path)
    model_path = full_path(model_path)
    file = find_settings_file(model_path)
    path, text = (file.path, file.text) if file else (model_path.with_name(OWN_FILE), "")
    keys = ["tool", "irlens"] if path.name == SHARED_FILE else []
    keys += ["models", model_path.relative_to(path.parent).as_posix()]
    keys += ["ignore"] if layer is None else ["per-layer-ignores", layer]

    table = wanted = tomllib.loads(text)
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    has_list, rules = keys[-1] in table, table.setdefault(keys[-1], [])
    if rule in rules:
        return SettingsEdit(path, text, TextEdit(0, 0, ""))
    rules.append(rule)
    newline = "\r\n" if "\r\n" in text else "\n"
    for offset, addition in (_list_items if has_list else _entries)(text, keys, _string(rule)):
        edit = TextEdit(offset, offset, addition.replace("\n", newline))
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(apply_edits(text, [edit])) == wanted:
                return SettingsEdit(path, text if file else None, edit)
    raise IrlensError(f"cannot edit {path}; add {_dotted(keys)} = [{_string(rule)}] by hand")


def _list_items(text: str, keys: list[str], rule: str) -> Iterator[tuple[int, str]]:
    """Each offset and text that may add the rule to its list."""
    for match in _nearest_first(_LIST_END, text, keys):
        end = match.start()
        line = text.rfind("\n", 0, end) + 1
        if not text[line:end].strip():
            above = text[text.rfind("\n", 0, line - 1) + 1 : line]
            yield line, f"{above.removesuffix(above.lstrip())}{rule},\n"
        yield from ((end, f", {rule}"), (end, rule))


def _entries(text: str, keys: list[str], rule: str) -> Iterator[tuple[int, str]]:
    """Each offset and text that may add a new list with the rule."""
    ending = "\n" if text and not text.endswith("\n") else ""
    entries = [f"{_dotted(keys[start:])} = [{rule}]" for start in reversed(range(len(keys)))]
    gap = "\n" if text.strip() else ""
    yield len(text), f"{ending}{gap}[{_dotted(keys[:-1])}]\n{entries[0]}\n"
    yield len(text), f"{ending}{entries[0]}\n"
    for match in _nearest_first(_HEADER, text, keys):
        yield from ((match.end(), f"{entry}\n") for entry in entries)
    for match in _nearest_first(_INLINE_TABLE, text, keys):
        yield from ((match.end(), entry + comma) for entry in entries for comma in (", ", ""))


def _nearest_first(pattern: re.Pattern[str], text: str, keys: list[str]) -> list[re.Match[str]]:
    """Each try parses the file, so those near a mention of the keys come first."""
    mention = 0
    for key in keys:
        mention = max(text.find(key, mention), mention)
    return sorted(pattern.finditer(text), key=lambda match: abs(match.end() - mention))


def _dotted(keys: list[str]) -> str:
    return ".".join(key if _BARE_KEY.fullmatch(key) else _string(key) for key in keys)


def _string(text: str) -> str:
    """JSON's escapes are TOML's too; only DEL needs one more."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
