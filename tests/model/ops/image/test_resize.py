from typing import get_args

import numpy as np
import pytest
from openvino import opset1, opset9, opset10, opset11

from irlens.model.core.dims import UNKNOWN, symbol
from irlens.model.core.tensor import TensorInfo
from irlens.model.ops import find_op
from irlens.model.ops.image.resampling import NearestMode, Transformation
from irlens.model.problems import Problem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

IMAGE = random(2, 3, 6, 10)
SPATIAL = np.array([2, 3])
SIZES = [np.array(size) for size in ([12, 25], [4, 5], [9, 3], [1, 10])]
SCALES = [np.array(scale, np.float32) for scale in ([2, 1.7], [0.6, 0.35])]


def assert_resizes(mode, data=IMAGE, **options):
    def build(x):
        targets = [(size, "sizes") for size in SIZES] + [(scale, "scales") for scale in SCALES]
        return [opset11.interpolate(x, t, mode, by, axes=SPATIAL, **options) for t, by in targets]

    assert_like_openvino(build, data)


@pytest.mark.parametrize("transformation", get_args(Transformation))
@pytest.mark.parametrize("rounding", get_args(NearestMode))
def test_nearest(transformation, rounding):
    assert_resizes("nearest", coordinate_transformation_mode=transformation, nearest_mode=rounding)


@pytest.mark.parametrize("transformation", get_args(Transformation))
@pytest.mark.parametrize("mode", ["linear", "linear_onnx", "cubic"])
def test_filters(mode, transformation):
    assert_resizes(mode, coordinate_transformation_mode=transformation)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("linear_onnx", {"antialias": True}),
        ("cubic", {"cube_coeff": -0.5}),
        ("bilinear_pillow", {}),
        ("bicubic_pillow", {"cube_coeff": -0.5}),
        ("linear_onnx", {"pads_begin": [0, 0, 1, 2], "pads_end": [0, 0, 2, 0]}),
    ],
)
def test_options(mode, options):
    assert_resizes(mode, **options)


def test_antialias():
    # OpenVINO's CPU plugin ignores the attribute below rank 5, against its specification.
    options = {"antialias": True, "axes": SPATIAL + 1}
    assert_like_openvino(
        lambda x: opset11.interpolate(x, SIZES[1], "linear", "sizes", **options), IMAGE[None]
    )


def test_bytes():
    assert_resizes("nearest", (np.abs(IMAGE) * 50).astype(np.uint8))


@pytest.mark.parametrize("by", ["sizes", "scales"])
def test_opset4_in_three_dimensions(by):
    sizes, scales = np.array([1, 2, 5, 6, 3]), np.array([1, 1, 2, 1.5, 0.5], np.float32)
    assert_like_openvino(
        lambda x: opset10.interpolate(x, sizes, scales, "linear_onnx", by), random(1, 2, 3, 4, 5)
    )


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_opset1(mode, align_corners, antialias):
    options = {"axes": [2, 3], "mode": mode, "align_corners": align_corners, "antialias": antialias}
    assert_like_openvino(lambda x: [opset1.interpolate(x, size, options) for size in SIZES], IMAGE)


def test_area_averages_blocks():
    halved = find_op("Interpolate", 1)(axes=(2, 3), mode="area").compute(IMAGE, np.array([3, 5]))
    np.testing.assert_allclose(halved, IMAGE.reshape(2, 3, 3, 2, 5, 2).mean((3, 5)), atol=1e-6)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "nearest"])
def test_grid_sample(mode, padding, align_corners):
    options = {"mode": mode, "padding_mode": padding, "align_corners": align_corners}
    assert_like_openvino(lambda x, y: opset9.grid_sample(x, y, options), IMAGE, random(2, 4, 5, 2))


def test_open_dims():
    batch, height = symbol("N", 1), symbol("H", 1)
    data, options = tensor(batch, 3, height, 8), {"shape_calculation_mode": "scales"}
    scales = TensorInfo("f32", (4,), (1.0, 1.0, 2.0, 0.5))
    resized = infer("Interpolate", data, scales, mode="nearest", **options)
    assert resized.shape == (batch, 3, 2 * height, 4)
    resized = infer("Interpolate", data, tensor(2), ints(2, 3), mode="nearest", **options)
    assert resized.shape == (batch, 3, UNKNOWN, UNKNOWN)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([ints(8, 8)], "expected 4 sizes"),
        ([ints(8, -2), ints(2, 3)], "no negative size"),
        ([ints(8), ints(4)], "an axis from"),
        ([tensor(4)], "integers as sizes"),
    ],
)
def test_refuses(inputs, message):
    with pytest.raises(Problem, match=message):
        infer("Interpolate", tensor(1, 3, 4, 4), *inputs, mode="nearest")
