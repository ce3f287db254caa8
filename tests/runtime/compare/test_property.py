"""One random change to a random model: if ONNX Runtime shows harm, the verdict is never `agree`.

`IRLENS_SEEDS=1000` tries more.
"""

import os

import numpy as np
import onnx
import openvino as ov
import pytest

from support.formats.onnx_models import parse, run_plainly
from support.networks.conversions import compared
from support.oracles.openvino import CORE

SEEDS = range(int(os.environ.get("IRLENS_SEEDS", "40")))
ACTIVATIONS = ("Relu", "Tanh", "Sigmoid", "Softplus", "HardSwish")
HEADS = {
    "plain": "float[1,10] y) => y = Identity(logits)",
    "softmax": "float[1,10] y) => y = Softmax(logits)",
    "offset": "float[1,10] y) => y = Add(logits, hundred)",
    "label": "float[1,10] logits, int64[1,1] y) => y = ArgMax<axis=1>(logits)",
    "scalar": "float[1,1] y) => mean = ReduceMean(logits) y = Div(mean, hundred)",
    "boxes": "float[1,20] y) => p = Sigmoid(logits) q = Softplus(logits) "
    "r = Add(q, hundred) y = Concat<axis=1>(r, p)",
}


def network(random):
    """Its text, its weights, and the largest value of the pixels that it takes."""

    def normal(*shape):
        return (random.normal(size=shape) / np.sqrt(np.prod(shape[1:]) or 1)).astype(np.float32)

    top = random.choice([1, 255])
    weights = {"middle": np.float32(top / 2), "spread": np.float32(top / 4)}
    lines, channels = ["centred = Sub(x, middle)", "t0 = Div(centred, spread)"], 3
    for n in range(depth := random.integers(1, 4)):
        weights |= {f"w{n}": normal(6, channels, 3, 3), f"b{n}": normal(6) / 4}
        lines += [
            f"c{n} = Conv<pads=[1,1,1,1]>(t{n}, w{n}, b{n})",
            f"a{n} = {random.choice(ACTIVATIONS)}(c{n})",
            f"t{n + 1} = {random.choice(['AveragePool', 'MaxPool'])}"
            f"<kernel_shape=[3,3], pads=[1,1,1,1]>(a{n})",
        ]
        channels = 6
    weights |= {"dense": 3 * normal(10, 6 * 64), "bias": normal(10), "hundred": np.float32(100)}
    outputs, _, head = HEADS[random.choice(list(HEADS))].partition(" => ")
    lines += [f"flat = Flatten(t{depth})", "logits = Gemm<transB=1>(flat, dense, bias)", head]
    text = f"net (float[1,3,8,8] x) => ({outputs} {{ {' '.join(lines)} }}"
    return text, {name: array for name, array in weights.items() if name in text}, top


def changed(random, text, weights):
    swaps = [
        *((f"= {old}(c", f"= {new}(c") for old in ACTIVATIONS for new in ACTIVATIONS if old != new),
        ("pads=[1,1,1,1]>(t", "pads=[2,2,0,0]>(t"),
        ("AveragePool<", "AveragePool<count_include_pad=1, "),
        ("MaxPool", "AveragePool"),
        ("Sub(x", "Add(x"),
        ("Softmax(", "LogSoftmax("),
        ("Sigmoid(logits)", "Sub(logits, logits)"),
        ("ArgMax", "ArgMin"),
    ]
    if random.random() < 0.4:
        fitting = [swap for swap in swaps if swap[0] in text]
        return text.replace(*fitting[random.integers(len(fitting))], 1), weights
    array = weights[name := random.choice(list(weights))]
    size = 10 ** random.uniform(-1.7, 0)
    options = [array * (1 + size), -array, array * (1 + size * random.normal(size=array.shape))]
    if array.ndim > 1:
        options += [
            array[:, ::-1],
            array * (np.arange(len(array)) > 0).reshape(-1, *[1] * (array.ndim - 1)),
        ]
    return text, weights | {name: np.asarray(options[random.integers(len(options))], np.float32)}


def written(path, text, weights, form):
    onnx.save(parse(text, **weights), path := path.with_suffix(".onnx"))
    if form != "onnx":
        ov.save_model(CORE.read_model(path), path := path.with_suffix(".xml"), form == "f16")
    return path


def is_harmful(reference, candidate, images):
    """Whether some output is over 1% off, or has another label, on each of the images."""

    def is_off(expected, actual):
        if expected.dtype.kind == "i":
            return (expected != actual).any()
        return np.linalg.norm(expected - actual) > 0.01 * np.linalg.norm(expected)

    runs = ([run_plainly(path, {"x": x}) for path in (reference, candidate)] for x in images)
    return all(any(map(is_off, *pair)) for pair in runs)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_harmful_change_never_agrees_and_a_conversion_never_differs(seed, tmp_path):
    random = np.random.default_rng(seed)
    text, weights, top = network(random)
    form = random.choice(["onnx", "f32", "f16"])
    images = (top * random.random((3, 1, 3, 8, 8))).astype(np.float32)
    np.save(tmp_path / "x.npy", images[0])
    given = [tmp_path / "x.npy"] if seed % 2 else []
    reference = written(tmp_path / "reference", text, weights, "onnx")
    healthy = written(tmp_path / "healthy", text, weights, form)
    assert compared(reference, healthy, *given).verdict != "differ"
    for _ in range(200):
        candidate = written(tmp_path / "candidate", *changed(random, text, weights), form)
        if is_harmful(reference, candidate.with_suffix(".onnx"), images):
            break
    else:
        pytest.fail("no change was harmful")
    result = compared(reference, candidate, *given)
    assert result.verdict != "agree", result.summary
