import re

import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.model.core.dims import OpenDim
from irlens.runtime import simulate
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from support.networks.bodies import ARRAYS, BUILDERS, branch, iterator, loop
from support.oracles.exports import faults
from support.oracles.openvino import CORE, assert_like_openvino, random, run_openvino, save_ir
from support.shared import needs_shared, shared_model


def edited(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(text)
    return load(path)


@pytest.mark.parametrize("name", BUILDERS)
def test_matches_openvino(name, tmp_path):
    assert_like_openvino(BUILDERS[name], *ARRAYS)
    assert faults(load(save_ir(BUILDERS[name], *ARRAYS, folder=tmp_path))) == []


def test_an_open_length_passes_through_an_iterator(tmp_path):
    shapes = [(2, -1, 3), (2, 1, 3)]
    model = load(save_ir(iterator, *ARRAYS, folder=tmp_path, shapes=shapes))
    at, port = model.graph.outputs[1]
    assert model.graph.lowered[at].outputs[port].shape == model.inputs[0].lowered.outputs[0].shape


def test_a_carried_shape_that_grows_is_open(tmp_path):
    model = load(save_ir(BUILDERS["growing loop"], *ARRAYS, folder=tmp_path))
    at, port = model.graph.outputs[0]
    batch, length, features = model.graph.lowered[at].outputs[port].shape
    assert (batch, type(length), features) == (2, OpenDim, 3)


def test_a_loop_that_never_starts_gives_its_initial_values(tmp_path):
    model = load(save_ir(lambda x, h: loop(x, h, starts=False), *ARRAYS, folder=tmp_path))
    assert faults(model) == []
    last, joined = simulate(model, {"x1": ARRAYS[1]}).outputs
    np.testing.assert_array_equal(last, ARRAYS[1])
    assert joined.shape == (2, 0, 3)


def test_a_branch_that_the_condition_rules_out_is_not_blamed(tmp_path):
    def build(x):
        is_four = ops.equal(ops.gather(ops.shape_of(x), 0, 0), np.int64(4))
        return branch(is_four, x, lambda p: ops.reshape(p, [2, 2], False), ops.relu, (-1,))

    assert_like_openvino(build, random(5))
    assert faults(load(save_ir(build, random(5), folder=tmp_path))) == []


def test_a_body_that_an_edited_input_breaks_is_blamed(tmp_path):
    model = edited(save_ir(iterator, *ARRAYS, folder=tmp_path), '"2,6,3"', '"2,6,4"')
    broken = next(layer for layer in model.layers() if layer.lowered.problem)
    assert (broken.source.type, broken.view.body) == ("Add", "body")


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r'internal_layer_id="\d+"', 'internal_layer_id="99"', "a layer of the body .* found 99"),
        (r'internal_layer_id="\d+"', 'internal_layer_id="2"', "a Parameter .* which is Const"),
        (r' internal_layer_id="\d+"', "", "'internal_layer_id' in an <input> .* found none"),
        (r'external_port_id="0"', 'external_port_id="7"', "an input from 0 to 1 .* found 7"),
        (r'stride="1"', 'stride="0"', "a stride other than 0"),
        (r'<input axis="1"', '<input axis="5"', "an axis from -3 to 2"),
        (r"<input axis[^>]*>", "", "an <input> in <port_map> for the body's Parameter"),
        (r"<output axis[^>]*>", "", "each of the 2 output ports, found 1"),
        (r'(<back_edges>\s*<edge from-layer=)"\d+"', r'\1"0"', "a Result .* in a back edge"),
    ],
)
def test_a_bad_port_map_is_explained(pattern, replacement, message, tmp_path):
    path = save_ir(iterator, *ARRAYS, folder=tmp_path)
    model = edited(path, pattern, replacement)
    (found,) = faults(model)
    assert re.search(message, found)
    assert len(model.views) == 2


@needs_shared
@pytest.mark.parametrize(
    "folder",
    [
        *("v10/kaldi-lstm", "v10/loop-2d-add", "v10/lprnet", "v10/seven-segment-ocr"),
        *("v10/summator-stateful", "v10/ti-resnet", "v11/loop", "v11/lstm-sequence"),
        "v11/text-recognition-0012-int8",
    ],
)
def test_public_models_are_healthy_and_match_openvino(folder):
    path = shared_model(folder)
    model = load(path)
    assert faults(model) == []
    if model.weights.state == "present":
        inputs = prepare_inputs(model, RunOptions())
        arrays = {layer.name: inputs[layer.position] for layer in model.inputs}
        expected = run_openvino(CORE.read_model(path), list(arrays.values()))
        actual = simulate(model, arrays, precision="f32").outputs
        for one, other in zip(actual, expected, strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-4)
