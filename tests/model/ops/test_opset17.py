"""For ops that the CPU plugin lacks, OpenVINO gives the shapes, and older ops the values."""

import math

import numpy as np
import openvino as ov
import pytest
from openvino import opset16
from openvino import opset17 as ops

from irlens.model import load
from irlens.model.core.tensor import shapes_conflict
from irlens.model.problems import AttributeProblem, ShapeProblem
from irlens.runtime import simulate
from support.boxes import uniform
from support.layers import infer, tensor
from support.oracles.nodes import node
from support.oracles.openvino import CORE, assert_like_openvino, random, run_openvino, save_ir

EMPTY = np.zeros(0, np.float32)


@pytest.fixture
def simulated(tmp_path):
    """The simulator's outputs, once their shapes and types are seen to be OpenVINO's."""

    def run(build, *arrays):
        model = load(path := save_ir(build, *arrays, folder=tmp_path))
        assert [layer.lowered.problem for layer in model.layers() if layer.lowered.problem] == []
        outputs = simulate(model, {f"x{n}": array for n, array in enumerate(arrays)}).outputs
        ports = zip(model.graph.outputs, CORE.read_model(path).outputs, outputs, strict=True)
        for (at, port), wanted, actual in ports:
            assert wanted.partial_shape.compatible(ov.PartialShape(actual.shape))
            assert wanted.element_type.to_dtype() == actual.dtype
            inferred = model.graph.lowered[at].results[port].info.shape
            assert not shapes_conflict(inferred, actual.shape)
            assert inferred == actual.shape or wanted.partial_shape.is_dynamic
        return outputs

    return run


def computed(build, *arrays):
    inputs = [opset16.parameter(array.shape, array.dtype) for array in arrays]
    return run_openvino(ov.Model(build(*inputs).outputs(), inputs), list(arrays))


def test_erfinv(simulated):
    edges = np.array([0, 1e-8, -1, 1, 1.5], np.float32)
    assert_like_openvino(ops.erfinv, np.concatenate([uniform(50) * 1.8 - 0.9, edges]))
    # Further out, the CPU's approximation is off by up to 0.5%.
    values = [1e-7, 1e-3, -2.1, 2.5]
    (found,) = simulated(ops.erfinv, np.float32([math.erf(value) for value in values]))
    np.testing.assert_allclose(found, values, rtol=1e-5)


def test_grouped_matmul():
    weights = random(3, 5, 4)
    assert_like_openvino(lambda a: ops.grouped_matmul(a, weights), random(3, 2, 4))
    assert_like_openvino(
        lambda a, ends: ops.grouped_matmul(a, weights, ends),
        random(7, 4),
        np.array([2, 2, 7], np.int32),
    )


@pytest.mark.parametrize(
    ("data", "attributes"),
    [
        (random(5, 9), {"bins": 7}),
        (random(5, 9), {"bins": 4, "min": -1.0, "max": 1.0, "preserve_input_type": False}),
        (np.arange(-3, 12, dtype=np.int32), {"bins": 5, "min": 0.0, "max": 10.0}),
        (np.full(6, 2, np.float32), {"bins": 5}),
        (np.array([0, np.nan, 1, 2], np.float32), {"bins": 2, "min": 0.0, "max": 2.0}),
    ],
)
def test_histc(data, attributes):
    assert_like_openvino(lambda x: ops.histc(x, **attributes), data)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("single_plane", [True, False])
@pytest.mark.parametrize("convert", [ops.rgb_to_nv12, ops.bgr_to_nv12])
def test_openvino_gets_the_image_back_from_nv12(simulated, convert, single_plane, dtype):
    image = (uniform(2, 2, 3, 3) * 255).astype(dtype).repeat(2, 1).repeat(2, 2)
    planes = simulated(lambda x: convert(x, single_plane), image)
    back = "NV12toRGB" if convert is ops.rgb_to_nv12 else "NV12toBGR"
    (restored,) = computed(lambda *x: node(back, 8, *x), *planes)
    np.testing.assert_allclose(restored, image, atol=2 if dtype is np.uint8 else 0.3)


@pytest.mark.parametrize("is_plain", [False, True])
def test_qsa_prepare_in_two_steps_pools_as_if_in_one(simulated, is_plain):
    """The second sequence has 3 tokens of padding. Blocks have 4 tokens, and the steps 7 and 6."""
    keys, cos, sin, weight = random(2, 13, 8), random(2, 13, 4), random(2, 13, 4, seed=1), random(8)

    def build(keys, lengths, cos, sin, blocks, waiting, rope):
        rest = (
            (EMPTY, EMPTY, EMPTY, waiting, EMPTY) if is_plain else (cos, sin, weight, waiting, rope)
        )
        return node("QSAPrepare", 17, keys, blocks, lengths, *rest, key_block_size=4)

    def pooled(keys, cos, sin):
        mean = opset16.reduce_mean(keys, [1])
        if is_plain:
            return mean
        scaled = mean / opset16.sqrt(opset16.reduce_mean(mean * mean, [1], True)) * weight
        first, second, kept = opset16.variadic_split(scaled, 1, [2, 2, 4]).outputs()
        turned = opset16.concat([first, second], 1) * cos
        return opset16.concat(
            [turned + opset16.concat([opset16.negative(second), first], 1) * sin, kept], 1
        )

    state = random(2, 0, 8), random(2, 3, 8), random(2, 8)
    for step in (slice(0, 7), slice(7, 13)):
        lengths = np.int32([step.stop, step.stop - 3])
        state = simulated(build, keys[:, step], lengths, cos[:, step], sin[:, step], *state)
    for row, starts in enumerate(([0, 4, 8], [3, 7])):
        blocks = np.stack([keys[row, start : start + 4] for start in starts])
        (wanted,) = computed(pooled, blocks, cos[row, starts], sin[row, starts])
        np.testing.assert_allclose(state[0][row, : len(starts)], wanted, atol=1e-4)
    assert not state[0][1, 2].any()


@pytest.mark.parametrize(("most", "groups"), [(2, 1), (8, 2)])
def test_the_indexer_takes_the_best_visible_blocks(simulated, most, groups):
    query, blocks, weights = random(2, 4, 9, 8), random(2, 6, 8), random(2, 9, 4)
    attributes = {"key_block_size": 2, "token_budget": 2 * most, "num_selection_heads": groups}
    arrays = query, blocks, np.int32([12, 7]), weights
    chosen, counts = simulated(lambda *x: ops.sparse_attention_indexer(*x, **attributes), *arrays)

    def score(query, blocks, weights):
        heads = opset16.relu(opset16.matmul(query, blocks, False, True)) * weights
        return opset16.reduce_sum(opset16.reshape(heads, [2, groups, -1, 9, 6], False), [2])

    (scores,) = computed(score, query, blocks[:, None], weights.mT[..., None].copy())
    visible = [[2, 2, 3, 3, 4, 4, 5, 5, 6], [0, 0, 0, 1, 1, 2, 2, 3, 3]]
    for at in np.ndindex(counts.shape):
        best = sorted(range(visible[at[0]][at[2]]), key=lambda block: -scores[at][block])[:most]
        assert (chosen[at].tolist(), counts[at]) == ((best + [-1] * most)[:most], len(best))


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("lengths", [[], [np.int32([14, 10])]])
def test_sparse_attention(causal, lengths):
    chosen = np.broadcast_to(np.int32([[[1, 0]], [[0, 1]]]), (2, 2, 4, 2)).copy()
    counts = np.arange(16, dtype=np.int32).reshape(2, 2, 4) % 3
    arrays = random(2, 4, 4, 8), random(2, 2, 14, 8), random(2, 2, 14, 8, seed=1), chosen, counts
    assert_like_openvino(
        lambda *x: ops.sparse_attention(*x, key_block_size=3, causal=causal), *arrays, *lengths
    )


def test_sparse_attention_in_blocks_of_queries_with_a_scale_and_sinks(simulated):
    arrays = random(1, 2, 3, 8), random(1, 2, 5, 8), random(1, 2, 5, 8, seed=1)
    selection = np.int32([[[[2, 0], [1, 2]]]]), np.int32([[[2, 1]]]), np.int32([5])
    mask = np.array([[1, 1, 0, 0, 1], [1, 1, 0, 0, 1], [0, 0, 1, 1, 0]], bool)
    scale, sinks = np.float32(0.3), random(2)
    attributes = {"key_block_size": 2, "query_block_size": 2, "causal": False}
    (found,) = simulated(
        lambda *x: node("SparseAttention", 17, *x, *selection, scale, sinks, **attributes), *arrays
    )
    rest = mask, scale, sinks.reshape(1, 2, 1, 1)
    (wanted,) = computed(lambda *x: node("ScaledDotProductAttention", 13, *x, *rest), *arrays)
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_refusals():
    with pytest.raises(ShapeProblem, match="even height"):
        infer("RGBtoNV12", tensor(1, 5, 4, 3))
    with pytest.raises(ShapeProblem, match=r"rows of shape \[3,\?,4\]"):
        infer("GroupedMatMul", tensor(2, 6, 4), tensor(3, 5, 4))
    with pytest.raises(AttributeProblem, match="finite range"):
        infer("Histc", tensor(4), min=2, max=1)
    inputs = tensor(1, 4, 9, 8), tensor(1, 6, 8), tensor(1, dtype="i32")
    with pytest.raises(AttributeProblem, match="multiple of 2"):
        infer("SparseAttentionIndexer", *inputs, key_block_size=2, token_budget=5)
