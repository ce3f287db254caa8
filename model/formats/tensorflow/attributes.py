"""A node's attributes as text, which is how lowerings, hover and fixes see them."""

from __future__ import annotations

import math
import re

import numpy as np

from ...core.attributes import Floats, Ints, PartialShape, format_attribute, parse_attribute
from ...core.dtypes import storage_type
from ...problems import AttributeProblem
from .protos import DataType, Message
from .tensors import (
    check_tensor,
    element_type,
    read_shape,
    read_tensor,
    type_name,
    write_shape,
    write_tensor,
)

_MAX_SHOWN_VALUES = 8
_NUMBER_KINDS = {"b": bool, "i": int, "f": float}
_KINDS_BY_LOOK = {
    "b": "true|false",
    "i": r"-?\d+",
    "f": r"-?[\d.]+(e[-+]?\d+)?",
    "list": r"-?\d+(,-?\d+)+",
    "type": r"DT_\w+",
    "s": "(?s).*",
}


def spell_attributes(node: Message) -> dict[str, str]:
    """Without TensorFlow's private attributes, and without tensors too large to show."""
    spelled = ((key, _spell_value(node.attr[key])) for key in sorted(node.attr) if key[:1] != "_")
    return {key: text for key, text in spelled if text is not None}


def _spell_value(value: Message) -> str | None:
    kind = value.WhichOneof("value")
    if kind == "list":
        fields = value.list.ListFields()
        items = [_spell(field.name, item) or "" for field, items in fields for item in items]
        return (";" if value.list.shape else ",").join(items)
    return kind and _spell(kind, getattr(value, kind))


def _spell(kind: str, item: Message) -> str | None:
    match kind:
        case "s":
            return item.decode(errors="backslashreplace")
        case "f":
            return str(np.float32(item))
        case "type":
            return type_name(item)
        case "shape":
            return format_attribute(read_shape(item))
        case "func":
            return item.name
        case "tensor":
            return _spell_tensor(item)
    return format_attribute(item)


def _spell_tensor(tensor: Message) -> str | None:
    count = math.prod(dim.size for dim in tensor.tensor_shape.dim)
    if count > _MAX_SHOWN_VALUES or element_type(type_name(tensor.dtype)) in (None, "string"):
        return None
    try:
        check_tensor(tensor)
    except AttributeProblem:
        return None
    return ",".join(map(str, read_tensor(tensor, count)))


def write_attribute(node: Message, name: str, text: str) -> None:
    """An attribute keeps its kind; a new one gets the kind that its text looks like."""
    value = node.attr[name]
    looks = (kind for kind, pattern in _KINDS_BY_LOOK.items() if re.fullmatch(pattern, text))
    match kind := value.WhichOneof("value") or next(looks):
        case "s":
            value.s = text.encode()
        case "b" | "i" | "f":
            setattr(value, kind, parse_attribute(name, text, _NUMBER_KINDS[kind]))
        case "type" if text in DataType.keys():  # noqa: SIM118 (an enum, not a dict)
            value.type = DataType.Value(text)
        case "shape":
            value.shape.CopyFrom(write_shape(parse_attribute(name, text, PartialShape)))
        case "list" if value.list.f:
            value.list.f[:] = parse_attribute(name, text, Floats)
        case "list":
            value.list.i[:] = parse_attribute(name, text, Ints)
        case "tensor" if dtype := element_type(type_name(value.tensor.dtype)):
            numbers = np.array(parse_attribute(name, text, Floats)).astype(storage_type(dtype))
            shape = [dim.size for dim in value.tensor.tensor_shape.dim]
            fitted = numbers.reshape(shape) if numbers.size == math.prod(shape) else numbers
            value.tensor.CopyFrom(write_tensor(fitted))
        case _:
            raise AttributeProblem(f"'{name}' cannot be set to \"{text}\"")
