"""Ops with a channel axis. Core ops are channels-first, so Transposes go around them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....core.attributes import Ints, format_attribute
from ....core.dims import Dim, differ, format_shape
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import expect_dim, expect_rank
from ....problems import AttributeProblem, ShapeProblem, Undecided
from .table import attribute, choice, lowers

_FORMATS = {4: ("NHWC", "NCHW"), 5: ("NDHWC", "NCDHW")}
_RESIZE_MODES = {"ResizeBilinear": "linear_onnx", "ResizeNearestNeighbor": "nearest"}


class _Image:
    """A node's `data_format`, and the attributes that are listed in its order."""

    def __init__(self, builder: Builder, rank: int | None = None) -> None:
        self.builder = builder
        self.rank = rank = rank or (5 if "3D" in builder.layer.type else 4)
        if builder.layer.attributes.get("data_format") == "NCHW_VECT_C":
            raise Undecided
        formats = _FORMATS[rank]
        self.is_last = choice(builder, "data_format", formats, formats[0]) == formats[0]
        self.order = [0, rank - 1, *range(1, rank - 1)] if self.is_last else list(range(rank))

    def enter(self, index: int = 0) -> Value:
        """An input of the node, with its channels second."""
        data = self.builder.inputs[index]
        if data.info.shape is not None:
            expect_rank(data.info, self.rank, "an input", index)
        return _transposed(self.builder, data, self.order) if self.is_last else data

    def leave(self, value: Value) -> Value:
        order = [0, *range(2, self.rank), 1]
        return _transposed(self.builder, value, order) if self.is_last else value

    def spatial(self, name: str, *default: Ints) -> Ints:
        values = attribute(self.builder, name, Ints, *default)
        if len(values) != self.rank:
            raise AttributeProblem(
                f"expected {self.rank} values in '{name}', one for each axis, "
                f"found {len(values)} ({format_attribute(values)})",
                attribute=name,
            )
        if any(values[axis] != 1 for axis in self.order[:2]):
            raise Undecided
        return tuple(values[axis] for axis in self.order[2:])

    def window(self) -> dict[str, Any]:
        padding = choice(self.builder, "padding", ("SAME", "VALID", "EXPLICIT"))
        window: dict[str, Any] = {"strides": self.spatial("strides")}
        if padding != "EXPLICIT":
            return window | {"auto_pad": "same_upper" if padding == "SAME" else "valid"}
        pads = attribute(self.builder, "explicit_paddings", Ints)
        if len(pads) != 2 * self.rank:
            raise AttributeProblem(
                f"expected {2 * self.rank} values in 'explicit_paddings', found {len(pads)}",
                attribute="explicit_paddings",
            )
        begin, end = ([pads[2 * axis + side] for axis in self.order[2:]] for side in (0, 1))
        return window | {"pads_begin": begin, "pads_end": end}

    def filtering(self) -> dict[str, Any]:
        return self.window() | {"dilations": self.spatial("dilations", (1,) * self.rank)}

    def filters(self) -> Value:
        """The node's filter, from [..., in, out] to [out, in, ...]."""
        filters, rank = self.builder.inputs[1], self.rank
        expect_rank(filters.info, rank, "a filter", 1)
        return _transposed(self.builder, filters, [rank - 1, rank - 2, *range(rank - 2)])


def _transposed(builder: Builder, value: Value, order: Sequence[int]) -> Value:
    return builder.op("Transpose", value, builder.constant(order))


def _channels(data: Value) -> Dim | None:
    return None if data.info.shape is None else data.dims[1]


def _wrong_channels(builder: Builder, expected: Dim, index: int) -> ShapeProblem:
    return ShapeProblem(
        f"its filter {format_shape(builder.inputs[1].dims)} expects {expected} input channels, "
        f"found the input {format_shape(builder.inputs[index].dims)}",
        input=index,
    )


@lowers("Conv2D", "Conv3D")
def _convolve(builder: Builder) -> Value:
    image = _Image(builder)
    data, filters = image.enter(), image.filters()
    channels, taken = _channels(data), filters.dims[1]
    name = "Convolution"
    if isinstance(channels, int) and isinstance(taken, int) and channels != taken:
        # TensorFlow takes a multiple of the filter's channels for so many groups.
        groups = channels // taken if taken and channels % taken == 0 else 0
        if not groups or differ(filters.dims[0] // groups * groups, filters.dims[0]):
            raise _wrong_channels(builder, taken, 0)
        target = builder.constant([groups, -1, *_static(filters)[1:]])
        name, filters = "GroupConvolution", builder.op("Reshape", filters, target)
    return image.leave(builder.op(name, data, filters, **image.filtering()))


@lowers("DepthwiseConv2dNative")
def _convolve_depthwise(builder: Builder) -> Value:
    image = _Image(builder)
    data, filters = image.enter(), builder.inputs[1]
    taken = expect_rank(filters.info, 4, "a filter", 1)[2]
    if (channels := _channels(data)) is not None and differ(channels, taken):
        raise _wrong_channels(builder, taken, 0)
    filters = builder.op(
        "Unsqueeze", _transposed(builder, filters, [2, 3, 0, 1]), builder.constant([2])
    )
    return image.leave(builder.op("GroupConvolution", data, filters, **image.filtering()))


@lowers("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def _convolve_transposed(builder: Builder) -> Value:
    image = _Image(builder)
    data, filters, attributes = image.enter(2), image.filters(), image.filtering()
    if (channels := _channels(data)) is not None and differ(channels, filters.dims[0]):
        raise _wrong_channels(builder, filters.dims[0], 2)
    sizes = builder.inputs[0].info.elements()
    if len(sizes) != image.rank or differ(sizes[image.order[1]], filters.dims[1]):
        raise Undecided
    spatial = [sizes[axis] for axis in image.order[2:]]
    padding = attributes.pop("auto_pad", "explicit")
    if not all(isinstance(size, int) for size in (*spatial, *data.dims[2:], *filters.dims[2:])):
        axes = builder.constant(image.order[2:])
        wanted = builder.op("Gather", builder.inputs[0], axes, builder.constant(0))
        # Given the output's size, OpenVINO calls TensorFlow's SAME padding same_lower.
        attributes["auto_pad"] = "same_lower" if padding == "same_upper" else "explicit"
        return image.leave(
            builder.op("ConvolutionBackpropData", data, filters, wanted, **attributes)
        )
    spare = [
        (size - 1) * stride + (kernel - 1) * dilation + 1 - wanted
        for size, kernel, wanted, stride, dilation in zip(
            data.dims[2:], filters.dims[2:], spatial, attributes["strides"], attributes["dilations"]
        )
    ]
    begin = attributes.get("pads_begin") or [max(n, 0) // 2 * (padding != "valid") for n in spare]
    attributes |= {
        "pads_begin": begin,
        "pads_end": [max(n - first, 0) for n, first in zip(spare, begin)],
        "output_padding": [max(first - n, 0) for n, first in zip(spare, begin)],
    }
    return image.leave(builder.op("ConvolutionBackpropData", data, filters, **attributes))


@lowers("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D")
def _pool(builder: Builder) -> Value:
    image = _Image(builder)
    name = builder.layer.type.removesuffix("3D")
    attributes = image.window() | {"kernel": image.spatial("ksize")}
    return image.leave(builder.op(name, image.enter(), opset=1, **attributes))


@lowers("MaxPoolWithArgmax")
def _pool_with_indices(builder: Builder) -> Sequence[Value] | None:
    if attribute(builder, "include_batch_in_index", bool, False):
        return None
    image = _Image(builder)
    kernel = image.spatial("ksize")
    values, pixels = builder.ops("MaxPool", image.enter(), axis=2, kernel=kernel, **image.window())
    zero, one, last = map(builder.constant, (0, 1, 3))
    count = builder.op("Gather", builder.op("ShapeOf", builder.inputs[0]), last, zero)
    channels = builder.op("Range", zero, count, one, output_type="i64")
    indices = builder.op("Add", builder.op("Multiply", image.leave(pixels), count), channels)
    return image.leave(values), builder.cast(indices, builder.layer.outputs[1].declared.dtype)


@lowers("BiasAdd", "BiasAddV1")
def _add_bias(builder: Builder) -> Value:
    data, bias = builder.inputs
    is_last = choice(builder, "data_format", _FORMATS[4], "NHWC") == "NHWC"
    if data.info.shape and bias.info.shape is not None:
        (length,) = expect_rank(bias.info, 1, "a bias", 1)
        expect_dim(length, data.dims[-1 if is_last else 1], "biases, one for each channel", 1)
    if not is_last and data.rank > 2:
        bias = builder.op("Unsqueeze", bias, builder.constant(range(1, data.rank - 1)))
    return builder.op("Add", data, bias)


@lowers("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _normalize_batch(builder: Builder) -> Sequence[Value] | None:
    layout = builder.layer.attributes.get("data_format", "NHWC")
    image = _Image(builder, 5 if len(layout) == 5 else 4)
    data, (scale, offset, mean, variance) = image.enter(), builder.inputs[1:]
    if attribute(builder, "is_training", bool, True):
        if attribute(builder, "exponential_avg_factor", float, 1.0) != 1:
            return None
        axes = builder.constant([0, *range(2, image.rank)])
        centre = builder.op("ReduceMean", data, axes, keep_dims=True)
        squares = builder.op("SquaredDifference", data, centre)
        mean, variance = (
            builder.op("Squeeze", centre, axes),
            builder.op("ReduceMean", squares, axes),
        )
    statistics = [builder.cast(value, data.dtype) for value in (scale, offset, mean, variance)]
    epsilon = attribute(builder, "epsilon", float, 1e-4)
    result = builder.op("BatchNormInference", data, *statistics, epsilon=epsilon)
    return [image.leave(result), mean, variance]


@lowers("LRN")
def _normalize_locally(builder: Builder) -> Value:
    image = _Image(builder)
    size = 2 * attribute(builder, "depth_radius", int, 5) + 1
    attributes = {
        "alpha": attribute(builder, "alpha", float, 1.0) * size,
        "beta": attribute(builder, "beta", float, 0.5),
        "bias": attribute(builder, "bias", float, 1.0),
    }
    return image.leave(
        builder.op("LRN", image.enter(), builder.constant([1]), size=size, **attributes)
    )


@lowers("SpaceToDepth", "DepthToSpace")
def _move_depth(builder: Builder) -> Value:
    image, size = _Image(builder), attribute(builder, "block_size", int)
    return image.leave(builder.op(builder.layer.type, image.enter(), block_size=size))


@lowers(*_RESIZE_MODES)
def _resize(builder: Builder) -> Value:
    image, mode = _Image(builder), _RESIZE_MODES[builder.layer.type]
    data, is_nearest = image.enter(), mode == "nearest"
    transformation, rounding = "asymmetric", "floor"
    if attribute(builder, "align_corners", bool, False):
        transformation, rounding = "align_corners", "round_prefer_ceil"
    elif attribute(builder, "half_pixel_centers", bool, False):
        transformation = "tf_half_pixel_for_nn" if is_nearest else "half_pixel"
    resized = builder.op(
        "Interpolate",
        data if is_nearest else builder.cast(data, "f32"),
        builder.inputs[1],
        builder.constant([2, 3]),
        mode=mode,
        coordinate_transformation_mode=transformation,
        nearest_mode=rounding,
    )
    return image.leave(resized)


def _static(value: Value) -> tuple[int, ...]:
    if value.info.static_shape is None:
        raise Undecided
    return value.info.static_shape
