from functools import partial

import numpy as np
import pytest
from openvino import opset1, opset8, opset14, opset16

from irlens.model.core.dims import symbol
from irlens.model.ops import find_op
from irlens.model.problems import Problem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

PADDINGS = ["explicit", "same_upper", "same_lower", "valid"]
WINDOW = {"strides": [2, 3], "pads_begin": [1, 0], "pads_end": [1, 1], "kernel_shape": [3, 2]}


@pytest.mark.parametrize("auto_pad", PADDINGS)
@pytest.mark.parametrize("rounding", ["floor", "ceil"])
@pytest.mark.parametrize(
    "build",
    [
        opset1.max_pool,
        lambda x, **options: opset8.max_pool(x, dilations=[1, 1], **options),
        lambda x, **options: opset8.max_pool(x, dilations=[2, 1], **options).output(0),
        lambda x, **options: opset1.avg_pool(x, exclude_pad=True, **options),
        lambda x, **options: opset1.avg_pool(x, exclude_pad=False, **options),
        lambda x, **options: opset16.avg_pool(x, exclude_pad=True, dilations=[2, 1], **options),
    ],
)
def test_matches_openvino(build, rounding, auto_pad):
    options = WINDOW | {"rounding_type": rounding, "auto_pad": auto_pad}
    assert_like_openvino(lambda x: build(x, **options), random(2, 3, 8, 7))


@pytest.mark.parametrize("kernel", [2, 3])
@pytest.mark.parametrize("size", [5, 6])
def test_ceil_torch(size, kernel):
    window = ([2, 2], [1, 1], [1, 1], [kernel, kernel])
    assert_like_openvino(
        lambda x: [
            opset14.max_pool(x, window[0], [1, 1], *window[1:], rounding_type="ceil_torch"),
            opset14.avg_pool(x, *window, True, rounding_type="ceil_torch"),
            opset14.avg_pool(x, *window, False, rounding_type="ceil_torch"),
        ],
        random(1, 2, size, size),
    )


@pytest.mark.parametrize("axis", [0, 1, 2, -2])
@pytest.mark.parametrize("shape", [(2, 3, 6), (2, 3, 6, 5), (1, 2, 4, 5, 6)])
def test_indices_name_the_first_of_equal_maxima(shape, axis):
    ones, twos = [1] * (len(shape) - 2), [2] * (len(shape) - 2)
    assert_like_openvino(
        lambda x: opset8.max_pool(x, twos, ones, ones, ones, twos, axis=axis),
        random(*shape).round(),
    )


@pytest.mark.parametrize("size", [[4], [1, 1], [3, 9], [2, 3, 4]])
@pytest.mark.parametrize(
    "build", [opset8.adaptive_avg_pool, partial(opset8.adaptive_max_pool, index_element_type="i32")]
)
def test_adaptive(build, size):
    data = random(2, 3, *[7, 5, 6][: len(size)])
    assert_like_openvino(lambda x: build(x, np.array(size, np.int32)), data)


@pytest.mark.parametrize("name", ["MaxPool", "AvgPool"])
def test_nan_and_infinity_pass_through(name):
    data = np.array([[[1, np.nan, np.inf, 1, 2, 2]]], np.float32)
    result = find_op(name, 1)(kernel=(2,), strides=(2,)).compute(data)
    np.testing.assert_array_equal(result.ravel(), [np.nan, np.inf, 2])


def test_the_batch_survives():
    batch = symbol("N", 1)
    assert infer("AvgPool", tensor(batch, 3, 7, 7), kernel=(7, 7)).shape == (batch, 3, 1, 1)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"kernel": (7, 7)}, "window of 7x7 on an input of 5x5"),
        ({"kernel": (0, 2)}, "1 or more in 'kernel'"),
        ({"kernel": (2,)}, "2 values in 'kernel'"),
        ({"kernel": (2, 2), "pads_end": (-1, 0)}, "0 or more in 'pads_end'"),
    ],
)
def test_refuses(attributes, message):
    with pytest.raises(Problem, match=message):
        infer("MaxPool", tensor(1, 3, 5, 5), **attributes)
