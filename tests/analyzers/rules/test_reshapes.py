"""Reshapes and Transposes that can go, and those that scramble a layout."""

import numpy as np
import pytest
from openvino import opset13 as ops

from irlens.model import load
from irlens.runtime import simulate
from support.fixing import fix_model, verdicts
from support.formats.legacy_net import LegacyNet
from support.networks.examples import findings
from support.oracles.batches import reshape
from support.oracles.openvino import CORE, random, run_openvino, save_ir

IMAGE = random(1, 3, 4, 5)


def transpose(x, *order):
    return ops.transpose(x, np.array(order))


def convolve(x):
    return ops.convolution(x, random(6, 3, 1, 1), [1, 1], [0, 0], [0, 0], [1, 1])


def rules(path):
    return [finding.rule for finding in findings(path, select=["reshape"])]


def many_in_a_row(x):
    for _ in range(4):
        x = ops.relu(reshape(reshape(reshape(x, -1, 60), -1, 60), -1, 3, 4, 5))
    return x


def shared_pair(x):
    last = transpose(x, 0, 2, 3, 1)
    return [ops.relu(transpose(last, 0, 3, 1, 2)), ops.tanh(last)]


@pytest.mark.parametrize(
    ("rule", "build", "left"),
    [
        ("redundant-reshape", lambda x: ops.relu(reshape(x, 0, 3, 4, 5)), 0),
        ("redundant-reshape", lambda x: reshape(reshape(x, -1, 12, 5), -1, 60), 1),
        ("redundant-reshape", many_in_a_row, 0),
        ("cancelling-transposes", lambda x: ops.relu(transpose(x, 0, 1, 2, 3)), 0),
        (
            "cancelling-transposes",
            lambda x: ops.relu(transpose(transpose(x, 0, 2, 3, 1), 0, 3, 1, 2)),
            0,
        ),
        ("cancelling-transposes", shared_pair, 1),
    ],
)
def test_a_needless_layer_goes_and_the_outputs_stay(rule, build, left, tmp_path):
    path, out = save_ir(build, IMAGE, folder=tmp_path), tmp_path / "out.xml"
    assert rules(path) == [rule]
    assert verdicts(fix_model(path, out)) == ["verified"]
    kinds = [op.get_type_name() for op in CORE.read_model(out).get_ops()]
    assert kinds.count("Reshape") + kinds.count("Transpose") == left
    for actual, expected in zip(
        run_openvino(out, [IMAGE]), run_openvino(path, [IMAGE]), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.relu(reshape(reshape(x, 0, 12, 5), 0, 0, 1, 5)),
        lambda x: ops.relu(transpose(transpose(x, 0, 2, 3, 1), 0, 2, 3, 1)),
        lambda x: convolve(reshape(x, 0, 3, 5, 4)),
        lambda x: ops.relu(ops.reshape(ops.tanh(x), ops.shape_of(x), False)),
        lambda x: ops.matmul(reshape(convolve(x), 0, -1), random(120, 2), False, False),
    ],
)
def test_a_layer_that_does_its_job_is_left_alone(build, tmp_path):
    assert rules(save_ir(build, IMAGE, folder=tmp_path)) == []


def test_a_reshape_in_the_place_of_a_transpose(tmp_path):
    image, out = random(1, 4, 5, 3), tmp_path / "out.xml"
    meant = run_openvino(
        save_ir(lambda x: convolve(transpose(x, 0, 3, 1, 2)), image, folder=tmp_path), [image]
    )
    path = save_ir(lambda x: convolve(reshape(x, 0, 3, 4, 5)), image, folder=tmp_path)
    assert rules(path) == ["scrambled-layout"]
    assert not fix_model(path).has_changed
    fix_model(path, out, unsafe=True)
    np.testing.assert_allclose(run_openvino(out, [image]), meant, atol=1e-6)


def test_the_weights_are_reordered_when_a_permute_goes_with_the_flatten(tmp_path):
    net, weights, out = LegacyNet(), random(2, 60), tmp_path / "out.xml"
    x = net.add("x", "Input", [], IMAGE.shape)
    x = net.add("last", "Permute", x, (1, 4, 5, 3), order="0,2,3,1")
    x = net.add("flat", "Reshape", x, (1, 60), dim="1,60")
    net.add("dense", "FullyConnected", x, (1, 2), {"weights": weights}, **{"out-size": 2})
    fix_model(net.save(tmp_path), out)
    assert [layer.name for layer in load(out).layers()] == ["x", "dense"]
    expected = IMAGE.transpose(0, 2, 3, 1).reshape(1, 60) @ weights.T
    np.testing.assert_allclose(simulate(load(out), {"x": IMAGE}).outputs[0], expected, atol=1e-5)
