"""Reading and checking, for which TensorFlow itself is never imported."""

import random
import subprocess
import sys

import numpy as np
import onnx
import pytest
from google.protobuf import text_format

from irlens.analyzers import check
from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.apply import fix_all
from irlens.model import load
from irlens.model.core.model import Model
from irlens.model.formats.loading import NotAModelError
from irlens.model.formats.tensorflow.protos import GraphDef
from irlens.model.text import TextEdit
from support.command import assert_refused
from support.formats.tf_text import (
    FLOAT,
    classifier,
    constant,
    convolution,
    load_text,
    node,
    placeholder,
    reshape,
    weights,
)
from support.shared import SHARED, needs_shared

TEXT = classifier()
BINARY = text_format.Parse(TEXT, GraphDef()).SerializeToString()
IMAGE = placeholder("x", [1, 2, 2, 3]) + weights("w", 1, 1, 3, 4) + convolution("conv", "x", "w")


def errors(model):
    return [finding for finding in check(model) if finding.severity == "error"]


def load_binary(folder, data, name="graph.pb"):
    (folder / name).write_bytes(data)
    return load(folder / name)


@pytest.mark.parametrize(
    ("old", "new", "rule", "marked", "words"),
    [
        ('op: "Relu"', 'op: "Reul"', "unknown-type", 'op: "Reul"', "'Relu'"),
        ('input: "conv"', 'input: "cnov"', "dangling-edge", 'input: "cnov"', "cnov"),
        ('"SAME"', '"same"', "invalid-attribute", 'key: "padding"', "SAME, VALID"),
        ("int_val: 16", "int_val: 15", "shape-mismatch", 'name: "flat"', "15"),
        ('input: "matrix"', "", "port-count", 'name: "dense"', "expected 2 inputs (a, b)"),
        ('input: "matrix"', 'input: "flat/shape"', "type-mismatch", 'input: "flat/shape"', "i32"),
        ('op: "Relu"', 'op: "Relu" devise: ""', "broken-protobuf", 'devise: ""', "`device`"),
        ('op: "Relu"', 'op: "Relu', "broken-protobuf", '"Relu', "closing quote"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_typo_is_marked_where_it_is(tmp_path, old, new, rule, marked, words, ending):
    text = TEXT.replace(old, new).replace("\n", ending)
    (finding,) = errors(load_text(tmp_path, text))
    assert (finding.rule, text[finding.span.start : finding.span.end]) == (rule, marked)
    assert words in finding.message


def test_typing_gives_what_reading_afresh_gives(tmp_path):
    model, chance = load_text(tmp_path, TEXT), random.Random(0)
    for _ in range(150):
        start = chance.randrange(len(TEXT))
        end = min(start + chance.choice([0, 1, 5, 60]), len(TEXT))
        typed = chance.choice(["", "", "{", "}", '"', "-", "0", "9999999999", "node {", ":1"])
        document = model.document.edited(TextEdit(start, end, typed))
        edited = Model(model.path, document, model.weights, model)
        assert check(edited) == check(load_text(tmp_path, document.text.content))


def test_a_text_fix_changes_one_number(tmp_path):
    text = "\ufeff" + TEXT.replace("\n", "\r\n")
    fixed = fix_all(load_text(tmp_path, text), Settings(select=["batch"]), unsafe=False)
    expected = text[1:].replace("int_val: 1 ", "int_val: -1 ")
    assert fixed.after.document.text.content == expected


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (BINARY[:-40], "cut short"),
        (onnx.helper.make_model(onnx.GraphProto(name="g")).SerializeToString(), "another kind"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (TEXT.encode(), ".pbtxt"),
    ],
    ids=["truncated", "foreign", "pointer", "text"],
)
def test_a_bad_binary_gets_one_finding(tmp_path, data, words):
    (finding,) = check(load_binary(tmp_path, data))
    assert (finding.rule, finding.line) == ("broken-protobuf", None)
    assert words in finding.message


def test_a_label_map_is_no_model(tmp_path):
    with pytest.raises(NotAModelError):
        load_binary(tmp_path, b'item { id: 1 name: "cat" }', "labels.pbtxt")


def run_check(path, setup):
    code = f"import sys; {setup}; from irlens.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", code, "check", str(path)], capture_output=True, encoding="utf-8"
    )


def test_checking_needs_the_extra_but_not_tensorflow_itself(tmp_path):
    path = load_binary(tmp_path, BINARY).path
    assert "batch-pinned-reshape" in run_check(path, "sys.modules['tensorflow'] = None").stdout
    refusal = run_check(path, "sys.modules['tensorboard'] = None")
    assert_refused(refusal, "pip install 'irlens[tensorflow]'")


@pytest.mark.parametrize(
    ("op", "severity"), [("Cholesky", "warning"), ("HouseBlend", "error"), ("PyFunc", "error")]
)
def test_an_op_without_a_conversion_rule(tmp_path, op, severity):
    model = load_text(tmp_path, placeholder("x", [2, 2]) + node("y", op, "x", T=FLOAT))
    found = [(finding.rule, finding.layer, finding.severity) for finding in check(model)]
    assert found == [("unconvertible-op", "y", severity)]


def insertions(model, **settings):
    return [(f.layer, f.severity) for f in check(model, select=["reshape-insertion"], **settings)]


def dense(data, size):
    return weights("m", size, 5) + node("dense", "MatMul", data, "m", T=FLOAT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TEXT, [("flat", "info")]),
        (IMAGE + reshape("rows", "conv", [-1, 4]) + dense("rows", 4), [("rows", "info")]),
        (
            IMAGE + weights("m", 4, 5) + node("dense", "BatchMatMulV2", "conv", "m", T=FLOAT),
            [("dense", "info")],
        ),
        (
            placeholder("x", [2, 2, 3])
            + constant("axis", 0)
            + node("batched", "ExpandDims", "x", "axis", T=FLOAT)
            + weights("w", 1, 1, 3, 4)
            + convolution("conv", "batched", "w"),
            [("batched", "info")],
        ),
        (
            IMAGE.replace("size: 2", "size: 1")
            + reshape("flat", "conv", [-1, 4])
            + dense("flat", 4),
            [("flat", "hint")],
        ),
        (IMAGE + reshape("flat", "conv", [-1, 16]), []),
        (placeholder("x", [1, 6, 4]) + reshape("rows", "x", [-1, 4]) + dense("rows", 4), []),
    ],
    ids=["flatten", "tensordot", "dense", "expand", "pooled", "no dense layer", "sequence"],
)
def test_reshape_insertion(tmp_path, text, expected):
    assert insertions(load_text(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("order", "device", "expected"),
    [
        ("0, 2, 3, 1", "cpu", [("flat", "info")]),
        ("0, 1, 2, 3", "cpu", []),
        ("0, 1, 2, 3", "cpu-legacy", [("flat", "hint")]),
    ],
)
def test_reshape_insertion_in_onnx(tmp_path, order, device, expected):
    proto = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[1,2,2,2] x) => (float[1,1] y) {{
            turned = Transpose <perm = [{order}]> (x)
            [flat] row = Flatten (turned)
            y = MatMul (row, m)
        }}""")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((8, 1), "f"), "m"))
    model = load_binary(tmp_path, proto.SerializeToString(), "m.onnx")
    assert insertions(model, device=device) == expected


@needs_shared
def test_no_public_graph_has_an_error():
    paths = [p for p in SHARED.rglob("*") if p.suffix in (".pb", ".pbtxt", ".meta")]
    paths = [path for path in paths if path.parent.name != "batch-reduce-all"]
    assert len(paths) > 30
    assert [finding.message for path in paths for finding in errors(load(path))] == []


@needs_shared
def test_a_training_graph_is_cut_down_to_its_network():
    model = load(SHARED / "models/tensorflow/lenet-training/lenet.pbtxt")
    assert [str(layer.lowered.outputs[0]) for layer in model.inputs] == ["f32 [32,28,28,1]"]
    outputs = [model.graph.lowered[at].outputs[port] for at, port in model.graph.outputs]
    assert list(map(str, outputs)) == ["f32 [32,10]"]
