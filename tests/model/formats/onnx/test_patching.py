"""Each edit, judged by ONNX's checker and by ONNX Runtime run plainly on the new file."""

import numpy as np
import onnx
import pytest

from irlens.analyzers import check
from irlens.model import load
from irlens.model.core.dims import UNKNOWN, symbol
from irlens.model.edit.edits import (
    Apply,
    Bypass,
    DeclareDims,
    Existing,
    Feed,
    RemoveAttribute,
    Replace,
    SetAttribute,
    SetAxes,
    SetBlob,
    SetInputShape,
    SetReshapeTarget,
    SetType,
    SetVersion,
)
from irlens.model.problems import IrlensError
from support.formats.onnx_models import loaded, parse, random, run_plainly, saved

X = random(2, 3, 4)
THREE = random(3, 2, 4)
N = symbol("N")
RELU = "g (float[2,3,4] x) => (float[2,3,4] y) { a = Relu(x) y = Neg(a) }"


def layer(model, name):
    return next(each for each in model.layers() if each.name == name)


def patched(model, *edits):
    return model.edited(edits)


def proto(model):
    return onnx.load_from_string(model.document.contents)


def run(model, x):
    """The first output of a model in which neither ONNX nor irlens finds a fault."""
    onnx.checker.check_model(proto(model), full_check=True)
    assert check(model, select=["structure", "shape", "type"]) == []
    return run_plainly(model.document.contents, {"x": x})[0]


def annotated(folder, text, *settings, **weights):
    """A model that declares the shape of every tensor, as exporters write it."""
    return load(saved(onnx.shape_inference.infer_shapes(parse(text, *settings, **weights)), folder))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)


def sizes(x, *rest):
    first = Apply("Gather", [Apply("ShapeOf", [x]), np.array([0]), np.array(0)])
    return Apply("Concat", [first, np.array(rest)], {"axis": 0})


def mvn(x, *axes, **attributes):
    return Apply("MVN", [x, np.array(axes)], {"eps": 0.01, **attributes})


def doubled(x):
    return Apply("Multiply", [x, np.array(2.0)])


TERMS = {
    "multiply": (doubled, X * 2),
    "maximum": (lambda x: Apply("Maximum", [x, np.array(0.5)]), np.maximum(X, 0.5)),
    "clamp": (lambda x: Apply("Clamp", [x], {"min": -0.5, "max": np.inf}), X.clip(-0.5)),
    "unary": (lambda x: Apply("Sqrt", [Apply("Abs", [x])]), np.sqrt(abs(X))),
    "reshape": (lambda x: Apply("Reshape", [x, sizes(x, 12)]), X.reshape(2, 12)),
    "broadcast": (lambda x: Apply("Broadcast", [np.array(7.0), sizes(x, 5)]), np.full((2, 5), 7)),
    "tile": (lambda x: Apply("Tile", [x, sizes(x, 1, 2)]), np.tile(X, (2, 1, 2))),
    "transpose": (lambda x: Apply("Transpose", [x, np.array([2, 0, 1])]), X.transpose(2, 0, 1)),
    "unsqueeze": (lambda x: Apply("Unsqueeze", [x, np.array([1])]), X[:, None]),
    "reduce": (lambda x: Apply("ReduceMax", [x, np.array([1])]), X.max(1)),
    "softmax": (lambda x: Apply("Softmax", [x], {"axis": -1}), softmax(X, -1)),
    "inner softmax": (lambda x: Apply("Softmax", [doubled(x)], {"axis": 0}), softmax(2 * X, 0)),
    "mvn": (lambda x: mvn(x, -1), standardized(X, -1)),
    "wide mvn": (lambda x: mvn(x, 1, 2), standardized(X, (1, 2))),
    "inner mvn": (lambda x: mvn(x, 1), standardized(X, 1)),
    "centring": (lambda x: mvn(x, 1, normalize_variance=False), X - X.mean(1, keepdims=True)),
}


@pytest.mark.parametrize("opset", [9, 13, 18])
@pytest.mark.parametrize("name", TERMS)
def test_new_layers(name, opset, tmp_path):
    build, expected = TERMS[name]
    model = annotated(tmp_path, RELU, opset)
    term = build(Existing(layer(model, "x")))
    fed = patched(model, Feed(layer(model, "y"), 0, term))
    np.testing.assert_allclose(run(fed, X), -expected, atol=1e-5)
    assert "Relu" not in [node.op_type for node in proto(fed).graph.node]
    if name != "broadcast":
        replaced = patched(model, Replace(layer(model, "a"), term))
        np.testing.assert_allclose(run(replaced, X), -expected, atol=1e-5)


def test_a_constant_takes_the_type_of_the_input_that_it_feeds(tmp_path):
    text = "g (float16[2] x) => (float16[2] y) { a = Add(x, w) y = Mul(a, w) }"
    model = loaded(tmp_path, text, w=np.float16([1, 2]))
    fixed = patched(model, Feed(layer(model, "a"), 1, np.array(0.5)))
    assert run(fixed, np.float16([1, 1])).tolist() == [1.5, 3]


PINNED = """g (float[1,2,4] x) => (float[1,4,2] y) {
    a = Relu(x) flat = Reshape(a, target) s = Shape(flat) ones = ConstantOfShape(s)
    b = Add(flat, ones) y = Reshape(b, last) }"""
TARGETS = {"target": np.int64([1, 8]), "last": np.int64([1, 4, 2])}


@pytest.mark.parametrize("batch", [3, N, UNKNOWN], ids=str)
@pytest.mark.parametrize("order", [[(0, 1, 2)], [(0,), (1,), (2,)], [(2, 1), (0,)]], ids=str)
def test_declared_shapes_follow_another_batch(batch, order, tmp_path):
    edits = [
        lambda m: SetInputShape(layer(m, "x"), (batch, 2, 4)),
        lambda m: SetReshapeTarget(layer(m, "flat"), (0, 8), (batch, 8)),
        lambda m: SetReshapeTarget(layer(m, "y"), (0, 4, 2), (batch, 4, 2)),
    ]
    model = annotated(tmp_path, PINNED, **TARGETS)
    for step in order:
        model = patched(model, *(edits[at](model) for at in step))
    np.testing.assert_array_equal(run(model, THREE), np.maximum(THREE, 0).reshape(3, 4, 2))
    assert layer(model, "y").lowered.outputs[0].shape == (batch, 4, 2)
    assert len(proto(model).graph.initializer) == 2


def test_shapes_after_an_operator_without_a_shape_rule_are_opened(tmp_path):
    text = """g (float[1,2,4] x) => (int64[3] y) <float[1,2,4] a>
        { a = com.microsoft.Gelu(x) y = Shape(a) }"""
    model = loaded(tmp_path, text, 17, ["com.microsoft"])
    fixed = patched(model, SetInputShape(layer(model, "x"), (N, 2, 4)))
    assert run(fixed, THREE).tolist() == [3, 2, 4]


BRANCHES = """g (float[1,2,4] x) => (float[1,2,4] y) {
    a = Relu(x) total = ReduceSum<keepdims=0>(a) c = Cast<to=9>(total)
    y = If(c) <then_branch = t () => (float[1,2,4] p) { inner = Abs(a) p = Neg(inner) },
               else_branch = e () => (float[1,2,4] q) { q = Identity(a) }> }"""


def test_bodies_follow_another_batch(tmp_path):
    model = annotated(tmp_path, BRANCHES)
    fixed = patched(model, SetInputShape(layer(model, "x"), (3, 2, 4)))
    np.testing.assert_array_equal(run(fixed, THREE), -np.maximum(THREE, 0))


def test_edits_inside_and_around_a_body(tmp_path):
    model, x = annotated(tmp_path, BRANCHES), X.reshape(3, 2, 4)[:1]
    outside = Feed(layer(model, "y"), 1, doubled(Existing(layer(model, "x"))))
    inside = Feed(layer(model, "p"), 0, doubled(Existing(layer(model, "inner"))))
    np.testing.assert_array_equal(run(patched(model, outside, inside), x), -4 * abs(x))


def test_all_else_stays_as_it_was(tmp_path):
    original = onnx.shape_inference.infer_shapes(parse(RELU, unused=random(2)))
    original.doc_string, original.graph.node[0].doc_string = "model", "node"
    original.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "made_up"
    original.metadata_props.add(key="author", value="someone")
    model = load(saved(original, tmp_path))
    assert patched(model).document.contents == model.document.contents
    original.graph.node[0].op_type = "Abs"
    assert proto(patched(model, SetType(layer(model, "a"), "Abs"))) == original


@pytest.mark.parametrize("opset", [11, 13])
def test_axes_as_an_attribute_or_an_input(opset, tmp_path):
    model = annotated(tmp_path, "g (float[1,1,4] x) => (float[4] y) { y = Squeeze(x) }", opset)
    assert run(patched(model, SetAxes(layer(model, "y"), (1,))), X[:1, :1]).shape == (1, 4)


def test_attributes(tmp_path):
    model = annotated(tmp_path, "g (float[2,3,4] x) => (float[1,24] y) { y = Flatten<axis=0>(x) }")
    y = layer(model, "y")
    assert run(patched(model, SetAttribute(y, "axis", "2")), X).shape == (6, 4)
    assert run(patched(model, RemoveAttribute(y, "axis")), X).shape == (2, 12)
    assert run(patched(model, SetReshapeTarget(y, (0, 6, -1), (2, 6, 2))), X).shape == (2, 6, 2)


def test_a_bypass_keeps_the_names_of_outputs(tmp_path):
    text = "g (float[2,3,4] x) => (float[2,3,4] y) { a = Mul(x, w) b = Abs(a) y = Neg(b) }"
    model = annotated(tmp_path, text, w=random(4))
    fixed = patched(model, Bypass(layer(model, "a")), Bypass(layer(model, "y")))
    np.testing.assert_array_equal(run(fixed, X), abs(X))
    graph = proto(fixed).graph
    assert [value.name for value in (*graph.initializer, *graph.value_info)] == ["b"]
    assert graph.output[0].name == "y"


def test_feeding_an_output(tmp_path):
    model = annotated(tmp_path, RELU)
    end = list(model.layers())[-1]
    fixed = patched(model, Feed(end, 0, doubled(Existing(layer(model, "y")))))
    np.testing.assert_array_equal(run(fixed, X), -2 * np.maximum(X, 0))


def test_contents_and_declared_dims(tmp_path):
    model = loaded(tmp_path, "g (float[2] x) => (float[5] y) { y = Mul(x, w) }", w=random(2))
    contents = SetBlob(layer(model, "w"), "", np.array([2, 3]))
    fixed = patched(model, contents, DeclareDims(layer(model, "y"), True, 0, (2,)))
    assert run(fixed, np.float32([1, 1])).tolist() == [2, 3]


def test_an_edit_that_onnx_cannot_state_is_refused(tmp_path):
    model = loaded(tmp_path, RELU, 7)
    a = layer(model, "a")
    with pytest.raises(IrlensError, match="one opset for all"):
        patched(model, SetVersion(a, "opset1"))
    with pytest.raises(IrlensError, match="Expand that opset 7 does not have"):
        patched(model, Replace(a, Apply("Broadcast", [np.float32([1]), np.array([4])])))
