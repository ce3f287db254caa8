"""ONNX's element types, declared shapes and stored tensors."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from google.protobuf.message import Message
from onnx import (
    ModelProto,
    SparseTensorProto,
    TensorProto,
    TensorShapeProto,
    TypeProto,
    numpy_helper,
)

from ...core.dims import UNKNOWN, Dim, symbol
from ...core.dtypes import Array, byte_size, decode, storage_type
from ...core.tensor import TensorInfo
from ...core.weights import Weights
from ..data_files import named_file
from .element_types import DTYPES
from .large_tensors import Extent, extent_of


def as_text(name: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="replace")


def declared_info(kind: TypeProto, *, is_input: bool) -> TensorInfo:
    """Only an input's named dims become symbols: exporters make up the names of all others."""
    tensor = kind.tensor_type
    dims = tuple(_declared_dim(dim, is_input) for dim in tensor.shape.dim)
    return TensorInfo(DTYPES.get(tensor.elem_type), dims if tensor.HasField("shape") else None)


def _declared_dim(dim: TensorShapeProto.Dimension, is_input: bool) -> Dim:
    if dim.HasField("dim_value"):
        # Some exporters write -1 or 0 for a size that they do not know.
        return dim.dim_value if dim.dim_value >= (0 if is_input else 1) else UNKNOWN
    name = as_text(dim.dim_param)
    return symbol(name) if is_input and name.isidentifier() and name != "None" else UNKNOWN


class External(NamedTuple):
    """Where a tensor's bytes lie, if not in the model's own file."""

    location: str
    path: Path | None
    """None if the location leaves the model's folder."""
    offset: int
    size: int
    length: int = 0
    """The size that the model states, if it does."""


@dataclass(frozen=True, eq=False)
class Stored:
    """A tensor of the model at `model_path`, read only when it is asked for."""

    tensor: TensorProto | SparseTensorProto
    model_path: Path | None

    @property
    def info(self) -> TensorInfo:
        return TensorInfo(DTYPES.get(self.code), tuple(self.tensor.dims))

    @property
    def code(self) -> int:
        return self._values.data_type

    @cached_property
    def extent(self) -> Extent | None:
        """For a large tensor that was left in the model's own file."""
        return extent_of(self._values)

    @cached_property
    def external(self) -> External | None:
        tensor = self._values
        if tensor.data_location != TensorProto.EXTERNAL or self.extent:
            return None
        entries = {entry.key: as_text(entry.value) for entry in tensor.external_data}
        location = entries.get("location", "")
        offset, length = (_count(entries.get(key, "")) for key in ("offset", "length"))
        dtype = self.info.dtype
        size = byte_size(dtype, math.prod(tensor.dims)) if dtype else length
        return External(location, named_file(self.model_path, location), offset, size, length)

    def fetch(self, count: int) -> Array | None:
        """At least the first `count` elements, or None if they cannot be read."""
        try:
            if isinstance(self.tensor, SparseTensorProto):
                return self._densify(self.tensor)
            return self._read(self.tensor, count)
        except (OSError, ValueError, TypeError, IndexError, OverflowError):
            return None

    @property
    def _values(self) -> TensorProto:
        return self.tensor.values if isinstance(self.tensor, SparseTensorProto) else self.tensor

    def _read(self, tensor: TensorProto, count: int) -> Array | None:
        dtype, external = self.info.dtype, self.external
        if dtype is None:
            return None
        if extent := self.extent:
            data = extent.read(self.model_path, min(byte_size(dtype, count), extent.size))
            return None if data is None else decode(np.frombuffer(data, np.uint8), dtype, count)
        if external is None:
            return numpy_helper.to_array(tensor).astype(storage_type(dtype), copy=False)
        path = external.path
        if path is None or not Weights.open(path).holds(external.offset, external.size):
            return None
        size = min(byte_size(dtype, count), external.size)
        return decode(np.fromfile(path, np.uint8, size, offset=external.offset), dtype, count)

    def _densify(self, sparse: SparseTensorProto) -> Array | None:
        values, indices = (
            Stored(part, self.model_path).fetch(math.prod(part.dims))
            for part in (sparse.values, sparse.indices)
        )
        if values is None or indices is None:
            return None
        dense = np.zeros(sparse.dims, values.dtype)
        if len(sparse.indices.dims) == 1:
            dense.flat[indices] = values
        else:
            dense[tuple(indices.reshape(sparse.indices.dims).T)] = values
        return dense


def external_data(model: ModelProto, path: Path | None) -> list[tuple[TensorProto, External]]:
    """Every tensor of the model that lies in another file, wherever it stands."""
    tensors = (each for each in messages(model, "ValueInfoProto") if isinstance(each, TensorProto))
    return [(each, external) for each in tensors if (external := Stored(each, path).external)]


def messages(model: Message, skipped: str = "") -> Iterator[Message]:
    """All that are nested in the model, but those inside a tensor or of the `skipped` type."""
    pending: list[Message] = [model]
    while pending:
        yield (message := pending.pop())
        for field, value in () if isinstance(message, TensorProto) else message.ListFields():
            if field.message_type and field.message_type.name != skipped:
                pending += value if field.is_repeated else [value]


def _count(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 20 else 0
