"""Layers that were exported in training mode, and those that only look like them."""

import numpy as np
import pytest
from openvino import opset13 as ops

from support.fixing import fix_model, verdicts
from support.formats.caffe_files import write_case
from support.formats.onnx_models import parse, random, run_plainly, saved
from support.formats.tf_text import (
    FLOAT,
    INT,
    constant,
    dims,
    load_text,
    node,
    placeholder,
    reshape,
)
from support.networks.examples import findings
from support.networks.numerics import build
from support.oracles.openvino import run_openvino, save_ir

X = random(2, 3, 4, 4) + 2
STATISTICS = {name: np.abs(random(3, seed=at)) + 0.5 for at, name in enumerate("gbmv")}
NUMBERS = {"keep": 0.75, "rate": 0.25, "zero": 0, "on": np.array(True), "off": np.array(False)}


def blamed(path):
    return [(f.rule, f.layer, f.fix) for f in findings(path, select=["values"])]


def fixed_outputs(path):
    out = path.with_stem("fixed")
    assert verdicts(fix_model(path, out, unsafe=True, select=["values"])) == ["changed"]
    assert blamed(out) == []
    return run_plainly(out, {"x": X})[0] if out.suffix == ".onnx" else run_openvino(out, [X])[0]


@pytest.mark.parametrize(
    ("opset", "line"),
    [
        (17, "y, a, c = BatchNormalization <training_mode = 1, epsilon = 0.1> (x, g, b, m, v)"),
        (12, "y, a, c, d, e = BatchNormalization <epsilon = 0.1> (x, g, b, m, v)"),
    ],
)
def test_an_onnx_batchnorm_gets_its_stored_statistics(opset, line, tmp_path):
    def model(body):
        return parse(
            f"f (float[2,3,4,4] x) => (float[2,3,4,4] y) {{ {body} }}", opset, **STATISTICS
        )

    twin = saved(model("y = BatchNormalization <epsilon = 0.1> (x, g, b, m, v)"), tmp_path)
    expected = run_plainly(twin, {"x": X})[0]
    assert blamed(twin) == []
    path = saved(model(line), tmp_path)
    assert blamed(path) == [("training-batchnorm", "y", "unsafe")]
    assert not np.allclose(run_plainly(path, {"x": X})[0], expected, atol=0.1)
    np.testing.assert_allclose(fixed_outputs(path), expected, atol=1e-5)


def test_a_converted_batchnorm_is_found_but_has_lost_its_statistics(tmp_path):
    body = "y, a, c = BatchNormalization <training_mode = 1> (x, g, b, m, v)"
    ((rule, _, fix),) = blamed(build(tmp_path, body, X, "ir", **STATISTICS))
    assert (rule, fix) == ("training-batchnorm", None)


@pytest.mark.parametrize(("axes", "count"), [([0, 2, 3], 1), ([2, 3], 0), ([0, 1, 2, 3], 0)])
def test_only_statistics_of_each_channel_over_the_batch_are_a_batchnorm(axes, count, tmp_path):
    def spelled(x):
        centred = x - ops.reduce_mean(x, axes, True)
        return centred / ops.sqrt(ops.reduce_mean(centred * centred, axes, True))

    def fused(x):
        return ops.mvn(x, np.array(axes), True, 1e-5, "inside_sqrt") * ops.constant(random(3, 1, 1))

    for network in (spelled, fused):
        assert len(blamed(save_ir(network, X, folder=tmp_path))) == count


def test_a_caffe_batchnorm_is_switched_to_its_global_statistics(tmp_path):
    path = write_case(tmp_path, "batch-norm-live")
    assert blamed(path) == [("training-batchnorm", "norm", "unsafe")]
    fix_model(path, out := tmp_path / "fixed.prototxt", unsafe=True, select=["values"])
    assert "use_global_stats: true" in out.read_text()
    assert blamed(write_case(tmp_path, "batch-norm")) == []


def fused_norm(data, statistics=(1.0, 2.0, 3.0), is_training="true"):
    vectors = constant("g", [1.0, 2.0, 3.0]) + constant("m", np.array(statistics, float))
    mode = {"T": FLOAT, "is_training": f"b: {is_training}"}
    return vectors + node("norm", "FusedBatchNorm", data, "g", "g", "m", "m", **mode)


def switched(condition):
    return condition + node("s", "Switch", "x", "p", T=FLOAT) + fused_norm("s:1")


BOOL = "type: DT_BOOL"


def boolean(value):
    tensor = f"tensor {{ dtype: DT_BOOL tensor_shape {{ }} bool_val: {value} }}"
    return node("p", "Const", dtype=BOOL, value=tensor)


GRAPHS = {
    "training": (fused_norm("x"), ["unsafe"]),
    "without statistics": (fused_norm("x", ()), [None]),
    "inference": (fused_norm("x", is_training="false"), []),
    "layer norm": (
        reshape("r", "x", [1, 32, 1, 3]) + fused_norm("r", ()) + reshape("y", "norm", [2, 4, 4, 3]),
        [],
    ),
    "chosen": (switched(node("p", "Placeholder", dtype=BOOL, shape=f"shape {{{dims([])}}}")), []),
    "switched off": (switched(boolean("false")), []),
    "switched on": (switched(boolean("true")), ["unsafe"]),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_tensorflow_batchnorm(name, tmp_path):
    text, fixes = GRAPHS[name]
    path = load_text(tmp_path, placeholder("x", [2, 4, 4, 3]) + text).path
    assert blamed(path) == [("training-batchnorm", "norm", fix) for fix in fixes]


@pytest.mark.parametrize(
    ("rate", "count"), [(constant("rate", 0.2), 1), (placeholder("rate", []), 0)]
)
def test_a_tensorflow_mask_is_reported_unless_an_input_gives_its_rate(rate, count, tmp_path):
    given = placeholder("x", [2, 3]) + constant("size", [2, 3]) + constant("seed", [1, 2]) + rate
    text = given + node(
        "u", "StatelessRandomUniform", "size", "seed", dtype=FLOAT, T=INT, Tseed=INT
    )
    text += node("kept", "GreaterEqual", "u", "rate", T=FLOAT) + constant("zero", 0.0)
    text += node("y", "SelectV2", "kept", "x", "zero", T=FLOAT)
    assert blamed(load_text(tmp_path, text).path) == [("training-dropout", "u", "unsafe")] * count


DRAW = "u = RandomUniformLike(x)"
MASKS = {
    "dropout": "u = Dropout(x, rate, on)  y = Identity(u)",
    "floor": f"{DRAW}  a = Add(u, keep)  f = Floor(a)  s = Div(x, keep)  y = Mul(s, f)",
    "less": f"{DRAW}  l = Less(u, keep)  c = Cast <to = 1> (l)  m = Div(c, keep)  y = Mul(m, x)",
    "where": f"{DRAW}  k = GreaterOrEqual(u, rate)  s = Div(x, keep)  y = Where(k, s, zero)",
    "where not": f"{DRAW}  k = Less(u, rate)  s = Div(x, keep)  y = Where(k, zero, s)",
    "bernoulli": "n = Shape(x)  p = Expand(keep, n)  u = Bernoulli(p)  "
    "m = Mul(x, u)  y = Div(m, keep)",
    "depth": "u = RandomUniform <shape = [2,1,1,1]> ()  a = Add(u, keep)  f = Floor(a)  "
    "s = Div(x, keep)  y = Mul(s, f)",
}
NOISE = {
    "inference": "y = Dropout(x, rate, off)",
    "rate of 0": "y = Dropout(x, zero, on)",
    "variational": "n = RandomNormalLike(x)  s = Mul(n, x)  y = Add(s, x)",
    "jitter": f"{DRAW}  y = Mul(u, x)",
    "flip": f"{DRAW}  k = Less(u, keep)  n = Neg(x)  y = Where(k, x, n)",
    "sampled": f"{DRAW}  p = Sigmoid(x)  l = Less(u, p)  c = Cast <to = 1> (l)  y = Mul(c, x)",
    "keeps all": f"{DRAW}  l = Greater(u, zero)  c = Cast <to = 1> (l)  y = Mul(c, x)",
}
ONLY_ONNX = ("dropout", "bernoulli", "rate of 0")


def in_both_formats(cases):
    return [
        (n, form) for n in cases for form in ("onnx", "ir") if form == "onnx" or n not in ONLY_ONNX
    ]


@pytest.mark.parametrize(("name", "form"), in_both_formats(MASKS))
def test_without_its_mask_a_dropout_hands_its_input_on(name, form, tmp_path):
    path = build(tmp_path, MASKS[name], X, form, **NUMBERS)
    (found,) = findings(path, select=["values"])
    assert (found.rule, found.layer, "25%" in found.message) == ("training-dropout", "u", True)
    np.testing.assert_allclose(fixed_outputs(path), X, 1e-5)


@pytest.mark.parametrize(("name", "form"), in_both_formats(NOISE))
def test_noise_that_is_drawn_on_purpose_is_no_fault(name, form, tmp_path):
    assert blamed(build(tmp_path, NOISE[name], X, form, **NUMBERS)) == []
