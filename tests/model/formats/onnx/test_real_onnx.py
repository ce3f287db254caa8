"""Public models, read without a false error and run as ONNX Runtime runs them."""

import numpy as np
import pytest

from irlens.analyzers import check
from irlens.model import load
from irlens.runtime import simulate
from support.formats.onnx_models import assert_runs_as_plainly, random
from support.networks.hub import minilm
from support.oracles.openvino import run_openvino
from support.shared import SHARED, needs_shared

INPUTS = {"silero-vad": {"input": random(1, 576), "state": random(2, 1, 128), "sr": 16000}}


def public(name):
    (path,) = (SHARED / "models" / "onnx" / name).glob("*.onnx")
    return load(path)


def errors(model):
    return [finding.message for finding in check(model) if finding.severity == "error"]


@needs_shared
@pytest.mark.parametrize(
    "name", ["centernet-postprocess", "mnist", "samplenet", "silero-vad", "yunet"]
)
def test_a_public_model(name):
    model = public(name)
    assert errors(model) == []
    run = assert_runs_as_plainly(model, INPUTS.get(name), 1e-3)
    nodes = {layer.key for layer in model.top.layers() if layer.source.version}
    constants = {layer.key for layer in model.top.layers() if layer.is_constant}
    assert nodes - constants <= {layer.key for layer in run.layers}


@needs_shared
def test_a_model_of_opset_6_which_onnx_runtime_refuses():
    model = public("mobilenetv2-anomaly")
    assert errors(model) == []
    (source,) = model.inputs
    x = random(*source.lowered.outputs[0].shape)
    (actual,) = simulate(model, {source.name: x}).outputs
    np.testing.assert_allclose(actual, run_openvino(model.path, [x])[0], atol=1e-3)


def test_minilm():
    model = load(minilm())
    assert check(model, ignore=["reshape"]) == []
    assert all(info.shape is not None for each in model.layers() for info in each.lowered.outputs)
    assert_runs_as_plainly(model, {"input_ids": np.arange(1000, 1015).reshape(3, 5)}, 1e-3)
