import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.model.core.dims import symbol
from irlens.model.problems import ShapeProblem, TypeProblem
from irlens.runtime import simulate
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random, save_ir
from support.oracles.reference import evaluate_openvino

N = symbol("N", 1)
ARITHMETIC = "add subtract multiply divide maximum minimum mod floor_mod squared_difference"
COMPARISONS = "equal not_equal less less_equal greater greater_equal"
DIVIDENDS = np.arange(-7, 8, dtype=np.int32)[:, None]
DIVISORS = np.array([-3, -1, 2, 5], np.int32)


def applying(names, *attributes):
    return lambda a, b: [getattr(ops, name)(a, b, *attributes) for name in names.split()]


@pytest.mark.parametrize("shapes", [((2, 1, 4), (3, 1)), ((), (3,)), ((0, 3), (1, 3))])
def test_floats(shapes):
    assert_like_openvino(applying(f"{ARITHMETIC} {COMPARISONS}"), *(random(*s) for s in shapes))


def test_integers():
    names = f"{ARITHMETIC} {COMPARISONS} bitwise_and bitwise_or bitwise_xor"
    assert_like_openvino(applying(names), DIVIDENDS, DIVISORS)


def test_integer_division_can_round_towards_zero():
    def build(a, b):
        node = ops.divide(a, b)
        node.set_attribute("m_pythondiv", False)
        return node

    assert_like_openvino(build, DIVIDENDS, DIVISORS)


def test_power_and_shifts():
    assert_like_openvino(ops.power, np.abs(random(2, 3)), random(3))
    assert_like_openvino(ops.power, random(3), np.full((1, 1), 2, np.float32))
    build = applying("power bitwise_left_shift bitwise_right_shift")
    assert_like_openvino(build, DIVIDENDS, np.arange(4, dtype=np.int32))


def test_logic():
    build = applying("logical_and logical_or logical_xor bitwise_xor equal")
    assert_like_openvino(build, random(4, 1) > 0, random(5) > 0)


def test_select():
    assert_like_openvino(ops.select, random(3, 1) > 0, random(2, 1, 4), random(4))


def test_without_broadcasting():
    assert_like_openvino(applying("add less", "none"), random(2, 3), random(2, 3, seed=1))
    with pytest.raises(ShapeProblem, match="broadcasting is off"):
        infer("Add", tensor(2, 3), tensor(3), auto_broadcast="none")


@pytest.mark.parametrize(("axis", "shape"), [(0, (2,)), (1, (3, 1)), (-1, (3, 4))])
def test_pdpd_broadcasting(axis, shape, tmp_path):
    a, b = random(2, 3, 4), random(*shape)
    path = save_ir(
        lambda x, y: ops.add(x, y, "pdpd"),
        a,
        a,
        folder=tmp_path,
        shapes=[a.shape, [-1] * len(shape)],
    )
    path.write_text(path.read_text().replace('_axis="0"', f'_axis="{axis}"'))
    (expected,) = evaluate_openvino(path, [a, b])
    np.testing.assert_allclose(simulate(load(path), {"x0": a, "x1": b}).outputs[0], expected)


def test_the_batch_survives_broadcasting():
    assert infer("Add", tensor(N, 1, 4), tensor(3, 1)).shape == (N, 3, 4)


def test_an_unknown_rank_keeps_the_type():
    assert infer("Less", tensor(2), tensor()._replace(shape=None)) == ("boolean", None, None)


def test_refusals_blame_the_second_operand():
    with pytest.raises(ShapeProblem) as shapes:
        infer("Add", tensor(2, 3), tensor(4))
    with pytest.raises(TypeProblem) as types:
        infer("Add", tensor(2), tensor(2, dtype="f16"))
    with pytest.raises(ShapeProblem) as pdpd:
        infer("Add", tensor(2, 3), tensor(3), auto_broadcast="pdpd", pdpd_axis=0)
    assert shapes.value.input == types.value.input == pdpd.value.input == 1
