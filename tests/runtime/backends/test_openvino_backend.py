"""The backend openvino gives what OpenVINO gives, for the model as it is in memory."""

import os
import resource

import numpy as np
import onnx
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.model.core.graph import Output
from irlens.model.core.weights import Weights
from irlens.model.edit import edits
from irlens.model.problems import IrlensError
from irlens.runtime import simulate
from irlens.runtime.backends.registry import create_runner
from support.command import irlens, irlens_json
from support.formats.onnx_models import parse, saved
from support.formats.tf_text import FLOAT, layer_named, load_text, node, placeholder
from support.networks.decoders import cached_attention
from support.networks.examples import EXAMPLES, contents
from support.oracles.openvino import CORE, EXACT, random, save_ir

X = random(1, 4)


def infer(model, *arrays):
    runner = create_runner(model, "f32", backend="openvino")
    return runner.infer(model.top, dict(zip(model.graph.inputs, arrays)), model.graph.outputs)


@pytest.fixture
def accumulator(tmp_path):
    x = ops.parameter([1, 4], np.float32, name="x")
    total = ops.add(ops.read_value("v", np.float32, ov.PartialShape([1, 4])), x, name="total")
    model = ov.Model([ops.result(ops.negative(total))], [ops.assign(total, "v")], [x])
    ov.save_model(model, tmp_path / "model.xml")
    return load(tmp_path / "model.xml")


def test_state_is_carried_over_the_steps_of_a_run(accumulator):
    run = simulate(accumulator, {"x": X}, steps=3, backend="openvino")
    np.testing.assert_allclose(run.outputs[0], -3 * X, rtol=1e-6)
    peaks = {layer.type: layer.outputs[0].max for layer in run.layers}
    assert peaks["ReadValue"] == pytest.approx(2 * X.max())
    assert peaks["Assign"] == pytest.approx(3 * X.max())


def test_a_runner_keeps_its_state_whatever_is_asked_for(accumulator):
    runner, top = create_runner(accumulator, "f32", backend="openvino"), accumulator.top
    inputs, total = {accumulator.graph.inputs[0]: X}, layer_named(accumulator, "total").position
    for factor, outputs in [(-1, accumulator.graph.outputs), (2, [Output(total, 0)])]:
        np.testing.assert_allclose(runner.infer(top, inputs, outputs)[0], factor * X, rtol=1e-6)
    with pytest.raises(IrlensError, match="only for the model's inputs"):
        runner.infer(top, inputs | {total: X}, accumulator.graph.outputs)


@pytest.mark.parametrize(("precision", "settings"), [("declared", {}), ("f32", EXACT)])
def test_the_outputs_are_those_of_the_model_as_deployed(precision, settings, tmp_path):
    """By default the CPU plugin fuses this attention with its cache, and keeps that in 8 bits."""
    path = cached_attention(tmp_path)
    inputs = {"x": random(1, 2, 3, 32), "b": np.zeros(1, np.int32)}
    request = CORE.compile_model(path, "CPU", settings).create_infer_request()
    expected = [request.infer(list(inputs.values()))[0] for _ in range(2)][-1]
    run = simulate(load(path), inputs, precision=precision, steps=2, backend="openvino")
    np.testing.assert_allclose(run.outputs[0], expected, atol=1e-6)


@pytest.mark.parametrize("backend", ["openvino", "openvino:AUTO"])
def test_a_run_names_its_precision_and_no_cost_that_it_did_not_measure(backend):
    command = "run", EXAMPLES / "healthy.xml", "--backend", backend
    default = CORE.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    result = irlens_json(*command)
    assert (result["precision"], result["used_precision"]) == ("declared", default)
    assert {(layer["flops"], layer["seconds"]) for layer in result["layers"]} == {(None, None)}
    *rows, _, last = irlens(*command, "--precision", "f32").stdout.splitlines()
    assert {(row.split()[-3], row.split()[-1]) for row in rows[1:]} == {("-", "-")}
    assert last.startswith(f"Run by {backend} in f32, ")


@pytest.mark.skipif(
    "FP16" in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES"), reason="this CPU has f16"
)
def test_results_are_not_rounded_to_a_precision_that_the_device_lacks(tmp_path):
    path = save_ir(ops.negative, X, folder=tmp_path)
    run = simulate(load(path), {"x0": X}, precision="f16", backend="openvino")
    np.testing.assert_array_equal(run.outputs[0], -X, strict=True)
    printed = irlens("run", path, "--backend", "openvino", "--precision", "f16").stdout
    assert "in f32 (the device has no f16)" in printed


def test_an_edited_ir_runs_with_its_new_constants(tmp_path):
    model = load(save_ir(lambda x: ops.add(x, random(4), name="add"), X, folder=tmp_path))
    model = model.edited([edits.Feed(layer_named(model, "add"), 1, random(4, seed=1))])
    assert model.weights.appended
    np.testing.assert_allclose(infer(model, X)[0], X + random(4, seed=1), rtol=1e-6)


@pytest.mark.parametrize("is_external", [False, True])
def test_an_edited_onnx_model_runs_as_edited(is_external, tmp_path):
    text = "g (float[1,4] x) => (float[1,4] y) { s = Add(x, w) y = LeakyRelu<alpha=0.5>(s) }"
    options = {"location": "data", "size_threshold": 0, "save_as_external_data": is_external}
    path = saved(parse(text, w=random(4)), tmp_path, **options)
    model, files = load(path), contents(tmp_path)
    assert (
        onnx.external_data_helper.uses_external_data(
            onnx.load(path, load_external_data=False).graph.initializer[0]
        )
        == is_external
    )
    leaky = next(layer for layer in model.layers() if layer.source.type == "LeakyRelu")
    x = X - 10
    for version, alpha in [
        (model, 0.5),
        (model.edited([edits.SetAttribute(leaky, "alpha", "2")]), 2),
    ]:
        np.testing.assert_allclose(infer(version, x)[0], alpha * (x + random(4)), rtol=1e-6)
    assert contents(tmp_path) == files


def test_an_edited_tensorflow_graph_runs_as_edited(tmp_path):
    model = load_text(tmp_path, placeholder("x", [1, 4]) + node("y", "Relu", "x", T=FLOAT))
    model = model.edited([edits.SetType(layer_named(model, "y"), "Neg")])
    np.testing.assert_array_equal(infer(model, X)[0], -X)


@pytest.mark.skipif("IRLENS_LARGE_TESTS" not in os.environ, reason="takes 2.5 GB; on request only")
def test_weights_past_2_gib_are_held_once(tmp_path):
    path = save_ir(lambda x: ops.add(x, random(4)), X, folder=tmp_path)
    far, weights = 2**31 + 2**28, path.with_suffix(".bin")
    path.write_text(path.read_text().replace('offset="0"', f'offset="{far}"'))
    with weights.open("wb") as file:
        file.seek(far)
        file.write(random(4).tobytes())
    np.save(tmp_path / "x.npy", X)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))

    options = "--backend", "openvino", "--input", "x.npy", "--save", "out.npz"
    result = irlens("run", path, *options, cwd=tmp_path, preexec_fn=cap)
    assert result.returncode == 0, result.stderr
    *_, last = np.load(tmp_path / "out.npz").values()
    np.testing.assert_allclose(last, X + random(4), rtol=1e-2)
    assert Weights.open(weights).read_bytes(0, far + 16)[-16:] == random(4).tobytes()
