"""Poolings. Each works one axis at a time, so a k x k window costs 2k passes and not k squared."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...core.attributes import Ints
from ...core.dims import UNKNOWN, Dim, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Op
from ..checks import expect_at_least, expect_positive, expect_rank, normalize_axis
from ..registry import register
from .windows import Rounding, Window, Windowed, requested_sizes


class Pooling(Windowed):
    kernel: Ints
    rounding_type: Rounding = "floor"
    is_foldable = False

    def pooled(self, data: TensorInfo) -> TensorInfo:
        if data.shape is None:
            data = data.with_shape((UNKNOWN,) * (len(self.kernel) + 2))
        dims = expect_rank(data, (3, 4, 5), "data", 0)
        expect_positive(self.per_axis("kernel", len(dims) - 2, 0), "kernel")
        if self.auto_pad == "explicit":
            expect_at_least(0, self.pads_begin, "pads_begin")
            expect_at_least(0, self.pads_end, "pads_end")
        return data.with_shape((*dims[:2], *self.slide(dims[2:], self.kernel, self.rounding_type)))

    def axes(self, data: Array) -> list[tuple[int, Window]]:
        return list(enumerate(self.windows(data.shape[2:], self.kernel, self.rounding_type), 2))

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return product(outputs[0].dims) * math.prod(self.kernel)

    def mixed_axes(self, data: TensorInfo) -> Sequence[int]:
        return [axis for axis, length in enumerate(self.kernel, 2) if length > 1]


@register("MaxPool")
class MaxPool(Pooling):
    def infer(self, data: TensorInfo) -> TensorInfo:
        return self.pooled(data)

    def compute(self, data: Array) -> Array:
        for axis, window in self.axes(data):
            data = _combine(np.maximum, _taps(data, axis, window, _lowest(data)))
        return data


@register("MaxPool", since=8)
class MaxPool8(Pooling):
    """The second output is each maximum's index in the input, flattened from `axis` on."""

    dilations: Ints = ()
    index_element_type: Literal["i64", "i32"] = "i64"
    axis: int = 0
    output_count = 2

    def infer(self, data: TensorInfo) -> tuple[TensorInfo, TensorInfo]:
        values = self.pooled(data)
        normalize_axis(self.axis, values.rank, attribute="axis")
        return values, values._replace(dtype=self.index_element_type)

    def compute(self, data: Array) -> tuple[Array, Array]:
        shape = data.shape
        indices = np.arange(math.prod(shape[2:]), dtype=np.int32).reshape(1, 1, *shape[2:])
        # The last axis goes first, so that among equals the first in memory wins.
        for axis, window in reversed(self.axes(data)):
            taps = _taps(data, axis, window, _lowest(data))
            data = _combine(np.maximum, taps)
            *places, last = _taps(indices, axis, window, 0)
            indices = np.broadcast_to(last, data.shape)
            for tap, place in zip(taps[-2::-1], reversed(places)):
                indices = indices + (tap == data) * (place - indices)
        planes = np.arange(math.prod(shape[:2])).reshape(*shape[:2], *[1] * (len(shape) - 2))
        flat = indices + planes * math.prod(shape[2:])
        return data, flat % max(math.prod(shape[self.axis :]), 1) if self.axis else flat


@register("MaxPool", since=14)
class MaxPool14(MaxPool8):
    """The version in which OpenVINO accepts `ceil_torch`."""


@register("AvgPool")
class AvgPool(Pooling):
    exclude_pad: bool = True
    spellings = {"exclude_pad": "exclude-pad"}

    def infer(self, data: TensorInfo) -> TensorInfo:
        return self.pooled(data)

    def compute(self, data: Array) -> Array:
        total = data if data.dtype.kind == "f" else data.astype(np.float64)
        counts = np.ones((), total.dtype)
        axes = self.axes(data)
        # Without padding, OpenVINO does not count what rounding up adds; with padding, it does.
        counts_all = not self.exclude_pad and any(w.before or w.after for _, w in axes)
        for axis, window in axes:
            total = _combine(np.add, _taps(total, axis, window, 0))
            inside = _taps(np.ones(data.shape[axis]), 0, window, counts_all)
            counts = np.multiply.outer(counts, _combine(np.add, inside))
        mean = total / np.maximum(counts, 1).astype(total.dtype)
        return mean if data.dtype.kind == "f" else np.rint(mean)


@register("AvgPool", since=14)
class AvgPool14(AvgPool):
    """The version in which OpenVINO accepts `ceil_torch`."""


@register("AvgPool", since=16)
class AvgPool16(AvgPool):
    dilations: Ints = ()


class AdaptivePooling(Op):
    is_foldable = False

    def pooled(self, data: TensorInfo, output_size: TensorInfo) -> TensorInfo:
        dims = expect_rank(data, (3, 4, 5), "data", 0)
        sizes = requested_sizes(output_size, len(dims) - 2, 1)
        if 0 in dims[2:]:
            raise ShapeProblem(f"expected data with no empty spatial axis, found {data}", input=0)
        return data.with_shape((*dims[:2], *sizes))

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return product(inputs[0].dims)

    def mixed_axes(self, data: TensorInfo, output_size: TensorInfo) -> Sequence[int]:
        return range(2, data.rank)


@register("AdaptiveAvgPool", since=8)
class AdaptiveAvgPool(AdaptivePooling):
    def infer(self, data: TensorInfo, output_size: TensorInfo) -> TensorInfo:
        return self.pooled(data, output_size)

    def compute(self, data: Array, output_size: Array) -> Array:
        for axis, count in enumerate(output_size.tolist(), 2):
            means = [part.mean(axis, keepdims=True) for part in _bins(data, axis, count)]
            data = _join(means, data, axis)
        return data


@register("AdaptiveMaxPool", since=8)
class AdaptiveMaxPool(AdaptivePooling):
    """The second output is each maximum's index within its channel."""

    index_element_type: Literal["i64", "i32"] = "i64"
    output_count = 2

    def infer(self, data: TensorInfo, output_size: TensorInfo) -> tuple[TensorInfo, TensorInfo]:
        values = self.pooled(data, output_size)
        return values, values._replace(dtype=self.index_element_type)

    def compute(self, data: Array, output_size: Array) -> tuple[Array, Array]:
        plane = data.shape[2:]
        indices = np.broadcast_to(np.arange(math.prod(plane)).reshape(plane), data.shape)
        for axis, count in reversed(list(enumerate(output_size.tolist(), 2))):
            best = [part.argmax(axis, keepdims=True) for part in _bins(data, axis, count)]
            picked = (
                [np.take_along_axis(*pair, axis) for pair in zip(_bins(each, axis, count), best)]
                for each in (data, indices)
            )
            data, indices = (_join(parts, data, axis) for parts in list(picked))
        return data, indices


def _taps(data: Array, axis: int, window: Window, fill: float) -> list[Array]:
    """For each element of the kernel, a view of what it meets along `axis`."""
    front = (slice(None),) * axis
    end = window.before + data.shape[axis]
    if window.before or window.reach > end:
        shape = (*data.shape[:axis], max(window.reach, end), *data.shape[axis + 1 :])
        padded = np.full(shape, fill, data.dtype)
        padded[*front, window.before : end] = data
        data = padded
    return [data[*front, tap] for tap in window.taps()]


def _combine(operation: np.ufunc, taps: Sequence[Array]) -> Array:
    result = operation(*taps[:2]) if len(taps) > 1 else taps[0]
    for tap in taps[2:]:
        operation(result, tap, out=result)
    return result


def _lowest(data: Array) -> float:
    """Not -inf: OpenVINO gives a finite value for a window that holds only padding."""
    return float(np.finfo(data.dtype).min) if data.dtype.kind == "f" else np.iinfo(data.dtype).min


def _bins(data: Array, axis: int, count: int) -> list[Array]:
    """`count` stretches that cover `axis`; neighbours overlap where it does not divide evenly."""
    size, front = data.shape[axis], (slice(None),) * axis
    return [data[*front, at * size // count : -(-(at + 1) * size // count)] for at in range(count)]


def _join(parts: Sequence[Array], source: Array, axis: int) -> Array:
    return np.concatenate(parts, axis) if parts else source[*(slice(None),) * axis, :0]
