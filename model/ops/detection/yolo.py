"""The two layers that Darknet's YOLO detectors brought."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.attributes import Floats, Ints
from ...core.dims import UNKNOWN, Dim, differ, less, product
from ...core.dtypes import Array
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, HeadProblem, ShapeProblem
from ..base import Op
from ..checks import expect_floats, expect_positive, expect_shape, normalize_axis
from ..nn.activations import sigmoid, softmax
from ..registry import register


@register("RegionYolo")
class RegionYolo(Op):
    """As in OpenVINO, the shape rule does not compare the channels with the attributes."""

    coords: int
    classes: int
    num: int
    do_softmax: bool = True
    mask: Ints = ()
    axis: int = 1
    end_axis: int = 3
    anchors: Floats = ()
    is_foldable = False

    @property
    def regions(self) -> int:
        return self.num if self.do_softmax else len(self.mask)

    @property
    def channels(self) -> int:
        """How many the attributes describe."""
        return self.regions * (self.coords + 1 + self.classes)

    def misfit(self, channels: Dim) -> HeadProblem | None:
        if not differ(channels, self.channels):
            return None
        is_whole = isinstance(channels, int) and self.regions > 0 and channels % self.regions == 0
        classes = channels // self.regions - self.coords - 1 if is_whole else 0
        return HeadProblem(
            f"expected {self.channels} channels, for {self.regions} anchors with {self.coords} "
            f"coordinates, a score and {self.classes} classes each, found {channels}",
            classes if isinstance(classes, int) and classes > 0 else None,
            attribute="classes",
            input=0,
        )

    def infer(self, data: TensorInfo) -> TensorInfo:
        expect_floats(data, "data", 0)
        return data.with_shape(self._dims(expect_shape(data, (UNKNOWN,) * 4, "data", 0)))

    def compute(self, data: Array) -> Array:
        batch, channels, height, width = data.shape
        if problem := self.misfit(channels):
            raise problem
        result = data.reshape(batch, self.regions, channels // self.regions, height * width).copy()
        end = self.coords + 1 if self.do_softmax else None
        for part in (result[:, :, :2], result[:, :, self.coords : end]):
            part[...] = sigmoid(part)
        if self.do_softmax:
            result[:, :, end:] = softmax(result[:, :, end:], 2)
        return result.reshape(self.infer(TensorInfo(None, data.shape)).static_shape or ())

    def flops(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Dim:
        return 3 * product(outputs[0].dims)

    def mixed_axes(self, data: TensorInfo) -> Sequence[int]:
        return (1,) if self.do_softmax else ()

    def _dims(self, dims: Sequence[Dim]) -> Sequence[Dim]:
        if not self.do_softmax:
            return dims[0], self.channels, *dims[2:]
        first = normalize_axis(self.axis, 4, attribute="axis")
        end = normalize_axis(self.end_axis, 4, attribute="end_axis") + 1
        if end <= first:
            raise AttributeProblem(
                f"expected an 'end_axis' from {first} on, found {self.end_axis}",
                attribute="end_axis",
            )
        return *dims[:first], product(dims[first:end]), *dims[end:]


@register("ReorgYolo", since=2)
class ReorgYolo(Op):
    stride: Ints

    def infer(self, data: TensorInfo) -> TensorInfo:
        expect_positive(self.stride or 0, "stride")
        step = self.stride[0]
        batch, channels, *sizes = expect_shape(data, (UNKNOWN,) * 4, "data", 0)
        if less(channels, step**2) or any(isinstance(s, int) and s % step for s in sizes):
            raise ShapeProblem(
                f"expected {step**2} channels or more, and a height and width that are "
                f"multiples of the stride {step}, found {data}",
                input=0,
            )
        return data.with_shape((batch, channels * step**2, *(size // step for size in sizes)))

    def compute(self, data: Array) -> Array:
        step, (batch, channels, height, width) = self.stride[0], data.shape
        if channels % step**2:
            raise ShapeProblem(f"expected a multiple of {step**2} channels, found {channels}")
        # Darknet reads the input as if it had fewer channels and more pixels.
        blocks = data.reshape(batch, channels // step**2, height, step, width, step)
        shape = (batch, channels * step**2, height // step, width // step)
        return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(shape)
