"""A loop is refused as soon as it is sure to pass a limit, and never before."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.model import IrlensError, load
from irlens.model.ops.control import limits
from irlens.runtime import simulate
from support.networks.bodies import ARRAYS, around, branch, loop, parameter
from support.oracles.openvino import assert_like_openvino, save_ir

ONE = np.ones(1, np.float32)


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITERATIONS", 50)
    monkeypatch.setattr(limits, "MAX_OPEN_ITERATIONS", 40)


def refusal(build, folder, *arrays):
    arrays = arrays or (ONE,)
    model = load(save_ir(build, *arrays, folder=folder))
    with pytest.raises(IrlensError) as raised:
        simulate(model, {f"x{index}": array for index, array in enumerate(arrays)})
    return str(raised.value)


def below(limit):
    return lambda x: ops.less(x, np.float32(limit))


def increment(x):
    return x + ONE


def with_passed_trips(x):
    """Seven times an inner loop, whose trip count of nine comes from outside."""
    state, trips = parameter(1), parameter(dtype=np.int64)
    inner = around(ops.abs, state, 1)
    inner.input(0).replace_source_output(trips.output(0))
    body = ov.Model([ops.constant(True).output(0), inner.output(0)], [state, trips])
    node = ops.loop(ops.constant(np.int64(7)), ops.constant(True))
    node.set_function(body)
    node.set_special_body_ports([-1, 0])
    node.set_merged_input(state, x.output(0), body.get_results()[1].output(0))
    node.set_invariant_input(trips, ops.constant(np.int64(9)).output(0))
    return node.get_iter_value(body.get_results()[1].output(0), -1)


def long_unless_below(limit):
    def choose(y):
        long = branch(below(limit)(y), y, increment, lambda z: around(ops.abs, z, 20), (1,))
        return long.get_node()

    return lambda x: around(choose, x, 5)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: around(ops.abs, around(lambda y: around(increment, y, 6), x, 7), 50),
        lambda x: around(increment, x, -1, below(30)),
        lambda x: around(ops.abs, x, 20, below(2)),
        lambda x: around(lambda y: around(increment, y, 30, below(0)), x, 20),
        long_unless_below(5),
    ],
    ids=["one after another", "open", "repeats", "inner stops early", "branch taken once"],
)
def test_loops_within_the_limits_run(build):
    assert_like_openvino(build, ONE)


def test_a_huge_trip_count_is_no_fault_in_a_loop_that_its_counter_stops(tmp_path):
    path = save_ir(lambda x, h: loop(x, h, 10**12, stop_at=9), *ARRAYS, folder=tmp_path)
    assert simulate(load(path)).outputs[1].shape == (2, 10, 3)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (
            lambda x: around(lambda y: around(lambda z: around(ops.abs, z, 5), y, 4), x, 3),
            "'times 3': with the loops inside it, it makes 75 iterations or more",
        ),
        (with_passed_trips, "it makes 70 iterations or more"),
        (lambda x: around(lambda y: around(ops.abs, y, -1), x, 3), "'times -1': it never ends"),
        (lambda x: around(ops.abs, x, -1, below(2)), "repeat after 2 iterations, so it never ends"),
        (lambda x: around(ops.abs, x, 99, below(2)), "so it makes 99 iterations"),
        (
            lambda x: around(lambda y: ops.mod(y + ONE, np.float32(5)), x, -1, below(9)),
            "repeat after 13 iterations",
        ),
        (lambda x: around(increment, x, -1, below(99)), "still holds after 40 iterations"),
        (long_unless_below(0), "has not ended after 50 iterations"),
    ],
)
def test_a_loop_past_a_limit_is_refused(build, words, tmp_path):
    assert words in refusal(build, tmp_path)


def test_a_growing_value_that_the_condition_ignores_hides_no_repeat(tmp_path):
    def build(x, h):
        outputs = loop(x, h, -1, stop_at=0, grows=True)
        counter, data, _ = outputs[0].get_node().get_function().get_parameters()
        (condition,) = (
            port.get_node()
            for port in counter.output(0).get_target_inputs()
            if port.get_node().get_type_name() == "Less"
        )
        lowest = ops.convert(ops.reduce_min(data, np.arange(3)), "i64")
        condition.input(0).replace_source_output(lowest.output(0))
        return outputs

    assert "so it never ends" in refusal(build, tmp_path, *ARRAYS)


def test_a_random_condition_proves_nothing(tmp_path):
    def goes_on(x):
        return below(2)(ops.random_uniform([1], np.float32(0), np.float32(1), "f32"))

    assert "still holds after 40" in refusal(lambda x: around(ops.abs, x, -1, goes_on), tmp_path)
