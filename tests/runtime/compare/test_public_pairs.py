"""Conversions by the real Model Optimizer, and faults modelled on public reports."""

import json

import numpy as np
import pytest

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import Fixed
from irlens.analyzers.fixes.verify_comparison import fix_divergences
from irlens.model import load
from irlens.runtime import simulate
from support.networks.conversions import blame, compared, in_process, setup_of, statuses
from support.shared import SHARED, needs_shared

pytestmark = needs_shared
STORIES, FAULTS, MODELS = SHARED / "legacy/stories", SHARED / "faults", SHARED / "models"
SCRAMBLED = {"conv-pool-drift": "ExpandDims", "tensordot-fc": "fully_connected/Tensordot"}
HEALTHY = (
    *("caffe-lenet", "concat-tail", "concat-tail-proxy", "conv-pool-drift-4d-input"),
    *("conv-reshape-fc", "facenet-tail", "tanh-lrn", "yolo-three-heads", "yolo-three-heads-fp16"),
    *("conv-pool-drift/ir-v6", "tensordot-fc/ir-v6", "facenet-tail/ir-v2", "tanh-lrn/ir-v7"),
)


def source_of(story):
    folder = STORIES / story.partition("/")[0]
    return next(path for path in (folder / "model.pb", folder / "model.prototxt") if path.exists())


@pytest.mark.parametrize("precision", ["declared", "f16"])
@pytest.mark.parametrize("story", HEALTHY)
def test_a_healthy_story_passes(story, precision):
    result = compared(source_of(story), STORIES / story / "model.xml", precision=precision)
    assert blame(result) == []
    assert len(result.unpaired_candidate) <= 3


@pytest.mark.parametrize(
    ("story", "source"),
    [
        ("conv-pool-drift", "model.pb"),
        ("conv-pool-drift", "model.cpkt.meta"),
        ("conv-pool-drift", "source_expected.npz"),
        ("tensordot-fc", "model.pb"),
    ],
)
def test_a_scrambled_story_is_fixed(story, source):
    folder = STORIES / story
    sides = folder / source, folder / "model.xml", folder / "input.npz"
    assert blame(compared(*sides)) == [(SCRAMBLED[story], "layout")]
    fixed = Fixed(model := load(sides[1]), model)
    assert fix_divergences(fixed, Settings(), setup_of(*sides), in_process).status == "verified"
    (actual,) = simulate(fixed.after, dict(np.load(sides[2]))).outputs
    name = model.top.layer(model.graph.outputs[0].layer).name
    expected = np.load(folder / "source_expected.npz")[name]
    np.testing.assert_allclose(actual.transpose(0, 2, 3, 1), expected, atol=1e-4)


def test_the_flattening_that_sorted_weights_undo():
    story = "conv-reshape-fc"
    result = compared(source_of(story), STORIES / story / "model.xml")
    assert statuses(result)["Reshape"] == "undone"


def test_fused_layers_pair_without_the_mapping(tmp_path):
    for name in ("model.xml", "model.bin"):
        (tmp_path / name).write_bytes((STORIES / "conv-pool-drift" / name).read_bytes())
    result = compared(source_of("conv-pool-drift"), tmp_path / "model.xml")
    assert blame(result) == [("ExpandDims", "layout")]
    names = {pair.candidate.name: pair.reference.name for pair in result.pairs}
    assert names["conv_pool_1/Conv2D"] == "conv_pool_1/BiasAdd"


def test_a_recorded_conversion_is_blamed_once_against_its_source():
    folder = STORIES / "conv-pool-drift"
    result = compared(folder / "model.pb", folder / "expected.npz", folder / "input.npz")
    assert [layer for layer, _ in blame(result)] == ["ExpandDims"]


@pytest.mark.parametrize("only_heads", [False, True])
def test_a_wrong_head_is_the_devices_fault(only_heads, tmp_path):
    folder, head = STORIES / "yolo-three-heads-fp16", "detector/yolo-v3/Conv_14/BiasAdd/YoloRegion"
    recorded = np.load(folder / "expected.npz")
    arrays = {name: a for name, a in recorded.items() if "YoloRegion" in name or not only_heads}
    sides = folder / "model.xml", tmp_path / "device.npz", folder / "input.npz"
    np.savez(sides[1], **arrays)
    assert blame(compared(*sides, precision="f16")) == []
    noise = np.random.default_rng(0).normal(0, 0.1, arrays[head].shape)
    np.savez(sides[1], **arrays | {head: arrays[head] + noise})
    assert blame(compared(*sides, precision="f16")) == [(head, "device")]


@pytest.mark.parametrize(
    ("name", "cause", "precision"),
    [
        ("drift-bgr", "channel-order", "declared"),
        ("drift-flatten-layout", "layout", "declared"),
        ("drift-pool-padding", "pool-padding", "declared"),
        ("fp16-layernorm", "rounding", "f16"),
        ("fp16-residual", "rounding", "f16"),
        ("bf16-offset", "rounding", "bf16"),
    ],
)
def test_a_fault_is_blamed_and_its_twin_is_clean(name, cause, precision):
    folder = FAULTS / name
    case = json.loads((folder / "case.json").read_text())

    def blamed(model):
        sides = (folder / each for each in (case["source"] or model, model, case["input"]))
        return blame(compared(*sides, precision=precision))

    assert blamed(case["model"]) == [(case["culprits"][0], cause)]
    assert blamed(case["healthy"]) == []


@pytest.mark.parametrize(
    ("source", "causes"),
    [
        ("caffe/samplenet/SampLeNet.prototxt", []),
        ("onnx/samplenet/samplenet.onnx", ["channel-order"]),
        ("tensorflow/samplenet/samplenet.pb", ["channel-order"]),
    ],
)
def test_samplenet(source, causes):
    result = compared(MODELS / source, MODELS / "v2/samplenet/SampLeNet.xml")
    assert ([cause for _, cause in blame(result)], result.unpaired_candidate) == (causes, [])


@pytest.mark.parametrize("source", ["tensorflow/{}/weights.pb", "onnx/{}/weights.onnx"])
def test_mobilenet_with_16_bit_weights(source):
    name = "mobilenetv2-anomaly"
    result = compared(
        MODELS / source.format(name), MODELS / f"v4/{name}/weights.xml", precision="f16"
    )
    assert (blame(result), len(result.pairs)) == ([], 100)
