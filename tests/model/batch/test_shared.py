"""Batch and Reshape fixes on reported faults, converted networks and public models."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from irlens.model import load
from irlens.runtime import simulate
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from irlens.runtime.worker.protocol import ExportRequest, ModelSource
from support.fixing import call, fix_model, verdicts
from support.networks.examples import findings
from support.oracles.batches import assert_same_rows
from support.oracles.openvino import CORE, EXACT
from support.shared import SHARED, needs_shared

pytestmark = needs_shared

STORIES = SHARED / "legacy/stories"
VERSIONS = ["", "ir-v2", "ir-v3", "ir-v4", "ir-v5", "ir-v6", "ir-v7"]
ENDS = {
    "conv-pool-drift": "conv_pool_2/MaxPool",
    "conv-reshape-fc": "Softmax",
    "facenet-tail": "embeddings",
    "tensordot-fc": "fully_connected/Relu",
}


def versions(story):
    return [name for name in VERSIONS if (STORIES / story / name / "model.xml").exists()]


def layer_types(path):
    return {layer.source.type for layer in load(path).layers()}


def scrambled(path):
    return [f.layer for f in findings(path, select=["scrambled-layout"])]


def assert_like_tensorflow(story, path):
    """The IR takes and gives channels first; the recording of TensorFlow has them last."""

    def channels_first(array):
        return array.transpose(0, 3, 1, 2) if array.ndim == 4 else array

    (given,) = np.load(STORIES / story / "source_input.npz").values()
    expected = np.load(STORIES / story / "source_expected.npz")[ENDS[story]]
    model = load(path)
    (output,) = simulate(model, {model.inputs[0].name: channels_first(given)}).outputs
    np.testing.assert_allclose(output, channels_first(expected), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["lstm", "reduce-all", "shuffle", "squeeze"])
def test_a_reported_fault_gives_the_right_rows_on_openvino(name, tmp_path):
    folder = SHARED / "faults" / f"batch-{name}"
    original = folder / json.loads((folder / "case.json").read_text())["model"]
    fixed = tmp_path / original.name
    assert verdicts(fix_model(original, fixed, batch="dynamic")) == ["verified", "verified"]
    assert_same_rows(original, fixed)


@pytest.mark.parametrize(
    ("story", "version"),
    [
        (story, version)
        for story in ("conv-reshape-fc", "facenet-tail", "tensordot-fc")
        for version in versions(story)
    ],
)
def test_a_story_comes_out_without_reshapes(story, version, tmp_path):
    path, fixed = STORIES / story / version / "model.xml", tmp_path / "fixed.xml"
    is_wrong = story == "tensordot-fc" and version not in ("ir-v6", "ir-v7")
    assert ("fully_connected/Tensordot" in scrambled(path)) == is_wrong == bool(scrambled(path))
    driver = fix_model(path, fixed, device="cpu-legacy", unsafe=is_wrong)
    assert verdicts(driver) == ["verified", "changed"][: 1 + is_wrong]
    assert not layer_types(fixed) & {"Reshape", "Permute", "Shape", "Const"}
    assert findings(fixed) == []
    assert_like_tensorflow(story, fixed)


@pytest.mark.parametrize("version", versions("conv-pool-drift"))
def test_an_expand_dims_without_its_permute(version, tmp_path):
    path = STORIES / "conv-pool-drift" / version / "model.xml"
    assert scrambled(path) == ([] if version in ("ir-v6", "ir-v7") else ["ExpandDims"])
    fix_model(path, tmp_path / "fixed.xml", unsafe=True)
    assert_like_tensorflow("conv-pool-drift", tmp_path / "fixed.xml")


def test_a_fixed_batch_in_legacy_ir(tmp_path):
    story = STORIES / "conv-reshape-fc"
    fix_model(story / "model.xml", tmp_path / "fixed.xml", batch=2, select=["batch"])
    assert [f.rule for f in findings(tmp_path / "fixed.xml")] == ["needless-flatten"]
    images = np.load(story / "input.npz")["Placeholder"][:2]
    (scores,) = simulate(load(tmp_path / "fixed.xml"), {"Placeholder": images}).outputs
    np.testing.assert_allclose(scores, np.load(story / "expected.npz")["Softmax"][:2], atol=1e-5)


# Detectors, tokenizers, a model whose state is an input, and SavedModels without their variables.
NO_ROWS = ("detection", "centernet", "tokenizer", "silero", "savedmodel", "half-plus")
QUICK = ("onnx/mnist", "onnx/yunet", "v2/samplenet", "v10/samplenet", "v6/gru-bidirectional")
UNFIXABLE = pytest.mark.xfail(reason="its unpooling has the sample's number in constant indices")


def public_models():
    """Those with weights. All of them take minutes."""
    files = [path.with_suffix(".xml") for path in SHARED.glob("models/v*/*/*.bin")]
    files += [*SHARED.glob("models/onnx/*/*.onnx"), *SHARED.glob("models/tensorflow/*/*.pb")]
    for path in sorted(filter(Path.exists, files)):
        name = "/".join(path.parts[-3:-1])
        is_chosen = name in QUICK or os.environ.get("IRLENS_ALL_MODELS")
        if is_chosen and not any(word in name for word in NO_ROWS):
            yield pytest.param(path, id=name, marks=UNFIXABLE if name.endswith("/enet") else ())


@pytest.mark.parametrize("original", list(public_models()))
def test_a_public_model_gives_the_right_rows_on_openvino(original, tmp_path):
    model, fixed = load(original), tmp_path / f"fixed{original.suffix}"
    if getattr(model.document, "is_legacy", False):
        original = tmp_path / "upgraded.xml"
        call(ExportRequest(ModelSource.of(model), str(original)))
    # ONNX Runtime has no kernels for this one's opset 6, before or after the change.
    is_refused = original.parts[-3:-1] == ("onnx", "mobilenetv2-anomaly")
    driver = fix_model(original, fixed, batch="dynamic", unsafe=True)
    assert set(verdicts(driver)) == {"not-run" if is_refused else "verified"}, driver.summary()
    assert CORE.read_model(fixed).input(0).partial_shape[0].is_dynamic
    samples = [prepare_inputs(load(original), RunOptions(seed=n)).values() for n in range(3)]
    # On this one, OpenVINO's integer kernels round static and open shapes differently.
    config = EXACT | ({"LP_TRANSFORMS_MODE": False} if original.stem == "edsr" else {})
    batch = [np.concatenate(each) for each in zip(*samples)]
    assert_same_rows(original, fixed, batch, 1e-3, config)
