import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.runtime import simulate
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from support.networks.hub import minilm
from support.oracles.exports import faults
from support.oracles.openvino import CORE, EXACT, random, run_openvino

VOCABULARY, HEADS, HEAD_SIZE, GROUP = 50, 2, 8, 8
WIDTH = HEADS * HEAD_SIZE


def dense(x, rows, seed):
    """A product with int4 weights that have a half-precision scale per group."""
    shape = (rows, WIDTH // GROUP, GROUP)
    codes = np.random.default_rng(seed).integers(-8, 8, np.prod(shape))
    stored = ov.op.Constant(ov.Type.i4, ov.Shape(shape), codes.tolist())
    scales = 2.0 ** np.random.default_rng(seed).integers(-5, -3, (*shape[:2], 1))
    weights = ops.convert(stored, "f16") * scales.astype(np.float16)
    return ops.matmul(x, ops.convert(ops.reshape(weights, [rows, -1], False), "f32"), False, True)


def heads(x):
    return ops.transpose(ops.reshape(x, [0, 0, HEADS, HEAD_SIZE], True), [0, 2, 1, 3])


def rotated(x, angles):
    low, high = ops.split(x, 3, 2).outputs()
    return x * ops.cos(angles) + ops.concat([ops.negative(high), low], 3) * ops.sin(angles)


def decoder(names):
    """Two attention blocks with a KV cache, laid out as exported language models are."""
    ids, mask, positions = (ops.parameter([-1, -1], np.int64, name=name) for name in names[:3])
    beams = ops.parameter([-1], np.int32, name=names[3])
    empty = ops.concat([ops.gather(ops.shape_of(ids), [0], 0), ops.constant([HEADS, 0, 8])], 0)
    sinks = []

    def cached(new, name):
        initial = ops.broadcast(np.float32(0), empty)
        past = ops.read_value(initial, name, np.float32, ov.PartialShape([-1, HEADS, -1, 8]))
        whole = ops.concat([ops.gather(past, beams, 0), new], 2)
        sinks.append(ops.assign(whole, name))
        return whole

    column = ops.unsqueeze(positions, [1, 3])
    angles = ops.convert(column, "f32") * np.tile(np.float32([1, 0.3, 0.1, 0.03]), 2)
    keys = ops.range(0, ops.gather(ops.shape_of(mask), 1, 0), 1, "i64")
    is_real = ops.convert(ops.unsqueeze(mask, [1, 2]), "boolean")
    is_seen = ops.logical_and(ops.less_equal(keys, column), is_real)
    bias = ops.select(is_seen, np.float32(0), np.float32(-1e9))
    x = ops.gather(random(VOCABULARY, WIDTH), ops.convert(ids, "i32"), 0)
    for block in range(2):
        normal = ops.mvn(x, np.array([-1]), True, 1e-5, "inside_sqrt")
        query, key, value = (heads(dense(normal, WIDTH, [block, n])) for n in range(3))
        key, value = cached(rotated(key, angles), f"key{block}"), cached(value, f"value{block}")
        mixed = ops.scaled_dot_product_attention(rotated(query, angles), key, value, bias)
        x = x + ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [0, 0, WIDTH], True)
    return ov.Model([ops.result(dense(x, VOCABULARY, 9))], sinks, [ids, mask, positions, beams])


def save(model, folder):
    ov.save_model(model, folder / "model.xml", compress_to_fp16=False)
    return folder / "model.xml"


def generated(model, given=None):
    values = prepare_inputs(model, RunOptions(), given)
    return [values[layer.position] for layer in model.inputs]


@pytest.mark.parametrize(
    "names", [("input_ids", "attention_mask", "position_ids", "beam_idx"), "abcd"]
)
def test_a_stateful_decoder_matches_openvino_over_several_steps(names, tmp_path):
    path = save(decoder(names), tmp_path)
    model = load(path)
    assert faults(model) == []
    ids = np.random.default_rng(0).integers(0, VOCABULARY, (2, 3))
    settings = EXACT | {"KV_CACHE_PRECISION": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    request = CORE.compile_model(path, "CPU", settings).create_infer_request()
    for steps in (1, 2, 3):
        positions = np.tile(np.arange(3 * steps - 3, 3 * steps), (2, 1))
        fed = [ids, np.ones((2, 3 * steps), np.int64), positions, np.arange(2, dtype=np.int32)]
        (actual,) = simulate(model, {names[0]: ids}, precision="f32", steps=steps).outputs
        np.testing.assert_allclose(actual, request.infer(fed)[0], rtol=1e-3, atol=1e-3)
    assert simulate(model, steps=2).outputs[0].shape == (1, 8, VOCABULARY)


def test_minilm_matches_openvino(tmp_path):
    source = minilm()
    path = save(ov.convert_model(source), tmp_path)
    model = load(path)
    assert faults(model) == []
    assert all(layer.lowered.is_known for layer in model.layers())
    ids, mask, types = inputs = generated(model)
    assert 1000 < ids.max() < 30522
    assert (mask.tolist(), types.tolist()) == ([[1] * 8], [[0] * 8])
    (actual,) = simulate(model, precision="f32").outputs
    np.testing.assert_allclose(actual, run_openvino(path, inputs)[0], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "dtype",
    [
        *("u1", "u2", "u3", "u4", "u6", "i4", "nf4", "f4e2m1"),
        *("f8e4m3", "f8e5m2", "f8e8m0", "bf16"),
    ],
)
def test_packed_weights_decode_as_in_openvino(dtype, tmp_path):
    # Every byte occurs, and rows do not end on a byte.
    shape = (3, 691)
    stored = ov.Tensor(getattr(ov.Type, dtype), shape)
    raw = np.resize(np.random.default_rng(0).permutation(257), stored.byte_size).astype(np.uint8)
    stored.data.reshape(-1).view(np.uint8)[:] = raw
    path = save(ov.Model([ops.convert(ov.op.Constant(stored), "f32")], []), tmp_path)
    expected = ov.Tensor(ov.Type.f32, shape)
    assert CORE.read_model(path).evaluate([expected], [])
    np.testing.assert_array_equal(simulate(load(path)).outputs[0], expected.data)


def test_strings_decode_as_in_openvino(tmp_path):
    words = np.array([["ab", "", "größer"], ["字", "a,b", " "]])
    path = save(ov.Model([ov.op.Constant(ov.Tensor(words))], []), tmp_path)
    assert simulate(load(path)).outputs[0].tolist() == words.tolist()
