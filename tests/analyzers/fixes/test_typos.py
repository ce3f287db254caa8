"""Fixes that would erase the evidence of a typo."""

import numpy as np
import openvino.opset13 as ops
import pytest

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import fix_all
from irlens.model import load
from support.networks.examples import blamed
from support.oracles.openvino import random, save_ir


def retyped(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new, 1))


@pytest.fixture
def wrong_stride(tmp_path):
    def build(x):
        return ops.relu(ops.convolution(x, random(2, 3, 1, 1), [1, 1], [0, 0], [0, 0], [1, 1]))

    path = save_ir(build, random(1, 3, 8, 8), folder=tmp_path)
    retyped(path, b'strides="1, 1"', b'strides="2, 1"')
    return path


@pytest.mark.parametrize(
    ("select", "unsafe", "applied"),
    [
        ([], False, []),
        ([], True, []),
        (["shape"], True, []),
        (["stale-dims"], False, []),
        (["stale-dims"], True, ["stale-dims"]),
    ],
)
def test_stale_dims_are_refreshed_only_by_themselves(wrong_stride, select, unsafe, applied):
    fixed = fix_all(load(wrong_stride), Settings(select), unsafe=unsafe)
    assert [finding.rule for finding in fixed.applied] == applied


def test_a_layer_that_a_typo_made_needless_is_not_removed(tmp_path):
    def build(x):
        return ops.relu(ops.transpose(x, np.int64([0, 2, 1])))

    path = save_ir(build, random(1, 3, 8), folder=tmp_path)
    retyped(path.with_suffix(".bin"), np.int64([2, 1]).tobytes(), np.int64([1, 2]).tobytes())
    assert {rule for rule, *_ in blamed(path)} == {"stale-dims", "cancelling-transposes"}
    assert fix_all(load(path), Settings(), unsafe=True).applied == []
