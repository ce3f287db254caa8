"""Convolution, pooling and resizing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....core.dims import format_shape
from ....core.graph import Value
from ....core.tensor import shapes_conflict
from ....ops.checks import expect_rank, expect_shape, normalize_axis
from ....problems import ShapeProblem, Undecided
from .call import Call, NoLoweringError, lowers

_AUTO_PADS = {"SAME_UPPER": "same_upper", "SAME_LOWER": "same_lower", "VALID": "valid"}
_RESIZE_MODES = {"nearest": "nearest", "linear": "linear_onnx", "cubic": "cubic"}
_COORDINATES = (
    "half_pixel",
    "pytorch_half_pixel",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "align_corners",
)


def _window(call: Call, spatial: int) -> dict[str, Any]:
    pads = call["pads"] or (0,) * 2 * spatial
    if len(pads) != 2 * spatial:
        raise ShapeProblem(
            f"expected {2 * spatial} numbers in 'pads', found {len(pads)}", attribute="pads"
        )
    return {
        "strides": call["strides"] or (1,) * spatial,
        "dilations": call["dilations"] or (1,) * spatial,
        "pads_begin": pads[:spatial],
        "pads_end": pads[spatial:],
        "auto_pad": _AUTO_PADS.get(call["auto_pad"], "explicit"),
    }


@lowers("Conv")
def conv(call: Call, x: Value, weights: Value, bias: Value | None = None) -> Value:
    return _convolve(call, "Convolution", x, weights, bias)


@lowers("ConvTranspose")
def conv_transpose(call: Call, x: Value, weights: Value, bias: Value | None = None) -> Value:
    # These derive the pads in a way of their own.
    if call["output_shape"] or call["auto_pad"].startswith("SAME"):
        raise NoLoweringError
    extra = call["output_padding"] or (0,) * (weights.rank - 2)
    return _convolve(call, "ConvolutionBackpropData", x, weights, bias, output_padding=extra)


def _convolve(
    call: Call, name: str, x: Value, weights: Value, bias: Value | None, **extra: Any
) -> Value:
    rank, groups, kernel = weights.rank, call["group"], call["kernel_shape"]
    if rank > 5:
        raise NoLoweringError
    if x.info.shape is not None:
        expect_rank(x.info, rank, "data", 0)
    if kernel and shapes_conflict(kernel, weights.dims[2:]):
        raise ShapeProblem(
            f"expected the weights' {format_shape(weights.dims[2:])} in 'kernel_shape', "
            f"found {format_shape(kernel)}",
            attribute="kernel_shape",
        )
    if groups != 1:
        name, weights = f"Group{name}", _grouped(call, weights, groups)
    result = call.op(name, x, weights, **_window(call, rank - 2), **extra)
    if bias is None:
        return result
    if result.info.shape is not None:
        expect_shape(bias.info, result.dims[1:2], "a bias", bias.slot)
    return call.op("Add", result, call.per_channel(bias, rank))


def _grouped(call: Call, weights: Value, groups: int) -> Value:
    shape = weights.info.static_shape
    if not shape:
        raise Undecided
    if groups < 1 or shape[0] % groups:
        raise ShapeProblem(
            f"expected a 'group' that divides axis 0 of the weights {format_shape(shape)}, "
            f"found {groups}",
            attribute="group",
        )
    return call.op("Reshape", weights, [groups, shape[0] // groups, *shape[1:]])


@lowers("MaxPool", "AveragePool")
def pool(call: Call, x: Value) -> Sequence[Value]:
    kernel = call["kernel_shape"]
    if call["storage_order"] or len(kernel) > 3:
        raise NoLoweringError
    window = _window(call, len(kernel))
    window |= {"kernel": kernel, "rounding_type": "ceil_torch" if call["ceil_mode"] else "floor"}
    if call.b.layer.type == "AveragePool":
        return call.ops("AvgPool", x, exclude_pad=not call["count_include_pad"], **window)
    return call.ops("MaxPool", x, outputs=2, **window)


@lowers("GlobalAveragePool", "GlobalMaxPool")
def global_pool(call: Call, x: Value) -> Value:
    name = "ReduceMax" if call.b.layer.type == "GlobalMaxPool" else "ReduceMean"
    return call.op(name, x, list(range(2, x.rank)), keep_dims=True)


@lowers("Resize", "Upsample")
def resize(call: Call, x: Value, *others: Value | None) -> Value:
    if call.version < 11:
        return _upsample(call, x, *others)
    _, scales, sizes = (*others, None, None, None)[:3]
    if sizes and sizes.info.shape == (0,):
        sizes = None
    coordinates, target = call["coordinate_transformation_mode"], sizes or scales
    is_plain = not (call["antialias"] or call["exclude_outside"]) and coordinates in _COORDINATES
    keeps_ratio = call["keep_aspect_ratio_policy"] not in (None, "stretch")
    if not is_plain or keeps_ratio or target is None or call["mode"] not in _RESIZE_MODES:
        raise NoLoweringError
    return call.op(
        "Interpolate",
        x,
        target,
        call["axes"] and [normalize_axis(a, x.rank, attribute="axes") for a in call["axes"]],
        mode=_RESIZE_MODES[call["mode"]],
        shape_calculation_mode="sizes" if sizes else "scales",
        coordinate_transformation_mode=coordinates,
        nearest_mode=call["nearest_mode"],
        cube_coeff=call["cubic_coeff_a"],
    )


def _upsample(call: Call, x: Value, scales: Value | None = None) -> Value:
    if call.version < 7 or call["mode"] not in _RESIZE_MODES:
        raise NoLoweringError
    return call.op(
        "Interpolate",
        x,
        scales or call.b.constant(call["scales"], "f32"),
        mode=_RESIZE_MODES[call["mode"]],
        shape_calculation_mode="scales",
        coordinate_transformation_mode="asymmetric",
        nearest_mode="simple",
    )
