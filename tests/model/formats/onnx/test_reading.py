"""Bodies, functions, external data and broken files."""

import json

import numpy as np
import onnx
import pytest

from irlens.analyzers import check
from irlens.model import load
from irlens.model.files.saving import save_copy
from irlens.model.problems import IrlensError
from irlens.runtime import simulate
from support.formats.onnx_models import assert_runs_as_plainly, loaded, parse, random, saved
from support.shared import SHARED, needs_shared

DENSE = "g (float[1,4] x) => (float[1,3] y) { a = MatMul(x, w) y = Add(a, b) }"
WEIGHTS = {"w": random(4, 3), "b": random(3)}
THRICE = "n = Constant<value=int64{3}>()"
DOMAINS = ["local", "com.microsoft"]
FUNCTION = '<domain: "local", opset_import: ["": 17, "local": 1, "com.microsoft": 1]>'

NESTED = {
    "if": """g (float[2,4] x) => (float[2,4] y) { s = ReduceSum<keepdims=0>(x) c = Cast<to=9>(s)
        y = If(c) <then_branch = t () => (float[2,4] inner) { inner = Neg(x) },
                   else_branch = e () => (float[2,4] b) { b = Relu(x) }> }""",
    "growing loop": f"""g (float[1,4] x) => (float[?,4] y) {{ {THRICE}
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[?,4] a) => (bool d, float[?,4] inner)
        {{ d = Identity(c) inner = Concat<axis=0>(a, x) }}> }}""",
    "loop over a sequence": f"""g (float[3,4] x) => (float[?,4] y) {{ {THRICE} s = SequenceEmpty()
        r = Loop(n, "", s) <body = b (int64 i, bool c, seq(float) q) => (bool d, seq(float) more)
        {{ d = Identity(c) inner = Gather(x, i) more = SequenceInsert(q, inner) }}>
        y = ConcatFromSequence<axis=0, new_axis=1>(r) }}""",
    "scan": """g (float[4] first, float[4,3] x) => (float[4] last, float[3,4] y) {
        last, y = Scan(first, x) <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
        body = b (float[4] s, float[4] e) => (float[4] inner, float[4] o)
        { inner = Add(s, e) o = Neg(inner) }> }""",
    "functions": f"""g (float[1,4] x) => (float[1,4] y)
        {{ a = local.Outer<slope=0.5>(x) y = local.Outer<slope=0.1>(a) }}
        {FUNCTION} Outer <slope> (a) => (b)
        {{ t = LeakyRelu<alpha: float = @slope>(a) b = local.Inner(t) }}
        {FUNCTION} Inner (a) => (inner) {{ inner = com.microsoft.Gelu(a) }}""",
}


def faults(model):
    return [f for f in check(model) if f.category not in ("batch", "reshape")]


@pytest.mark.parametrize("name", NESTED)
def test_the_layers_of_bodies_run_and_have_statistics(name, tmp_path):
    model = loaded(tmp_path, NESTED[name], 17, DOMAINS)
    assert [f for f in faults(model) if f.severity == "error"] == []
    run = assert_runs_as_plainly(model)
    assert {layer.is_in_body for layer in run.layers if layer.name == "inner"} == {True}


def test_a_function_that_calls_itself(tmp_path):
    text = f"g (float[1] x) => (float[1] y) {{ y = local.F(x) }} {FUNCTION} F (a) => (b)"
    model = loaded(tmp_path, text + "{ b = local.F(a) }", 17, DOMAINS)
    assert any("calling itself" in finding.message for finding in faults(model))
    with pytest.raises(IrlensError, match="calling itself"):
        simulate(model)


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("a = MatMul(x, x) y = Relu(a)", "shape-mismatch"),
        ("i = Cast<to=7>(x) a = Add(x, i) y = Relu(a)", "type-mismatch"),
        ("a = Concat(x, x) y = Relu(a)", "invalid-attribute"),
        ("a = Add(x, absent) y = Relu(a)", "missing-edge"),
        ("a = Rellu(x) y = Relu(a)", "unconvertible-op"),
    ],
)
def test_a_fault_is_blamed_on_its_node(body, rule, tmp_path):
    model = loaded(tmp_path, f"g (float[1,4] x) => (float[?,?] y) {{ {body} }}")
    assert [(f.rule, f.layer, f.severity) for f in faults(model)] == [(rule, "a", "error")]


def test_operators_older_than_onnx_runtime_supports(tmp_path):
    text = "g (float[1,2,2] x) => (float[1,2,2] y) { y = Add<broadcast=1, axis=1>(x, w) }"
    model, x = loaded(tmp_path, text, 6, w=np.float32([1, 2])), random(1, 2, 2)
    np.testing.assert_array_equal(simulate(model, {"x": x}).outputs[0], x + np.float32([[1], [2]]))


def with_external_data(folder, text=DENSE, weights=WEIGHTS):
    options = {"location": "w.data", "size_threshold": 0, "convert_attribute": True}
    return saved(parse(text, **weights), folder, save_as_external_data=True, **options)


def relocated(path, **entries):
    model = onnx.load(path, load_external_data=False)
    for entry in (e for tensor in model.graph.initializer for e in tensor.external_data):
        entry.value = str(entries.get(entry.key, entry.value))
    path.write_bytes(model.SerializeToString())
    return load(path)


def test_external_data_is_read_and_copied_along(tmp_path):
    model = load(with_external_data(tmp_path))
    (tmp_path / "other").mkdir()
    save_copy(model, copy := tmp_path / "other" / "copy.onnx")
    assert faults(model) == []
    assert_runs_as_plainly(load(copy))


def test_external_data_past_4_gb(tmp_path):
    text, offset = "g (float[3] x) => (float[3] y) { y = Add(x, b) }", 2**32 + 4096
    path = with_external_data(tmp_path, text, {"b": WEIGHTS["b"]})
    with (tmp_path / "w.data").open("wb") as file:
        file.seek(offset)
        file.write(WEIGHTS["b"].tobytes())
    model = relocated(path, offset=offset)
    assert faults(model) == []
    np.testing.assert_array_equal(simulate(model, {"x": np.zeros(3)}).outputs[0], WEIGHTS["b"])


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "is missing"),
        (bytes(50), "expected 60 bytes, found 50"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 60\n", "git lfs pull"),
    ],
)
def test_a_data_file_that_fails_is_one_finding(contents, words, tmp_path):
    path = with_external_data(tmp_path)
    (data := tmp_path / "w.data").unlink()
    if contents:
        data.write_bytes(contents)
    (finding,) = faults(model := load(path))
    assert (finding.rule, words in finding.message) == ("external-data-missing", True)
    with pytest.raises(IrlensError, match="cannot run Initializer"):
        simulate(model)


def test_a_missing_file_behind_an_attribute_is_one_finding(tmp_path):
    model = parse("g (int64[1] x) => (float[?] y) { y = ConstantOfShape(x) }")
    value = onnx.helper.make_attribute("value", onnx.numpy_helper.from_array(random(1), "value"))
    model.graph.node[0].attribute.append(value)
    options = {"location": "w.data", "size_threshold": 0, "convert_attribute": True}
    path = saved(model, tmp_path, save_as_external_data=True, **options)
    assert_runs_as_plainly(load(path), {"x": np.int64([2])})
    (tmp_path / "w.data").unlink()
    assert [finding.rule for finding in faults(load(path))] == ["external-data-missing"]


@pytest.mark.parametrize("location", ["../w.data", "..\\w.data", "{outside}", "link"])
def test_data_outside_the_folder_is_never_read(location, tmp_path):
    (folder := tmp_path / "model").mkdir()
    path = with_external_data(folder)
    (folder / "link").symlink_to(outside := (folder / "w.data").rename(tmp_path / "w.data"))
    model = relocated(path, location=location.format(outside=outside))
    (finding,) = faults(model)
    assert "not inside the model's folder" in finding.message
    assert model.document.data_files() == []
    with pytest.raises(IrlensError):
        simulate(model)
    with pytest.raises(IrlensError, match="outside its folder"):
        simulate(model, backend="openvino")


def test_every_truncation_is_one_finding(tmp_path):
    contents, path = parse(DENSE, **WEIGHTS).SerializeToString(), tmp_path / "cut.onnx"
    for size in range(1, len(contents)):
        path.write_bytes(contents[:size])
        (finding,) = check(load(path))
        assert (finding.rule, "cut short" in finding.message) == ("broken-protobuf", True)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"<!DOCTYPE html><html>", "text that starts '<!DOCTYPE"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n\x10\n\x01x\x12\x0bPlaceholder", "another kind"),
        (b"PK\x03\x04\x00\x00", "another kind"),
    ],
)
def test_a_foreign_file_is_one_finding(contents, words, tmp_path):
    (path := tmp_path / "other.onnx").write_bytes(contents)
    (finding,) = check(load(path))
    assert (finding.rule, words in finding.message) == ("broken-protobuf", True)


def test_damaged_bytes_never_crash_a_check(tmp_path):
    generator, path = np.random.default_rng(0), tmp_path / "damaged.onnx"
    with_errors = 0
    for text in NESTED.values():
        for _ in range(60):
            contents = bytearray(parse(text, 17, DOMAINS).SerializeToString())
            contents[generator.integers(len(contents))] = generator.integers(256)
            path.write_bytes(contents)
            with_errors += any(finding.severity == "error" for finding in check(load(path)))
    assert with_errors > 150


@needs_shared
def test_the_custom_operator_is_blamed():
    folder = SHARED / "faults" / "onnx-custom-op"
    (culprit,) = json.loads((folder / "case.json").read_text())["culprits"]
    found = [(f.layer, f.category, f.severity) for f in faults(load(folder / "model.onnx"))]
    assert found == [(culprit, "version", "error")]
    assert faults(load(folder / "healthy.onnx")) == []
