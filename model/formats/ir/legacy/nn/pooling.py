"""Pooling, whose rounding the old engine took from the declared dims."""

from __future__ import annotations

from typing import Literal

from .....core.attributes import Ints
from .....core.graph import Value
from .....inference.builder import Builder
from ..base import LegacyLayer, declared_shape, layer_type
from ..values import floats, sliced
from ..window import Window, spatial_sizes


@layer_type("Pooling")
class Pooling(LegacyLayer):
    method: Literal["max", "avg"] | None = None
    pool: Literal["caffe.PoolingParameter.MAX", "caffe.PoolingParameter.AVE"] | None = None
    exclude_pad: bool = False
    rounding_type: Literal["floor", "ceil"] | None = None
    old_rounding_type: Literal["floor", "ceil"] | None = None
    spellings = {
        "method": "pool-method",
        "exclude_pad": "exclude-pad",
        "old_rounding_type": "rounding-type",
    }

    def lower(self, b: Builder, data: Value) -> Value:
        window = Window.read(b.layer.attributes, data, is_pooling=True)
        sizes, declared = spatial_sizes(data), (declared_shape(b) or ())[2:]
        rounding = self._rounding(window, sizes, declared)
        is_different = sizes and pooled_sizes(window, sizes, rounding) != declared
        if is_different and (repadded := window.as_declared(b, data)) != window:
            window, rounding = repadded, "floor"
        is_average = self.method == "avg" if self.method else (self.pool or "").endswith("AVE")
        return pooled(
            b, data, window, rounding, is_average=is_average, exclude_pad=self.exclude_pad
        )

    def _rounding(self, window: Window, sizes: Ints | None, declared: Ints) -> str:
        stated = self.rounding_type or self.old_rounding_type
        if stated == "floor" or window.auto_pad != "explicit":
            return "floor"
        if sizes is None:
            return "ceil_torch"
        # Converters differ on a last window that starts in the padding, and on the default.
        readings = ("ceil", "ceil_torch") if stated else ("ceil", "floor", "ceil_torch")
        fitting = (each for each in readings if pooled_sizes(window, sizes, each) == declared)
        return next(fitting, "ceil_torch")


def pooled(
    b: Builder,
    data: Value,
    window: Window,
    rounding: str,
    *,
    is_average: bool,
    exclude_pad: bool = False,
) -> Value:
    """`rounding` is "floor", "ceil", or "ceil_torch" for no window that starts past the input."""
    sizes = spatial_sizes(data)
    if sizes and rounding != "floor":
        window = _cut_to_input(window, sizes)
    window.check_fit(data)
    if cuts := {axis: (0, pad) for axis, pad in enumerate(window.pads_end, 2) if pad < 0}:
        # Core pooling takes no negative pads.
        data = sliced(b, data, cuts)
        window = window._replace(pads_end=tuple(max(pad, 0) for pad in window.pads_end))
    if is_average:
        return _average(b, floats(b, data), window, rounding, exclude_pad)
    return _pool(b, "MaxPool", floats(b, data), window, rounding)


def _average(b: Builder, data: Value, window: Window, rounding: str, exclude_pad: bool) -> Value:
    # Without a begin pad, the CPU left the end pads out of the average too.
    sizes = spatial_sizes(data)
    begin = (window.explicit(sizes) if sizes else window).pads_begin
    counts_pads = not exclude_pad and any(begin)
    if sizes and counts_pads and any(overhang := _overhang(window, sizes, rounding)):
        # It counted the pads but not what rounding up adds; core ops count both or neither.
        pads = (b.constant([0, 0, *side]) for side in (window.pads_begin, window.pads_end))
        data = b.op("Pad", data, *pads, pad_mode="constant")
        window = window._replace(pads_begin=(0,) * len(sizes), pads_end=overhang)
        rounding, counts_pads = "floor", False
    return _pool(b, "AvgPool", data, window, rounding, exclude_pad=not counts_pads)


def pooled_sizes(window: Window, sizes: Ints, rounding: str) -> Ints:
    if rounding == "floor":
        return window.output_sizes(sizes)
    steps = [-(-room // stride) for room, stride in zip(window.slack(sizes), window.strides)]
    return tuple(
        step + (rounding == "ceil" or step * stride < size + begin)
        for step, stride, size, begin in zip(steps, window.strides, sizes, window.pads_begin)
    )


def _cut_to_input(window: Window, sizes: Ints) -> Window:
    """Rounding up allows one window that is larger than the input, which core ops refuse."""
    axes = zip(window.kernel, window.slack(sizes), window.strides)
    return window._replace(kernel=tuple(k + room if -s < room < 0 else k for k, room, s in axes))


def _overhang(window: Window, sizes: Ints, rounding: str) -> Ints:
    """How far the last window reaches past the padded input."""
    axes = zip(pooled_sizes(window, sizes, rounding), window.strides, window.slack(sizes))
    return tuple(max((count - 1) * stride - room, 0) for count, stride, room in axes)


def _pool(b: Builder, op: str, data: Value, window: Window, rounding: str, **more: bool) -> Value:
    # The first versions have a single output, and lack only this way of rounding.
    opset = 14 if rounding == "ceil_torch" else 1
    attributes = window.attributes() | more
    return b.op(op, data, opset=opset, kernel=window.kernel, rounding_type=rounding, **attributes)
