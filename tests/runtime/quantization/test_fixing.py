"""`fix --source` on quantized models, judged by the real engine on an input that it never saw."""

from collections import Counter
from functools import partial

import numpy as np
import onnx
import openvino as ov
import pytest

from irlens.analyzers import check
from irlens.analyzers.config.loading import Config
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.driver import FixDriver
from irlens.model import load
from irlens.model.files.saving import save_copy
from irlens.runtime.options import RunOptions
from support.command import irlens_json
from support.fixing import call, verdicts
from support.networks import quantized as q
from support.networks.conversions import compared
from support.networks.quantized import FITTING, IMAGES, TOKENS, engine_error, save_mlp
from support.oracles.openvino import random


def fix(source, model, inputs, tolerance=None):
    options = RunOptions([str(inputs)], tolerance=tolerance)
    driver = FixDriver(load(model), Config(Settings(), options), call, unsafe=True)
    driver.match_source(str(source))
    save_copy(driver.model, out := model.with_stem("fixed"))
    assert [each for each in check(load(out)) if each.severity == "error"] == []
    return driver, out


def rules(driver):
    return {each["rule"] for each in driver.fixes_json()}


def types(path):
    return Counter(layer.source.type for layer in load(path).layers())


@pytest.fixture
def tokens(tmp_path):
    return q.save_inputs(tmp_path, TOKENS[:-1])


@pytest.mark.parametrize(
    ("ranges", "change", "rule"),
    [
        ([(-4, 4), (0, 0.3), (-1, 1)], {}, "range-clips"),
        ([(-255, 255), (-1, 1), (-1, 1)], {}, "range-too-wide"),
        ([(-4, 4), (-200, 200), (-1, 1)], {"gain": 200}, "outlier-channel"),
        (FITTING, {"shift": 0.5}, "shifted-bias"),
    ],
)
def test_a_mild_fix_keeps_every_quantizer(ranges, change, rule, tokens, tmp_path):
    source = save_mlp(tmp_path / "source.xml", gain=change.get("gain", 1))
    driver, out = fix(source, save_mlp(tmp_path / "model.xml", ranges, **change), tokens)
    assert (verdicts(driver), rules(driver)) == (["verified"], {rule})
    assert (types(out)["FakeQuantize"], types(out)["Convert"]) == (3, 3)
    assert engine_error(source, out, TOKENS[-1]) < 0.06


def test_the_fewest_weights_are_left_in_float(tokens, tmp_path):
    source = save_mlp(tmp_path / "source.xml")
    stores = [q.compressed, partial(q.compressed, kind="i4", largest=7), q.compressed]
    model, out = save_mlp(tmp_path / "model.xml", FITTING, stores), tmp_path / "out.xml"
    assert engine_error(source, model, TOKENS[-1]) > 0.05
    flags = ("--source", source, "--input", tokens, "--tolerance", 0.05, "--unsafe")
    answer = irlens_json("fix", model, *flags, "-o", out)
    assert answer["ignored_scope"] == ["dense1"]
    assert answer["fixes"] == [{"rule": "quantization-error", "layer": "dense1", "verified": True}]
    kept = answer["still_quantized"]
    assert (kept["activations"], kept["weights"], kept["total_weights"]) == (3, 2, 3)
    assert engine_error(source, out, TOKENS[-1]) < 0.05


def test_a_tolerance_out_of_reach_says_how_far_the_fix_got(tokens, tmp_path):
    source = save_mlp(tmp_path / "source.xml")
    stores = [q.compressed, q.compressed, lambda weights: q.compressed(1.1 * weights)]
    model = save_mlp(tmp_path / "model.xml", [(-4, 4), (-0.2, 0.2), (-1, 1)], stores)
    driver, out = fix(source, model, tokens, 0.05)
    assert verdicts(driver) == ["incomplete"]
    assert "where 5% is allowed" in driver.goals["source"].detail
    assert 0.05 < engine_error(source, out, TOKENS[-1]) < 0.12
    assert types(out)["FakeQuantize"] == 3


@pytest.mark.parametrize(
    ("size", "count", "verdict"), [(2, 3, "verified"), (8, 5, "verified"), (8, 3, "not-run")]
)
def test_a_fix_is_not_verified_by_the_inputs_that_it_was_fitted_to(size, count, verdict, tmp_path):
    """The last input is held out, and is larger. The new range has to be wider, or to go.

    To find that out the fix has to use that input, and then needs another to be verified.
    """
    source, large = save_mlp(tmp_path / "source.xml"), size * TOKENS[-1]
    model = save_mlp(tmp_path / "model.xml", [(-0.5, 0.5), (-2, 2), (-2, 2)])
    driver, out = fix(source, model, q.save_inputs(tmp_path, [*TOKENS[:count], large]), 0.12)
    assert verdicts(driver) == [verdict]
    assert engine_error(source, out, large) < 0.12
    assert types(out)["FakeQuantize"] == (3 if size == 2 else 2)


def test_one_input_is_varied_to_verify_the_fix(tmp_path):
    source = save_mlp(tmp_path / "source.xml")
    np.save(x := tmp_path / "x.npy", TOKENS[0])
    driver, _ = fix(source, save_mlp(tmp_path / "model.xml", [(-0.5, 0.5), *FITTING[1:]]), x)
    assert "on a variation of it" in driver.goals["source"].detail
    assert "may clip on others" in driver.summary()


def test_a_sound_model_is_left_alone(tokens, tmp_path):
    model = save_mlp(tmp_path / "model.xml", FITTING)
    driver, _ = fix(save_mlp(tmp_path / "source.xml"), model, tokens)
    assert (verdicts(driver), driver.has_changed) == (["verified"], False)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "IR"])
def test_each_static_form_gets_new_ranges_and_keeps_its_operators(form, tmp_path):
    source = q.save_onnx(tmp_path / "source.onnx", q.CNN, q.CNN_WEIGHTS)
    tool = partial(q.quantize_static, source, form=form.replace("IR", "QDQ"), per_channel=True)
    sound = engine_error(source, tool(IMAGES[:-1]), IMAGES[-1])
    model = tool([x * 60 for x in IMAGES[:2]])
    if form == "IR":
        ov.save_model(ov.convert_model(model), model := tmp_path / "model.xml", False)
    driver, out = fix(source, model, q.save_inputs(tmp_path, IMAGES[:-1]))
    assert verdicts(driver) == ["verified"]
    assert (
        engine_error(source, out, IMAGES[-1]) < 2 * sound < engine_error(source, model, IMAGES[-1])
    )
    quantized = [name for name in types(model) if name.startswith(("Q", "Fake"))]
    assert [types(out)[name] for name in quantized] == [types(model)[name] for name in quantized]


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "IR"])
@pytest.mark.parametrize("tolerance", [0.01, 0.0001])
def test_each_static_form_can_leave_layers_in_float(form, tolerance, tmp_path):
    source = q.save_onnx(tmp_path / "source.onnx", q.CNN, q.CNN_WEIGHTS)
    model = q.quantize_static(source, IMAGES, form.replace("IR", "QDQ"))
    if form == "IR":
        ov.save_model(ov.convert_model(model), model := tmp_path / "model.xml", False)
    driver, out = fix(source, model, q.save_inputs(tmp_path, IMAGES[:4]), tolerance)
    assert verdicts(driver) == ["verified"]
    assert engine_error(source, out, IMAGES[0]) <= tolerance
    kept, scope = driver.requantized.kept, driver.requantized.ignored_scope
    assert (kept.activations > 0) == (tolerance == 0.01)
    assert scope and set(scope) <= {node.name for node in onnx.load(source).graph.node}


def test_a_bias_that_overflows_gets_room(tmp_path):
    text = "net (float[1,3,12,12] x) => (float[1,8,10,10] y) { y = Conv(x, w, b) }"
    weights = {"w": q.CNN_WEIGHTS["w1"].copy(), "b": np.full(8, 2, np.float32)}
    weights["w"][3] *= 1e-8
    source = q.save_onnx(tmp_path / "source.onnx", text, weights)
    unadjusted = {"QDQDisableWeightAdjustForInt32Bias": True}
    model = q.quantize_static(source, IMAGES, per_channel=True, extra_options=unadjusted)
    assert engine_error(source, model, IMAGES[-1]) > 0.15
    assert [(f.rule, f.layer) for f in check(load(model))] == [("bias-overflow", "make_y")]
    inputs = q.save_inputs(tmp_path, IMAGES[:4])
    assert [f.cause for f in compared(source, model, inputs).quantization.faults] == [
        "bias-overflow"
    ]
    driver, out = fix(source, model, inputs)
    assert "bias-overflow" in rules(driver) and not driver.requantized.ignored_scope
    assert engine_error(source, out, IMAGES[-1]) < 0.05
    assert check(load(out)) == []


def test_packed_weights_are_ranked_and_restored(tokens, tmp_path):
    weights = {"w1": random(32, 32) / 5, "w2": random(32, 32, seed=1) / 5, "b": random(32)}
    # The first lies almost on 15 levels, and the second does not.
    weights["w1"] = np.rint(weights["w1"] * 15).clip(-7, 7) / 15 + random(32, 32, seed=2) / 500
    weights["w1"][::16] = 7 / 15
    head = "net (float[1,12,32] x) => (float[1,12,32] features) { %s }"
    body = "a = MatMul(x, w1) p = MatMul(a, w2) features = Add(p, b)"
    source, packed = (
        q.save_onnx(tmp_path / "source.onnx", head % body, weights),
        {"b": weights["b"]},
    )
    for name in ("w1", "w2"):
        blocks = weights[name].T.reshape(32, 2, 16)
        scale = np.abs(blocks).max(2, keepdims=True) / 7
        codes = (np.rint(blocks / scale) + 8).astype(np.uint8)
        packed |= {name: codes[..., ::2] | codes[..., 1::2] << 4, f"{name}_scale": scale.ravel()}
    op = "com.microsoft.MatMulNBits<K=32, N=32, bits=4, block_size=16>"
    body = f'a = {op}(x, w1, w1_scale) features = {op}(a, w2, w2_scale, "", "", b)'
    model = q.save_onnx(tmp_path / "model.onnx", head % body, packed)
    result = compared(source, model, tokens, tolerance=0.04).quantization
    assert [each.layer for each in result.quantizers] == ["make_features", "make_a"]
    assert result.curve[0][1] == pytest.approx(engine_error(source, model, TOKENS[0]), rel=0.02)
    driver, out = fix(source, model, tokens, 0.04)
    assert (driver.requantized.ignored_scope, types(out)["MatMulNBits"]) == (["make_p"], 1)
    assert engine_error(source, out, TOKENS[-1]) < 0.04


def test_dynamic_quantization_is_smoothed_and_stays_in_integers(tokens, tmp_path):
    source, model = q.dynamic_with_outlier(tmp_path)
    driver, out = fix(source, model, tokens)
    assert (rules(driver), types(out)["MatMulInteger"]) == ({"outlier-channel"}, 2)
    assert engine_error(source, out, TOKENS[-1]) < 0.1 < engine_error(source, model, TOKENS[-1])


def test_without_inputs_the_fix_asks_for_them(tmp_path):
    model = save_mlp(tmp_path / "model.xml", [(-4, 4), (-0.1, 0.1), (-1, 1)])
    driver = FixDriver(load(model), Config(Settings()), call, unsafe=True)
    driver.match_source(str(save_mlp(tmp_path / "source.xml")))
    assert not driver.has_changed and "needs real inputs" in driver.summary()
