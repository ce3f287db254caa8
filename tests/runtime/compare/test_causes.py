"""Each fault is put into a copy of a network, which OpenVINO then converts."""

import numpy as np
import pytest

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import Fixed
from irlens.analyzers.fixes.verify_comparison import fix_divergences
from irlens.model import load
from irlens.model.files.saving import save_copy
from support.formats.onnx_models import random, run_plainly
from support.networks.conversions import (
    IMAGE,
    WEIGHTS,
    blame,
    compared,
    in_process,
    setup_of,
    statuses,
    write_ir,
    write_onnx,
)
from support.oracles.openvino import run_openvino

W1, W2 = WEIGHTS["w1"], WEIGHTS["w2"]
NO_MEAN = [("centred = Sub(image, mean)", ""), ("Div(centred", "Div(image")]
NO_SCALE = [("scaled = Div(centred, spread)", ""), ("(scaled, w1", "(centred, w1")]
MEAN_TWICE = ("centred = Sub(image, mean)", "once = Sub(image, mean) centred = Sub(once, mean)")
SCALE_TWICE = ("scaled = Div(centred, spread)", "a = Div(centred, spread) scaled = Div(a, spread)")
COUNTS_PADS = ("count_include_pad=0", "count_include_pad=1")
PADS_FIRST = ("pads=[0,0,1,1]", "pads=[1,1,0,0]")

# The cause, the layers that may be blamed by the start of their names, the swaps, the weights.
FAULTS = {
    "bgr": ("channel-order", "stem", [], {"w1": W1[:, ::-1].copy()}),
    "no mean": ("mean", ("scaled", "stem"), NO_MEAN, {}),
    "no scale": ("scale", "stem", NO_SCALE, {}),
    "neither": ("mean-and-scale", "stem", [NO_MEAN[0], NO_SCALE[0], ("(scaled", "(image")], {}),
    "mean twice": ("mean", ("centred", "scaled", "stem"), [MEAN_TWICE], {}),
    "scale twice": ("scale", ("scaled", "stem"), [SCALE_TWICE], {}),
    "scale folded in": ("scale", "stem", [], {"w1": W1 / 255}),
    "other mean": ("mean", "centred", [], {"mean": WEIGHTS["mean"][:, ::-1].copy()}),
    "pads first": ("padding-side", "down", [PADS_FIRST], {}),
    "pads both sides": ("padding-side", "down", [("pads=[0,0,1,1]", "pads=[1,1,1,1]")], {}),
    "counts pads": ("pool-padding", "smooth", [COUNTS_PADS], {}),
    "rounds down": ("rounding-mode", "pooled", [("ceil_mode=1", "ceil_mode=0")], {}),
    "nearest": ("resize-mode", "up", [('mode="linear"', 'mode="nearest"')], {}),
    "corners": ("resize-mode", "up", [("half_pixel", "align_corners")], {}),
    "no transpose": ("layout", "rows", [("Reshape(last", "Reshape(pooled")], {}),
    "wrong transpose": ("layout", "last", [("perm=[0,2,3,1]", "perm=[0,2,1,3]")], {}),
    "kernel": ("weights", "down", [], {"w2": W2 + random(*W2.shape) / 50}),
    "first kernel": ("weights", "stem", [], {"w1": W1 + random(*W1.shape) / 20}),
    "bias": ("weights", "down", [], {"b2": WEIGHTS["b2"] + 0.5}),
    "dense": ("weights", "dense", [], {"w3": random(4, 6, seed=1)}),
    "slope": ("weights", "stem_relu", [("alpha=0.1", "alpha=0.3")], {}),
}


def save_fixed(source, candidate, image, out):
    model = load(candidate)
    fixed = Fixed(model, model)
    verdict = fix_divergences(fixed, Settings(), setup_of(source, candidate, image), in_process)
    assert verdict.status == "verified", verdict
    save_copy(fixed.after, out)
    return out


def assert_like_source(actual, source, tolerance=1e-4):
    np.testing.assert_allclose(actual, run_plainly(source, {"image": IMAGE})[0], atol=tolerance)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_an_ir_is_named_and_fixed(fault, source, image, tmp_path):
    cause, layers, swaps, weights = FAULTS[fault]
    candidate = write_ir(tmp_path / "model.xml", *swaps, **weights)
    ((layer, found),) = blame(compared(source, candidate, image))
    assert (found, layer.startswith(layers)) == (cause, True), layer
    fixed = save_fixed(source, candidate, image, tmp_path / "fixed.xml")
    assert_like_source(run_openvino(fixed, [IMAGE])[0], source)


@pytest.mark.parametrize("fault", sorted(FAULTS.keys() - {"other mean", "scale twice"}))
def test_a_fault_is_named_through_fusions_and_16_bit_weights(fault, source, image, tmp_path):
    cause, _, swaps, weights = FAULTS[fault]
    candidate = write_ir(tmp_path / "model.xml", *swaps, fused=True, half=True, **weights)
    assert [found for _, found in blame(compared(source, candidate, image))] == [cause]
    fixed = save_fixed(source, candidate, image, tmp_path / "fixed.xml")
    assert_like_source(run_openvino(fixed, [IMAGE])[0], source, 2e-3)


@pytest.mark.parametrize("fault", [name for name in FAULTS if name != "slope"])
def test_a_fault_in_an_onnx_model_is_named_and_fixed(fault, source, image, tmp_path):
    cause, _, swaps, weights = FAULTS[fault]
    candidate = write_onnx(tmp_path / "model.onnx", *swaps, **weights)
    assert [found for _, found in blame(compared(source, candidate, image))] == [cause]
    fixed = save_fixed(source, candidate, image, tmp_path / "fixed.onnx")
    assert_like_source(run_plainly(fixed, {"image": IMAGE})[0], source)


@pytest.mark.parametrize("precision", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("options", [{}, {"fused": True}, {"fused": True, "half": True}], ids=str)
def test_a_healthy_conversion_passes(options, precision, source, image, tmp_path):
    candidate = write_ir(tmp_path / "model.xml", **options)
    result = compared(source, candidate, image, precision=precision)
    assert blame(result) == []
    assert len(result.pairs) >= 11


def test_two_faults_are_told_from_what_they_pass_on(source, image, tmp_path):
    candidate = write_ir(tmp_path / "model.xml", PADS_FIRST, ("half_pixel", "asymmetric"))
    result = compared(source, candidate, image)
    assert blame(result) == [("down/WithoutBiases", "padding-side"), ("up", "resize-mode")]
    seen = statuses(result)
    assert [seen[name] for name in ("stem_relu", "joined", "pooled")] == [
        "agrees",
        "inherited",
        "inherited",
    ]
    fixed = save_fixed(source, candidate, image, tmp_path / "fixed.xml")
    assert_like_source(run_openvino(fixed, [IMAGE])[0], source)


def test_no_cause_is_named_without_proof(source, image, tmp_path):
    candidate = write_ir(tmp_path / "model.xml", ("Tanh(dense)", "Sin(dense)"))
    result = compared(source, candidate, image)
    assert blame(result) == [("bent", None)]
    assert not result.divergences[0].edits


def test_an_order_that_the_next_layer_undoes_is_not_blamed(image, tmp_path):
    text = """
    net (float[1,3,12,12] image) => (float[1,6] scores) {
        last = Transpose<perm=[0,2,3,1]>(image)
        flat = Flatten(last)
        scores = MatMul(flat, big)
    }
    """
    big = random(432, 6)
    sorted_to_match = big.reshape(12, 12, 3, 6).transpose(2, 0, 1, 3).reshape(432, 6)
    source = write_onnx(tmp_path / "source.onnx", text=text, big=big)
    swap = ("Flatten(last)", "Flatten(image)")
    healthy = write_ir(tmp_path / "healthy.xml", swap, text=text, big=sorted_to_match)
    result = compared(source, healthy, image)
    assert (blame(result), statuses(result)["flat"]) == ([], "undone")
    faulty = write_ir(tmp_path / "faulty.xml", swap, text=text, big=big)
    assert blame(compared(source, faulty, image)) == [("flat", "layout")]


def test_a_scale_that_moved_past_a_layer_is_not_blamed(source, image, tmp_path):
    moved = {"w2": W2 * 4, "b2": WEIGHTS["b2"] * 4, "w3": WEIGHTS["w3"] / 4}
    result = compared(source, write_ir(tmp_path / "model.xml", **moved), image)
    assert (blame(result), statuses(result)["pooled"]) == ([], "undone")
