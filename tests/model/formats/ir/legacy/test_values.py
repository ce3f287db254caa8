"""Layer types and spellings compute what NumPy or OpenVINO's modern equivalents do."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset13 as ops
from openvino.utils.node_factory import NodeFactory

from irlens.model import load
from irlens.runtime import simulate
from support.formats.legacy_texts import assert_computes, const, faults, one_layer
from support.oracles.openvino import random, run_openvino

X, Y = random(2, 4, 5, 6), random(2, 4, 5, 6, seed=1)
POSITIVE = np.abs(X) + 0.5
BITS = (X > 0).astype(np.float32)


def modern(build, *arrays):
    parameters = [ops.parameter(array.shape, array.dtype) for array in arrays]
    return run_openvino(ov.Model([build(*parameters).output(0)], parameters), list(arrays))[0]


def windows(array, size, stride):
    """The whole square windows of an image, in the last two axes."""
    view = np.lib.stride_tricks.sliding_window_view(array, (size, size), (2, 3))
    return view[:, :, ::stride, ::stride]


def padded(array, begin, end):
    return np.pad(array, [(0, 0), (0, 0), (begin, end), (begin, end)])


ONE_LINERS = [
    ("Acosh", "", [POSITIVE + 1], np.arccosh(POSITIVE + 1)),
    ("Atan", "", [X], np.arctan(X)),
    ("Reciprocal", "", [POSITIVE], 1 / POSITIVE),
    ("HardSigmoid", 'alpha="0" beta="0.3"', [X], np.clip(0.2 * X + 0.3, 0, 1)),
    ("Selu", "", [X], 1.0507 * np.where(X > 0, X, 1.67326 * np.expm1(X))),
    ("Swish", 'alpha="2"', [X], X / (1 + np.exp(-2 * X))),
    ("Activation", 'type="not"', [BITS], 1 - BITS),
    ("Activation", 'type="clamp" min="0" max="1"', [X], X.clip(0, 1)),
    ("relu", "", [X], X.clip(0)),
    ("Copy", "", [X], X),
    ("Power", 'power="2" scale="3" shift="1"', [X], (3 * X + 1) ** 2),
    ("Eltwise", 'operation="mean"', [X, Y, X], (2 * X + Y) / 3),
    ("Eltwise", 'operation="div"', [X, POSITIVE], X / POSITIVE),
    ("Eltwise", 'operation="logical_xor"', [BITS, 1 - BITS], np.ones(X.shape)),
    ("Eltwise", "", [X, const([2])], X + 2),
    ("Mul", "", [X, Y], X * Y),
    ("Select", "", [BITS, X, Y], np.where(BITS, X, Y)),
    ("PowerFile", "", [random(2, 6)], random(2, 6) + np.array([1, 0, 0, 0, 1, 0])),
    ("Gemm", 'transpose_b="true" alpha="2"', [X, Y], 2 * X @ Y.swapaxes(2, 3)),
    ("ReduceL1", "", [X, const([1])], np.abs(X).sum(1, keepdims=True)),
    ("ReduceSumSquare", 'keep_dims="0"', [X, const([1, 2])], (X * X).sum((1, 2))),
    ("ReduceLogSumExp", 'keep_dims="0"', [X, const([3])], np.log(np.exp(X).sum(3))),
    ("ReduceOr", 'keep_dims="0"', [BITS, const([1])], BITS.any(1)),
    ("ReduceMax", 'keep_dims="0"', [X[0, 0, 0], const([0])], [X[0, 0, 0].max()]),
    ("CumSum", "", [X, const([2])], X.cumsum(2)),
    ("ArgMax", 'top_k="1"', [X], X.reshape(2, 1, -1, 1).argmax(2, keepdims=True)),
    ("OneHot", 'depth="3" on_value="5"', [np.int32([2, 0])], [[0, 0, 5], [5, 0, 0]]),
    ("Shape", "", [X], X.shape),
    ("Fill", "", [const([2, 3]), const([7], np.float32)], np.full((2, 3), 7)),
    ("Range", "", [const([1]), const([7]), const([2])], [1, 3, 5]),
    ("Gather", 'axis="1"', [X, const([2], np.float32)], X[:, 2]),
    ("ScatterUpdate", "", [np.zeros(3, "f"), const([2]), np.ones(1, "f")], [0, 0, 1]),
    ("ReverseSequence", "", [X, const([4, 4], np.float32)], X[:, ::-1]),
    ("StridedSlice", 'end_mask="0,1"', [X, const([1, 0]), const([0, 3])], X[1:, :3]),
    ("Crop", 'axis="2" offset="1"', [X, random(2, 4, 3, 2)], X[:, :, 1:4, 1:3]),
    ("Crop", 'axis="3" crop_begin="2" crop_end="0"', [X], X[..., 2:]),
    ("Reshape", "", [X], X.reshape(2, 10, 12)),
    ("Reshape", 'dim="2,6,4,5"', [X], X.reshape(2, 5, 6, 4)),
    ("Flatten", 'axis="1" end_axis="2"', [X], X.reshape(2, 20, 6)),
    ("Permute", 'order="0,2"', [X], X.swapaxes(1, 2)),
    ("Upsampling", 'scale="2"', [X], X.repeat(2, 2).repeat(2, 3)),
    ("Pooling", 'kernel_size="2" stride="1"', [X], windows(X, 2, 1).max((4, 5))),
    ("Pooling", 'kernel="2,2" strides="2,2"', [X], windows(X, 2, 2).max((4, 5))),
    ("Pooling", 'kernel="1,1" strides="3,2"', [X], X[:, :, ::3, ::2]),
    ("Pooling", 'kernel="7,7" strides="7,7"', [X], X.max((2, 3), keepdims=True)),
    (
        "Pooling",
        'kernel="1,1" strides="2,2" auto_pad="same_lower"',
        [X],
        X[:, :, :4:2, ::2],
    ),
]


@pytest.mark.parametrize(
    ("kind", "data", "inputs", "expected"), ONE_LINERS, ids=[case[0] for case in ONE_LINERS]
)
def test_a_layer_computes_what_numpy_does(tmp_path, kind, data, inputs, expected):
    assert_computes(tmp_path, kind, data, inputs, expected)


def test_eltwise_aligns_at_the_front_where_only_that_fits(tmp_path):
    scales = random(2, 4)
    assert_computes(
        tmp_path, "Eltwise", 'operation="mul"', [X, scales], X * scales[..., None, None]
    )


@pytest.mark.parametrize(
    ("window", "pads"),
    [
        ('kernel="3,3" strides="2,2" pads_begin="1,1"', (1, 1)),
        ('kernel-x="3" kernel-y="3" stride-x="2" stride-y="2" pad-r="2" pad-b="2"', (0, 2)),
        ('kernel-x="3" kernel-y="3" stride-x="2" stride-y="2"', (0, 1)),
        ('kernel="3,3" strides="2,2" auto_pad="same_lower"', (1, 0)),
    ],
)
def test_convolution_pads_as_spelled_or_declared(tmp_path, window, pads):
    image, weights, biases = random(1, 4, 6, 6), random(3, 4, 3, 3), random(3)
    expected = np.einsum("nchwij,ocij->nohw", windows(padded(image, *pads), 3, 2), weights)
    expected += biases[:, None, None]
    data = f'output="3" {window}'
    assert_computes(
        tmp_path, "Convolution", data, [image], expected, weights=weights, biases=biases
    )


def test_convolution_takes_weights_and_biases_as_inputs(tmp_path):
    weights, biases = random(4, 1, 1, 1), random(4)
    inputs = [X, const(weights, np.float32), const(biases, np.float32)]
    expected = X * weights.reshape(4, 1, 1) + biases.reshape(4, 1, 1)
    assert_computes(tmp_path, "Convolution", 'kernel="1,1" output="4" group="4"', inputs, expected)


def test_fully_connected_computes_in_f32_from_fp16_weights(tmp_path):
    weights, image = random(3, 120, dtype=np.float16), X.astype(np.float16)
    expected = image.reshape(2, -1).astype(np.float32) @ weights.T.astype(np.float32)
    options = {"precision": "FP16", "weights": weights}
    assert_computes(tmp_path, "FullyConnected", 'out-size="3"', [image], expected, **options)


def test_fully_connected_applies_to_each_step_of_a_sequence(tmp_path):
    weights, biases = random(3, 6), random(3)
    expected, blobs = X[0] @ weights.T + biases, {"weights": weights, "biases": biases}
    assert_computes(tmp_path, "FullyConnected", 'out-size="3"', [X[0]], expected, **blobs)


def test_deformable_convolution(tmp_path):
    offsets, weights = random(2, 8, 4, 5), random(3, 4, 2, 2)
    window = ([1, 1], [0, 0], [0, 0], [1, 1])
    expected = modern(lambda x, o: ops.deformable_convolution(x, o, weights, *window), X, offsets)
    data = 'kernel="2,2" output="3"'
    assert_computes(
        tmp_path, "DeformableConvolution", data, [X, offsets], expected, weights=weights
    )


def test_binary_convolution_reads_a_bit_for_each_weight(tmp_path):
    signs = np.sign(random(1, 8, 3, 3))
    expected = np.concatenate([signs.sum(1, keepdims=True) * sign for sign in (1, -1)], 1)
    data, weights = 'kernel="1,1" input="8" output="2"', np.uint8([255, 0])
    assert_computes(tmp_path, "BinaryConvolution", data, [signs], expected, weights=weights)


def test_an_fp16_target_above_2048_is_taken_from_the_port(tmp_path):
    data = random(2, 4099)
    assert_computes(tmp_path, "Reshape", "", [data, const([1, 8198], np.float16)], [data.ravel()])


def test_depth_to_space_with_a_mode(tmp_path):
    deep = random(1, 8, 2, 3)
    expected = modern(lambda x: ops.depth_to_space(x, "depth_first", 2), deep)
    assert_computes(tmp_path, "DepthToSpace", 'block_size="2" mode="depth_first"', [deep], expected)


def test_interp_zooms_the_gaps_between_pixels_as_caffe_does(tmp_path):
    ramp = np.float32([[[[0, 2], [4, 6]]]])
    assert_computes(
        tmp_path, "Interp", 'zoom_factor="2"', [ramp], [[[[0, 1, 2], [2, 3, 4], [4, 5, 6]]]]
    )


def test_spatial_transformer_shifts_by_whole_pixels(tmp_path):
    theta = np.float32([[1, 0, 0, 0, 1, 0], [1, 0, 2 / 5, 0, 1, 0]])
    expected = np.stack([X[0], np.pad(X[1, :, 1:], [(0, 0), (0, 1), (0, 0)])])
    assert_computes(tmp_path, "SpatialTransformer", "", [X, theta], expected)


def test_non_max_suppression_fills_the_spare_rows(tmp_path):
    boxes = np.float32([[[0, 0, 1, 1], [0, 0, 1, 1.1], [5, 5, 6, 6]]])
    inputs = [boxes, np.float32([[[0.5, 0.9, 0.7]]]), const([3]), const([0.5], np.float32)]
    assert_computes(tmp_path, "NonMaxSuppression", "", inputs, [[0, 0, 1], [0, 0, 2], [-1, -1, -1]])


def test_proposal_reads_the_image_size_from_a_row(tmp_path):
    scores, deltas = np.abs(random(1, 2, 4, 4)), random(1, 4, 4, 4) / 4
    info = np.float32([[64, 64, 1, 1, 1, 1]])
    attributes = {"feat_stride": 16, "base_size": 16, "min_size": 2, "nms_thresh": 0.7}
    attributes |= {"pre_nms_topn": 16, "post_nms_topn": 4}
    lists = {"ratio": [1.0], "scale": [2.0]}
    factory = NodeFactory("opset1")
    expected = modern(
        lambda *x: factory.create("Proposal", list(x), attributes | lists),
        *(scores, deltas, info[0, :3]),
    )
    data = " ".join(f'{k}="{v}"' for k, v in attributes.items()) + ' ratio="1" scale="2"'
    assert_computes(tmp_path, "Proposal", data, [scores, deltas, info], expected)


def test_a_forerunner_is_read_as_the_op_that_it_became(tmp_path):
    edges = np.float32([-1, 0, 1])
    expected = np.digitize(X, edges, right=True)
    assert_computes(tmp_path, "Bucketize", 'with_right_bound="true"', [X, edges], expected)


def test_pre_process_subtracts_a_mean_from_each_channel(tmp_path):
    channels = "".join(f'<channel><mean value="{mean}"/></channel>' for mean in range(4))
    footer = f"<pre-process>{channels}</pre-process>"
    assert_computes(tmp_path, "Copy", "", [X], X - np.arange(4).reshape(4, 1, 1), footer=footer)


def test_an_image_of_bytes_is_computed_on_as_floats(tmp_path):
    image = np.full((1, 1, 2, 2), 200, np.uint8)
    model = one_layer(tmp_path, "Eltwise", "", [image, image], [image.shape])
    assert faults(model) == []
    assert simulate(model, {"x0": image, "x1": image}).outputs[0].tolist() == [[[[400] * 2] * 2]]


@pytest.mark.parametrize(
    ("shape", "limit_shape", "axis"),
    [
        ((4, 2, 3, 3), (4,), 0),
        ((3, 3, 3, 3), (3,), 0),
        ((4, 4), (4,), 0),
        ((4, 4, 3, 3), (4, 1, 1), 0),
        ((1, 4, 4, 4), (4,), 1),
        ((1, 4, 5, 6), (4, 1, 1), 1),
    ],
)
def test_a_quantizer_has_a_range_for_each_channel(shape, limit_shape, axis, tmp_path):
    x, high = random(*shape), np.arange(1, shape[axis] + 1, dtype=np.float32)
    spread = high.reshape([-1 if at == axis else 1 for at in range(len(shape))])
    expected = modern(lambda p: ops.fake_quantize(p, -spread, spread, -spread, spread, 7), x)
    limits = [const(sign * high.reshape(limit_shape), np.float32) for sign in (-1, 1, -1, 1)]
    assert_computes(tmp_path, "FakeQuantize", 'levels="7"', [x, *limits], expected)
    upgraded = simulate(
        load(tmp_path / "model.xml"), {"x0": x}, precision="f32", backend="openvino"
    )
    np.testing.assert_allclose(upgraded.outputs[0], expected, atol=1e-5)
