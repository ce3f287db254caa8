"""A small ONNX network, variants of it with one fault each, and OpenVINO's conversion of them."""

import numpy as np
import onnx
import openvino as ov

from irlens.model import load
from irlens.runtime.compare.job import compare
from irlens.runtime.compare.messages import CompareRequest, CompareSetup, is_recording
from irlens.runtime.options import RunOptions
from irlens.runtime.worker.protocol import ModelSource

from ..formats.onnx_models import parse, random
from ..oracles.openvino import CORE

NETWORK = """
net (float[1,3,12,12] image) => (float[1,6] scores) {
    centred = Sub(image, mean)
    scaled = Div(centred, spread)
    stem = Conv<kernel_shape=[3,3], pads=[1,1,1,1]>(scaled, w1, b1)
    normed = BatchNormalization(stem, gamma, beta, centre, variance)
    stem_relu = LeakyRelu<alpha=0.1>(normed)
    down = Conv<kernel_shape=[3,3], strides=[2,2], pads=[0,0,1,1]>(stem_relu, w2, b2)
    smooth = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=0>(down)
    joined = Add(down, smooth)
    up = Resize<mode="linear", coordinate_transformation_mode="half_pixel">(joined, , twice)
    pooled = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(up)
    last = Transpose<perm=[0,2,3,1]>(pooled)
    rows = Reshape(last, by_pixel)
    dense = MatMul(rows, w3)
    bent = Tanh(dense)
    summed = ReduceMean<axes=[0], keepdims=1>(bent)
    scores = Softmax(summed)
}
"""
WEIGHTS = {
    "mean": np.float32([120, 110, 100]).reshape(1, 3, 1, 1),
    "spread": np.float32([58, 57, 59]).reshape(1, 3, 1, 1),
    "w1": random(8, 3, 3, 3, seed=1) / 5,
    "b1": random(8, seed=2),
    "gamma": 1 + random(8, seed=3) / 4,
    "beta": random(8, seed=4) / 4,
    "centre": random(8, seed=5) / 4,
    "variance": 1 + random(8, seed=6) ** 2,
    "w2": random(4, 8, 3, 3, seed=7) / 8,
    "b2": random(4, seed=8) / 4,
    "twice": np.float32([1, 1, 2, 2]),
    "by_pixel": np.int64([-1, 4]),
    "w3": random(4, 6, seed=9) / 2,
}
IMAGE = np.random.default_rng(0).uniform(0, 255, (1, 3, 12, 12)).astype(np.float32)


def write_onnx(path, *swaps, text=NETWORK, **weights):
    """The network with each `(old, new)` swapped in its text, and with other weights."""
    for old, new in swaps:
        assert old in text
        text = text.replace(old, new)
    used = {name: array for name, array in (WEIGHTS | weights).items() if name in text}
    model = parse(text, **used)
    for node in model.graph.node:
        node.name = node.output[0]
    onnx.save(model, path)
    return path


def write_ir(path, *swaps, fused=False, half=False, **changes):
    """`fused` has the converter fold the normalization and the scale into the weights."""
    source = write_onnx(path.with_suffix(".onnx"), *swaps, **changes)
    model = CORE.read_model(source)
    if fused:
        from openvino._offline_transformations import apply_moc_transformations

        apply_moc_transformations(model, cf=False)
    ov.save_model(model, path, compress_to_fp16=half)
    return path


def setup_of(reference, candidate, *inputs, **options):
    recording = str(candidate) if is_recording(str(candidate)) else None
    files = [str(each) for each in inputs]
    return CompareSetup(str(reference), RunOptions(files, **options), recording)


def in_process(request):
    return compare(request, lambda fraction, message: None)


def compared(reference, candidate, *inputs, **options):
    setup = setup_of(reference, candidate, *inputs, **options)
    blamed = reference if setup.recording else candidate
    model = None if is_recording(str(blamed)) else ModelSource.of(load(blamed))
    return in_process(CompareRequest(setup, model))


def blame(comparison):
    return [(each.layer, each.cause) for each in comparison.divergences]


def statuses(comparison):
    return {pair.candidate.name: pair.status for pair in comparison.pairs}
