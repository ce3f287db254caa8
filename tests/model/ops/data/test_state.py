import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.model.core.dims import UNKNOWN
from irlens.model.problems import ShapeProblem, TypeProblem
from irlens.runtime import simulate
from support.layers import infer, ints, tensor
from support.oracles.exports import faults
from support.oracles.openvino import CORE, EXACT, random

OPEN = ov.PartialShape([-1, 3])


@pytest.mark.parametrize(
    ("read", "update"),
    [
        (lambda: ops.read_value(ops.constant(random(1, 3)), "v"), ops.multiply),
        (lambda: ops.read_value("v", np.float32, ov.PartialShape([1, 3])), ops.add),
        (
            lambda: ops.read_value(ops.constant(random(2, 3)), "v", np.float32, OPEN),
            lambda state, x: ops.concat([state, x], 0),
        ),
    ],
)
def test_matches_openvino_over_several_steps(read, update, tmp_path):
    x, path = random(1, 3, seed=1), tmp_path / "model.xml"
    parameter = ops.parameter([1, 3], np.float32, name="x")
    state = update(read(), parameter)
    # The output does not depend on the Assign, which has to run all the same.
    model = ov.Model([ops.result(ops.negative(state))], [ops.assign(state, "v")], [parameter])
    ov.save_model(model, path, compress_to_fp16=False)
    assert faults(load(path)) == []
    request = CORE.compile_model(path, "CPU", EXACT).create_infer_request()
    for steps in (1, 2, 3):
        (actual,) = simulate(load(path), {"x": x}, steps=steps).outputs
        np.testing.assert_allclose(actual, request.infer([x])[0], rtol=1e-5, strict=True)


def test_the_open_dims_of_a_variable_stay_open():
    read = infer("ReadValue", tensor(1, 0), variable_id="v", variable_shape=(1, UNKNOWN))
    assert read.shape == (1, UNKNOWN)


@pytest.mark.parametrize("opset", [3, 6])
def test_the_initial_contents_are_not_taken_for_a_constant(opset):
    assert infer("ReadValue", ints(1, 2), variable_id="v", opset=opset).values is None


def test_an_initial_value_has_to_fit_the_variable():
    with pytest.raises(ShapeProblem):
        infer("ReadValue", tensor(2, 3), variable_id="v", variable_shape=(1, UNKNOWN))
    with pytest.raises(TypeProblem):
        infer("ReadValue", tensor(2, 3), variable_id="v", variable_type="i32")
