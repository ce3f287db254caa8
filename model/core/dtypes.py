"""Element types, by OpenVINO's names, and how each is stored in a weights file."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple, NewType, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

ElementType = NewType("ElementType", str)
"""Marks an attribute as holding one of the names in `ELEMENT_TYPES`."""


class _Traits(NamedTuple):
    bits: int
    precision: str
    """The spelling on a port."""
    storage: str
    """The NumPy or ml_dtypes type of one unpacked element."""


ELEMENT_TYPES: dict[str, _Traits] = {
    "f64": _Traits(64, "FP64", "float64"),
    "f32": _Traits(32, "FP32", "float32"),
    "f16": _Traits(16, "FP16", "float16"),
    "bf16": _Traits(16, "BF16", "bfloat16"),
    "f8e4m3": _Traits(8, "F8E4M3", "float8_e4m3fn"),
    "f8e5m2": _Traits(8, "F8E5M2", "float8_e5m2"),
    "f8e8m0": _Traits(8, "F8E8M0", "float8_e8m0fnu"),
    "f4e2m1": _Traits(4, "F4E2M1", "float4_e2m1fn"),
    "nf4": _Traits(4, "NF4", "float32"),
    **{f"i{bits}": _Traits(bits, f"I{bits}", f"int{max(bits, 8)}") for bits in (4, 8, 16, 32, 64)},
    **{
        f"u{bits}": _Traits(bits, f"U{bits}", f"uint{max(bits, 8)}")
        for bits in (2, 3, 4, 6, 8, 16, 32, 64)
    },
    "u1": _Traits(1, "BIN", "uint8"),
    "boolean": _Traits(8, "BOOL", "bool"),
    "string": _Traits(0, "STRING", "object"),
}

NF4_LEVELS = np.array(
    [
        *(-1, -0.696192801, -0.525073051, -0.394917488, -0.284441382, -0.18477343, -0.0910500363),
        *(0, 0.0795802996, 0.160930201, 0.246112302, 0.337915242, 0.440709829, 0.562617004),
        *(0.722956836, 1),
    ],
    np.float32,
)

_BY_STORAGE = {t.storage: name for name, t in ELEMENT_TYPES.items() if t.bits >= 8}


FLOAT16_TYPES = ("f16", "bf16")


def is_float(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("f", "bf", "nf"))


def is_integer(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("i", "u"))


def storage_type(dtype: str) -> np.dtype[Any]:
    name = ELEMENT_TYPES[dtype].storage
    if name.startswith(("bfloat", "float8_", "float4_")):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


def compute_type(dtype: str) -> np.dtype[Any]:
    """What kernels see: narrow floats travel as float32, rounded between layers."""
    return np.dtype(np.float32) if is_float(dtype) and dtype != "f64" else storage_type(dtype)


def dtype_of(array: Array) -> str:
    return _BY_STORAGE.get(array.dtype.name, "string")


def byte_size(dtype: str, count: int) -> int:
    return (count * ELEMENT_TYPES[dtype].bits + 7) // 8


def rounded(array: Array, dtype: str) -> Array:
    """The nearest values that the float type `dtype` can hold, in its compute type."""
    if dtype == "nf4":
        return NF4_LEVELS[np.searchsorted((NF4_LEVELS[1:] + NF4_LEVELS[:-1]) / 2, array)]
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(storage_type(dtype), copy=False).astype(compute_type(dtype), copy=False)


def wrapped(array: Array, dtype: str) -> Array:
    """The array in the compute type of `dtype`. Integers under 8 bits wrap as wider ones do."""
    array = array.astype(compute_type(dtype), copy=False)
    spare_bits = 8 - ELEMENT_TYPES[dtype].bits if is_integer(dtype) else 0
    return array << spare_bits >> spare_bits if spare_bits > 0 else array


def holds_exactly(dtype: str, array: Array) -> bool:
    """Whether every value survives a conversion to the numeric type `dtype`."""
    with np.errstate(all="ignore"):
        if is_float(dtype):
            # Compared as floats, large integers would be rounded on both sides.
            return np.array_equal(rounded(array, dtype).astype(array.dtype), array)
        converted, bits = array.astype(storage_type(dtype)), ELEMENT_TYPES[dtype].bits
    if bits < 8:
        lowest = -(2 ** (bits - 1)) if dtype.startswith("i") else 0
        converted = converted.clip(lowest, lowest + 2**bits - 1)
    return np.array_equal(converted, array)


def decode(raw: Array, dtype: str, count: int) -> Array:
    """The first `count` elements stored in the bytes `raw`, flat. Whole bytes are not copied."""
    if dtype == "string":
        return _decode_strings(raw)
    raw = raw[: byte_size(dtype, count)]
    bits = ELEMENT_TYPES[dtype].bits
    if dtype == "boolean":
        return raw != 0
    if bits >= 8:
        return raw.view(storage_type(dtype))
    codes = _unpack(raw, bits)[:count]
    if dtype == "nf4":
        return NF4_LEVELS[codes]
    if dtype == "i4":
        return (codes << 4).view(np.int8) >> 4
    return codes.view(storage_type(dtype))


def _unpack(raw: Array, bits: int) -> Array:
    if bits == 1:
        return np.unpackbits(raw)
    if 8 % bits == 0:
        shifts = range(0, 8, bits)
        return np.stack([(raw >> shift) & (2**bits - 1) for shift in shifts], axis=-1).ravel()
    stream = np.unpackbits(raw, bitorder="little")
    rows = stream[: stream.size // bits * bits].reshape(-1, bits)
    return np.packbits(rows, axis=1, bitorder="little").ravel()


def _decode_strings(raw: Array) -> Array:
    count = int(raw[:4].view(np.int32)[0])
    header = 4 * (count + 2)
    offsets = raw[4:header].view(np.int32)
    pieces = (raw[header + start : header + end] for start, end in pairwise(offsets))
    return np.array([piece.tobytes().decode(errors="replace") for piece in pieces], object)
