import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import symbol
from irlens.model.ops import find_op
from irlens.model.problems import ShapeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


@pytest.mark.parametrize(
    ("a", "b", "transposed"),
    [
        ((2, 3), (3, 4), (False, False)),
        ((5, 3, 2), (4, 3), (True, True)),
        ((2, 1, 2, 3), (5, 3, 4), (False, False)),
        ((3,), (2, 4, 3), (True, True)),
        ((2, 4, 3), (3,), (False, True)),
        ((3,), (3,), (False, False)),
    ],
)
def test_matmul(a, b, transposed):
    assert_like_openvino(lambda x, y: ops.matmul(x, y, *transposed), random(*a), random(*b, seed=1))


@pytest.mark.parametrize("adjoint", [False, True])
def test_inverse(adjoint):
    matrices = random(2, 3, 3) + 3 * np.eye(3, dtype=np.float32)
    assert_like_openvino(lambda x: ops.inverse(x, adjoint), matrices)


def test_matmul_keeps_the_batch_and_counts_its_work():
    inputs = tensor(N, 5, 8), tensor(4, 8)
    result = infer("MatMul", *inputs, transpose_b=True)
    assert result.shape == (N, 5, 4)
    assert find_op("MatMul")(transpose_b=True).flops(inputs, [result]) == 2 * N * 5 * 4 * 8


def test_refusals():
    with pytest.raises(ShapeProblem, match=r"found 3 and 4 in \[2,3\] times \[3,4\] transposed"):
        infer("MatMul", tensor(2, 3), tensor(3, 4), transpose_b=True)
    with pytest.raises(ShapeProblem, match="scalar"):
        infer("MatMul", tensor(), tensor(3))
    with pytest.raises(ShapeProblem, match="square"):
        infer("Inverse", tensor(2, 3))
