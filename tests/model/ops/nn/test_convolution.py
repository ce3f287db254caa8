import numpy as np
import pytest
from openvino import Type
from openvino import opset16 as ops

from irlens.model.core.dims import UNKNOWN, symbol
from irlens.model.ops import find_op
from irlens.model.problems import Problem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)
PADDINGS = ["explicit", "same_upper", "same_lower", "valid"]


def geometry(axes, auto_pad):
    return {
        "strides": [2, 1, 3][:axes],
        "pads_begin": [1, 0, 2][:axes],
        "pads_end": [2, 1, 0][:axes],
        "dilations": [1, 2, 1][:axes],
        "auto_pad": auto_pad,
    }


@pytest.mark.parametrize("auto_pad", PADDINGS)
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize(
    ("build", "channels"),
    [
        (ops.convolution, (5, 4)),
        (ops.group_convolution, (2, 3, 2)),
        (ops.group_convolution, (4, 1, 1)),
        (ops.convolution_backprop_data, (4, 5)),
        (ops.group_convolution_backprop_data, (2, 2, 3)),
    ],
)
def test_matches_openvino(build, channels, axes, auto_pad):
    weights = random(*channels, *[3, 2, 4][:axes])
    assert_like_openvino(
        lambda x: build(x, weights, **geometry(axes, auto_pad)), random(2, 4, *[8, 7, 6][:axes])
    )


@pytest.mark.parametrize("strides", [[1, 1], [2, 3]])
def test_pointwise(strides):
    assert_like_openvino(
        lambda x: ops.convolution(x, random(5, 4, 1, 1), strides, [0, 0], [0, 0], [1, 1]),
        random(2, 4, 8, 7),
    )


@pytest.mark.parametrize("auto_pad", PADDINGS)
@pytest.mark.parametrize("size", [None, [14, 8], [16, 7]])
def test_transposed_with_a_size_and_output_padding(auto_pad, size):
    options = geometry(2, auto_pad) | {"output_shape": size, "output_padding": [1, 0]}
    assert_like_openvino(
        lambda x: ops.convolution_backprop_data(x, random(4, 5, 3, 2), **options),
        random(1, 4, 8, 7),
    )


@pytest.mark.parametrize("pad_value", [-1.0, 0.0, 1.0])
def test_binary(pad_value):
    def build(x):
        low, high = (np.full((1, 1, 1, 1), level, np.float32) for level in (0, 1))
        bits = ops.fake_quantize(x, low, low, low, high, 2)
        weights = ops.constant((random(8, 8, 3, 3) > 0).astype(np.uint8), Type.u1)
        ones = [1, 1]
        return ops.binary_convolution(
            bits, weights, ones, ones, ones, ones, "xnor-popcount", pad_value
        )

    assert_like_openvino(build, random(1, 8, 5, 6))


def test_open_dims_stay_exact():
    height = symbol("H", 1)
    data, weights = tensor(N, 3, 2 * height, UNKNOWN), tensor(8, 3, 3, 3)
    shape = infer("Convolution", data, weights, strides=(2, 2), auto_pad="same_upper").shape
    assert shape[:3] == (N, 8, height)
    assert infer("ConvolutionBackpropData", tensor(N, 8, 4, 4), weights, ints(6, 6)).shape == (
        (N, 3, 6, 6)
    )


def test_nan_reaches_only_the_windows_that_hold_it():
    data = np.ones((1, 1, 5), np.float32)
    data[0, 0, 0] = np.nan
    result = find_op("Convolution")().compute(data, np.ones((1, 1, 2), np.float32))
    np.testing.assert_array_equal(result.ravel(), [np.nan, 2, 2, 2])


def test_an_empty_batch():
    result = find_op("Convolution")().compute(random(0, 3, 5, 5), random(4, 3, 3, 3))
    assert result.shape == (0, 4, 3, 3)


@pytest.mark.parametrize(
    ("weights", "attributes", "message"),
    [
        ((8, 4, 3, 3), {}, "expected 4 input channels .* found 3"),
        ((8, 3, 3), {}, "weights of rank 4"),
        ((8, 3, 0, 3), {}, "kernel of 1 or more"),
        ((8, 3, 3, 3), {"strides": (0, 1)}, "1 or more in 'strides'"),
        ((8, 3, 3, 3), {"dilations": (1,)}, "2 values in 'dilations'"),
        ((8, 3, 3, 3), {"pads_end": (1, 1, 1)}, "2 values in 'pads_end'"),
        ((8, 3, 3, 3), {"dilations": (3, 1)}, "7x3 with its dilation on an input of 5x5"),
    ],
)
def test_refuses(weights, attributes, message):
    with pytest.raises(Problem, match=message):
        infer("Convolution", tensor(N, 3, 5, 5), tensor(*weights), **attributes)
