"""Finds the blobs in a .caffemodel by walking its wire format. Their data is never read."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ...core.dtypes import byte_size
from ...core.source import Blob
from ...core.weights import Stamp, Weights

_SUFFIX = ".caffemodel"

# Protobuf's wire types.
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}

# The numbers of the fields in caffe.proto.
_LAYER, _OLD_LAYER, _OLDEST_LAYER = 100, 2, 1
"""The first two lie in the net, and the last inside an old layer."""
_NET_FIELDS = {*range(1, 9), _LAYER}
_NAME_AND_BLOBS = {_LAYER: (1, 7), _OLD_LAYER: (4, 6), _OLDEST_LAYER: (1, 50)}
_OLD_DIMS = (1, 2, 3, 4)
_DATA_TYPES = {5: "f32", 8: "f64"}
_SHAPE, _RAW_TYPE, _RAW_DATA = 7, 10, 12
_RAW_TYPES = {0: "f64", 1: "f32", 2: "f16"}

_MAX_NAME_BYTES = 4096
_MAX_SHAPE_BYTES = 320


class SavedBlob(NamedTuple):
    shape: tuple[int, ...]
    data: Blob


class Index(NamedTuple):
    layers: Mapping[str, tuple[SavedBlob, ...]]
    """The layers that have blobs, by name."""
    fault: str | None = None
    """Why the rest of the file could not be read."""


@dataclass(frozen=True)
class CaffeModel(Weights):
    @staticmethod
    def beside(prototxt: Path | None) -> CaffeModel:
        """The .caffemodel of the same stem, or else the one in the folder that can be meant."""
        path = prototxt and prototxt.with_suffix(_SUFFIX)
        if path and not path.exists():
            others = list(path.parent.glob(f"*{_SUFFIX}"))
            others = [p for p in others if not p.with_suffix(".prototxt").exists()] or others
            path = others[0] if len(others) == 1 else path
        return CaffeModel.of(Weights.open(path))

    @staticmethod
    def of(file: Weights) -> CaffeModel:
        if isinstance(file, CaffeModel):
            return file
        return CaffeModel(file.path, file.state, file.file_size, file.stamp)

    @property
    def name(self) -> str:
        return self.path.name if self.path else f"the {_SUFFIX} file"

    @cached_property
    def index(self) -> Index:
        if self.path is None or self.state != "present":
            return Index({}, self.explain_absence().replace("the .bin file", self.name))
        return _index(self.path, self.file_size, self.stamp)


class _Malformed(Exception):
    def __init__(self, needed: int = 0) -> None:
        self.needed = needed
        """Where a field ends that runs past its message."""


class _Field(NamedTuple):
    number: int
    wire_type: int
    value: int
    """A number, or the length of the bytes that begin at `start`."""
    start: int


@lru_cache(maxsize=8)
def _index(path: Path, size: int, stamp: Stamp) -> Index:
    layers: dict[str, tuple[SavedBlob, ...]] = {}
    foreign = f"expected the weights of a Caffe network in {path.name}, found other data"
    try:
        with path.open("rb") as file:
            for field in _fields(file, _Field(0, _BYTES, size, 0)):
                if field.number in (_LAYER, _OLD_LAYER):
                    name, blobs = _layer(file, field)
                    layers |= {name: blobs} if blobs else {}
                elif not layers and field.number not in _NET_FIELDS:
                    raise _Malformed
    except OSError:
        return Index({}, Weights(path, "unreadable").explain_absence())
    except _Malformed as error:
        if error.needed <= size:
            return Index(layers, foreign)
        cut = f"expected at least {error.needed:,} bytes in {path.name}, found {size:,}"
        return Index(layers, f"{cut}: the file was cut short")
    if not size:
        return Index({}, f"expected weights in {path.name}, found an empty file")
    return Index(layers, None if layers else foreign)


def _layer(file: BinaryIO, layer: _Field) -> tuple[str, tuple[SavedBlob, ...]]:
    name_number, blob_number = _NAME_AND_BLOBS[layer.number]
    name, blobs = "", []
    for field in _fields(file, layer):
        if field.number == name_number and field.wire_type == _BYTES:
            name = file.read(min(field.value, _MAX_NAME_BYTES)).decode(errors="replace")
        elif field.number == blob_number:
            blobs.append(_blob(file, field))
        elif (layer.number, field.number) == (_OLD_LAYER, _OLDEST_LAYER):
            return _layer(file, field)
    return name, tuple(blobs)


def _blob(file: BinaryIO, blob: _Field) -> SavedBlob:
    numbers: dict[int, int] = {}
    shape: list[int] = []
    data = Blob(0, 0, "f32")
    for field in _fields(file, blob):
        if field.wire_type == _VARINT:
            numbers[field.number] = field.value
        elif field.wire_type != _BYTES:
            raise _Malformed
        elif field.number == _SHAPE:
            shape = [size for dim in _fields(file, field) for size in _numbers(file, dim)]
        elif field.number in (*_DATA_TYPES, _RAW_DATA):
            data = Blob(field.start, field.value, _DATA_TYPES.get(field.number))
    # Old files state four dims in fields of their own; NVIDIA's fork stores raw bytes.
    shape = shape or [numbers[number] for number in _OLD_DIMS if number in numbers]
    dtype = data.dtype or _RAW_TYPES.get(numbers.get(_RAW_TYPE, 0))
    is_empty = not shape and not data.size
    if dtype is None or not (is_empty or byte_size(dtype, math.prod(shape)) == data.size):
        raise _Malformed
    return SavedBlob(tuple(shape) if data.size else (0,), data._replace(dtype=dtype))


def _numbers(file: BinaryIO, field: _Field) -> Iterator[int]:
    if field.wire_type == _VARINT:
        yield field.value
    while field.wire_type == _BYTES and file.tell() < field.start + min(
        field.value, _MAX_SHAPE_BYTES
    ):
        yield _varint(file)


def _fields(file: BinaryIO, message: _Field) -> Iterator[_Field]:
    """The fields of a message. The file stands at the contents of each when it is yielded."""
    if message.wire_type != _BYTES:
        raise _Malformed
    at, end = message.start, message.start + message.value
    while at < end:
        file.seek(at)
        number, wire_type = divmod(_varint(file), 8)
        if not number or wire_type not in (_VARINT, _BYTES, *_FIXED_SIZES):
            raise _Malformed
        value = _FIXED_SIZES.get(wire_type) or _varint(file)
        start = file.tell()
        at = start if wire_type == _VARINT else start + value
        if at > end:
            is_layer = not message.number and number in (_LAYER, _OLD_LAYER)
            raise _Malformed(at if is_layer else 0)
        yield _Field(number, wire_type, value, start)


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            raise _Malformed(file.tell() + 1)
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise _Malformed
