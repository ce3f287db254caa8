import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.core.dims import symbol
from irlens.model.ops import find_op
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random

N = symbol("N", 1)


@pytest.mark.parametrize("alignment", ["tensorflow", "pytorch"])
@pytest.mark.parametrize(("dtype", "number"), [("f32", np.float32), ("i32", np.int32)])
def test_random_uniform_gives_openvinos_numbers(alignment, dtype, number):
    def build(x):
        limits = number(-3), number(50)
        return ops.random_uniform(ops.shape_of(x), *limits, dtype, 150, 10, alignment)

    assert_like_openvino(build, random(3, 7))


def test_multinomial_with_certain_outcomes():
    probabilities = np.float32([[0, 2, 0], [0, 0, 1]])
    assert_like_openvino(lambda x: ops.multinomial(x, 4, "i32", True, False, 1, 2), probabilities)


def test_multinomial_follows_the_probabilities():
    op = find_op("Multinomial")(convert_type="i64", with_replacement=True, log_probs=True)
    (samples,) = op.compute(np.log([[0.1, 0.6, 0.3]]), np.array(5000))
    np.testing.assert_allclose(np.bincount(samples) / 5000, [0.1, 0.6, 0.3], atol=0.03)


def test_multinomial_without_replacement_draws_each_class_once():
    samples = find_op("Multinomial")(convert_type="i64").compute(np.ones((3, 5)), np.array(5))
    assert np.sort(samples).tolist() == [[0, 1, 2, 3, 4]] * 3


def test_open_dims_and_refusals():
    uniform = infer("RandomUniform", ints(N, 4), tensor(), tensor(), output_type="f32")
    assert (uniform.shape, uniform.values) == ((N, 4), None)
    with pytest.raises(ShapeProblem, match="without replacement"):
        infer("Multinomial", tensor(N, 3), ints(4), convert_type="i32")
