"""Writes an ONNX model of one node. Importing the onnx package takes longer than most runs."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any

_OPSET = 20
_IR_VERSION = 9
_TYPE_NAMES = (
    "? float32 uint8 int8 uint16 int16 int32 int64 object bool float16 float64 uint32 uint64"
)
ELEMENT_CODES = {name: code for code, name in enumerate(_TYPE_NAMES.split())}
"""By NumPy's name."""
_ATTRIBUTE_KINDS = (float, int, str)


def one_node_model(
    op_type: str,
    inputs: Sequence[tuple[str, str] | None],
    outputs: Sequence[str],
    attributes: Mapping[str, Any],
) -> bytes:
    """Each input is a name and a NumPy type. The numbers are those of the fields in onnx.proto."""
    node = [
        *((1, each[0] if each else "") for each in inputs),
        *((2, name) for name in outputs),
        (4, op_type),
        *((5, _attribute(name, value)) for name, value in attributes.items()),
    ]
    graph = [
        (1, node),
        (2, op_type),
        *((11, _typed(name, dtype)) for name, dtype in filter(None, inputs)),
        *((12, [(1, name)]) for name in outputs),
    ]
    return _encode([(1, _IR_VERSION), (7, graph), (8, [(1, ""), (2, _OPSET)])])


def _typed(name: str, dtype: str) -> list[tuple[int, Any]]:
    return [(1, name), (2, [(1, [(1, ELEMENT_CODES[dtype])])])]


def _attribute(name: str, value: Any) -> list[tuple[int, Any]]:
    is_list = isinstance(value, tuple)
    items = value if is_list else (value,)
    kind = next(at for at, each in enumerate(_ATTRIBUTE_KINDS) if isinstance(items[0], each))
    code = 1 + kind + 5 * is_list
    return [(1, name), *((code + 1, item) for item in items), (20, code)]


def _encode(fields: Sequence[tuple[int, Any]]) -> bytes:
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value % 2**64)
        elif isinstance(value, float):
            encoded += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            data = value.encode() if isinstance(value, str) else _encode(value)
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
