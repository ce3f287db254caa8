"""The simulator against what Caffe and OpenCV computed."""

import numpy as np
import pytest

from irlens.analyzers import check
from irlens.model import load
from irlens.runtime import simulate
from support.formats.caffe_files import NETS, recorded, write_case, write_net
from support.formats.caffe_nets import layer, net
from support.shared import SHARED, needs_shared, shared_model


@pytest.mark.parametrize("case", NETS)
def test_layers_match_their_recording(case, tmp_path):
    model, expected = load(write_case(tmp_path, case)), recorded(case, "out")
    assert [f.message for f in check(model) if f.severity == "error"] == []
    outputs = simulate(model, recorded(case, "in")).outputs
    ends = [(model.top.layer(at), port) for at, port in model.graph.outputs]
    names = [model.tensor_names(*end)[0] for end in ends]
    assert sorted(names) == sorted(expected)
    for name, output, (end, port) in zip(names, outputs, ends):
        assert output.shape == end.lowered.outputs[port].shape == expected[name].shape
        np.testing.assert_allclose(output, expected[name], rtol=1e-4, atol=1e-5)


def test_a_bilinear_filter_needs_no_saved_weights(tmp_path):
    case = "deconvolution-bilinear"
    model = load(write_case(tmp_path, case, ('"filled"', '"added-later"')))
    assert check(model) == []
    (output,) = simulate(model, recorded(case, "in")).outputs
    np.testing.assert_allclose(output, recorded(case, "out")["y"], atol=1e-5)


def test_axpy_and_upsample_follow_their_definitions(tmp_path):
    shapes = {"a": (2, 3), "x": (2, 3, 2, 2), "b": (2, 3, 2, 2)}
    upsample = layer("Upsample", "upsample_param { scale: 2 }", "sum")
    model = load(write_net(tmp_path, net(layer("Axpy", "", "a x b", "sum"), upsample, **shapes)))
    random = np.random.default_rng(0)
    given = {name: random.random(shape, np.float32) for name, shape in shapes.items()}
    expected = (given["a"][..., None, None] * given["x"] + given["b"]).repeat(2, 2).repeat(2, 3)
    np.testing.assert_allclose(simulate(model, given).outputs[0], expected, rtol=1e-6)


@needs_shared
def test_public_networks_have_no_fault():
    paths = sorted(SHARED.glob("models/caffe/*/*.prototxt"))
    assert paths
    for path in paths:
        assert {finding.rule for finding in check(load(path))} <= {"weights-missing"}, path


@needs_shared
def test_lenet_matches_caffe_in_every_layer():
    folder = SHARED / "legacy/stories/caffe-lenet"
    model, expected = load(folder / "model.prototxt"), np.load(folder / "source_expected.npz")
    run = simulate(model, dict(np.load(folder / "source_input.npz")), outputs=list(expected))
    assert len(run.outputs) == len(expected) > 1
    for output, name in zip(run.outputs, expected):
        np.testing.assert_allclose(output, expected[name], rtol=1e-4, atol=1e-5, err_msg=name)


@needs_shared
def test_samplenet_matches_its_ir_in_openvino():
    openvino = pytest.importorskip("openvino")
    data = np.random.default_rng(0).random((1, 3, 32, 32), np.float32)
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    expected = openvino.compile_model(shared_model("v10/samplenet"), "CPU", settings)(data)[0]
    model = load(SHARED / "models/caffe/samplenet/SampLeNet.prototxt")
    np.testing.assert_allclose(simulate(model, {"data": data}).outputs[0], expected, atol=1e-5)
