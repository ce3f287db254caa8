"""A window that slides over the spatial axes: the geometry of convolutions and poolings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, cast

from ...core.attributes import Ints, format_attribute
from ...core.dims import UNKNOWN, Dim, Shape, between, bounds, ceil_div, is_anonymous, less
from ...core.tensor import TensorInfo
from ...problems import AttributeProblem, ShapeProblem, Undecided
from ..base import Op
from ..checks import as_size, expect_integers, expect_positive, expect_shape

AutoPad: TypeAlias = Literal["explicit", "same_upper", "same_lower", "valid"]
Rounding: TypeAlias = Literal["floor", "ceil", "ceil_torch"]


class Window(NamedTuple):
    """How a window moves along one axis of a known size."""

    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    positions: int

    @property
    def reach(self) -> int:
        """How much of the padded axis the positions cover."""
        return (self.positions - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    def taps(self) -> list[slice]:
        """For each element of the kernel, what it meets on the padded axis."""
        length = (self.positions - 1) * self.stride + 1
        starts = range(0, self.kernel * self.dilation, self.dilation)
        return [slice(start, start + length, self.stride) for start in starts]


class Steps(NamedTuple):
    """The attributes' values for one axis."""

    stride: int
    dilation: int
    before: int
    after: int

    def extent(self, kernel: Dim) -> Dim:
        return (kernel - 1) * self.dilation + 1


class Windowed(Op):
    """An empty list stands for strides of 1, or for no padding."""

    strides: Ints = ()
    pads_begin: Ints = ()
    pads_end: Ints = ()
    auto_pad: AutoPad = "explicit"

    @property
    def keeps_size(self) -> bool:
        return self.auto_pad in ("same_upper", "same_lower")

    def per_axis(self, attribute: str, count: int, default: int) -> Ints:
        values: Ints = getattr(self, attribute, ())
        if values and len(values) != count:
            raise AttributeProblem(
                f"expected {count} {'value' if count == 1 else 'values'} in '{attribute}', "
                f"one for each spatial axis, found {len(values)} ({format_attribute(values)})",
                attribute=attribute,
            )
        return values or (default,) * count

    def steps(self, count: int) -> list[Steps]:
        strides = self.per_axis("strides", count, 1)
        dilations = self.per_axis("dilations", count, 1)
        expect_positive(strides, "strides")
        expect_positive(dilations, "dilations")
        before = after = (0,) * count
        if self.auto_pad == "explicit":
            before = self.per_axis("pads_begin", count, 0)
            after = self.per_axis("pads_end", count, 0)
        return list(map(Steps, strides, dilations, before, after))

    def slide(self, sizes: Shape, kernel: Shape, rounding: Rounding = "floor") -> Shape:
        """The number of the window's positions along each spatial axis."""
        steps = self.steps(len(sizes))
        if self.keeps_size:
            return tuple(ceil_div(size, step.stride) for size, step in zip(sizes, steps))
        padded = [size + step.before + step.after for size, step in zip(sizes, steps)]
        extents = list(map(Steps.extent, steps, kernel))
        if any(map(less, padded, extents)):
            dilated = " with its dilation" if extents != list(kernel) else ""
            with_pads = " with its padding" if padded != list(sizes) else ""
            raise ShapeProblem(
                f"expected a window that fits in the input, found a window of "
                f"{format_size(extents)}{dilated} on an input of {format_size(padded)}{with_pads}",
                input=0,
                advice="Use a larger input, more padding or a smaller kernel.",
            )
        return tuple(_positions(*axis, rounding) for axis in zip(sizes, extents, steps))

    def windows(self, sizes: Ints, kernel: Ints, rounding: Rounding = "floor") -> list[Window]:
        counts = cast(Ints, self.slide(sizes, kernel, rounding))
        windows = []
        for size, length, step, count in zip(sizes, kernel, self.steps(len(sizes)), counts):
            window = Window(length, *step, count)
            if self.keeps_size:
                before, after = self.split_padding(window.reach - size)
                window = window._replace(before=before, after=after)
            windows.append(window)
        return windows

    def split_padding(self, total: int) -> tuple[int, int]:
        total = max(total, 0)
        before = total // 2 if self.auto_pad == "same_upper" else total - total // 2
        return before, total - before


def requested_sizes(output_size: TensorInfo, count: int, input: int) -> list[Dim]:
    """The spatial sizes that an input asks for."""
    expect_integers(output_size, "the output size", input)
    expect_shape(output_size, (count,), "an output size", input)
    try:
        return [as_size(size, "the output size", input) for size in output_size.elements()]
    except Undecided:
        return [UNKNOWN] * count


def format_size(sizes: Sequence[Dim]) -> str:
    return "x".join(map(str, sizes))


def at_least(dim: Dim, least: int) -> Dim:
    """`dim` without the part of its range in which the op would have failed."""
    low, high = bounds(dim)
    if not is_anonymous(dim):
        return dim
    return between(max(low, least), high) if high >= least else UNKNOWN


def _positions(size: Dim, extent: Dim, step: Steps, rounding: Rounding) -> Dim:
    room = size + step.before + step.after - extent
    last = room // step.stride if rounding == "floor" else ceil_div(room, step.stride)
    if rounding == "ceil_torch":
        # A last window that would start in the padding is dropped.
        low, high = bounds(last * step.stride - size - step.before)
        if low >= 0:
            last -= 1
        elif high >= 0:
            last -= between(0, 1)
    return at_least(last + 1, 1)
