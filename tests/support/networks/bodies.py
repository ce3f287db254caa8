"""Small models with a body, built with OpenVINO. BUILDERS take x [2,6,3] and h [2,1,3]."""

import numpy as np
import openvino as ov
from openvino import opset16 as ops

from ..oracles.openvino import random

ARRAYS = random(2, 6, 3), random(2, 1, 3)


def parameter(*shape, dtype=np.float32):
    return ops.parameter(list(shape), dtype)


def iterator(x, h, start=0, stride=1, end=-1):
    part, state = parameter(2, abs(stride), 3), parameter(2, 1, 3)
    summed = ops.reduce_sum(part, np.array([1]), keep_dims=True)
    following = ops.tanh(summed + state * random(3))
    scaled = part * following
    node = ops.tensor_iterator()
    node.set_body(ov.Model([following, scaled], [part, state]))
    carried, joined = node.get_body().get_results()
    node.set_sliced_input(part, x.output(0), start, stride, abs(stride), end, 1)
    node.set_merged_input(state, h.output(0), carried.output(0))
    return [
        node.get_iter_value(carried.output(0), -1),
        node.get_concatenated_slices(joined.output(0), start, stride, abs(stride), end, 1),
    ]


def loop(x, h, trips=4, starts=True, stop_at=None, grows=False):
    counter, data = parameter(dtype=np.int64), parameter(2, 6, 3)
    state = parameter(2, -1 if grows else 1, 3)
    row = ops.gather(data, ops.unsqueeze(ops.mod(counter, np.int64(6)), 0), 1)
    following = ops.concat([state, row], 1) if grows else state + row
    goes_on = ops.constant(True) if stop_at is None else ops.less(counter, np.int64(stop_at))
    node = ops.loop(ops.constant(np.int64(trips)), ops.constant(starts))
    body = ov.Model([goes_on, following, row], [counter, data, state])
    node.set_function(body)
    node.set_special_body_ports([0, 0])
    _, carried, joined = body.get_results()
    node.set_invariant_input(data, x.output(0))
    node.set_merged_input(state, h.output(0), carried.output(0))
    last = node.get_iter_value(carried.output(0), -1)
    return [last, node.get_concatenated_slices(joined.output(0), 0, 1, 1, -1, 1)]


def branch(condition, value, then, otherwise, shape):
    """`then` and `otherwise` build the branches from a parameter of this shape."""
    node, ends = ops.if_op(condition.output(0)), [parameter(*shape), parameter(*shape)]
    bodies = [ov.Model([build(end)], [end]) for build, end in zip((then, otherwise), ends)]
    node.set_then_body(bodies[0])
    node.set_else_body(bodies[1])
    node.set_input(value.output(0), *ends)
    return node.set_output(*(body.get_results()[0] for body in bodies))


def choice(x, h, threshold=0):
    condition = ops.greater(ops.reduce_max(h, np.arange(3)), np.float32(threshold))
    return branch(condition, x, ops.relu, lambda p: ops.concat([p, p], 1), (2, 6, 3))


def nested(x, h):
    def inner(p):
        return iterator(p, ops.reduce_max(p, np.array([1]), keep_dims=True))[1]

    condition = ops.greater(ops.reduce_max(h, np.arange(3)), np.float32(0))
    return branch(condition, x, lambda p: ops.relu(inner(p)), ops.abs, (2, 6, 3))


BUILDERS = {
    "iterator": iterator,
    "backward iterator": lambda x, h: iterator(x, h, -1, -1, 0),
    "iterator over pairs": lambda x, h: iterator(x, h, stride=2),
    "counted loop": loop,
    "while loop": lambda x, h: loop(x, h, trips=-1, stop_at=7),
    "loop that stops early": lambda x, h: loop(x, h, trips=5, stop_at=1),
    "growing loop": lambda x, h: loop(x, h, grows=True),
    "then": choice,
    "else": lambda x, h: choice(x, h, threshold=100),
    "nested": nested,
}


def around(inner, x, trips, goes_on=None):
    """A loop that carries `x` through `inner`, while `goes_on` of the carried value holds."""
    state = parameter(*x.shape)
    condition = goes_on(state) if goes_on else ops.constant(True)
    node = ops.loop(ops.constant(np.int64(trips)), ops.constant(True))
    node.set_friendly_name(f"times {trips}")
    body = ov.Model([condition.output(0), inner(state).output(0)], [state])
    node.set_function(body)
    node.set_special_body_ports([-1, 0])
    carried = body.get_results()[1].output(0)
    node.set_merged_input(state, x.output(0), carried)
    node.get_iter_value(carried, -1)
    node.validate_and_infer_types()
    return node
