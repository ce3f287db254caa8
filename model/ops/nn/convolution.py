"""Convolutions: plain, grouped, transposed and binary."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal, cast

import numpy as np

from ...core.attributes import Ints
from ...core.dims import UNKNOWN, Dim, Shape, differ, format_shape, less, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..checks import common_type, expect_rank
from ..onnx_kernel import run_onnx
from ..registry import register
from ..traits import Trait
from .windows import Window, Windowed, at_least, format_size, requested_sizes


class Filtering(Windowed):
    dilations: Ints = ()
    is_foldable = False
    weights_input: ClassVar[int] = 1
    is_grouped: ClassVar[bool] = False
    """Whether the weights have a first axis of groups."""
    is_transposed: ClassVar[bool] = False
    """Whether the weights list the input channels before the output channels."""

    def match(self, data: TensorInfo, weights: TensorInfo) -> tuple[Shape, Dim, Shape]:
        """The data's dims, the number of output channels and the kernel."""
        if data.shape is None:
            data = data.with_shape((UNKNOWN,) * (weights.rank - self.is_grouped))
        dims = expect_rank(data, (3, 4, 5), "data", 0)
        rank = len(dims) + self.is_grouped
        if weights.shape is None:
            weights = weights.with_shape((UNKNOWN,) * rank)
        filters = expect_rank(weights, rank, "weights", 1)
        groups, made, taken, *kernel = filters if self.is_grouped else (1, *filters)
        if self.is_transposed:
            made, taken = taken, made
        if differ(dims[1], groups * taken):
            grouping = f" ({groups} groups of {taken})" if self.is_grouped else ""
            raise ShapeProblem(
                f"expected {groups * taken} input channels{grouping} for the weights "
                f"{format_shape(filters)}, found {dims[1]} in {format_shape(dims)}",
                input=0,
            )
        if 0 in kernel:
            raise ShapeProblem(
                f"expected a kernel of 1 or more on every axis, found {format_size(kernel)}",
                input=1,
            )
        return dims, groups * made, tuple(kernel)

    def by_group(self, weights: Array) -> Array:
        return weights if self.is_grouped else weights[None]

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        # Every weight is used once for each position on the side that the window slides over.
        batch, _, *sizes = (inputs if self.is_transposed else outputs)[0].dims
        return 2 * batch * product(sizes) * product(inputs[self.weights_input].dims)

    def mixed_axes(self, data: TensorInfo, *others: TensorInfo) -> Sequence[int]:
        return range(1, data.rank)


@register("Convolution")
class Convolution(Filtering):
    traits = Trait.WEIGHTED

    def infer(self, data: TensorInfo, weights: TensorInfo) -> TensorInfo:
        dims, channels, kernel = self.match(data, weights)
        sizes = self.slide(dims[2:], kernel)
        return TensorInfo(common_type(data, weights), (dims[0], channels, *sizes))

    def compute(self, data: Array, weights: Array) -> Array:
        _, _, kernel = self.match(TensorInfo(None, data.shape), TensorInfo(None, weights.shape))
        windows = self.windows(data.shape[2:], cast(Ints, kernel))
        return _convolve(data, self.by_group(weights), windows)


@register("GroupConvolution")
class GroupConvolution(Convolution):
    is_grouped = True


@register("BinaryConvolution")
class BinaryConvolution(Filtering):
    """Bits stand for -1 and 1, in the data, the weights and the padding."""

    mode: Literal["xnor-popcount"] = "xnor-popcount"
    pad_value: float = 0.0

    def infer(self, data: TensorInfo, weights: TensorInfo) -> TensorInfo:
        dims, channels, kernel = self.match(data, weights)
        expect_rank(data.with_shape(dims), 4, "data", 0)
        return data.with_shape((dims[0], channels, *self.slide(dims[2:], kernel)))

    def compute(self, data: Array, weights: Array) -> Array:
        windows = self.windows(data.shape[2:], weights.shape[2:])
        pads = [(window.before, window.after) for window in windows]
        padded = _pad_or_crop(_signs(data), pads, self.pad_value)
        unpadded = [window._replace(before=0, after=0) for window in windows]
        # Unlike other u1 constants, these weights are packed with the lowest bit first.
        bits = np.unpackbits(np.packbits(weights > 0), count=weights.size, bitorder="little")
        return _convolve(padded, _signs(bits).reshape(1, *weights.shape), unpadded)


@register("ConvolutionBackpropData")
class ConvolutionBackpropData(Filtering):
    output_padding: Ints = ()
    is_transposed = True
    traits = Trait.WEIGHTED

    def infer(
        self, data: TensorInfo, weights: TensorInfo, output_shape: TensorInfo | None = None
    ) -> TensorInfo:
        dims, channels, kernel = self.match(data, weights)
        steps, full = self.steps(len(kernel)), self._uncropped(dims[2:], kernel)
        if output_shape is None:
            sizes = [size - step.before - step.after for size, step in zip(full, steps)]
            if any(less(size, 0) for size in sizes):
                raise ShapeProblem(
                    f"expected padding that leaves an output, found a size of {format_size(sizes)}",
                    attribute="pads_begin",
                )
        else:
            sizes = requested_sizes(output_shape, len(kernel), 2)
        shape = (dims[0], channels, *(at_least(size, 0) for size in sizes))
        return TensorInfo(common_type(data, weights), shape)

    def compute(self, data: Array, weights: Array, output_shape: Array | None = None) -> Array:
        requested = None if output_shape is None else TensorInfo.of(output_shape)
        shapes = TensorInfo(None, data.shape), TensorInfo(None, weights.shape)
        shape = cast(Ints, self.infer(*shapes, requested).dims)
        if not data.size or not weights.size:
            return np.zeros(shape, data.dtype)
        weights = self.by_group(weights)
        steps = self.steps(data.ndim - 2)
        (spread,) = run_onnx(
            "ConvTranspose",
            data.astype(np.float32, copy=False),
            weights.reshape(-1, *weights.shape[2:]).astype(np.float32, copy=False),
            group=len(weights),
            strides=tuple(step.stride for step in steps),
            dilations=tuple(step.dilation for step in steps),
        )
        starts = [step.before for step in steps]
        if self.keeps_size:
            full = cast(Ints, self._uncropped(data.shape[2:], weights.shape[3:]))
            # The odd element is cropped from the side opposite to the one a convolution pads.
            starts = [self.split_padding(have - want)[1] for have, want in zip(full, shape[2:])]
        margins = zip(starts, spread.shape[2:], shape[2:])
        return _pad_or_crop(spread, [(-at, at + want - have) for at, have, want in margins])

    def _uncropped(self, sizes: Shape, kernel: Shape) -> Shape:
        extras = self.per_axis("output_padding", len(sizes), 0)
        return tuple(
            (size - 1) * step.stride + step.extent(length) + extra
            for size, length, step, extra in zip(sizes, kernel, self.steps(len(sizes)), extras)
        )


@register("GroupConvolutionBackpropData")
class GroupConvolutionBackpropData(ConvolutionBackpropData):
    is_grouped = True


def _convolve(data: Array, weights: Array, windows: Sequence[Window]) -> Array:
    """`weights` has an axis of groups."""
    groups, made = weights.shape[:2]
    shape = (len(data), groups * made, *(window.positions for window in windows))
    if not data.size or not weights.size:
        return np.zeros(shape, data.dtype)
    data = data.astype(np.float32, copy=False)
    weights = weights.astype(np.float32, copy=False)
    _, strides, dilations, before, after, _ = zip(*windows)
    pads = before + after
    if min(pads) < 0:
        data, pads = _pad_or_crop(data, list(zip(before, after))), (0,) * len(pads)
    if groups == 1 and not any(pads) and all(window.kernel == 1 for window in windows):
        # A pointwise convolution is one matrix product, which BLAS does faster.
        pixels = data[..., *(slice(None, None, stride) for stride in strides)]
        return (weights.reshape(made, -1) @ pixels.reshape(*data.shape[:2], -1)).reshape(shape)
    filters = weights.reshape(-1, *weights.shape[2:])
    return run_onnx(
        "Conv", data, filters, group=groups, strides=strides, dilations=dilations, pads=pads
    )[0]


def _pad_or_crop(data: Array, pads: Sequence[tuple[int, int]], value: float = 0) -> Array:
    """Pads the spatial axes; a negative amount crops."""
    added = [(0, 0), (0, 0), *((max(before, 0), max(after, 0)) for before, after in pads)]
    if any(map(any, added)):
        data = np.pad(data, added, constant_values=value)
    return data[..., *(slice(max(-before, 0), min(after, 0) or None) for before, after in pads)]


def _signs(bits: Array) -> Array:
    return np.where(bits > 0, np.float32(1), np.float32(-1))
