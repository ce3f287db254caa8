"""Generated inputs: their sizes fit together, and their values suit what the graph does."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.runtime import simulate
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from support.networks.bodies import branch
from support.oracles.openvino import random


@pytest.fixture
def generate(tmp_path):
    """Takes each input as name=(type, *dims), and gives its value once the model has run on it."""

    def generate(build, given=None, **inputs):
        parameters = [ops.parameter(list(d), t, name=name) for name, (t, *d) in inputs.items()]
        built = build(*parameters) if build else ops.shape_of(parameters[0])
        model = ov.Model(built.outputs(), parameters)
        ov.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
        model = load(tmp_path / "model.xml")
        simulate(model, given)
        values = prepare_inputs(model, RunOptions(), given)
        return [values[layer.position] for layer in model.inputs]

    return generate


F32, I32, I64 = np.float32, np.int32, np.int64


def in_branch(x):
    def look_up(p):
        return ops.gather(random(7, 2), ops.convert(p, "i64"), 0)

    return branch(ops.constant(True), x, look_up, look_up, (300, 1)).get_node()


@pytest.mark.parametrize(
    ("build", "dtype"),
    [
        (lambda x: ops.gather(random(2, 7), ops.reshape(x, [-1], False), 1), I64),
        (lambda x: ops.gather(random(9, 2), x + np.int64(2), 0), I64),
        (lambda x: ops.gather(random(7, 2), ops.convert(x, "i32"), 0), F32),
        (lambda x: ops.gather(random(40, 2), x, 0) + ops.gather(random(7, 2), x, 0), I32),
        (lambda x: ops.gather_nd(random(7, 3), x), I64),
        (lambda x: ops.gather_elements(random(300, 7), x, 1), I64),
        (lambda x: ops.one_hot(x, np.int64(7), F32(1), F32(0), -1), I64),
        (lambda x: ops.embedding_bag_packed(ops.constant(random(7, 2)), x), I32),
        (in_branch, F32),
    ],
)
def test_indices_cover_the_table_and_stay_inside(build, dtype, generate):
    (indices,) = generate(build, x=(dtype, 300, 1))
    assert set(indices.flat) == set(range(7))


def test_indices_into_an_open_axis_follow_the_given_data(generate):
    inputs = {"data": (F32, 2, -1), "at": (I64, 100)}
    _, at = generate(lambda data, at: ops.gather(data, at, 1), {"data": random(2, 3)}, **inputs)
    assert set(at) == {0, 1, 2}


def test_sequence_lengths_are_those_of_the_data(generate):
    def build(x, h, n):
        stored = (ops.constant(random(1, *shape)) for shape in ((12, 3), (12, 4), (12,)))
        return ops.gru_sequence(x, h, n, *stored, 4, "forward")

    inputs = {"x": (F32, -1, -1, 3), "h": (F32, -1, 1, 4), "n": (I32, -1)}
    _, h, n = generate(build, {"x": random(2, 5, 3)}, **inputs)
    assert (h.shape, n.tolist()) == ((2, 1, 4), [5, 5])


def test_image_info_describes_the_image(generate):
    image, info = generate(None, image=(F32, 1, 3, 60, -1), im_info=(F32, 1, 3))
    assert info.tolist() == [[60, image.shape[3], 1]]


def test_open_dims_get_the_sizes_that_the_graph_needs(generate):
    def build(a, b, c):
        return ops.matmul(a, random(5, 6), False, False) + ops.transpose(b, [1, 0]) + c

    arrays = generate(build, {"c": random(3, 6)}, a=(F32, -1, -1), b=(F32, -1, -1), c=(F32, -1, 6))
    assert [array.shape for array in arrays] == [(3, 5), (6, 3), (3, 6)]


def test_shared_sizes_respect_every_bound(generate):
    ids, mask = generate(None, ids=(I64, 1, -1), attention_mask=(I64, 1, ov.Dimension(2, 5)))
    assert ids.shape == mask.shape == (1, 5)


def test_an_image_with_its_channels_last_gets_image_sides(generate):
    assert generate(None, image=(np.uint8, -1, -1, -1, 3))[0].shape == (1, 224, 224, 3)


@pytest.mark.parametrize("past", [0, 5])
def test_the_mask_covers_a_cache_that_is_an_input(past, generate):
    ids, mask, positions, keys, values = generate(
        lambda *inputs: ops.concat(list(inputs[3:]), 2),
        {"past_key": random(2, 4, past, 8)} if past else {"input_ids": np.ones((2, 8), I64)},
        input_ids=(I64, -1, -1),
        attention_mask=(I64, -1, -1),
        position_ids=(I64, -1, -1),
        past_key=(F32, -1, 4, -1, 8),
        past_value=(F32, -1, 4, -1, 8),
    )
    assert (ids.shape, mask.shape) == ((2, 8), (2, past + 8))
    assert keys.shape == values.shape == (2, 4, past, 8)
    assert positions[1].tolist() == list(range(past, past + 8))


def test_a_shape_fits_its_data(generate):
    _, target = generate(lambda x, s: ops.reshape(x, s, False), x=(F32, 2, 3, 4), s=(I64, 2))
    assert target.prod() == 24


def test_a_whole_divisor_is_not_zero(generate):
    assert generate(ops.divide, a=(I32, 50), b=(I32, 50))[1].all()


def test_strings_are_text(generate):
    (texts,) = generate(None, text=(ov.Type.string, 4))
    assert all(isinstance(text, str) and " " in text for text in texts)


def test_a_signal_is_made_longer_than_the_window_that_slides_over_it(generate):
    def filtered(x):
        return ops.convolution(x, random(2, 1, 100), [1], [0], [0], [1])

    (signal,) = generate(filtered, x=(F32, -1, 1, -1))
    assert signal.shape[:2] == (1, 1)
    assert signal.shape[2] >= 100
