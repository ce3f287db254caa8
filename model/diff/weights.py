"""Measures how far two constants are apart, a piece at a time."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..core.dtypes import Array, byte_size
from ..core.weights import Weights
from ..ops.data.boundary import Constant, StoredConstant
from .constants import Stored

_CHUNK = 1 << 20


class Distance(NamedTuple):
    """Absolute differences, over the elements that are finite in both."""

    elements: int
    changed: int
    not_finite: int
    """The changed elements that are NaN or infinite in one of the two."""
    largest: float
    total: float


class WeightChange(NamedTuple):
    layer: str
    type: str
    role: str
    dtypes: tuple[str, str]
    distance: Distance


def is_readable(op: Constant, file: Weights) -> bool:
    if isinstance(op, StoredConstant):
        return not math.prod(op.shape) or file.holds(op.offset, op.size)
    return op.read(file, min(math.prod(op.shape), 1)) is not None


def head(op: Constant, file: Weights, count: int) -> Array | None:
    if isinstance(op, StoredConstant) and op.element_type == "string":
        return None
    return op.read(file, min(math.prod(op.shape), count))


def fingerprint(op: Constant | None, file: Weights) -> Hashable:
    """The first few elements, coarse enough to be the same in FP32 and FP16."""
    values = op and head(op, file, 8)
    if values is None or values.dtype.kind in "OSU":
        return None
    with np.errstate(all="ignore"):
        return values.astype(np.float32).astype(np.float16).tobytes()


def measure(both: tuple[Stored, Stored], files: tuple[Weights, Weights]) -> Distance:
    """For readable constants with the same number of elements."""
    read = _chunks if both[0].turns == both[1].turns else _turned_chunks
    changed = not_finite = 0
    largest = total = 0.0
    for one, other in zip(*map(read, both, files)):
        if one.dtype.kind in "OSU" or other.dtype.kind in "OSU":
            changed += one.tolist() != other.tolist()
        elif one.dtype != other.dtype or one.tobytes() != other.tobytes():
            with np.errstate(all="ignore"):
                left, right = one.astype(np.float64), other.astype(np.float64)
                differs = one != other if one.dtype == other.dtype else left != right
                gaps = np.abs(left - right)[differs & ~(np.isnan(left) & np.isnan(right))]
            finite = gaps[np.isfinite(gaps)]
            changed, not_finite = changed + gaps.size, not_finite + gaps.size - finite.size
            largest, total = max(largest, float(finite.max(initial=0))), total + float(finite.sum())
    return Distance(math.prod(both[0].shape), changed, not_finite, largest, total)


def _turned_chunks(stored: Stored, file: Weights) -> Iterator[Array]:
    chunks = list(_chunks(stored, file))
    if chunks:
        whole = np.concatenate(chunks)
        for shape, order in stored.turns:
            whole = whole.reshape(shape).transpose(order)
        yield from _split(whole.ravel())


def _split(whole: Array) -> Iterator[Array]:
    return (whole[start : start + _CHUNK] for start in range(0, whole.size, _CHUNK))


def _chunks(stored: Stored, file: Weights) -> Iterator[Array]:
    op = stored.op
    assert op is not None
    count, dtype = math.prod(op.shape), op.element_type
    if isinstance(op, StoredConstant) and dtype == "string":
        yield np.array([file.read_bytes(op.offset, op.size)], object)
    elif isinstance(op, StoredConstant):
        for start in range(0, count, _CHUNK):
            offset = op.offset + byte_size(dtype, start)
            if (chunk := file.read(offset, dtype, min(_CHUNK, count - start))) is not None:
                yield chunk
    elif (whole := op.read(file, count)) is not None:
        yield from _split(whole)


def fit(one: Stored, other: Stored) -> bool:
    """Whether the elements correspond. Formats differ in axes of size 1, and in storing flat."""
    mine, theirs = ([dim for dim in each.shape if dim != 1] for each in (one, other))
    is_regrouped = len(mine) != len(theirs) and math.prod(mine) == math.prod(theirs)
    return bool(one.op and other.op) and (mine == theirs or is_regrouped)


def align(
    left: Sequence[Stored], right: Sequence[Stored]
) -> list[tuple[Stored | None, Stored | None]]:
    """The constants of two layers side by side. None stands opposite one that has no partner."""
    if len(left) == len(right):
        return list(zip(left, right))
    partners: dict[Stored, Stored] = {}
    for matches in (lambda one, other: one.role == other.role, fit):
        for one, other in product(left, right):
            if one not in partners and other not in partners.values() and matches(one, other):
                partners[one] = other
    lone = [(None, other) for other in right if other not in partners.values()]
    return [*((one, partners.get(one)) for one in left), *lone]
