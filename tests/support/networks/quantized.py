"""Small models with their quantized forms. ONNX Runtime's own tool writes those in ONNX."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import openvino as ov
from onnx import numpy_helper
from onnxruntime import quantization
from openvino import opset16 as ops

from ..oracles.openvino import random, run_openvino

CNN = """net (float[1,3,12,12] x) => (float[1,8] embedding) {
    a = Conv<pads=[1,1,1,1]>(x, w1, b1)  r = Relu(a)
    p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
    b = Conv<pads=[1,1,1,1]>(p, w2, b2)  s = Add(b, p)  g = Sigmoid(s)  j = Concat<axis=1>(g, p)
    m = AveragePool<kernel_shape=[3,3], strides=[3,3]>(j)  f = Reshape(m, flat)
    embedding = Gemm<transB=1>(f, w3, b3) }"""
CNN_WEIGHTS = {
    "w1": random(8, 3, 3, 3, seed=1) / 5,
    "b1": random(8, seed=2) / 5,
    "w2": random(8, 8, 3, 3, seed=3) / 8,
    "b2": random(8, seed=4) / 5,
    "w3": random(8, 64, seed=5) / 8,
    "b3": random(8, seed=6) / 5,
    "flat": np.int64([1, 64]),
}
IMAGES = [random(1, 3, 12, 12, seed=seed) for seed in range(10, 18)]
TOKENS = [random(1, 12, 32, seed=seed) for seed in range(20, 28)]


def save_onnx(path, text, weights, opset=17):
    header = f'<ir_version: 9, opset_import: ["": {opset}, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    onnx.save(model, path)
    return path


def quantize_static(source, inputs, form="QDQ", **options):
    """Weights get 7 bits, so that results do not depend on the CPU."""

    class Reader(quantization.CalibrationDataReader):
        feeds = iter([{"x": each} for each in inputs])

        def get_next(self):
            return next(self.feeds, None)

    path = source.with_name(f"{form}.onnx")
    options = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True} | options
    quantization.quantize_static(source, path, Reader(), quantization.QuantFormat[form], **options)
    return path


def dynamic_with_outlier(folder):
    """The source, and its dynamic quantization in an opset that has no scales by channel."""
    text = """net (float[1,12,32] x) => (float[1,12,32] features) {
        a = MatMul(x, w1) g = Mul(a, gain) features = MatMul(g, w2) }"""
    gain = np.where(np.arange(32) == 5, 300, 1).astype(np.float32)
    weights = {"w1": random(32, 32), "w2": random(32, 32, seed=1) / gain[:, None], "gain": gain}
    source, model = save_onnx(folder / "source.onnx", text, weights, 11), folder / "model.onnx"
    quantization.quantize_dynamic(source, model, per_channel=True, reduce_range=True)
    return source, model


def save_inputs(folder, arrays):
    (folder := folder / "inputs").mkdir()
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
    return folder


def run_engine(path, x):
    if path.suffix == ".xml":
        return run_openvino(path, [x])[0]
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def engine_error(source, path, x):
    expected = run_engine(source, x)
    return np.linalg.norm(run_engine(path, x) - expected) / np.linalg.norm(expected)


def fake_quantize(x, low, high, name):
    return ops.fake_quantize(x, *map(np.float32, (low, high, low, high)), 256, name=name)


def compressed(weights, kind="i8", largest=63):
    """With a scale for each row, as NNCF stores weights."""
    scale = np.abs(weights).max(1, keepdims=True) / largest
    if kind == "nf4":
        scale *= largest
    codes = weights / scale if kind == "nf4" else np.rint(weights / scale).astype(np.int8)
    stored = ops.constant(codes, getattr(ov.Type, kind))
    return ops.multiply(ops.convert(stored, np.float32), scale.astype(np.float32))


def save_mlp(path, ranges=None, store=compressed, *, gain=1.0, shift=0.0):
    """Three dense layers. `ranges` has that of each one's input, or None to leave it in float.

    Without any, the weights are floats too. `gain` makes channel 5 of the second input an outlier
    that the next weights take back, and `shift` is added to the second bias.
    """
    y = x = ops.parameter([1, 12, 32], np.float32, name="x")
    for at in range(3):
        weights, bias = random(32, 32, seed=at) / 5, random(1, 1, 32, seed=at + 3) / 5
        if at == 1:
            gains = np.where(np.arange(32) == 5, gain, 1).astype(np.float32)
            y, weights, bias = ops.multiply(y, gains, name="gain"), weights / gains, bias + shift
        if ranges and ranges[at]:
            y = fake_quantize(y, *ranges[at], f"fq{at}")
        stored = store[at] if isinstance(store, list) else store
        weights = stored(weights) if ranges and stored else weights
        y = ops.matmul(y, weights, False, True, name=f"dense{at}")
        y = ops.add(y, bias.astype(np.float32), name=f"features{at}")
        y = ops.tanh(y, name=f"hidden{at}") if at < 2 else y
    ov.save_model(ov.Model([y], [x]), path, compress_to_fp16=False)
    return path


FITTING = [(-4, 4), (-1, 1), (-1, 1)]
