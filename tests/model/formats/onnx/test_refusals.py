"""Files that an engine refuses are blamed on the guilty node, and their fixes make them run."""

import json

import numpy as np
import onnx
import pytest

from irlens.analyzers import check
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import fix_all
from irlens.model import load
from irlens.model.formats.onnx.engines.onnxruntime import installed
from support.formats.onnx_models import parse, random, run_plainly, saved
from support.shared import SHARED, needs_shared

X = {"x": random(2, 4)}
LIMITS = installed()


def graph(nodes, declared="", opset=17, **weights):
    declared = f"<{declared}>" if declared else ""
    return parse(f"g (float[2,4] x) => (float[] y) {declared} {{ {nodes} }}", opset, **weights)


def errors(model):
    return [each for each in check(model) if each.severity == "error"]


def refused(model, folder, **options):
    """The path of the model, and its one error."""
    path = saved(model, folder, **options)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run_plainly(path, X)
    (finding,) = errors(load(path))
    assert "ONNX Runtime" in finding.message
    return path, finding


def run_fixed(path, rule, inputs=X):
    fixed = fix_all(load(path), Settings(select=[rule]), unsafe=True).after
    assert errors(fixed) == []
    if not fixed.document.data_files():
        return run_plainly(fixed.document.to_bytes(), inputs)
    (copy := path.with_name("fixed.onnx")).write_bytes(fixed.document.to_bytes())
    return run_plainly(copy, inputs)


def assert_fixed_like(path, finding, healthy):
    expected = run_plainly(healthy.SerializeToString(), X)
    np.testing.assert_array_equal(run_fixed(path, finding.rule), expected)


HALF = "a = Cast<to={}>(x) b = Mul(a, w) y = Cast<to=1>(b)"
W16, TARGET = random(4).astype(np.float16), np.array([4, 2])
# A refused model, its healthy twin, and the finding's rule, layer and fix.
TWINS = [
    (
        graph("[n] a = Abs(x) [n] b = Neg(a) [n] y = Exp(b)"),
        graph("a = Abs(x) b = Neg(a) y = Exp(b)"),
        ("duplicate-node-name", "n", "safe"),
    ),
    (
        graph("a = Abs(x) b = Neg(a) c = Exp(b) y = Abs(c)", "float16[2,4] a, float16[2,4] c"),
        graph("a = Abs(x) b = Neg(a) c = Exp(b) y = Abs(c)"),
        ("declared-type", "a", "safe"),
    ),
    (
        graph("y = Reshape(x, s)", s=TARGET.astype(np.int32)),
        graph("y = Reshape(x, s)", s=TARGET),
        ("invalid-type", "y", "safe"),
    ),
    (
        graph("a = Abs(x) y = Gelu(a)"),
        graph("a = Abs(x) y = Gelu(a)", opset=20),
        ("op-not-in-opset", "y", "safe"),
    ),
]


@pytest.mark.parametrize(("model", "healthy", "expected"), TWINS, ids=[t[2][0] for t in TWINS])
def test_the_fix_gives_the_outputs_of_the_healthy_twin(model, healthy, expected, tmp_path):
    assert errors(load(saved(healthy, tmp_path))) == []
    path, finding = refused(model, tmp_path)
    assert (finding.rule, finding.layer, finding.fix) == expected
    assert_fixed_like(path, finding, healthy)


def test_a_cast_gets_the_declared_type_if_later_nodes_need_it(tmp_path):
    path = saved(graph(HALF.format(1), "float16[2,4] a, float16[2,4] b", w=W16), tmp_path)
    findings = errors(load(path))
    assert {each.layer for each in findings} == {"a"}
    (finding,) = (each for each in findings if each.fix == "unsafe")
    assert_fixed_like(path, finding, graph(HALF.format(10), w=W16))


def test_declaring_another_type_for_an_output_is_unsafe(tmp_path):
    path, finding = refused(graph("y = Cast<to=11>(x)"), tmp_path)
    assert (finding.rule, finding.fix) == ("declared-type", "unsafe")
    assert run_fixed(path, finding.rule)[0].dtype == np.float64


@pytest.mark.parametrize(
    "model",
    [
        graph("y = Add(x, w)", "float16[4] w", w=random(4)),
        graph("w = Constant<value=float {1}>() y = Add(x, w)", "float16 w"),
        graph("[n] w = Constant<value=float {1}>() [n] y = Add(x, w)"),
        graph("y = LayerNormalization(x, w)", opset=13, w=random(4)),
    ],
)
def test_what_onnx_runtime_lets_through_is_no_error(model, tmp_path):
    assert run_plainly(path := saved(model, tmp_path), X)[0].shape == (2, 4)
    assert errors(load(path)) == []


@pytest.mark.parametrize(
    ("model", "layer", "words"),
    [
        (graph("i = Cast<to=7>(x) a = Sqrt(i) b = Exp(a) y = Cast<to=1>(b)"), "a", "found i64"),
        (graph("y = Upsample(x, s)", s=np.ones(2, np.float32)), "y", "withdrawn"),
        (graph('y = Pad<mode="Edge">(x, p)', p=np.zeros(4, np.int64)), "y", "mean 'edge'"),
        (graph("y = Mod(x, x)"), "y", "fmod=1"),
        # In opset 13, a Softmax without an axis takes another.
        (graph("a = Softmax(x) y = HardSwish(a)", opset=11), "y", "needs opset 14"),
    ],
)
def test_faults_without_an_exact_fix(model, layer, words, tmp_path):
    _, finding = refused(model, tmp_path)
    assert (finding.layer, finding.fix) == (layer, None)
    assert words in finding.message


def test_a_missing_kernel_is_a_warning(tmp_path):
    path = saved(graph("i = Cast<to=7>(x) a = Relu(i) y = Cast<to=1>(a)", opset=18), tmp_path)
    run_plainly(path, X)  # ONNX defines Relu by other nodes too.
    assert check(load(path), select=["missing-kernel"]) == []
    path = saved(graph("i = Cast<to=11>(x) a = Cosh(i) y = Cast<to=1>(a)"), tmp_path)
    with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
        run_plainly(path, X)
    assert [(each.layer, each.severity) for each in check(load(path))] == [("a", "warning")]


@pytest.mark.skipif(LIMITS is None, reason="this release of ONNX Runtime has not been measured")
class TestVersions:
    def test_the_ir_version_is_lowered(self, tmp_path):
        model, healthy = graph("y = Abs(x)"), graph("y = Abs(x)")
        model.ir_version, healthy.ir_version = LIMITS.ir_version + 1, LIMITS.ir_version
        assert errors(load(saved(healthy, tmp_path))) == []
        path, finding = refused(model, tmp_path)
        assert (finding.rule, finding.layer, finding.fix) == ("onnx-too-new", None, "safe")
        assert_fixed_like(path, finding, healthy)

    def test_but_not_with_a_field_that_is_unknown(self, tmp_path):
        model = graph("y = Abs(x)")
        model.ir_version = LIMITS.ir_version + 1
        model.graph.node[0].MergeFromString(b"\xf8\x07\x01")
        assert refused(model, tmp_path)[1].fix is None

    def test_the_opset_is_lowered_if_onnx_knows_it(self, tmp_path):
        opset = LIMITS.opsets[""] + 1
        path, finding = refused(graph("y = Abs(x)", opset=opset), tmp_path)
        assert finding.rule == "onnx-too-new"
        if opset <= onnx.defs.onnx_opset_version():
            assert_fixed_like(path, finding, graph("y = Abs(x)", opset=opset - 1))
        assert refused(graph("y = Abs(x)", opset=99), tmp_path)[1].fix is None


EXTERNAL = {"save_as_external_data": True, "size_threshold": 0, "location": "weights.data"}


@pytest.mark.parametrize("length", ["8", "20"])
def test_an_external_length_is_corrected(length, tmp_path):
    def model():
        return graph("a = Add(x, v) y = Mul(a, w)", v=random(4), w=random(4, seed=1))

    outside = onnx.load(saved(model(), tmp_path, **EXTERNAL), load_external_data=False)
    next(e for e in outside.graph.initializer[0].external_data if e.key == "length").value = length
    path, finding = refused(outside, tmp_path)
    assert (finding.rule, finding.layer) == ("external-data-length", "v")
    assert_fixed_like(path, finding, model())


def test_a_shape_in_a_data_file_is_moved_into_the_model(tmp_path):
    def model():
        return graph("a = Add(x, w) y = Reshape(a, s)", w=random(4), s=TARGET)

    path, finding = refused(model(), tmp_path, **EXTERNAL)
    assert (finding.rule, finding.layer) == ("external-shape-input", "s")
    assert_fixed_like(path, finding, model())


@needs_shared
@pytest.mark.parametrize(
    ("name", "rule", "layer"),
    [
        ("onnxruntime/axes-attr-in-18", "invalid-attribute", "y"),
        ("onnxruntime/conv-autopad-and-pads", "invalid-attribute", "y"),
        ("onnxruntime/dup-node-name", "duplicate-node-name", "n"),
        ("onnxruntime/ext-shortlen", "external-data-length", "c"),
        ("onnxruntime/ext-wronglen", "external-data-length", "c"),
        ("onnxruntime/ir-30", "onnx-too-new", None),
        ("onnxruntime/ir-default", "onnx-too-new", None),
        ("onnxruntime/nbits-K", "shape-mismatch", "m"),
        ("onnxruntime/nbits-then-bad-add", "shape-mismatch", "y"),
        ("onnxruntime/op-too-new", "op-not-in-opset", "y"),
        ("onnxruntime/reshape-i32", "invalid-type", "y"),
        ("onnxruntime/sqrt-int", "invalid-type", "y"),
        ("onnxruntime/unknown-attr", "invalid-attribute", "y"),
        ("onnxruntime/valueinfo-type", "declared-type", "a"),
        ("openvino/pad-wrap", "unconvertible-op", "y"),
        ("openvino/resize-tf-crop", "unconvertible-op", "y"),
        ("openvino/seq-input", "unconvertible-op", "y"),
        ("openvino/sparse-init", "unconvertible-op", "c"),
    ],
)
def test_the_collected_refusals(name, rule, layer):
    findings = check(load(SHARED / "refused" / f"{name}.onnx"), ignore=["batch"])
    assert [(each.rule, each.layer) for each in findings] == [(rule, layer)]


@needs_shared
@pytest.mark.parametrize("name", ["onnx-cast-type", "onnx-ir-version", "onnx-opset-attribute"])
def test_the_reported_cases(name):
    folder = SHARED / "reported" / name
    culprits = json.loads((folder / "case.json").read_text())["culprits"]
    healthy = load(folder / "healthy.onnx")
    assert check(healthy) == []
    (finding,) = check(load(folder / "model.onnx"))
    assert [finding.layer] == (culprits or [None])
    info = (first := healthy.inputs[0]).lowered.outputs[0]
    inputs = {first.name: random(*info.shape).astype(info.dtype.replace("f", "float"))}
    actual = run_fixed(folder / "model.onnx", finding.rule, inputs)
    np.testing.assert_allclose(actual, run_plainly(healthy.path, inputs), atol=1e-3)
