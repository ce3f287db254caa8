"""Recordings and real OpenVINO as a side. The recordings are OpenVINO's own results."""

import sys

import numpy as np
import pytest

from irlens.model import IrlensError, load
from irlens.runtime import simulate
from support.formats.onnx_models import random
from support.networks.conversions import IMAGE, blame, compared, statuses, write_ir
from support.oracles.openvino import CORE, run_openvino

LAYERS = ("stem", "stem_relu", "down", "smooth", "joined", "up", "pooled", "dense", "scores")


@pytest.fixture
def model(tmp_path):
    return write_ir(tmp_path / "model.xml")


def record(model, image=IMAGE):
    network = CORE.read_model(model)
    network.add_outputs(list(LAYERS[:-1]))
    arrays = run_openvino(network, [image])
    named = {name: a for port, a in zip(network.outputs, arrays) for name in port.get_names()}
    return {name: named[name] for name in LAYERS}


def saved(folder, arrays, name="device.npz"):
    np.savez(folder / name, **arrays)
    return folder / name


@pytest.mark.parametrize("precision", ["declared", "f16"])
def test_rounding_explains_a_recording_in_f16(precision, model, image, tmp_path):
    arrays = {name: array.astype(np.float16) for name, array in record(model).items()}
    result = compared(model, saved(tmp_path, arrays), image, precision=precision)
    assert blame(result) == []
    assert "16-bit rounding" in result.summary
    assert len(result.pairs) == len(LAYERS)


def test_a_layer_that_the_device_gets_wrong_is_blamed_alone(model, image, tmp_path):
    broken = write_ir(tmp_path / "broken.xml", ("count_include_pad=0", "count_include_pad=1"))
    result = compared(model, saved(tmp_path, record(broken)), image, precision="f16")
    assert blame(result) == [("smooth", "device")]
    assert "The device or its plugin is the likely cause" in result.summary
    assert (statuses(result)["down"], statuses(result)["up"]) == ("agrees", "inherited")


def test_a_few_wrong_values_or_a_nan_are_enough(model, image, tmp_path):
    for wrong in (np.nan, 9.0):
        arrays = record(model)
        arrays["up"][0, 0, 0, 0] += wrong
        assert blame(compared(model, saved(tmp_path, arrays), image)) == [("up", "device")]


def test_arrays_under_each_others_names_do_not_pass(model, image, tmp_path):
    arrays = record(model)
    arrays["down"], arrays["smooth"] = arrays["smooth"], arrays["down"]
    assert blame(compared(model, saved(tmp_path, arrays), image))[0] == ("down", "device")


def test_a_device_that_was_fed_bgr_is_not_blamed(model, image, tmp_path):
    recording = saved(tmp_path, record(model, IMAGE[:, ::-1].copy()))
    assert [cause for _, cause in blame(compared(model, recording, image))] == ["channel-order"]


def test_a_recording_can_be_the_reference_and_hold_the_input(model, tmp_path):
    recording = saved(tmp_path, record(model) | {"image": IMAGE.transpose(0, 2, 3, 1)})
    assert blame(compared(recording, model)) == []
    faulty = write_ir(tmp_path / "faulty.xml", ("pads=[0,0,1,1]", "pads=[1,1,0,0]"))
    assert blame(compared(recording, faulty)) == [("down/WithoutBiases", "padding-side")]


def test_two_recordings(model, tmp_path):
    arrays = record(model)
    first = saved(tmp_path, arrays, "first.npz")
    assert blame(compared(first, saved(tmp_path, arrays))) == []
    assert blame(compared(first, saved(tmp_path, arrays | {"up": -arrays["up"]}))) == [("up", None)]


def test_recordings_that_cannot_be_judged_are_refused(model, image, tmp_path):
    with pytest.raises(IrlensError, match="does not hold its input"):
        compared(model, saved(tmp_path, record(model)))
    with pytest.raises(IrlensError, match="share no tensor"):
        compared(model, saved(tmp_path, {"stem_r": random(1, 8, 12, 12), "image": IMAGE}), image)
    with pytest.raises(IrlensError, match="recorded with other values for 'image'"):
        noise = np.abs(random(*IMAGE.shape)) * 99
        compared(model, saved(tmp_path, record(model, noise) | {"image": noise}), image)
    (tmp_path / "text.npz").write_text("no archive")
    with pytest.raises(IrlensError, match=r"expected arrays written by numpy\.savez"):
        compared(model, tmp_path / "text.npz", image)


def test_real_openvino_shows_every_layer(source, model, image):
    for candidate in (model, source):
        result = compared(source, candidate, image, backend="openvino:CPU")
        assert blame(result) == []
        assert set(LAYERS) <= statuses(result).keys()
        assert "openvino" in result.candidate


def test_a_fault_of_the_model_is_not_put_on_the_device(source, image, tmp_path):
    faulty = write_ir(tmp_path / "model.xml", ("count_include_pad=0", "count_include_pad=1"))
    assert blame(compared(source, faulty, image, backend="openvino")) == [
        ("smooth", "pool-padding")
    ]


def test_run_on_openvino(model):
    run = simulate(load(model), {"image": IMAGE}, backend="openvino", outputs=["pooled"])
    np.testing.assert_allclose(run.outputs[0], record(model)["pooled"], atol=1e-4)
    assert {"stem", "up", "pooled"} <= {layer.name for layer in run.layers}


def test_a_missing_device_or_extra_is_explained(model, monkeypatch):
    with pytest.raises(IrlensError, match="finds no device ABACUS"):
        simulate(load(model), backend="openvino:abacus")
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(IrlensError, match=r"pip install 'irlens\[openvino\]'"):
        simulate(load(model), backend="openvino")
