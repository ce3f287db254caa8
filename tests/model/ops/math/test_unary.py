import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.problems import TypeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random

SPECIAL = np.array([0, -0.5, 0.5, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan], np.float32)


def applying(names):
    return lambda x: [getattr(ops, name)(x) for name in names.split()]


def test_functions_of_any_number():
    names = "abs asinh atan ceiling cos cosh erf exp floor identity negative sign sin sinh tan tanh"
    assert_like_openvino(applying(names), random(3, 5))


def test_functions_with_a_narrow_domain():
    inside = np.linspace(0.1, 0.9, 7, dtype=np.float32)
    assert_like_openvino(applying("acos asin atanh log sqrt"), inside)
    assert_like_openvino(ops.acosh, inside + 1)


def test_erf_of_a_large_tensor():
    assert_like_openvino(ops.erf, random(80, 80), tolerance=1e-6)


def test_integers():
    build = applying("abs negative sign floor ceiling round bitwise_not")
    assert_like_openvino(build, np.arange(-3, 4, dtype=np.int32))


def test_booleans():
    assert_like_openvino(applying("logical_not bitwise_not"), random(6) > 0)


def test_infinity_and_nan():
    assert_like_openvino(applying("is_finite is_nan is_inf"), SPECIAL)
    assert_like_openvino(lambda x: ops.is_inf(x, {"detect_negative": False}), SPECIAL)


@pytest.mark.parametrize("mode", ["half_to_even", "half_away_from_zero"])
def test_round(mode):
    assert_like_openvino(lambda x: ops.round(x, mode), SPECIAL)


@pytest.mark.parametrize(("name", "dtype"), [("Exp", "boolean"), ("BitwiseNot", "f32")])
def test_refuses_the_wrong_kind_of_element(name, dtype):
    with pytest.raises(TypeProblem):
        infer(name, tensor(2, dtype=dtype))
