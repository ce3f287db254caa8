"""Ops that move blocks of an image between its spatial axes and its channels or batch."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from ...core.attributes import Ints
from ...core.dims import UNKNOWN, Dim, Shape, ceil_div, format_shape, less, maximum, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, ShapeProblem
from ..base import Op
from ..checks import as_size, expect_dim, expect_positive, expect_rank, expect_rank_from
from ..registry import register
from .indexing import divide_evenly, integer_list


class _DepthBlocks(Op):
    block_size: int = 1
    mode: Literal["blocks_first", "depth_first"] = "blocks_first"

    def image_dims(self, data: TensorInfo) -> Shape:
        expect_positive(self.block_size, "block_size")
        return expect_rank_from(data, 3, "an input")

    def depth_order(self, spatial_rank: int) -> list[int]:
        """Turns the axes N, C, y, y in block, x, x in block... into those of the deep tensor."""
        coarse = range(2, 2 + 2 * spatial_rank, 2)
        fine = [axis + 1 for axis in coarse]
        return [0, *fine, 1, *coarse] if self.mode == "blocks_first" else [0, 1, *fine, *coarse]


@register("SpaceToDepth")
class SpaceToDepth(_DepthBlocks):
    def infer(self, data: TensorInfo) -> TensorInfo:
        batch, channels, *spatial = self.image_dims(data)
        sizes = [
            divide_evenly(size, self.block_size, axis, attribute="block_size")
            for axis, size in enumerate(spatial, 2)
        ]
        return data.with_shape([batch, channels * self.block_size ** len(spatial), *sizes])

    def compute(self, data: Array) -> Array:
        batch, channels, *spatial = data.shape
        sizes = [size // self.block_size for size in spatial]
        split = data.reshape(batch, channels, *_interleaved(sizes, [self.block_size] * len(sizes)))
        deep = split.transpose(self.depth_order(len(sizes)))
        return deep.reshape(batch, channels * self.block_size ** len(sizes), *sizes)


@register("DepthToSpace")
class DepthToSpace(_DepthBlocks):
    def infer(self, data: TensorInfo) -> TensorInfo:
        batch, depth, *spatial = self.image_dims(data)
        channels = divide_evenly(depth, self.block_size ** len(spatial), 1, attribute="block_size")
        return data.with_shape([batch, channels, *(size * self.block_size for size in spatial)])

    def compute(self, data: Array) -> Array:
        batch, depth, *spatial = data.shape
        channels, order = depth // self.block_size ** len(spatial), self.depth_order(len(spatial))
        split = [batch, channels, *_interleaved(spatial, [self.block_size] * len(spatial))]
        wide = data.reshape([split[axis] for axis in order]).transpose(np.argsort(order))
        return wide.reshape(batch, channels, *(size * self.block_size for size in spatial))


@register("SpaceToBatch", since=2)
class SpaceToBatch(Op):
    def infer(
        self, data: TensorInfo, blocks: TensorInfo, pads_begin: TensorInfo, pads_end: TensorInfo
    ) -> TensorInfo:
        factors, margins = _block_lists(data, blocks, pads_begin, pads_end, "pads")
        sizes = [
            divide_evenly(size + margin, factor, axis, input=1)
            for axis, (size, factor, margin) in enumerate(zip(data.dims[1:], factors, margins), 1)
        ]
        return data.with_shape([data.dims[0] * product(factors), *sizes])

    def compute(self, data: Array, blocks: Array, pads_begin: Array, pads_end: Array) -> Array:
        padded = np.pad(data, [(0, 0), *zip(pads_begin[1:], pads_end[1:])])
        factors = blocks[1:].tolist()
        sizes = [size // factor for size, factor in zip(padded.shape[1:], factors)]
        split = padded.reshape(len(data), *_interleaved(sizes, factors))
        batched = split.transpose(_batch_order(len(sizes)))
        return batched.reshape(len(data) * math.prod(factors), *sizes)


@register("BatchToSpace", since=2)
class BatchToSpace(Op):
    def infer(
        self, data: TensorInfo, blocks: TensorInfo, crops_begin: TensorInfo, crops_end: TensorInfo
    ) -> TensorInfo:
        factors, margins = _block_lists(data, blocks, crops_begin, crops_end, "crops")
        sizes = [
            as_size(size * factor - margin, "the cropped shape", 2)
            for size, factor, margin in zip(data.dims[1:], factors, margins)
        ]
        return data.with_shape([divide_evenly(data.dims[0], product(factors), 0, input=0), *sizes])

    def compute(self, data: Array, blocks: Array, crops_begin: Array, crops_end: Array) -> Array:
        factors, sizes = blocks[1:].tolist(), data.shape[1:]
        batch = len(data) // math.prod(factors)
        split = data.reshape(*factors, batch, *sizes)
        whole = [size * factor for size, factor in zip(sizes, factors)]
        wide = split.transpose(np.argsort(_batch_order(len(sizes)))).reshape(batch, *whole)
        return wide[:, *map(slice, crops_begin[1:], whole - crops_end[1:].astype(np.int64))]


def _batch_order(inner_rank: int) -> list[int]:
    """Turns the axes N, y, y in block, x, x in block... into those of the batched tensor."""
    coarse = range(1, 1 + 2 * inner_rank, 2)
    return [*(axis + 1 for axis in coarse), 0, *coarse]


def _block_lists(
    data: TensorInfo, blocks: TensorInfo, begin: TensorInfo, end: TensorInfo, margins: str
) -> tuple[Shape, Shape]:
    """The block size, and the sum of both margins, of each axis after the batch."""
    expect_rank_from(data, 2, "an input")
    lists = []
    named = [(blocks, "block sizes", 1), (begin, margins, 0), (end, margins, 0)]
    for input, (info, what, least) in enumerate(named, 1):
        listed = integer_list(info, what, input)
        expect_dim(len(listed), data.rank, f"{what}, one for each axis", input)
        if any(less(number, least) for number in listed):
            raise ShapeProblem(
                f"expected {what} of {least} or more, found {format_shape(listed)}", input=input
            )
        lists.append([as_size(number, what, input) for number in listed[1:]])
    return tuple(lists[0]), tuple(before + after for before, after in zip(lists[1], lists[2]))


def _interleaved(sizes: list[int], factors: list[int]) -> list[int]:
    return [number for pair in zip(sizes, factors) for number in pair]


def _expect_pairs(op: Op, *names: str, positive: bool = True) -> None:
    for name in names:
        values = getattr(op, name)
        if len(values) != 2:
            raise AttributeProblem(
                f"expected 2 numbers in '{name}', found {len(values)}", attribute=name
            )
        if positive:
            expect_positive(values, name)


def _cell_runs(
    cell: tuple[int, ...], dilations: Ints, strides: Ints, counts: list[int]
) -> tuple[slice, ...]:
    """The pixels that one cell of the kernel covers as the window slides."""
    return tuple(
        slice(at * dilation, at * dilation + count * stride, stride)
        for at, dilation, stride, count in zip(cell, dilations, strides, counts)
    )


@register("ExtractImagePatches", since=3)
class ExtractImagePatches(Op):
    sizes: Ints
    strides: Ints
    rates: Ints
    auto_pad: Literal["valid", "same_upper", "same_lower"] = "valid"
    is_foldable = False

    def infer(self, data: TensorInfo) -> TensorInfo:
        _expect_pairs(self, "sizes", "strides", "rates")
        batch, channels, *image = expect_rank(data, 4, "an input", 0)
        counts = (self._count(size, axis) for axis, size in enumerate(image))
        return data.with_shape([batch, channels * math.prod(self.sizes), *counts])

    def compute(self, data: Array) -> Array:
        counts, pads = [], [(0, 0), (0, 0)]
        for axis, size in enumerate(data.shape[2:]):
            counts.append(self._count(size, axis))
            missing = max((counts[-1] - 1) * self.strides[axis] + self._span(axis) - size, 0)
            before = (missing + (self.auto_pad == "same_lower")) // 2
            pads.append((before, missing - before))
        padded = np.pad(data, pads)
        runs = (_cell_runs(at, self.rates, self.strides, counts) for at in np.ndindex(self.sizes))
        return np.concatenate([padded[..., *run] for run in runs], axis=1)

    def _span(self, axis: int) -> int:
        return (self.sizes[axis] - 1) * self.rates[axis] + 1

    def _count(self, size: Dim, axis: int) -> Dim:
        places = maximum(size - self._span(axis) + 1, 0) if self.auto_pad == "valid" else size
        return ceil_div(places, self.strides[axis])


@register("Col2Im", since=15)
class Col2Im(Op):
    strides: Ints = (1, 1)
    dilations: Ints = (1, 1)
    pads_begin: Ints = (0, 0)
    pads_end: Ints = (0, 0)
    is_foldable = False

    def infer(self, data: TensorInfo, image_size: TensorInfo, kernel: TensorInfo) -> TensorInfo:
        _expect_pairs(self, "strides", "dilations")
        _expect_pairs(self, "pads_begin", "pads_end", positive=False)
        *batch, depth, columns = expect_rank(data, (2, 3), "an input", 0)
        image, window = _size_pair(image_size, "image", 1), _size_pair(kernel, "kernel", 2)
        counts = product(self._counts(image, window))
        expect_dim(columns, counts, "columns, one for each place of the kernel", 0)
        cells = product(window)
        channels = divide_evenly(depth, cells, len(batch), input=0) if cells else UNKNOWN
        return data.with_shape([*batch, channels, *image])

    def compute(self, data: Array, image_size: Array, kernel: Array) -> Array:
        image, window = tuple(image_size.tolist()), tuple(kernel.tolist())
        counts = np.array(self._counts(image, window)).tolist()
        leading = (*data.shape[:-2], data.shape[-2] // math.prod(window))
        columns = data.reshape(*leading, *window, *counts)
        padded = map(sum, zip(image, self.pads_begin, self.pads_end))
        total = np.zeros((*leading, *padded), data.dtype)
        for cell in np.ndindex(window):
            run = _cell_runs(cell, self.dilations, self.strides, counts)
            total[..., *run] += columns[..., *cell, :, :]
        return total[..., *(slice(pad, pad + size) for pad, size in zip(self.pads_begin, image))]

    def _counts(self, image: Shape, window: Shape) -> list[Dim]:
        return [
            (size + before + after - dilation * (extent - 1) - 1) // stride + 1
            for size, extent, before, after, dilation, stride in zip(
                image, window, self.pads_begin, self.pads_end, self.dilations, self.strides
            )
        ]


def _size_pair(info: TensorInfo, owner: str, input: int) -> Shape:
    listed = integer_list(info, f"the {owner}'s size", input)
    expect_dim(len(listed), 2, f"numbers as the {owner}'s size", input)
    return tuple(as_size(size, f"the {owner}'s size", input) for size in listed)
