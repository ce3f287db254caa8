"""The same blockers as ONNX and TensorFlow spell them."""

import numpy as np
import pytest
from onnx import numpy_helper, parser, save

from support.fixing import fix_model, verdicts
from support.networks.examples import findings
from support.oracles.batches import assert_same_rows
from support.oracles.openvino import random

CONSTANTS = {
    "full": np.array([1, 4, 6, 6]),
    "doubled": np.array([1, 4, 12, 12]),
    "zeros": np.array([0, 0]),
    "ends": np.array([1, 2]),
    "first": np.array(0),
    "front": np.array([0]),
    "steps": np.array([4, 1, 36]),
    "row": np.array([1, -1]),
    "rows": np.array([-1, 6]),
    "plane": random(1, 1, 6, 6),
    "state": random(1, 1, 5),
    "w": random(1, 20, 36),
    "r": random(1, 20, 5),
}
ONNX = {
    "resize": (18, 'y = Resize<mode="nearest">(x, , , doubled)'),
    "slice": (18, "y = Slice(x, zeros, ends)"),
    "expanded": (18, "e = Expand(plane, full) y = Concat<axis=1>(x, e)"),
    "concat": (18, "y = Concat<axis=1>(plane, x)"),
    "flatten": (18, "y = Flatten<axis=0>(x)"),
    "old softmax": (11, "y = Softmax<axis=0>(x)"),
    "mean of all": (13, "m = ReduceMean(x) y = Sub(x, m)"),
    "scalar maximum": (18, "m = ReduceMax<keepdims=0>(x) y = Div(x, m)"),
    "x[0]": (18, "g = Gather(x, first) t = Transpose<perm=[2,0,1]>(g) y = Unsqueeze(t, front)"),
    "mean of rows": (18, "t = Reshape(x, rows) y = ReduceMean(t, front)"),
    "lstm": (
        18,
        "s = Reshape(x, steps) h = LSTM<hidden_size=5>(s, w, r, , , state, state)"
        " y = Reshape(h, row)",
    ),
}


def assert_blamed_and_fixed(path):
    assert {finding.category for finding in findings(path, ignore=["reshape"])} == {"batch"}
    fixed = path.with_stem("fixed")
    assert verdicts(fix_model(path, fixed, batch="dynamic")) == ["verified", "verified"]
    assert_same_rows(path, fixed)


@pytest.mark.parametrize("name", ONNX)
def test_onnx(name, tmp_path):
    opset, nodes = ONNX[name]
    head = f'<ir_version: 8, opset_import: ["": {opset}]> g (float[1,4,6,6] x) => (float[] y)'
    model = parser.parse_model(f"{head} {{ {nodes} }}")
    used = {given for node in model.graph.node for given in node.input} & CONSTANTS.keys()
    model.graph.initializer.extend(numpy_helper.from_array(CONSTANTS[n], n) for n in sorted(used))
    save(model, path := tmp_path / "model.onnx")
    assert_blamed_and_fixed(path)


TENSORFLOW = {
    "slice": lambda tf, x: tf.slice(x, [0, 1, 0, 0], [1, 2, 6, 6]),
    "strided slice": lambda tf, x: x[:1, 1:3],
    "x[0]": lambda tf, x: tf.expand_dims(tf.nn.relu(x[0]), 0),
    "tile": lambda tf, x: tf.concat([x, tf.tile(random(1, 1, 1, 6), [1, 4, 6, 1])], 3),
    "broadcast": lambda tf, x: tf.broadcast_to(tf.reduce_max(x, 1, keepdims=True), [1, 4, 6, 6]),
    "squeeze": lambda tf, x: tf.reshape(
        tf.nn.softmax(tf.squeeze(tf.reduce_mean(x, [1, 2]))), [1, 6]
    ),
    "mean of rows": lambda tf, x: tf.reduce_mean(tf.reshape(x, [-1, 6]), 0, keepdims=True),
    "transposed convolution": lambda tf, x: tf.nn.conv2d_transpose(
        x, random(2, 2, 3, 6), [1, 8, 12, 3], 2
    ),
}


@pytest.mark.parametrize("name", TENSORFLOW)
def test_tensorflow(name, tmp_path):
    tf = pytest.importorskip("tensorflow")
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [1, 4, 6, 6], "x")
        tf.identity(TENSORFLOW[name](tf, x), "y")
    (path := tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert_blamed_and_fixed(path)
