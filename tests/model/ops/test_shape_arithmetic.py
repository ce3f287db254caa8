"""Shapes that a model computes for itself keep their open dims by name."""

import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.model.core.dims import format_shape
from support.oracles.openvino import random, save_ir

ZERO, ONE = np.array(0), np.array(1)


def size(x, axis):
    return ops.gather(ops.shape_of(x), np.array(axis), ZERO)


def reshaped(x, *parts):
    return ops.reshape(x, ops.concat([*parts, ops.constant(np.array([-1]))], 0), False)


def with_first_axes_swapped(x):
    parts = ops.split(ops.shape_of(x), ZERO, 3)
    return reshaped(x, parts.output(1), parts.output(0))


def unmerged(x):
    rows = ops.reshape(x, [-1, 8], False)
    leading = ops.strided_slice(ops.shape_of(x), [0], [-1], [1], [1], [0])
    return reshaped(rows, leading)


def filled(x):
    target = ops.scatter_update(ops.shape_of(x), np.array([2]), size(x, [0]), ZERO)
    return ops.broadcast(ops.constant(np.float32(0)), target)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda x: reshaped(x, size(x, [0])), "[N,8*L]"),
        (lambda x: reshaped(x, ops.slice(ops.shape_of(x), [-2], [2**63 - 1], [1])), "[L,8,N]"),
        (with_first_axes_swapped, "[L,N,8]"),
        (unmerged, "[N,L,8]"),
        (filled, "[N,L,N]"),
        (lambda x: ops.tile(x, ops.tile(size(x, [0]), [2])), "[N,N*L,8*N]"),
        (lambda x: ops.range(ZERO, size(x, 1), ONE, "i64"), "[L]"),
        (lambda x: ops.slice(ops.concat([x, x], 1), [0], size(x, [1]), [1], [1]), "[N,L,8]"),
    ],
)
def test_open_dims_survive(build, expected, tmp_path):
    graph = load(save_ir(build, random(2, 5, 8), folder=tmp_path, shapes=[[-1, -1, 8]])).graph
    ((at, port),) = graph.outputs
    shown = format_shape(graph.lowered[at].results[port].info.shape)
    assert shown.replace("x0_0", "N").replace("x0_1", "L") == expected
