"""The keys of a settings file, and what each may hold."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin

from ...model.problems import IrlensError
from ...runtime.backends.simulator import Precision
from ...runtime.inputs.images import ColorOrder
from ..devices import PROFILES
from ..engine.rule import find_rules
from .releases import Release

_MAX_QUOTE_LENGTH = 60
_MISFIT = (TypeError, ValueError, OverflowError)


class _Key(NamedTuple):
    kind: Any
    expected: str
    read: Callable[[Any], Any] = lambda value: value
    """Checks what the type cannot say, and gives the value in the one form that `Config` takes."""


def _quote(value: object) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= _MAX_QUOTE_LENGTH else f"{text[:_MAX_QUOTE_LENGTH]}..."


def _rules(names: list[str]) -> list[str]:
    for name in names:
        find_rules(name)
    return names


def _at_least(least: int, number: int) -> int:
    if not least <= number < 2**63:
        raise ValueError
    return number


def _tolerance(error: float) -> float:
    if not 0 <= error < 1:
        raise ValueError
    return error


def _choice(choices: Iterable[str]) -> _Key:
    names = list(choices)

    def read(text: str) -> str:
        if text.lower() not in names:
            advice = _suggest(text.lower(), names)
            raise IrlensError(f"expected {expected}, found {_quote(text)}{advice}")
        return text.lower()

    expected = f"one of {', '.join(map(_quote, names))}"
    return _Key(str, expected, read)


def _release(value: str | float) -> str:
    Release.parse(str(value))
    return str(value)


def _files(value: str | list[str] | dict[str, str]) -> list[str]:
    if isinstance(value, dict):
        return [f"{name}={file}" for name, file in value.items()]
    return [value] if isinstance(value, str) else value


def _shapes(shapes: dict[str, list[int]]) -> dict[str, list[int]]:
    return {name: [_at_least(0, size) for size in shape] for name, shape in shapes.items()}


def _per_input(value: Any) -> dict[str, list[float]]:
    named = value if isinstance(value, dict) else {"": value}
    return {name: each if isinstance(each, list) else [each] for name, each in named.items()}


def _scales(value: Any) -> dict[str, list[float]]:
    scales = _per_input(value)
    if any(0 in numbers for numbers in scales.values()):
        raise IrlensError("pixels are divided by the scale, so it cannot be 0")
    return scales


_RULES = _Key(list[str], 'a list of rules or categories, such as ["batch"]', _rules)
_NUMBERS = float | list[float] | dict[str, float | list[float]]
_PER_CHANNEL = "a number, a list with one for each channel, or a table of those by input name"
KEYS = {
    "select": _RULES,
    "ignore": _RULES,
    "per-layer-ignores": _Key(
        dict[str, list[str]],
        'a list of rules for each layer, such as { "fc.1" = ["batch"] }',
        lambda table: {layer: _rules(names) for layer, names in table.items()},
    ),
    "batch": _Key(int, "a whole number from 1", lambda size: _at_least(1, size)),
    "device": _choice(PROFILES),
    "release": _Key(str | float, 'a release, such as "2021.4"', _release),
    "precision": _choice(get_args(Precision)),
    "source": _Key(str, "the path of a model"),
    "tolerance": _Key(float, "a number from 0 to below 1, such as 0.05 for 5%", _tolerance),
    "input": _Key(
        str | list[str] | dict[str, str], "a path, or a table of paths by input name", _files
    ),
    "shape": _Key(dict[str, list[int]], "dims by input name, such as { x = [1, 3] }", _shapes),
    "seed": _Key(int, "a whole number from 0", lambda seed: _at_least(0, seed)),
    "mean": _Key(_NUMBERS, _PER_CHANNEL, _per_input),
    "scale": _Key(_NUMBERS, _PER_CHANNEL, _scales),
    "color-order": _choice(get_args(ColorOrder)),
}


def read_tables(file: object) -> list[tuple[str, dict[str, Any]]]:
    """Each pattern of paths with its keywords for `Config.overridden`, the most general first."""
    if not isinstance(file, dict):
        raise IrlensError(f"expected a table of settings, found {_quote(file)}")
    models = file.get("models", {})
    if not isinstance(models, dict) or not all(isinstance(t, dict) for t in models.values()):
        raise IrlensError(
            f'models: expected a table for each path, as [models."*.xml"], found {_quote(models)}'
        )
    general = {key: value for key, value in file.items() if key != "models"}
    return [
        ("*", _read_table(general, None)),
        *((pattern, _read_table(table, pattern)) for pattern, table in models.items()),
    ]


def _read_table(table: Mapping[str, Any], pattern: str | None) -> dict[str, Any]:
    place = "" if pattern is None else f" in [models.{_quote(pattern)}]"
    values = {}
    for name, value in table.items():
        if name not in KEYS:
            advice = _advise(name, value, pattern)
            raise IrlensError(f"there is no setting called {_quote(name)}{place}{advice}")
        key = KEYS[name]
        try:
            values[name.replace("-", "_")] = key.read(_as_kind(value, key.kind))
        except IrlensError as error:
            raise IrlensError(f"{name}{place}: {error}") from None
        except _MISFIT:
            raise IrlensError(
                f"{name}{place}: expected {key.expected}, found {_quote(value)}"
            ) from None
    return values


def _advise(name: str, value: object, pattern: str | None) -> str:
    if pattern is None and name in ("tool", "irlens"):
        return "; settings go at the top of irlens.toml, or under [tool.irlens] in pyproject.toml"
    names = [*KEYS, "models"] if pattern is None else list(KEYS)
    if advice := _suggest(name.lower(), names):
        return advice
    if pattern is not None and isinstance(value, dict):
        return f"; a path needs quotes, as in [models.{_quote(f'{pattern}.{name}')}]"
    return f"; expected one of {', '.join(names)}"


def _suggest(text: str, choices: list[str]) -> str:
    close = get_close_matches(text, choices, 1)
    return f"; did you mean {_quote(close[0])}?" if close else ""


def _as_kind(value: Any, kind: Any) -> Any:
    """Raises one of `_MISFIT`. Nothing is coerced: `true` is no number, and a string no list."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin is UnionType:
        for part in parts:
            with suppress(*_MISFIT):
                return _as_kind(value, part)
        raise TypeError
    if type(value) not in ((int, float) if kind is float else (origin,)):
        raise TypeError
    if origin is list:
        return [_as_kind(item, parts[0]) for item in value]
    if origin is dict:
        return {key: _as_kind(item, parts[1]) for key, item in value.items()}
    if (kind is float and not math.isfinite(value)) or (kind is str and "\0" in value):
        raise ValueError
    return float(value) if kind is float else value
