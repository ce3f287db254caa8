"""Leaves the large tensors of an ONNX file on disk, so that no edit or message copies them.

Each becomes external data whose file is the model's own, which ONNX Runtime reads as it is.
Protobuf's parser tells no offsets, so the fields on the way to a tensor are walked here.
"""

from __future__ import annotations

import io
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

from google.protobuf.message import DecodeError
from onnx import TensorProto

from ...core.dtypes import byte_size
from ...core.weights import Stamp
from ...ops.onnx_wire import varint
from ...problems import IrlensError
from .element_types import DTYPES

MIN_BYTES = 1 << 16

_MARK = "irlens left this in the file of "
"""Starts the `checksum` of such a tensor, which goes on with the stamp of the file."""
_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
# The numbers of the fields in onnx.proto.
_ROUTES = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor"},
}
_FLOAT_DATA, _RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION = 4, 9, 13, 14
_IS_CONSTANT = b"\x22\x08Constant"


class Extent(NamedTuple):
    """Where a tensor's bytes lie in the model's file, and which version of the file that is."""

    offset: int
    size: int
    stamp: str

    def read(self, path: Path | None, size: int) -> bytes | None:
        """The first bytes; None if the file has changed."""
        with suppress(OSError), (path or Path()).open("rb") as file:
            file.seek(self.offset)
            data = file.read(size)
            return data if _stamp(file) == self.stamp and len(data) == size else None
        return None


class _Field(NamedTuple):
    number: int
    start: int
    payload: int
    end: int


_Piece: TypeAlias = bytes | Extent
_RewriteTensor: TypeAlias = Callable[[Sequence[_Field]], list[_Piece]]


def extent_of(tensor: TensorProto) -> Extent | None:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    stamp, numbers = entries.get("checksum", ""), [entries.get(k, "") for k in ("offset", "length")]
    is_marked = isinstance(stamp, str) and stamp.startswith(_MARK)
    if not (
        is_marked and all(isinstance(n, str) and n.isdecimal() and len(n) < 11 for n in numbers)
    ):
        return None
    return Extent(int(numbers[0]), int(numbers[1]), stamp)


def ensure_unchanged(contents: bytes, path: Path) -> None:
    """Before an engine reads the tensors by their offsets."""
    if _MARK.encode() in contents:
        with suppress(OSError), path.open("rb") as file:
            if _stamp(file).encode() in contents:
                return
        raise _changed(path)


def read_without_large_tensors(path: Path) -> bytes:
    """A damaged file comes whole, so that the parser can say what is wrong with it."""
    with path.open("rb") as file:
        size, stamp, location = os.fstat(file.fileno()).st_size, _stamp(file), path.resolve().name

        def refer(fields: Sequence[_Field]) -> list[_Piece]:
            data = max(fields, key=lambda field: field.end - field.payload)
            rest = b"".join(_read(file, f.start, f.end) for f in fields if f is not data)
            tensor, length = TensorProto.FromString(rest), data.end - data.payload
            dtype = DTYPES.get(tensor.data_type)
            is_raw = data.number == _RAW_DATA or (data.number == _FLOAT_DATA and dtype == "f32")
            is_plain = not (tensor.data_location or tensor.raw_data or tensor.float_data)
            fits = dtype not in (None, "string") and (
                byte_size(dtype, math.prod(tensor.dims)) == length
            )
            if not (is_raw and is_plain and fits):
                return [_read(file, fields[0].start, fields[-1].end)]
            entries = {
                "location": location,
                "offset": data.payload,
                "length": length,
                "checksum": stamp,
            }
            for key, value in entries.items():
                tensor.external_data.add(key=key, value=str(value))
            tensor.data_location = TensorProto.EXTERNAL
            return [tensor.SerializeToString()]

        with suppress(DecodeError, UnicodeError):
            pieces = _rewrite(
                file, 0, size, "model", refer, lambda f: f.end - f.payload > MIN_BYTES
            )
            return b"".join(piece for piece in pieces if isinstance(piece, bytes))
        return _read(file, 0, size)


def with_large_tensors(contents: bytes, path: Path | None) -> bytes:
    """The whole model. Raises `IrlensError` if its file has changed since it was read."""
    if _MARK.encode() not in contents:
        return contents
    source, whole = io.BytesIO(contents), io.BytesIO()

    def inline(fields: Sequence[_Field]) -> list[_Piece]:
        written = contents[fields[0].start : fields[-1].end]
        if (extent := extent_of(TensorProto.FromString(written))) is None:
            return [written]
        kept = [f for f in fields if f.number not in (_EXTERNAL_DATA, _DATA_LOCATION)]
        before = [contents[f.start : f.end] for f in kept if f.number < _RAW_DATA]
        after = [contents[f.start : f.end] for f in kept if f.number > _RAW_DATA]
        return [*before, _head(_RAW_DATA, extent.size), extent, *after]

    def is_marked(field: _Field) -> bool:
        return contents.find(_MARK.encode(), field.payload, field.end) >= 0

    for piece in _rewrite(source, 0, len(contents), "model", inline, is_marked):
        if (data := piece if isinstance(piece, bytes) else piece.read(path, piece.size)) is None:
            raise _changed(path)
        whole.write(data)
    return whole.getvalue()


def _rewrite(
    file: BinaryIO,
    start: int,
    end: int,
    kind: str,
    rewrite_tensor: _RewriteTensor,
    enters: Callable[[_Field], bool],
) -> list[_Piece]:
    """The message of this kind between two offsets, with the tensors that `enters` leads to."""
    fields = list(_fields(file, start, end))
    if kind == "tensor":
        return rewrite_tensor(fields)
    # Other nodes hand their attributes to a kernel, which has no file to read from.
    small = (_read(file, f.start, f.end) for f in fields if f.end - f.start == len(_IS_CONSTANT))
    routes = _ROUTES[kind] if kind != "node" or _IS_CONSTANT in small else {}
    pieces: list[_Piece] = []
    for field in fields:
        if field.number in routes and enters(field):
            inner = _rewrite(
                file, field.payload, field.end, routes[field.number], rewrite_tensor, enters
            )
            size = sum(len(each) if isinstance(each, bytes) else each.size for each in inner)
            pieces += [_read(file, start, field.start), _head(field.number, size), *inner]
            start = field.end
    return [*pieces, _read(file, start, end)]


def _fields(file: BinaryIO, start: int, end: int) -> Iterator[_Field]:
    while start < end:
        file.seek(start)
        number, wire_type = divmod(_read_varint(file), 8)
        if wire_type in _FIXED_SIZES:
            size = _FIXED_SIZES[wire_type]
        elif wire_type in (0, _LENGTH_DELIMITED):
            value = _read_varint(file)
            size = value if wire_type else 0
        else:
            raise DecodeError
        field = _Field(number, start, file.tell(), file.tell() + size)
        if not number or (start := field.end) > end:
            raise DecodeError
        yield field


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return value
    raise DecodeError


def _head(number: int, size: int) -> bytes:
    return varint(number << 3 | _LENGTH_DELIMITED) + varint(size)


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)


def _stamp(file: BinaryIO) -> str:
    return _MARK + "-".join(map(str, Stamp.of(os.fstat(file.fileno()))))


def _changed(path: Path | None) -> IrlensError:
    return IrlensError(f"{path} changed after it was read; try again")
