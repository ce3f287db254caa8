"""The one validator of options, wherever a user gives them."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from cattrs import Converter

from ..model.problems import IrlensError
from .formatting import quote
from .options import Option


class OptionField(NamedTuple):
    name: str
    kind: Any
    option: Option

    def read(self, given: object) -> Any:
        """The value for the field. Raises `IrlensError`, which does not name the option."""
        option = self.option
        choices = get_args(self.kind) if get_origin(self.kind) is Literal else option.choices
        if choices:
            return _choose(given, choices)
        try:
            value = _CONVERTER.structure(option.expand(given), self.kind)
        except (AttributeError, OverflowError, TypeError):
            value = None
        if value is None or not option.is_valid(value):
            raise IrlensError(f"expected {option.expected}, found {quote(given)}")
        return value


@cache
def option_fields(owner: type) -> Mapping[str, OptionField]:
    """The fields of a dataclass that users can set, by the keys that they write."""
    hints = get_type_hints(owner, include_extras=True).items()
    return {
        option.key or name.replace("_", "-"): OptionField(name, get_args(hint)[0], option)
        for name, hint in hints
        for option in getattr(hint, "__metadata__", ())
    }


def suggest(text: str, choices: Collection[str]) -> str:
    close = get_close_matches(text.lower(), choices, 1)
    return f"; did you mean {quote(close[0])}?" if close else ""


def _choose(given: object, choices: Collection[str]) -> str:
    text = given.lower() if isinstance(given, str) else ""
    if text not in choices:
        listed = ", ".join(map(quote, choices))
        raise IrlensError(f"expected one of {listed}, found {quote(given)}{suggest(text, choices)}")
    return text


def _scalar(value: Any, kind: type) -> Any:
    """Left to itself, cattrs would take `true` and "3" for numbers."""
    if type(value) not in ((int, float) if kind is float else (kind,)):
        raise TypeError
    if (kind is float and not math.isfinite(value)) or (kind is str and "\0" in value):
        raise TypeError
    return kind(value)


def _sequence(value: object, kind: Any) -> list[Any]:
    """Left to itself, cattrs would take a string for the list of its characters."""
    if not isinstance(value, list | tuple):
        raise TypeError
    return _CONVERTER.structure(value, list[get_args(kind)])


_CONVERTER = Converter(detailed_validation=False)
for _kind in (bool, int, float, str):
    _CONVERTER.register_structure_hook(_kind, _scalar)
_CONVERTER.register_structure_hook_func(lambda kind: get_origin(kind) is Sequence, _sequence)
