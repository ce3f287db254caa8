"""Convolutions and pooling."""

from __future__ import annotations

from typing import Literal

from ....core.attributes import Ints
from ....core.dims import OpenDim, format_shape
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import expect_at_least, expect_positive, expect_rank
from ....problems import AttributeProblem, ShapeProblem, Undecided
from ...ir.legacy.base import LegacyLayer
from ...ir.legacy.nn.pooling import pooled, pooled_sizes
from ...ir.legacy.window import Window, spatial_sizes
from .base import caffe_type, require_known_attributes
from .blobs import plus, weights_and_biases


class _Sliding(LegacyLayer):
    kernel_size: Ints = ()
    kernel_h: int | None = None
    kernel_w: int | None = None
    stride: Ints = ()
    stride_h: int | None = None
    stride_w: int | None = None
    pad: Ints = ()
    pad_h: int | None = None
    pad_w: int | None = None
    dilation: Ints = ()

    def window(self, data: Value) -> Window:
        count = len(expect_rank(data.info, (3, 4, 5), "an image", 0)) - 2
        if not (self.kernel_size or self.kernel_h or self.kernel_w):
            raise AttributeProblem(
                "the attribute 'kernel_size' is missing",
                attribute="kernel_size",
                advice="Add it, or both kernel_h and kernel_w.",
            )
        kernel = self._per_axis("kernel_size", count, (self.kernel_h, self.kernel_w), 1)
        strides = self._per_axis("stride", count, (self.stride_h, self.stride_w), 1)
        pads = self._per_axis("pad", count, (self.pad_h, self.pad_w), 0)
        dilations = self._per_axis("dilation", count, (None, None), 1)
        names = ["kernel_size"] * count if self.kernel_size else ["kernel_h", "kernel_w"]
        return Window(
            kernel, strides, dilations, pads, pads, "explicit", names, states_end_pads=True
        )

    def _per_axis(self, name: str, count: int, pair: tuple[int | None, ...], least: int) -> Ints:
        values: Ints = getattr(self, name)
        if pair != (None, None):
            stem = name.removesuffix("_size")
            if values:
                message = f"expected either '{name}' or '{stem}_h' and '{stem}_w', found both"
                raise AttributeProblem(message, attribute=name)
            values = tuple(value or 0 for value in pair)
            name = f"{stem}_h" if values[0] < least else f"{stem}_w"
        if len(values) not in (0, 1, count):
            message = f"expected '{name}' once or {count} times, found it {len(values)} times"
            raise AttributeProblem(message, attribute=name)
        expect_at_least(least, values, name)
        return values if len(values) == count else (values or (least,)) * count


@caffe_type("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution")
class Convolution(_Sliding):
    num_output: int
    bias_term: bool = True
    group: int = 1
    axis: int = 1

    def lower(self, b: Builder, data: Value, *more: Value) -> list[Value]:
        expect_positive(self.num_output, "num_output")
        expect_positive(self.group, "group")
        require_known_attributes(b, self)
        if self.axis not in (1, 1 - data.rank):
            raise Undecided
        window, channels = self.window(data), data.dims[1]
        if isinstance(channels, OpenDim) or not channels:
            raise Undecided
        groups = channels if b.layer.type == "ConvolutionDepthwise" else self.group
        if channels % groups or self.num_output % groups:
            raise ShapeProblem(
                f"expected a 'group' that divides the {channels} input channels and the "
                f"{self.num_output} outputs, found {groups}",
                attribute="group",
            )
        op, first, second = "Convolution", self.num_output, channels
        if b.layer.type == "Deconvolution":
            op, first, second = "ConvolutionBackpropData", channels, self.num_output
        else:
            window.check_fit(data)
        shape = (first, second // groups, *window.kernel)
        view = (groups, first // groups, *shape[1:]) if groups > 1 else shape
        bias_view = (1, self.num_output, *(1,) * len(window.kernel))
        weights, biases = weights_and_biases(b, shape, bias_view, self.bias_term, view)
        op = f"Group{op}" if groups > 1 else op
        return [
            plus(
                b,
                b.op(op, each, weights, dilations=window.dilations, **window.attributes()),
                biases,
            )
            for each in (data, *more)
        ]


caffe_type("Deconvolution", block="convolution")(Convolution)


@caffe_type("Pooling")
class Pooling(_Sliding):
    pool: Literal["MAX", "AVE", "STOCHASTIC"] = "MAX"
    global_pooling: bool = False
    round_mode: Literal["CEIL", "FLOOR"] = "CEIL"
    ceil_mode: bool = True

    def lower(self, b: Builder, data: Value) -> Value:
        require_known_attributes(b, self)
        if self.pool == "STOCHASTIC" or len(b.layer.outputs) > 1:
            raise Undecided
        if self.global_pooling:
            expect_rank(data.info, (3, 4, 5), "an image", 0)
            op = "ReduceMax" if self.pool == "MAX" else "ReduceMean"
            return b.op(op, data, b.constant(range(2, data.rank)), keep_dims=True)
        # The field is not one of Caffe's own pooling, and forks differ on it.
        if any(each != 1 for each in self.dilation):
            raise Undecided
        window = self.window(data)
        if any(pad >= size for pad, size in zip(window.pads_begin, window.kernel)):
            raise AttributeProblem(
                f"expected a pad smaller than the kernel {format_shape(window.kernel)}, "
                f"found {format_shape(window.pads_begin)}",
                attribute="pad" if self.pad else "pad_h",
            )
        rounding = self._rounding(window, spatial_sizes(data))
        return pooled(b, data, window, rounding, is_average=self.pool == "AVE")

    def _rounding(self, window: Window, sizes: Ints | None) -> str:
        """Only with padding does Caffe drop a last window that starts past the input."""
        if not self.ceil_mode or self.round_mode == "FLOOR":
            return "floor"
        if not any(window.pads_begin):
            return "ceil"
        # Where both give the same, take the one that converted IRs have.
        if sizes and pooled_sizes(window, sizes, "ceil") == pooled_sizes(
            window, sizes, "ceil_torch"
        ):
            return "ceil"
        return "ceil_torch"
