import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from irlens.model import load
from irlens.model.diff import diff_models
from support.command import assert_refused, irlens, irlens_json
from support.formats.caffe_files import write_case, write_net
from support.formats.caffe_nets import layer, net
from support.networks.examples import EXAMPLES, example
from support.shared import SHARED, needs_shared, shared_model

RANDOM = np.random.default_rng(0)
FILTERS = RANDOM.standard_normal((4, 3, 3, 3), np.float32)
BIASES = RANDOM.standard_normal(4, np.float32)
DENSE = RANDOM.standard_normal((4, 4), np.float32)


def diff(a, b):
    return diff_models(load(a), load(b))


def changes(a, b):
    return [(c.kind, c.layer, c.subject, c.a, c.b) for c in diff(a, b).changes]


def write_ir(path, *, filters=FILTERS, compress=False, pads=(1, 1)):
    """Written by OpenVINO, which numbers the layers anew each time."""
    openvino = pytest.importorskip("openvino")
    ops = openvino.opset13
    x = ops.parameter([1, 3, 6, 6], np.float32, name="x")
    value = ops.convolution(x, filters, [1, 1], pads, (1, 1), [1, 1], name="conv/WithoutBiases")
    value = ops.relu(ops.add(value, BIASES.reshape(1, 4, 1, 1), name="conv"))
    value = ops.matmul(ops.reduce_mean(value, [2, 3]), DENSE, False, True, name="y")
    value.output(0).set_names({"y"})
    openvino.save_model(openvino.Model([value], [x]), path, compress_to_fp16=compress)
    return path


def write_onnx(path, nodes, shape=(1, 3, 6, 6), **constants):
    ends = [helper.make_tensor_value_info(n, 1, s) for n, s in (("x", shape), ("y", None))]
    stored = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "graph", ends[:1], ends[1:], stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def write_source(path):
    """The network of `write_ir`, with its padding and its dense weights spelled another way."""
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["c"], "conv", auto_pad="SAME_UPPER"),
        helper.make_node("Relu", ["c"], ["r"], "Relu_1"),
        helper.make_node("ReduceMean", ["r"], ["m"], "ReduceMean_2", axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["m", "d"], ["y"], "y"),
    ]
    return write_onnx(path, nodes, w=FILTERS, b=BIASES, d=DENSE.T.copy())


def test_ids_layout_and_metadata_are_noise(tmp_path):
    path = example("healthy", tmp_path)
    text = re.sub(
        r'(<layer id|-layer)="(\d+)"', lambda m: f'{m[1]}="{900 - int(m[2])}"', path.read_text()
    )
    notes = '<rt_info><Runtime_version value="other"/></rt_info></net>'
    path.write_bytes(text.replace("</net>", notes).replace("\n", "\r\n").encode())
    difference = diff(EXAMPLES / "healthy.xml", path)
    assert difference.is_same and difference.compared_tensors


def test_two_conversions_are_the_same(tmp_path):
    a, b = write_ir(tmp_path / "a.xml"), write_ir(tmp_path / "b.xml")
    assert a.read_text() != b.read_text()
    assert diff(a, b).is_same


def test_fp16_differs_by_its_rounding_alone(tmp_path):
    a, b = write_ir(tmp_path / "a.xml"), write_ir(tmp_path / "b.xml", compress=True)
    assert 'type="Convert"' in b.read_text()
    exact = np.concatenate([array.ravel() for array in (FILTERS, BIASES, DENSE)])
    gaps = abs(exact.astype(float) - exact.astype(np.float16))
    report = irlens_json("diff", a, b, status=1)
    assert (report["same"], report["changes"]) == (False, [])
    assert report["weights"]["retyped"] == [{"a": "f32", "b": "f16", "count": 3}]
    assert report["weights"]["largest"] == pytest.approx(gaps.max())
    assert report["weights"]["mean"] == pytest.approx(gaps.mean())
    assert "differ only in their weights" in irlens("diff", a, b).stdout


def test_nan_and_infinity_are_counted_apart(tmp_path):
    filters = FILTERS.copy()
    filters.flat[:3] = np.nan, np.inf, filters.flat[2] + 2
    a, b = write_ir(tmp_path / "a.xml"), write_ir(tmp_path / "b.xml", filters=filters)
    (tensor,) = irlens_json("diff", a, b, status=1)["weights"]["tensors"]
    assert (tensor["changed"], tensor["not_finite"]) == (3, 2)
    assert tensor["largest"] == pytest.approx(2)


def test_missing_weights_are_not_called_equal(tmp_path):
    a, b = write_ir(tmp_path / "a.xml"), write_ir(tmp_path / "b.xml")
    b.with_suffix(".bin").unlink()
    result = irlens("diff", a, b)
    assert result.returncode == 1
    assert "is missing in B" in result.stdout and "No layer differs" in result.stdout


def test_an_ir_equals_its_source_until_something_real_differs(tmp_path):
    source = write_source(tmp_path / "source.onnx")
    difference = diff(source, write_ir(tmp_path / "a.xml"))
    assert (difference.is_same, difference.compared_tensors) == (True, 3)
    found = changes(source, write_ir(tmp_path / "b.xml", pads=(0, 1)))
    assert ("attribute", "conv", "pads_begin", "1,1", "0,1") in found
    (change,) = diff(source, write_ir(tmp_path / "c.xml", filters=FILTERS[:, ::-1].copy())).weights
    assert change.layer == "conv"


def test_one_cause_is_told_once(tmp_path):
    b = write_case(
        tmp_path,
        "old-syntax",
        ("stride: 2", "stride: 1"),
        ("num_output: 3 }", "num_output: 3 bias_term: true }"),
        name="b",
    )
    a = write_case(tmp_path, "old-syntax", name="a")
    for path in (a, b):
        path.with_suffix(".caffemodel").unlink()
    assert changes(a, b) == [
        ("attribute", "pool", "stride", "2", "1"),
        ("shape", "pool", "output", "f32 [2,3,2,3]", "f32 [2,3,3,4]"),
        ("value", "dense", "blob 0", "f32 [3,18]", "f32 [3,36]"),
    ]


def chain(folder, name, *layers):
    tops = ["x", *(own for _, own in layers)]
    written = (layer(kind, "", bottom, own) for (kind, own), bottom in zip(layers, tops))
    return write_net(folder, net(*written), name)


def test_a_renamed_and_an_inserted_layer(tmp_path):
    a = chain(tmp_path, "a", ("ReLU", "first"), ("TanH", "y"))
    b = chain(tmp_path, "b", ("ReLU", "start"), ("Sigmoid", "gate"), ("TanH", "y"))
    assert changes(a, b) == [
        ("name", "first", "name", "first", "start"),
        ("added", "gate", "after 'start'", None, None),
    ]
    assert changes(b, a)[1][:2] == ("removed", "gate")


def test_shifted_numbers_in_names_do_not_mislead(tmp_path):
    rest = ["ReLU", "TanH", "ReLU", "TanH", "ReLU"]
    a, b = (
        chain(tmp_path, name, *((k, f"{k}_{n}") for n, k in enumerate(kinds)), ("Exp", "y"))
        for name, kinds in (("a", rest), ("b", ["ELU", "BNLL", *rest]))
    )
    assert [change[:2] for change in changes(a, b)] == [("added", "ELU_0"), ("added", "BNLL_1")]


def test_swapped_inputs_differ(tmp_path):
    def subtraction(name, *inputs):
        nodes = [
            helper.make_node("Relu", ["x"], ["r"], "relu"),
            helper.make_node("Sub", inputs, ["y"], "sub"),
        ]
        return write_onnx(tmp_path / f"{name}.onnx", nodes, (4,), c=BIASES)

    found = changes(subtraction("a", "r", "c"), subtraction("b", "c", "r"))
    assert found == [("edge", "sub", "constant at", "input 1", "input 0")]
    found = changes(subtraction("a", "r", "x"), subtraction("b", "x", "r"))
    assert found[0] == ("edge", "sub", "fed by", "'relu'", "'x'")


def test_statuses_and_control_characters(tmp_path):
    a, b = chain(tmp_path, "a", ("ReLU", "y")), chain(tmp_path, "b", ("ReLU", "y\\033[2J"))
    assert irlens("diff", a, a).returncode == 0
    result = irlens("diff", a, b)
    assert result.returncode == 1 and "y\\x1b[2J" in result.stdout
    b.write_text(a.read_text()[:-3])
    assert_refused(irlens("diff", a, b), "b.prototxt", "is broken")


@needs_shared
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("legacy/stories/caffe-lenet/model.prototxt", "legacy/stories/caffe-lenet/model.xml"),
        ("models/caffe/samplenet/SampLeNet.prototxt", "models/v2/samplenet/SampLeNet.xml"),
        ("faults/drift-bgr/source.onnx", "faults/drift-bgr/healthy.xml"),
        (
            "models/caffe/alexnet/deploy.prototxt",
            "models/caffe/alexnet-v1-layers-syntax/deploy.prototxt",
        ),
    ],
)
def test_public_twins_are_the_same(a, b):
    assert diff(SHARED / a, SHARED / b).is_same


@needs_shared
def test_a_public_fp16_twin_with_shuffled_names_differs_only_in_weights():
    difference = diff(*map(shared_model, ("v4/landmarks-regression", "v5/landmarks-regression")))
    assert (difference.changes, list(difference.retyped)) == ([], [("f32", "f16")])
    assert 0 < difference.mean < 1e-4
