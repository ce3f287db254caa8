"""Arithmetic on the elements of shape tensors, where some are symbolic dims.

An open truth value is the dim 0..1. An open element of a float tensor is whole if it has a
polynomial; otherwise only its bounds are.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.dims import ANY_NUMBER, Dim, OpenDim, between, bounds, differ, is_anonymous, less, same
from ..core.dtypes import Array

MAYBE = between(0, 1)


def is_open(*arrays: Array) -> bool:
    return any(
        array.dtype == object and any(isinstance(item, OpenDim) for item in array.flat)
        for array in arrays
    )


def each(rule: Callable[..., Any], kernel: Callable[..., Any], *arrays: Array) -> Array:
    """Applies `rule` wherever an operand is open, and `kernel` to the other elements."""

    def apply(*items: Any) -> Any:
        if any(isinstance(item, OpenDim) for item in items):
            return rule(*items)
        return np.asarray(kernel(*map(np.asarray, items))).item()

    return np.asarray(np.frompyfunc(apply, len(arrays), 1)(*arrays), object)


def as_dim(number: Dim | float) -> Dim:
    if isinstance(number, OpenDim):
        return number
    if not math.isfinite(number):
        return ANY_NUMBER
    return between(math.floor(number), math.ceil(number))


def on_dims(rule: Callable[[Dim, Dim], Dim]) -> Callable[[Dim | float, Dim | float], Dim]:
    return lambda a, b: rule(as_dim(a), as_dim(b))


def multiply(a: Dim | float, b: Dim | float) -> Dim:
    for dim, factor in ((a, b), (b, a)):
        if isinstance(factor, float) and math.isfinite(factor):
            above, below = factor.as_integer_ratio()
            return true_divide(as_dim(dim) * above, below)
    return as_dim(a) * as_dim(b)


def true_divide(a: Dim | float, b: Dim | float) -> Dim:
    dividend, divisor = as_dim(a), as_dim(b)
    if is_anonymous(divisor) or divisor == 0:
        return ANY_NUMBER
    quotient = dividend // divisor
    if divisor == 1 or same(quotient * divisor, dividend):
        return quotient
    return quotient + MAYBE


def truncated_divide(a: Dim, b: Dim) -> Dim:
    return a // b if bounds(a)[0] >= 0 and bounds(b)[0] >= 0 else true_divide(a, b)


def remainder(a: Dim, b: Dim) -> Dim:
    """For operands that are not negative, where the two kinds of remainder agree."""
    if bounds(a)[0] < 0 or bounds(b)[0] < 0:
        return ANY_NUMBER
    rest = a - a // b * b
    return between(0, min(bounds(a)[1], bounds(b)[1])) if is_anonymous(rest) else rest


def absolute(dim: OpenDim) -> Dim:
    if dim.low >= 0:
        return dim
    return -dim if dim.high <= 0 else between(0, max(-dim.low, dim.high))


def is_equal(a: Dim, b: Dim) -> Dim:
    return 1 if same(a, b) else 0 if differ(a, b) else MAYBE


def is_less(a: Dim, b: Dim) -> Dim:
    return 1 if less(a, b) else 0 if bounds(a - b)[0] >= 0 else MAYBE


def choose(condition: Dim, a: Dim | float, b: Dim | float) -> Dim | float:
    if not isinstance(condition, OpenDim):
        return a if condition else b
    if a == b:
        return a
    ends = (*bounds(as_dim(a)), *bounds(as_dim(b)))
    return between(min(ends), max(ends))
