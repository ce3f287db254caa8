"""Turns the entries of a .prototxt into layers, each on its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...problems import AttributeProblem, Part, Problem
from ..textproto import Entry, Field, Origin
from .lowering.base import TYPES
from .lowering.catalog import BLOCKS, EXTENSION, OLD_SYNTAX, OLDEST_SYNTAX, new_name
from .misspellings import misspelt_fields
from .phases import is_in_test_phase

_INPUT_DIM_RANKS = (4, 5)
"""How many `input_dim` fields an input has: in Caffe, and in the forks for video."""
_FLOAT_SUFFIX = re.compile(r"(?<=[\d.])[fF]$")
_BOOLEANS = {"t": "true", "f": "false"}
_ENUM_NUMBERS = {
    ("Pooling", "pool"): {"0": "MAX", "1": "AVE", "2": "STOCHASTIC"},
    ("Pooling", "round_mode"): {"0": "CEIL", "1": "FLOOR"},
    ("Eltwise", "operation"): {"0": "PROD", "1": "SUM", "2": "MAX"},
    ("LRN", "norm_region"): {"0": "ACROSS_CHANNELS", "1": "WITHIN_CHANNEL"},
    ("Reduction", "operation"): {"1": "SUM", "2": "ASUM", "3": "SUMSQ", "4": "MEAN"},
    ("DetectionOutput", "code_type"): {"1": "CORNER", "2": "CENTER_SIZE", "3": "CORNER_SIZE"},
}


class WrittenLayer(NamedTuple):
    """A layer as its entry states it, before it is connected to the others."""

    origin: Origin
    name: str
    type: str
    bottoms: tuple[str, ...]
    tops: tuple[str, ...]
    attributes: dict[str, str]
    version: str | None = None
    dims: Sequence[Origin] = ()
    """For an input, the field of each of its dims."""
    read_problems: tuple[Problem, ...] = ()
    is_in_test_phase: bool = True
    blob_names: tuple[str, ...] = ()
    """The names under which it shares its blobs, if it has a name for each that it lists."""


def read_layer(entry: Entry) -> list[WrittenLayer]:
    """One layer, or one for each top of an Input."""
    field = entry.field
    is_old, kind = field.name == "layers", field.get("type")
    kind = new_name(kind) if is_old else kind
    bottoms, tops = (tuple(f.value for f in field.all(side)) for side in ("bottom", "top"))
    if is_old and (inner := field.first("layer")):
        name, kind = inner.get("name"), inner.get("type")
        return [WrittenLayer(Origin(entry, field), name, kind, bottoms, tops, {}, OLDEST_SYNTAX)]
    layer = WrittenLayer(
        Origin(entry, field),
        field.get("name"),
        kind,
        bottoms,
        tops,
        _attributes(field, kind),
        _version(field, kind, is_old),
        read_problems=() if entry.problem else tuple(_read_problems(field, kind, is_old)),
        is_in_test_phase=is_in_test_phase(field),
        blob_names=_blob_names(field),
    )
    if kind != "Input" or not tops:
        return [layer]
    shapes = [[Origin(entry, d) for d in s.all("dim")] for s in field.all("input_param.shape")]
    shapes = shapes * len(tops) if len(shapes) == 1 else shapes + [[]] * len(tops)
    if len(tops) == 1:
        return [_as_input(layer, shapes[0])]
    return [
        _as_input(layer._replace(name=top, tops=(top,)), dims) for top, dims in zip(tops, shapes)
    ]


def read_inputs(entries: Sequence[Entry]) -> Iterator[WrittenLayer]:
    """The inputs that the network declares outside its layers."""

    def fields(name: str) -> list[Origin]:
        return [Origin(entry, field) for entry in entries for field in entry.root.all(name)]

    names, dims = fields("input"), fields("input_dim")
    shapes = [
        [Origin(entry, d) for d in shape.all("dim")] for entry, shape in fields("input_shape")
    ]
    read_problems: tuple[Problem, ...] = ()
    rank = next((each for each in _INPUT_DIM_RANKS if len(dims) == each * len(names)), None)
    if dims and rank:
        shapes = [dims[at : at + rank] for at in range(0, len(dims), rank)]
    elif dims:
        expected = _INPUT_DIM_RANKS[0] * len(names)
        message = f"expected {expected} `input_dim` fields, found {len(dims)}"
        read_problems = (AttributeProblem(message, advice="Give four for each input."),)
    for origin, shape in zip(names, shapes + [[]] * len(names)):
        name = origin.field.value
        yield _as_input(
            WrittenLayer(origin, name, "Input", (), (name,), {}, read_problems=read_problems), shape
        )
        read_problems = ()


def blocks(layer: Field, kind: str) -> list[Field]:
    """The messages that hold a layer's attributes. Caffe ignores those of other types."""
    if kind in TYPES:
        return layer.all(TYPES[kind].block)
    return [field for field in layer.children if field.name.endswith("_param")]


def field_path(attribute: str) -> str:
    """Where an attribute is written inside its block."""
    return "shape.dim" if attribute == "shape" else attribute


def _as_input(layer: WrittenLayer, dims: Sequence[Origin]) -> WrittenLayer:
    attributes = {"shape": ",".join(dim.field.value for dim in dims)} if dims else {}
    return layer._replace(attributes=attributes, dims=dims)


def _attributes(layer: Field, kind: str) -> dict[str, str]:
    """Nested names are joined with dots, and the values of a repeated field with commas."""
    found: dict[str, list[str]] = {}

    def collect(message: Field, prefix: str) -> None:
        for field in message.children:
            name = prefix + field.name
            if field.raw is None:
                collect(field, f"{name}.")
            else:
                name = "shape" if name == "shape.dim" else name
                found.setdefault(name, []).append(_spelled(field, kind))

    for block in blocks(layer, kind):
        collect(block, "")
    return {name: ",".join(values) for name, values in found.items()}


def _spelled(field: Field, kind: str) -> str:
    """A value as IR would spell it. Protobuf also takes `0.1f`, `t`, and an enum's number."""
    if field.is_string:
        return field.value
    value = _FLOAT_SUFFIX.sub("", field.value.replace(" ", ""))
    choices = _ENUM_NUMBERS.get((kind, field.name), {})
    return choices.get(value) or _BOOLEANS.get(value, value)


def _version(layer: Field, kind: str, is_old: bool) -> str | None:
    if kind not in TYPES:
        own = f"{kind}param".lower().replace("_", "")
        names = (block.name for block in blocks(layer, kind) if block.name not in BLOCKS)
        if any(name.replace("_", "") == own for name in names):
            return EXTENSION
    return OLD_SYNTAX if is_old else None


def _blob_names(layer: Field) -> tuple[str, ...]:
    """`param { name: "w" }`, or `param: "w"` in the old syntax."""
    names = tuple(param.value or param.get("name") for param in layer.all("param"))
    return names if all(names) else ()


def _read_problems(layer: Field, type_name: str, is_old: bool) -> Iterator[Problem]:
    yield from misspelt_fields(layer, type_name)
    kind = layer.first("type")
    if kind is None:
        yield AttributeProblem("it has no `type`", advice="Add one.")
    elif kind.is_string == is_old:
        expected = "a bare type such as RELU" if is_old else 'a quoted type such as "ReLU"'
        yield AttributeProblem(
            f"expected {expected} in `{layer.name}`, found {kind.raw}",
            part=Part("header", "type"),
            advice="`layers` is the old syntax, and `layer` the new one.",
        )
