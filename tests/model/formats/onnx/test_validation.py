"""Nodes that are written for another opset than their model's."""

import numpy as np
import onnx
import pytest
from onnxruntime import InferenceSession

from irlens.analyzers import check
from irlens.model import load

X = np.arange(24, dtype=np.float32).reshape(2, 1, 3, 4) - 9
# A node, an opset in which it is valid, and one in which its attributes are inputs.
MOVED = [
    ("y = ReduceMean<axes=[2]>(x)", 17, 18),
    ("y = ReduceSum<axes=[-1], keepdims=0>(x)", 11, 13),
    ("y = Squeeze<axes=[1]>(x)", 11, 13),
    ("y = Unsqueeze<axes=[1, 5]>(x)", 11, 21),
    ("y, z = Split<axis=3, split=[1, 3]>(x)", 11, 13),
    ("y = Clip<max=2.5>(x)", 10, 13),
    ("y = Pad<pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5>(x)", 10, 13),
    ("y = Slice<starts=[1], ends=[3], axes=[3]>(x)", 9, 13),
    ("y, z = TopK<k=2>(x)", 9, 11),
]


def saved(folder, node, opset):
    head = f'<ir_version: 8, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{head} g (float[2,1,3,4] x) => (float[] y) {{ {node} }}")
    onnx.save(model, path := folder / f"opset{opset}.onnx")
    return path


def output(model):
    return InferenceSession(model).run(["y"], {"x": X})[0]


def only_finding(path):
    with pytest.raises(Exception, match="INVALID_GRAPH"):
        output(path)
    (finding,) = check(load(path))
    assert (finding.severity, finding.layer) == ("error", "y")
    return finding


@pytest.mark.parametrize(("node", "old", "new"), MOVED)
def test_an_attribute_that_became_an_input_is_moved_there(tmp_path, node, old, new):
    healthy, path = saved(tmp_path, node, old), saved(tmp_path, node, new)
    assert not [each for each in check(load(healthy)) if each.severity == "error"]
    finding = only_finding(path)
    assert (finding.rule, finding.fix) == ("invalid-attribute", "unsafe")
    fixed = load(path).edited(finding.offered_fix.edits())
    np.testing.assert_array_equal(output(fixed.document.to_bytes()), output(healthy))


@pytest.mark.parametrize(
    ("node", "opset", "words"),
    [
        ("y = Softmax<axes=1>(x)", 13, "Did you mean 'axis'?"),
        ("y = MaxPool<kernel_shape=[2, 2], ceil_mode=1>(x)", 9, "opset 10 or later"),
        ("y = Add<broadcast=1>(x, x)", 13, "export the model with opset 6"),
        ("a = Constant<value=int64[1] {2}>() y = ReduceMean(x, a)", 17, "only since opset 18"),
        ("a = Constant<value=int64[1] {2}>() y = ReduceMean<axes=[3]>(x, a)", 18, "as an input"),
    ],
)
def test_other_invalid_nodes_are_errors_without_a_fix(tmp_path, node, opset, words):
    finding = only_finding(saved(tmp_path, node, opset))
    assert words in finding.message
    assert finding.fix is None


@pytest.mark.parametrize(
    "node",
    [
        "y = Relu<__origin=1>(x)",
        "s = Constant<value=float[4] {1, 1, 1, 1}>() y = LayerNormalization<extra=1>(x, s)",
    ],
)
def test_attributes_that_onnx_runtime_lets_through_are_no_fault(tmp_path, node):
    path = saved(tmp_path, node, 17)
    assert output(path).shape == X.shape
    assert check(load(path)) == []
