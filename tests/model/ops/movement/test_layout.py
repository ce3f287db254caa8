import numpy as np
import pytest
from openvino import opset1
from openvino import opset16 as ops
from openvino.utils.node_factory import NodeFactory

from irlens.model.core.dims import UNKNOWN
from irlens.model.problems import ShapeProblem
from support.layers import infer, ints, tensor
from support.oracles.openvino import assert_like_openvino, random


def reverse(x, axes, mode):
    return NodeFactory("opset1").create("Reverse", [x, opset1.constant(axes)], {"mode": mode})


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.transpose(x, [2, 0, 1]),
        lambda x: ops.transpose(x, np.array([], np.int64)),
        lambda x: reverse(x, np.array([0, 2]), "index"),
        lambda x: reverse(x, np.array([False, True, False]), "mask"),
        lambda x: ops.reverse_sequence(x, [1, 6, 3, 4], -1, 1),
        lambda x: ops.roll(x, [1, -7, 2], [0, -2, 1]),
        lambda x: ops.roll(x, [9], [-1]),
        lambda x: ops.shuffle_channels(x, -2, 3),
    ],
)
def test_matches_openvino(build):
    assert_like_openvino(build, random(2, 6, 4))


def test_an_unread_order_still_gives_the_rank():
    assert infer("Transpose", tensor(2, 3), tensor(2, dtype="i64")).shape == (UNKNOWN, UNKNOWN)


@pytest.mark.parametrize(
    ("name", "others", "attributes"),
    [
        ("Transpose", [ints(0, 0)], {}),
        ("Transpose", [ints(0, 2, 1)], {}),
        ("Reverse", [ints(2)], {}),
        ("ReverseSequence", [ints(1, 1, 1)], {}),
        ("Roll", [ints(1, 1), ints(0)], {}),
        ("ShuffleChannels", [], {"group": 4}),
    ],
)
def test_refuses(name, others, attributes):
    with pytest.raises(ShapeProblem):
        infer(name, tensor(2, 6), *others, **attributes)
