"""Element types, shapes and tensors, between TensorFlow's messages and ours."""

from __future__ import annotations

import math

import numpy as np

from ...core.dims import UNKNOWN, Shape, format_shape
from ...core.dtypes import Array, dtype_of, storage_type
from ...problems import AttributeProblem
from .protos import DataType, Message, TensorProto, TensorShapeProto

_TYPES = {
    "DT_FLOAT": ("f32", "float_val"),
    "DT_DOUBLE": ("f64", "double_val"),
    "DT_HALF": ("f16", "half_val"),
    "DT_BFLOAT16": ("bf16", "half_val"),
    **{f"DT_INT{bits}": (f"i{bits}", "int_val") for bits in (8, 16, 32)},
    **{f"DT_UINT{bits}": (f"u{bits}", "int_val") for bits in (8, 16)},
    "DT_INT64": ("i64", "int64_val"),
    "DT_UINT32": ("u32", "uint32_val"),
    "DT_UINT64": ("u64", "uint64_val"),
    "DT_BOOL": ("boolean", "bool_val"),
    "DT_STRING": ("string", "string_val"),
}
_NAMES = {number: name for name, number in DataType.items()}
_NUMBERS = {dtype: DataType.Value(name) for name, (dtype, _) in _TYPES.items()}


def type_name(number: int) -> str:
    return _NAMES.get(number, str(number)).removesuffix("_REF")


def element_type(name: str | None) -> str | None:
    """Our name for "DT_FLOAT" and the like; None for handles, complex and quantised types."""
    return _TYPES[name][0] if name in _TYPES else None


def type_number(dtype: str) -> int:
    return _NUMBERS[dtype]


def read_shape(shape: Message) -> Shape | None:
    if shape.unknown_rank:
        return None
    return tuple(UNKNOWN if dim.size < 0 else dim.size for dim in shape.dim)


def write_shape(dims: Shape | None) -> Message:
    if dims is None:
        return TensorShapeProto(unknown_rank=True)
    return TensorShapeProto(dim=[{"size": dim if isinstance(dim, int) else -1} for dim in dims])


def check_tensor(tensor: Message) -> None:
    """Raises an `AttributeProblem` if the data of a tensor of a known type does not fit it."""
    dtype = _TYPES[type_name(tensor.dtype)][0]
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    if min(shape, default=0) < 0:
        message = f"expected a fixed shape, found {format_shape(shape)}"
        raise AttributeProblem(message, attribute="value")
    size, needed = len(tensor.tensor_content), math.prod(shape) * storage_type(dtype).itemsize
    if size and size != needed and dtype != "string":
        raise AttributeProblem(
            f"expected {needed:,} bytes for {dtype} {format_shape(shape)}, found {size:,}",
            attribute="value",
            advice="Correct the tensor's shape or type, or export the graph again.",
        )


def read_tensor(tensor: Message, count: int) -> Array:
    """The first `count` elements, flat. A short list of values repeats its last."""
    dtype, field = _TYPES[type_name(tensor.dtype)]
    storage = storage_type(dtype)
    if dtype != "string" and (content := tensor.tensor_content):
        return np.frombuffer(content, storage, count)
    listed = list(getattr(tensor, field)[:count]) or [b"" if dtype == "string" else 0]
    if field == "half_val":
        values = np.array(listed).astype(np.uint16).view(storage)
    else:
        values = np.array(listed, object if dtype == "string" else None).astype(storage)
    return np.concatenate([values, np.repeat(values[-1:], max(count - len(values), 0))])[:count]


def write_tensor(array: Array) -> Message:
    """With its values listed, so that they can be read in a text file."""
    number = type_number(dtype_of(array))
    field = _TYPES[type_name(number)][1]
    values = array.view(np.uint16) if field == "half_val" else array
    listed = {field: values.ravel().tolist()}
    return TensorProto(dtype=number, tensor_shape=write_shape(array.shape), **listed)
