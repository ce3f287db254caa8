"""Small IRs of the common kinds, written by OpenVINO."""

import numpy as np
import openvino as ov
from openvino import opset16 as ops

from ..oracles.openvino import random, save_ir
from . import bodies
from .decoders import cached_attention

_SAME = {"strides": [1, 1], "pads_begin": [1, 1], "pads_end": [1, 1], "dilations": [1, 1]}


def classifier(folder):
    x = ops.parameter([1, 3, 8, 8], np.float32, name="x")
    y = ops.relu(ops.convolution(x, random(4, 3, 3, 3), **_SAME) + random(1, 4, 1, 1))
    y = ops.concat(
        [y, ops.clamp(ops.group_convolution(y, random(4, 1, 1, 3, 3), **_SAME), 0, 6)], 1
    )
    y = ops.max_pool(y, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0)
    y = ops.reshape(ops.reduce_mean(y, [2, 3], keep_dims=True), [0, -1], special_zero=True)
    y = ops.softmax(ops.matmul(y, random(5, 8), False, True), 1)
    ov.save_model(ov.Model([y], [x]), path := folder / "model.xml")
    return path


def encoder(folder):
    def build(ids):
        y = ops.mvn(ops.gather(random(16, 8), ids, 0), [-1], True, 1e-5, "inside_sqrt")
        heads = ops.transpose(ops.reshape(y, [0, 0, 2, 4], special_zero=True), [0, 2, 1, 3])
        mixed = ops.scaled_dot_product_attention(heads, heads, heads, causal=True)
        merged = ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), ops.shape_of(y), False)
        y = ops.gelu(ops.matmul(merged + y, random(8, 8), False, False), "tanh")
        return ops.squeeze(ops.slice(y, [0], [1], [1], [1]), [1])

    return save_ir(build, np.zeros((1, 4), np.int64), folder=folder, shapes=[[-1, -1]])


def quantized(folder):
    def build(x):
        low, high = np.float32(-2), np.float32(2)
        codes = (random(4, 3, 3, 3) * 20).astype(np.int8)
        weights = ops.convert(codes, np.float32) * np.full((4, 1, 1, 1), 0.1, np.float32)
        y = ops.convolution(ops.fake_quantize(x, low, high, low, high, 256), weights, **_SAME)
        return ops.hswish(y)

    return save_ir(build, random(1, 3, 8, 8), folder=folder)


def segmenter(folder):
    def build(x):
        y = ops.interpolate(ops.elu(x, 1.0), [8, 8], "linear_onnx", "sizes", axes=[2, 3])
        y = ops.avg_pool(y, [2, 2], [0, 0], [0, 0], [2, 2], True, dilations=[1, 1])
        y = ops.pad(y, [0, 0, 1, 1], [0, 0, 1, 1], "reflect")
        y = ops.convolution_backprop_data(y, random(4, 4, 2, 2), [2, 2])
        first, second = ops.split(ops.sigmoid(y), 1, 2).outputs()
        best = ops.topk(ops.select(ops.greater(first, second), first, second), 1, 1, "max", "value")
        return [best.output(1), ops.strided_slice(y, [0, 0], [1, 2], [1, 1], [0, 0], [0, 0])]

    return save_ir(build, random(1, 4, 4, 4), folder=folder)


def accumulator(folder):
    """`read` starts at zeros, and `write` stores its sum with `x` in the variable `total`."""
    x = ops.parameter([1, 4], np.float32, name="x")
    read = ops.read_value(
        np.zeros((1, 4), np.float32), "total", np.float32, ov.PartialShape([1, 4])
    )
    total = read + x
    write = ops.assign(total, "total")
    read.friendly_name, write.friendly_name = "read", "write"
    ov.save_model(ov.Model([ops.result(total)], [write], [x]), path := folder / "model.xml", False)
    return path


def loop(folder):
    return save_ir(bodies.loop, *bodies.ARRAYS, folder=folder)


def choice(folder):
    return save_ir(bodies.choice, *bodies.ARRAYS, folder=folder)


SMALL_IRS = (classifier, encoder, quantized, segmenter, accumulator, cached_attention, loop, choice)
