"""Convolutions: plain, transposed, deformable and binary."""

from __future__ import annotations

from typing import Literal

from .....core.attributes import Ints
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.checks import expect_positive
from .....problems import Part, ShapeProblem, Undecided
from ..base import LegacyLayer, declared_shape, layer_type, required_blob
from ..filters import Filters, add_biases, input_size
from ..values import floats, reshaped
from ..window import Window


class _Convolving(LegacyLayer):
    output: int
    group: int = 1

    def filters(self, b: Builder, window: Window) -> Filters:
        expect_positive(self.output, "output")
        expect_positive(self.group, "group")
        channels = input_size(b, slice(1, 2))
        if channels % self.group or self.output % self.group:
            is_output_changed = channels % self.group == 0 and (
                (declared_shape(b) or ())[1:2] != (self.output,)
            )
            raise ShapeProblem(
                f"expected input and output channels that divide into {self.group} groups, "
                f"found {channels} and {self.output}",
                attribute="output" if is_output_changed else "group",
            )
        return Filters(channels, self.output, "output", window.kernel, self.group)

    def sliding_window(self, b: Builder, data: Value) -> Window:
        window = Window.read(b.layer.attributes, data).as_declared(b, data)
        window.check_fit(data)
        return window

    def apply(
        self, b: Builder, op: str, window: Window, channels: Ints, weights: Value | None
    ) -> Value:
        """Adds `op`, or its grouped form. `channels` are the weights' first dims, ungrouped."""
        shape = (*(count // self.group for count in channels), *window.kernel)
        if self.group > 1:
            op, shape = f"Group{op}", (self.group, *shape)
        weights = self.filters(b, window).read(b, shape, weights)
        data = floats(b, b.inputs[0])
        return b.op(op, data, weights, dilations=window.dilations, **window.attributes())


@layer_type("Convolution")
class Convolution(_Convolving):
    def lower(
        self, b: Builder, data: Value, weights: Value | None = None, biases: Value | None = None
    ) -> Value:
        window = self.sliding_window(b, data)
        channels = (self.output, self.filters(b, window).inputs)
        return add_biases(b, self.apply(b, "Convolution", window, channels, weights), biases)


@layer_type("Deconvolution")
class Deconvolution(_Convolving):
    def lower(
        self, b: Builder, data: Value, weights: Value | None = None, biases: Value | None = None
    ) -> Value:
        # Automatic pads are written out, since the core ops derive others.
        window = Window.read(b.layer.attributes, data)
        window = window.explicit(window.strides)
        channels = (self.filters(b, window).inputs, self.output)
        try:
            result = self.apply(b, "ConvolutionBackpropData", window, channels, weights)
        except ShapeProblem as problem:
            if problem.part == Part("attribute", "pads_begin") and "pad-x" in b.layer.attributes:
                problem.part = Part("attribute", "pad-x")
            raise
        return add_biases(b, result, biases)


@layer_type("DeformableConvolution")
class DeformableConvolution(_Convolving):
    deformable_group: int = 1

    def lower(
        self,
        b: Builder,
        data: Value,
        offsets: Value,
        weights: Value | None = None,
        biases: Value | None = None,
    ) -> Value:
        window = self.sliding_window(b, data)
        filters = self.filters(b, window)
        shape = (self.output, filters.inputs // self.group, *window.kernel)
        result = b.op(
            "DeformableConvolution",
            floats(b, data),
            floats(b, offsets),
            filters.read(b, shape, weights),
            opset=1,
            dilations=window.dilations,
            group=self.group,
            deformable_group=self.deformable_group,
            **window.attributes(),
        )
        return add_biases(b, result, biases)


@layer_type("BinaryConvolution")
class BinaryConvolution(_Convolving):
    mode: Literal["xnor-popcount"] = "xnor-popcount"
    pad_value: float = 0

    def lower(self, b: Builder, data: Value, weights: Value | None = None) -> Value:
        window = self.sliding_window(b, data)
        shape = (self.output, self.filters(b, window).inputs // self.group, *window.kernel)
        if weights is not None:
            weights = reshaped(b, weights, shape)
        else:
            # The layer's precision is that of its output; each weight is one bit.
            bits = required_blob(b, "weights")._replace(dtype="u1")
            weights = b.stored(bits, shape, Part("blob", "weights"), exact=True)
        if self.group > 1:
            raise Undecided
        result = b.op(
            "BinaryConvolution",
            floats(b, data),
            weights,
            dilations=window.dilations,
            mode=self.mode,
            pad_value=self.pad_value,
            **window.attributes(),
        )
        return add_biases(b, result, None)
