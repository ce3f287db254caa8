import numpy as np
import pytest
from openvino import opset16 as ops
from openvino.utils.node_factory import NodeFactory

from irlens.model.core.dims import symbol
from irlens.model.problems import ShapeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)
SCALE = np.array(0.3, np.float32)


def attention(*inputs, causal=False):
    outputs = [node.output(0) for node in inputs]
    return NodeFactory("opset13").create("ScaledDotProductAttention", outputs, {"causal": causal})


@pytest.mark.parametrize(
    "optional",
    [
        [],
        [random(3, 5)],
        [np.tri(3, 5, 1, dtype=bool)[None, None], SCALE],
        [random(2, 1, 3, 5), SCALE, random(1, 4, 1, 1)],
    ],
    ids=["plain", "added mask", "boolean mask", "sink"],
)
def test_matches_openvino(optional):
    operands = random(2, 4, 3, 8), random(2, 4, 5, 8), random(2, 4, 5, 8, seed=1)
    assert_like_openvino(attention, *operands, *optional)


@pytest.mark.parametrize("keys", [3, 5])
def test_causal(keys):
    operands = random(2, 3, 8), random(1, keys, 8), random(1, keys, 6)
    assert_like_openvino(lambda *x: ops.scaled_dot_product_attention(*x, causal=True), *operands)


def test_keeps_the_batch_and_blames_the_key():
    query, value = tensor(N, 4, 3, 8), tensor(N, 1, 5, 6)
    result = infer("ScaledDotProductAttention", query, tensor(N, 1, 5, 8), value)
    assert result.shape == (N, 4, 3, 6)
    with pytest.raises(ShapeProblem) as raised:
        infer("ScaledDotProductAttention", query, tensor(N, 1, 5, 7), value)
    assert raised.value.input == 1
