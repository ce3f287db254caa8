"""What a comparison says of quantizers, held against runs on the real engines."""

from functools import partial

import numpy as np
import openvino as ov
import pytest

from irlens.runtime.quantization import ranking
from support.networks import quantized as q
from support.networks.conversions import compared
from support.networks.quantized import FITTING, IMAGES, TOKENS, engine_error, save_mlp
from support.oracles.openvino import random

INT4 = partial(q.compressed, kind="i4", largest=7)


@pytest.fixture
def source(tmp_path):
    return save_mlp(tmp_path / "source.xml")


@pytest.fixture
def tokens(tmp_path):
    return q.save_inputs(tmp_path, TOKENS[:3])


def by_layer(comparison):
    return {each["layer"]: each for each in comparison.to_json()["quantizers"]}


def faults(comparison):
    return [(each.layer, each.cause) for each in comparison.quantization.faults]


def test_an_impact_is_the_squared_error_of_that_quantizer_alone(source, tokens, tmp_path):
    ranges = [(-2, 2), (-20, 20), (-1, 1)]
    found = by_layer(compared(source, save_mlp(tmp_path / "all.xml", ranges, INT4), tokens))
    alone = {
        "fq0": ([ranges[0], None, None], None),
        "fq1": ([None, ranges[1], None], None),
        "dense2": ([None] * 3, [None, None, INT4]),
    }
    for name, form in alone.items():
        path = save_mlp(tmp_path / f"{name}.xml", *form)
        expected = np.mean([engine_error(source, path, x) ** 2 for x in TOKENS[:3]])
        assert found[name]["impact"] == pytest.approx(expected, rel=0.02)
    impacts = [each["impact"] for each in found.values()]
    assert impacts == sorted(impacts, reverse=True)
    whole = np.mean([engine_error(source, tmp_path / "all.xml", x) ** 2 for x in TOKENS[:3]])
    assert sum(impacts) == pytest.approx(whole, rel=0.25)
    assert found["fq0"]["clipped"] == pytest.approx((np.abs(TOKENS[:3]) > 2).mean(), abs=0.003)
    # Values from -1 to 1, in steps of 40/255.
    assert (found["fq1"]["levels_used"], found["dense2"]["levels_used"]) == (14, 15)


def test_a_large_model_is_ranked_in_groups_and_then_its_worst_alone(
    source, tokens, tmp_path, monkeypatch
):
    monkeypatch.setattr(ranking, "_MAX_FIRST_ROUND", 4e-4)
    monkeypatch.setattr(ranking, "_MIN_LATER_ROUNDS", 0)
    model = save_mlp(tmp_path / "model.xml", [(-4, 4), (-0.3, 0.3), (-1, 1)])
    first, *others = compared(source, model, tokens).quantization.quantizers
    assert (first.layer, first.is_measured) == ("fq1", True)
    assert not all(each.is_measured for each in others)


@pytest.mark.parametrize(
    ("ranges", "change", "fault"),
    [
        ([(-4, 4), (-0.3, 0.3), (-1, 1)], {}, ("fq1", "range-clips")),
        ([(-4, 4), (0, 1), (-1, 1)], {}, ("fq1", "range-clips")),
        ([(-255, 255), (-1, 1), (-1, 1)], {}, ("fq0", "range-too-wide")),
        ([(-4, 4), (-200, 200), (-1, 1)], {"gain": 200}, ("fq1", "outlier-channel")),
        (FITTING, {"shift": 0.5}, ("dense1", "shifted-bias")),
    ],
)
def test_the_guilty_quantizer_is_named_with_its_cause(ranges, change, fault, tokens, tmp_path):
    source = save_mlp(tmp_path / "source.xml", gain=change.get("gain", 1))
    model = save_mlp(tmp_path / "model.xml", ranges, **change)
    assert engine_error(source, model, TOKENS[0]) > 0.15
    result = compared(source, model, tokens)
    assert (result.verdict, faults(result)) == ("differ", [fault])
    assert result.to_json()["first_divergence"] == {"layer": fault[0], "cause": "quantization"}


def test_a_sound_model_is_ranked_and_nothing_is_blamed(source, tokens, tmp_path):
    result = compared(source, save_mlp(tmp_path / "model.xml", FITTING), tokens)
    assert (result.verdict, faults(result), len(by_layer(result))) == ("agree", [], 6)


def test_another_fault_is_not_put_on_a_quantizer(source, tokens, tmp_path):
    doubled = [q.compressed, lambda weights: q.compressed(2 * weights), q.compressed]
    result = compared(source, save_mlp(tmp_path / "model.xml", FITTING, doubled), tokens)
    assert (result.verdict, faults(result)) == ("differ", [])
    assert result.divergences[0].cause != "quantization"


def test_without_a_source_the_activations_are_measured_against_the_model(tokens, tmp_path):
    model = save_mlp(tmp_path / "model.xml", [(-4, 4), (-0.3, 0.3), (-1, 1)])
    result = compared(model, model, tokens)
    assert (result.verdict, faults(result)) == ("agree", [("fq1", "range-clips")])
    assert set(by_layer(result)) == {"fq0", "fq1", "fq2"}
    assert not result.quantization.is_to_blame
    unquantized = save_mlp(tmp_path / "weights.xml", [None] * 3)
    expected = engine_error(unquantized, model, TOKENS[0])
    assert result.quantization.curve[0] == (0, pytest.approx(expected, rel=0.05))


def test_weights_in_nf4_are_ranked(source, tokens, tmp_path):
    model = save_mlp(
        tmp_path / "model.xml", [None] * 3, [None, partial(q.compressed, kind="nf4"), None]
    )
    expected = np.mean([engine_error(source, model, x) ** 2 for x in TOKENS[:3]])
    assert by_layer(compared(source, model, tokens))["dense1"]["impact"] == pytest.approx(
        expected, rel=0.02
    )


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "IR"])
def test_each_static_form_is_simulated_as_its_engine_runs_it(form, tmp_path):
    """The tool drops the ReLU, and repeats quantizers after the MaxPool and the Reshape."""
    source = q.save_onnx(tmp_path / "source.onnx", q.CNN, q.CNN_WEIGHTS)
    narrow = [x / 3 for x in IMAGES[:2]]
    model = q.quantize_static(source, narrow, form.replace("IR", "QDQ"), per_channel=True)
    if form == "IR":
        ov.save_model(ov.convert_model(model), model := tmp_path / "model.xml", False)
    np.save(x := tmp_path / "x.npy", IMAGES[0])
    result = compared(source, model, x)
    curve = result.quantization.curve
    assert curve[0][1] == pytest.approx(engine_error(source, model, IMAGES[0]), rel=0.1)
    assert curve[-1][1] < 1e-5
    assert {cause for _, cause in faults(result)} == {"range-clips"}
    kinds = [each.kind for each in result.quantization.quantizers]
    assert kinds.count("weights") == 3


def test_dynamic_quantization_is_ranked(tmp_path):
    source, model = q.dynamic_with_outlier(tmp_path)
    np.save(x := tmp_path / "x.npy", TOKENS[0])
    result = compared(source, model, x)
    assert faults(result) == [("g_QuantizeLinear", "outlier-channel")]
    expected = engine_error(source, model, TOKENS[0])
    assert result.quantization.curve[0][1] == pytest.approx(expected, rel=0.05)
    assert {"make_a_quant", "make_features_quant"} < set(by_layer(result))


def test_weights_are_found_in_a_source_that_has_them_transposed_and_unscaled(tokens, tmp_path):
    """The candidate has a factor moved into its weights, as SmoothQuant leaves it."""
    text = """net (float[1,12,32] x) => (float[1,12,32] features2) {
        a = MatMul(x, w0) b = Add(a, b0) c = Tanh(b) d = MatMul(c, w1) e = Add(d, b1) f = Tanh(e)
        g = MatMul(f, w2) features2 = Add(g, b2) }"""
    weights = {f"w{at}": (random(32, 32, seed=at) / 5).T.copy() for at in range(3)}
    weights |= {f"b{at}": random(1, 1, 32, seed=at + 3) / 5 for at in range(3)}
    source = q.save_onnx(tmp_path / "source.onnx", text, weights)
    result = compared(source, save_mlp(tmp_path / "model.xml", FITTING, gain=0.25), tokens)
    assert {"dense0", "dense1", "dense2"} < set(by_layer(result))
    assert result.quantization.curve[-1][1] < result.quantization.curve[0][1] / 5
