"""Applies an op's shape rule, and its kernel where the result is small enough to be a shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.attributes import check_input_count
from ..core.dims import OpenDim
from ..core.dtypes import compute_type
from ..core.tensor import TensorInfo
from ..problems import IrlensError, Undecided
from .base import Op

_MAX_EMPTY_POSITIONS = 2**16


def as_outputs(result: Any) -> Sequence[Any]:
    """What `infer` or `compute` returned, as a sequence with one item per output."""
    is_many = isinstance(result, list | tuple) and not isinstance(result, TensorInfo)
    return result if is_many else (result,)


# Networks repeat their blocks, so most calls have been seen before.
@lru_cache(maxsize=16384)
def infer_outputs(op: Op, inputs: tuple[TensorInfo, ...]) -> tuple[TensorInfo, ...]:
    check_input_count(type(op).infer, len(inputs), skip=1)
    outputs = tuple(as_outputs(op.infer(*inputs)))
    if not op.is_foldable or not any(info.values is not None for info in inputs):
        return outputs
    if not all(info.is_small for info in outputs) or any(map(_is_vast, inputs + outputs)):
        return outputs
    try:
        return _fold(op, inputs, outputs)
    except (Undecided, IrlensError, ArithmeticError, LookupError, TypeError, ValueError):
        # What the kernel refuses stays unknown here; a run reports it.
        return outputs


def _is_vast(info: TensorInfo) -> bool:
    """An empty tensor is small whatever its other dims, which a kernel may still lay out."""
    shape = info.static_shape or ()
    return 0 in shape and math.prod(filter(None, shape)) > _MAX_EMPTY_POSITIONS


def _fold(
    op: Op, inputs: tuple[TensorInfo, ...], outputs: tuple[TensorInfo, ...]
) -> tuple[TensorInfo, ...]:
    symbolic = range(len(inputs))[op.symbolic_inputs]
    if not all(info.is_constant or index in symbolic for index, info in enumerate(inputs)):
        return outputs
    with np.errstate(all="ignore"):
        results = as_outputs(op.compute(*(info.array() for info in inputs)))
        return tuple(map(_with_contents, outputs, results))


def _with_contents(info: TensorInfo, result: Any) -> TensorInfo:
    assert info.dtype is not None
    array = np.asarray(result).reshape(info.static_shape or ())
    dtype = compute_type(info.dtype)
    if array.dtype != object:
        return info._replace(values=tuple(array.astype(dtype).ravel().tolist()))
    # The numbers among open dims take the tensor's type too: Divide tells integers by it.
    values = (v if isinstance(v, OpenDim) else dtype.type(v).item() for v in array.flat)
    return info._replace(values=tuple(values))
