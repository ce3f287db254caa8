import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import symbol
from irlens.model.problems import AttributeProblem, ShapeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bij,bjk->bik", [(2, 3, 4), (2, 4, 5)]),
        ("ba,Ca", [(2, 3), (4, 3)]),
        ("kii->ki", [(2, 3, 3)]),
        ("a...b,...b->...a", [(2, 5, 1, 3), (4, 3)]),
        ("a...->a", [(2, 3, 4)]),
        ("ab,bc,c->", [(2, 3), (3, 4), (4,)]),
        ("ab,ab->a", [(2, 1), (2, 3)]),
    ],
)
def test_matches_openvino(equation, shapes):
    assert_like_openvino(lambda *xs: ops.einsum(xs, equation), *(random(*s) for s in shapes))


def test_keeps_the_batch():
    assert infer("Einsum", tensor(N, 3), tensor(3, 4), equation="...i,ij").shape == (N, 4)


@pytest.mark.parametrize(
    ("equation", "problem"),
    [
        ("ab,b1", AttributeProblem),
        ("ab->a", AttributeProblem),
        ("ab,bc->ad", AttributeProblem),
        ("abc,bc", ShapeProblem),
        ("ab,cb", ShapeProblem),
    ],
)
def test_refuses(equation, problem):
    with pytest.raises(problem):
        infer("Einsum", tensor(2, 3), tensor(3, 4), equation=equation)
