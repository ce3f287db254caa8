"""Each kind of blocker is blamed, and its fix gives the right rows on real OpenVINO."""

import numpy as np
import pytest
from openvino import opset13 as ops
from openvino.utils.node_factory import NodeFactory

from support.fixing import fix_model, verdicts
from support.networks.examples import findings
from support.oracles.batches import assert_same_rows, reshape
from support.oracles.openvino import CORE, random, save_ir

SHAPE = (1, 4, 6, 6)


def ints(*numbers):
    return ops.constant(np.array(numbers, np.int64))


def guilty(node):
    node.set_friendly_name("guilty")
    return node


def dense(x, *shape):
    return ops.matmul(x, ops.constant(random(*shape)), False, False)


def pool(x):
    return ops.reduce_mean(x, ints(2, 3), True)


def squeeze(x):
    return NodeFactory("opset1").create("Squeeze", [x])


def tokens(x):
    return reshape(x, 0, 4, 36)


def time_major(x):
    return ops.transpose(tokens(x), ints(1, 0, 2))


def lstm(x):
    state, lengths = ops.constant(random(1, 1, 5)), ops.constant(np.array([4], np.int32))
    weights = [ops.constant(random(1, 20, *size)) for size in ((36,), (5,), ())]
    return guilty(
        ops.lstm_sequence(tokens(x), state, state, lengths, *weights, 5, "forward")
    ).output(0)


def yolo_head(x):
    cells = ops.transpose(guilty(reshape(x, 1, 2, 2, 6, 6)), ints(0, 1, 3, 4, 2))
    return reshape(ops.sigmoid(cells) * ops.constant(random(1, 2, 6, 6, 2)), 0, -1, 2)


def squeezed_classifier(x):
    scores = ops.softmax(ops.relu(dense(guilty(squeeze(pool(x))), 4, 5)), 0)
    return ops.unsqueeze(scores / ops.reduce_max(scores, ints(0), False), ints(0))


def first_sample(x):
    picked = guilty(ops.gather(x, np.int64(0), np.int64(0)))
    return reshape(ops.softmax(ops.transpose(picked, ints(2, 0, 1)), 1), 1, -1)


def merged_heads(x):
    masked = guilty(reshape(x, -1, 6, 6) + ops.constant(random(4, 6, 6)))
    return reshape(masked, -1, 144)


BLOCKED = {
    "pinned": ("pinned-reshape", lambda x: dense(ops.relu(guilty(reshape(x, 1, 144))), 144, 3)),
    "folded": ("pinned-reshape", lambda x: ops.relu(guilty(reshape(x, 1, -1, 4)))),
    "yolo head": ("pinned-reshape", yolo_head),
    "interleaved": ("pinned-reshape", lambda x: guilty(reshape(time_major(x), -1, 144))),
    "interleaved rows": ("pinned-reshape", lambda x: guilty(reshape(time_major(x), -1, 36))),
    "interleaved, pinned": ("pinned-reshape", lambda x: guilty(reshape(time_major(x), 1, 4, 36))),
    "time before batch": (
        "pinned-reshape",
        lambda x: ops.transpose(ops.softmax(guilty(reshape(x, 4, -1, 36)), 0), ints(1, 0, 2)),
    ),
    "softmax of a vector": (
        "pinned-reshape",
        lambda x: reshape(ops.softmax(guilty(reshape(x, -1)), 0), 1, 144),
    ),
    "squeeze": ("squeeze", squeezed_classifier),
    "squeeze of axis 0": (
        "squeeze",
        lambda x: ops.unsqueeze(ops.relu(guilty(ops.squeeze(x, ints(0)))), ints(0)),
    ),
    "squeeze that leaves a row": (
        "squeeze",
        lambda x: ops.relu(guilty(ops.squeeze(reshape(x, 0, 1, 144), ints(0)))),
    ),
    "mean over the tokens": (
        "pinned-reshape",
        lambda x: dense(ops.reduce_mean(guilty(reshape(x, -1, 36)), ints(0), True), 36, 6),
    ),
    "x[0]": ("fixed-size", first_sample),
    "interpolate": (
        "fixed-size",
        lambda x: guilty(ops.interpolate(x, ints(1, 4, 12, 12), "nearest", "sizes")),
    ),
    "broadcast": ("fixed-size", lambda x: guilty(ops.broadcast(pool(x), ints(*SHAPE)))),
    "slice": (
        "fixed-size",
        lambda x: guilty(ops.slice(x, ints(0, 0), ints(1, 2), ints(1, 1), ints(0, 1))),
    ),
    "strided slice": (
        "fixed-size",
        lambda x: guilty(ops.strided_slice(x, ints(0, 1), ints(1, 3), ints(1, 1), [0, 0], [0, 0])),
    ),
    "class token": (
        "fixed-constant",
        lambda x: guilty(ops.concat([ops.constant(random(1, 1, 36)), tokens(x)], 1)),
    ),
    "tiled token": (
        "fixed-constant",
        lambda x: ops.concat([guilty(ops.tile(random(1, 1, 36), ints(1, 2, 1))), tokens(x)], 1),
    ),
    "mask for each head": ("fixed-constant", merged_heads),
    "states": ("fixed-constant", lstm),
    "maximum": ("mixed-samples", lambda x: x / guilty(ops.reduce_max(x, ints(0, 1, 2, 3), True))),
    "scalar mean": (
        "mixed-samples",
        lambda x: x - guilty(ops.reduce_mean(x, ints(0, 1, 2, 3), False)),
    ),
    "normalisation": (
        "mixed-samples",
        lambda x: guilty(ops.mvn(x, ints(0, 1, 2, 3), True, 1e-5, "inside_sqrt")),
    ),
}

SAFE = {
    "copied": lambda x: dense(reshape(x, 0, -1), 144, 3),
    "rest": lambda x: reshape(dense(reshape(x, -1, 6), 6, 2), -1, 48),
    "computed": lambda x: ops.reshape(tokens(x), ops.shape_of(x), False),
    "folded and unfolded": lambda x: reshape(ops.relu(reshape(x, 1, -1)), -1, 144),
    "time first and back": lambda x: ops.transpose(
        reshape(dense(reshape(time_major(x), -1, 36), 36, 2), 4, -1, 2), ints(1, 0, 2)
    ),
    "broadcasting constant": lambda x: x + ops.constant(random(*SHAPE)),
    "spatial sizes": lambda x: ops.interpolate(x, ints(9, 9), "nearest", "sizes", axes=ints(2, 3)),
    "squeeze with axes": lambda x: ops.squeeze(pool(x), ints(2, 3)),
    "two towers": lambda x: ops.add(
        *ops.split(ops.concat([x, x * x], 0), np.int64(0), 2).outputs()
    ),
}


def blockers(path):
    return [(f.rule, f.layer) for f in findings(path, select=["batch"])]


@pytest.mark.parametrize("name", BLOCKED)
def test_a_blocker_is_blamed_and_removed(name, tmp_path):
    rule, build = BLOCKED[name]
    path, fixed = save_ir(build, random(*SHAPE), folder=tmp_path), tmp_path / "fixed.xml"
    assert blockers(path) == [(f"batch-{rule}", "guilty")]
    assert verdicts(fix_model(path, fixed, batch="dynamic")) == ["verified", "verified"]
    assert_same_rows(path, fixed)
    before, after = (CORE.read_model(each).output(0).partial_shape for each in (path, fixed))
    assert len(after) == len(before)
    assert findings(fixed) == []
    assert not fix_model(fixed, batch="dynamic").has_changed


@pytest.mark.parametrize("name", SAFE)
def test_a_model_that_takes_any_batch_is_not_accused(name, tmp_path):
    path, fixed = save_ir(SAFE[name], random(*SHAPE), folder=tmp_path), tmp_path / "fixed.xml"
    assert blockers(path) == []
    assert verdicts(fix_model(path, fixed, batch="dynamic", select=["batch"])) == ["verified"]
    assert_same_rows(path, fixed)


def test_a_softmax_along_the_batch_has_only_an_unsafe_fix(tmp_path):
    path = save_ir(lambda x: ops.softmax(reshape(x, 0, -1), 0), random(*SHAPE), folder=tmp_path)
    assert "--unsafe" in fix_model(path, batch="dynamic").refusal
    driver = fix_model(path, batch="dynamic", unsafe=True)
    assert (driver.refusal, verdicts(driver)) == (None, ["changed", "verified"])


def test_an_output_without_a_batch_axis_gains_one(tmp_path):
    path = save_ir(lambda x: ops.relu(squeeze(pool(x))), random(*SHAPE), folder=tmp_path)
    assert [f.fix for f in findings(path)] == ["unsafe"]
    fix_model(path, tmp_path / "fixed.xml", batch="dynamic", unsafe=True)
    assert_same_rows(path, tmp_path / "fixed.xml")


def test_where_no_fix_exists_the_layer_in_the_way_is_named(tmp_path):
    def build(x):
        return guilty(ops.cum_sum(squeeze(pool(x)), np.int64(0)))

    driver = fix_model(save_ir(build, random(*SHAPE), folder=tmp_path), batch=4, unsafe=True)
    (obstacle,) = driver.obstacles
    assert (obstacle.severity, obstacle.fix) == ("error", None)
    assert "CumSum 'guilty' works on one sample only" in obstacle.message


def test_an_open_length_beside_the_batch(tmp_path):
    def build(x):
        length = ops.gather(ops.shape_of(x), ints(2), np.int64(0))
        return guilty(ops.reshape(x, ops.concat([ints(1), length, ints(24)], 0), False))

    path = save_ir(build, random(*SHAPE), folder=tmp_path, shapes=[(1, 4, -1, 6)])
    assert blockers(path) == [("batch-pinned-reshape", "guilty")]
    fix_model(path, tmp_path / "fixed.xml", batch="dynamic")
    assert_same_rows(path, tmp_path / "fixed.xml", [random(3, 4, 5, 6)])
