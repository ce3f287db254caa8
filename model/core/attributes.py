"""Classes whose annotated fields are a layer's attributes, read from text and written back."""

from __future__ import annotations

import inspect
import math
import re
import types
from collections.abc import Callable, Mapping
from functools import cache
from typing import (
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    NewType,
    Self,
    TypeAlias,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from ..problems import AttributeProblem, PortProblem
from .dims import UNKNOWN, Dim, OpenDim, Shape, between
from .dtypes import ELEMENT_TYPES, ElementType

Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
PartialShape = NewType("PartialShape", Shape)
"""A shape as a Parameter spells it. `...`, an unknown rank, is read as None."""

REQUIRED: Any = object()


class Field(NamedTuple):
    spelling: str
    kind: Any
    default: Any


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Attributed:
    """An immutable, hashable record. It is no dataclass: hundreds of those are slow to import.

    A field is an `int`, `float`, `bool`, `str`, `ElementType`, `PartialShape`, a `Literal` of
    lower-case choices, a tuple of one of these, or one of these or None. It is required unless it
    has a default. Fields of any other type are set by code, not read from a file.
    """

    spellings: ClassVar[Mapping[str, str]] = {}
    """The file's name for each field whose name differs, such as `exclude-pad`."""

    def __init__(self, **values: Any) -> None:
        fields = self.fields()
        complete = {name: field.default for name, field in fields.items()} | values
        if len(complete) != len(fields) or any(v is REQUIRED for v in complete.values()):
            raise TypeError(f"{type(self).__name__} takes {list(fields)}, got {list(values)}")
        for name, value in complete.items():
            self.__dict__[name] = tuple(value) if isinstance(value, list) else value
        self.__dict__["_key"] = (type(self), *self.__dict__.values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attributed) and self.__dict__["_key"] == other.__dict__["_key"]

    def __hash__(self) -> int:
        return hash(self.__dict__["_key"])

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.fields())
        return f"{type(self).__name__}({values})"

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{name: getattr(self, name) for name in self.fields()} | changes)

    @classmethod
    @cache
    def fields(cls) -> dict[str, Field]:
        return {
            name: Field(cls.spellings.get(name, name), kind, getattr(cls, name, REQUIRED))
            for name, kind in get_type_hints(cls).items()
            if get_origin(kind) is not ClassVar
        }

    @classmethod
    def parse(cls, attributes: Mapping[str, str], **given: Any) -> Self:
        """Reads every field but those `given`. Unknown attributes are ignored, as engines do."""
        for name, (spelling, kind, default) in cls.fields().items():
            if name in given:
                continue
            text = attributes.get(spelling)
            if text is not None and (text.strip() or default is REQUIRED or _is_list(kind)):
                given[name] = parse_attribute(spelling, text, kind)
            elif default is REQUIRED:
                raise AttributeProblem(
                    f"the attribute '{spelling}' is missing",
                    attribute=spelling,
                    advice=f"Add it, with {describe(kind)}.",
                )
        return cls(**given)

    def spelled(self) -> dict[str, str]:
        """The attributes as an IR file holds them."""
        values = ((field, getattr(self, name)) for name, field in self.fields().items())
        return {
            field.spelling: format_attribute(value)
            for field, value in values
            if describe(field.kind) and (value is not None or bare_kind(field.kind) is PartialShape)
        }


def parse_attribute(name: str, text: str, kind: Any) -> Any:
    try:
        return _parse(text.strip(), bare_kind(kind))
    except (ValueError, KeyError, OverflowError):
        raise malformed(name, text, kind) from None


def malformed(name: str, text: str, kind: Any) -> AttributeProblem:
    return AttributeProblem(
        f"expected {describe(kind)} in '{name}', found \"{text[:60]}\"", attribute=name
    )


def format_attribute(value: Any) -> str:
    if value is None:
        return "..."
    if isinstance(value, tuple):
        return ",".join(map(format_attribute, value))
    if isinstance(value, OpenDim):
        high = "" if value.high == math.inf else int(value.high)
        return f"{int(value.low)}..{high}" if value.low > 0 or high else "?"
    return str(value).lower() if isinstance(value, bool) else str(value)


def describe(kind: Any) -> str:
    """What an attribute of this type looks like; empty for a type that no file spells."""
    kind = bare_kind(kind)
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(get_args(kind))
    if get_origin(kind) is tuple:
        item = describe(get_args(kind)[0])
        return item and f"a comma-separated list, each item {item}"
    return _DESCRIPTIONS.get(kind, "")


def check_input_count(method: Callable[..., Any], count: int, *, skip: int) -> None:
    """Checks `count` against the parameters of `method` that follow the first `skip`."""
    names, least, most = input_names(method, skip)
    if least <= count <= most:
        return
    if most == math.inf:
        wanted = f"at least {least}"
    else:
        wanted = str(least) if least == most else f"{least} to {most}"
    listed = f" ({', '.join(names)})" if names else ""
    noun = "input" if wanted in ("1", "at least 1") else "inputs"
    raise PortProblem(f"expected {wanted} {noun}{listed}, found {count}")


@cache
def input_names(method: Callable[..., Any], skip: int) -> tuple[tuple[str, ...], int, float]:
    """The names of a layer type's inputs, and the least and most that it takes."""
    parameters = list(inspect.signature(method).parameters.values())[skip:]
    fixed = [p for p in parameters if p.kind is not p.VAR_POSITIONAL]
    least = sum(p.default is p.empty for p in fixed)
    most = len(fixed) if len(fixed) == len(parameters) else math.inf
    return tuple(p.name for p in parameters), least, most


_DESCRIPTIONS: dict[Any, str] = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    ElementType: "an element type such as f32, f16 or i64",
    PartialShape: "a shape such as 1,3,224,224 or ?,1..8",
}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_OPEN_TYPES = ("dynamic", "undefined")
_RANGE = re.compile(r"(\d*)\s*\.\.\s*(\d*)")


def bare_kind(kind: Any) -> Any:
    """`kind` without its `| None`."""
    return get_args(kind)[0] if get_origin(kind) in (Union, types.UnionType) else kind


def _is_list(kind: Any) -> bool:
    return bare_kind(kind) is PartialShape or get_origin(bare_kind(kind)) is tuple


def _parse(text: str, kind: Any) -> Any:
    if kind is int:
        return _parse_int(text)
    if kind is bool:
        return _BOOLEANS[text.lower()]
    if kind is ElementType:
        if text not in ELEMENT_TYPES and text not in _OPEN_TYPES:
            raise ValueError(text)
        return None if text in _OPEN_TYPES else text
    if kind is PartialShape:
        text = text.removeprefix("[").removesuffix("]").strip()
        items = text.split(",") if text else ()
        return None if text == "..." else tuple(_parse_dim(item.strip()) for item in items)
    if get_origin(kind) is Literal:
        return {choice.lower(): choice for choice in get_args(kind)}[text.lower()]
    if get_origin(kind) is tuple:
        items = text.removesuffix(",").split(",") if text else ()
        return tuple(_parse(item.strip(), get_args(kind)[0]) for item in items)
    return kind(text)


def _parse_int(text: str) -> int:
    # Old converters wrote whole numbers as "2.0".
    whole, _, fraction = text.partition(".")
    if fraction.strip("0") or "_" in whole or len(whole) > 20:
        raise ValueError(text)
    return int(whole)


def _parse_dim(text: str) -> Dim:
    if text in ("?", "-1"):
        return UNKNOWN
    if match := _RANGE.fullmatch(text):
        low, high = int(match[1] or 0), int(match[2]) if match[2] else math.inf
        if low <= high:
            return between(low, high)
    if (size := _parse_int(text)) < 0:
        raise ValueError(text)
    return size
