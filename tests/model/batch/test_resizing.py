"""`fix --batch` and `fix --shape`: on the command line, in loops, and on a real transformer."""

import numpy as np
import onnx
import onnxruntime
import openvino as ov
import pytest
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed
from openvino import opset13 as ops

from support.command import assert_refused, irlens, irlens_json
from support.fixing import fix_model, verdicts
from support.networks.examples import EXAMPLES, contents, example, findings
from support.networks.hub import minilm
from support.oracles.batches import assert_same_rows, reshape
from support.oracles.openvino import CORE, random, run_openvino, save_ir


def detector(x):
    """Its targets are right for the shape that it is built for."""
    _, _, height, width = (dim.get_length() for dim in x.get_output_partial_shape(0))
    cells = ops.transpose(reshape(ops.relu(x), 1, 2, 3, height, width), np.array([0, 1, 3, 4, 2]))
    return reshape(ops.softmax(cells, 4), 1, -1, 3)


def test_a_fixed_batch_refreshes_every_dim(tmp_path):
    out = tmp_path / "three.xml"
    answer = irlens_json("fix", EXAMPLES / "pinned-batch.xml", "--batch", 3, "-o", out)
    assert answer["fixes"] == [
        {"rule": "batch-pinned-reshape", "layer": "flatten", "verified": True}
    ]
    assert answer["findings"] == []
    assert list(CORE.read_model(out).output(0).shape) == [3, 5]
    assert_same_rows(EXAMPLES / "pinned-batch.xml", out)


def test_another_size_scales_the_targets(tmp_path):
    (tmp_path / "wanted").mkdir()
    image = random(1, 6, 10, 7)
    path, out = save_ir(detector, random(1, 6, 4, 5), folder=tmp_path), tmp_path / "out.xml"
    driver = fix_model(path, out, shapes={"x0": image.shape}, ignore=["batch"])
    assert "the model runs" in driver.stages[-1].verdict.detail
    assert findings(out, ignore=["batch"]) == []
    wanted = save_ir(detector, image, folder=tmp_path / "wanted")
    np.testing.assert_allclose(run_openvino(out, [image]), run_openvino(wanted, [image]))


def test_a_size_that_the_weights_do_not_fit_names_the_layer(tmp_path):
    path = example("healthy", tmp_path)
    before = contents(tmp_path)
    result = irlens("fix", path, "--shape", "image=1,3,32,32", "--in-place")
    assert (result.returncode, contents(tmp_path)) == (1, before)
    assert "'dense'" in result.stdout
    assert "Nothing was written" in result.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--batch", "many"], "--batch dynamic"), (["--shape", "image=1,3"], "4 dims")],
)
def test_a_bad_request_is_refused(flags, words):
    assert_refused(irlens("fix", EXAMPLES / "healthy.xml", "--diff", *flags), words)


def test_blockers_in_a_loop_and_its_initial_state(tmp_path):
    def recurrent(x):
        step, state = (ops.parameter(shape, np.float32) for shape in ([1, 1, 4], [1, 4]))
        new = ops.sin(reshape(step, 1, 4) + state)
        ends = [ops.result(new), ops.result(reshape(ops.negative(new), 1, 1, 4))]
        loop = ops.tensor_iterator()
        loop.set_function(ov.Model(ends, [step, state]))
        loop.set_sliced_input(step, x.output(0), 0, 1, 1, -1, 1)
        loop.set_merged_input(state, ops.constant(random(1, 4)).output(0), ends[0].output(0))
        steps = loop.get_concatenated_slices(ends[1].output(0), 0, 1, 1, -1, 1)
        loop.validate_and_infer_types()
        return [steps]

    path, out = save_ir(recurrent, random(1, 5, 4), folder=tmp_path), tmp_path / "out.xml"
    rules = sorted(finding.rule for finding in findings(path, select=["batch"]))
    assert rules == ["batch-fixed-constant", *["batch-pinned-reshape"] * 2]
    assert verdicts(fix_model(path, out, batch="dynamic")) == ["verified", "verified"]
    assert_same_rows(path, out)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_a_transformer_exported_at_batch_1(suffix, tmp_path):
    model = onnx.load(minilm())
    for given in model.graph.input:
        make_input_shape_fixed(model.graph, given.name, [1, 8])
    # Folding its shape arithmetic writes the batch into every target, as a static export does.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path := tmp_path / "static.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    if suffix == ".xml":
        ov.save_model(ov.convert_model(path), path := path.with_suffix(suffix))

    driver = fix_model(path, out := tmp_path / f"open{suffix}", batch="dynamic")
    assert verdicts(driver) == ["verified", "verified"]
    assert len(driver.fixes_json()) >= 24
    tokens = np.random.default_rng(0).integers(1000, 2000, (3, 8))
    mask = np.arange(8) < np.array([[8], [5], [3]])
    given = {"input_ids": tokens, "attention_mask": mask.astype(int), "token_type_ids": tokens * 0}
    assert_same_rows(path, out, [given[port.any_name] for port in CORE.read_model(path).inputs])
    assert findings(out, select=["batch", "shape"]) == []
