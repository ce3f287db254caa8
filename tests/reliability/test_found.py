"""Inputs that the fuzzer found, and what happens when irlens itself is at fault."""

import re
from dataclasses import replace

import pytest
from lsprotocol import types

from irlens.analyzers import check
from irlens.analyzers.engine.rule import all_rules
from irlens.model import load
from irlens.model.edit.edits import Bypass
from irlens.model.formats.ir.document import IrDocument
from irlens.model.formats.ir.modern.dialect import ModernDialect
from irlens.model.problems import IrlensError
from irlens.runtime import simulate
from irlens.runtime.inputs.prepare import prepare_inputs
from irlens.runtime.options import RunOptions
from support.buffers import change_buffer, open_buffer
from support.command import irlens
from support.formats import caffe_nets
from support.formats.legacy_net import LegacyNet
from support.formats.onnx_models import parse, saved
from support.networks.examples import EXAMPLES, blamed, example

PINNED = EXAMPLES / "pinned-batch.xml"
WARNING = ("batch-pinned-reshape", "warning", "flatten")


def test_an_opset_version_beyond_32_bits(tmp_path):
    model = parse("g (float[3,3] x) => (float y) { y = Det(x) }")
    model.opset_import[0].version = 2**40
    assert "internal-error" not in {f.rule for f in check(load(saved(model, tmp_path)))}


def test_an_oversized_constant_without_an_output(tmp_path):
    path = example("healthy", tmp_path, ('size="432"', 'size="4320"'))
    path.write_text(re.sub(r'(?s)(size="4320".*?)<output>.*?</output>', r"\1", path.read_text()))
    rules = {finding.rule for finding in check(load(path))}
    assert "port-count" in rules
    assert "internal-error" not in rules


def test_an_attribute_beyond_f32_prints_no_python_warning(tmp_path):
    (path := tmp_path / "net.prototxt").write_text("""
        layer { name: "x" type: "Input" top: "x" input_param { shape { dim: 2 dim: 3 } } }
        layer { name: "y" type: "Power" bottom: "x" top: "y" power_param { scale: 1e39 } }
    """)
    assert irlens("check", path).stderr == ""


def test_a_reshape_without_inputs_that_disagrees_with_its_consumer(tmp_path):
    path = example("legacy-flatten", tmp_path, ('type="Input"', 'type="Reshape"'))
    path.write_text(path.read_text().replace("<dim>8</dim>", "<dim>7</dim>", 1))
    assert ("port-count", "error", "image") in (found := blamed(path))
    assert "internal-error" not in {rule for rule, _, _ in found}


def test_a_fix_that_needs_a_broken_edge_is_refused(tmp_path):
    path = example("legacy-flatten", tmp_path)
    head, _, tail = path.read_text().rpartition("/>")
    path.write_text(f"{head} ?/>{tail}")
    model = load(path)
    with pytest.raises(IrlensError, match="is broken"):
        model.document.patch(
            [Bypass(next(e for e in model.layers() if e.source.type == "Reshape"))], model.weights
        )


def test_a_slice_with_a_very_long_list_of_starts(tmp_path):
    net = LegacyNet()
    inputs = net.add("x", "Input", [], (4,)) + net.add("starts", "Input", [], (10**17,))
    net.add("slice", "StridedSlice", inputs, (4,))
    assert ("shape-mismatch", "error", "slice") in blamed(net.save(tmp_path))


def test_a_run_with_an_input_that_has_no_output(tmp_path):
    (path := tmp_path / "net.prototxt").write_text(caffe_nets.one("ReLU").replace('top: "x"', ""))
    with pytest.raises(IrlensError, match="its bottom 'x' is the top of no layer"):
        simulate(load(path), prepare_inputs(load(path), RunOptions()))


def fail(*_):
    raise RuntimeError("typo")


def test_a_bug_in_a_rule_spares_the_other_findings(monkeypatch):
    monkeypatch.setitem(all_rules(), "cycle", replace(all_rules()["cycle"], check=fail))
    assert blamed(PINNED) == [("internal-error", "error", None), WARNING]
    assert "the rule cycle (RuntimeError('typo'))" in check(load(PINNED))[0].message
    assert blamed(PINNED, ignore=["internal-error"]) == [WARNING]


def test_a_bug_in_a_lowering_spares_the_other_layers(monkeypatch):
    lower = ModernDialect.lower
    monkeypatch.setattr(
        ModernDialect, "lower", lambda s, b: (fail if b.layer.type == "SoftMax" else lower)(s, b)
    )
    (warning, (rule, _, layer)) = blamed(PINNED)
    assert (warning, rule) == (WARNING, "internal-error")
    assert f'name="{layer}" type="SoftMax"' in PINNED.read_text()


def test_a_bug_in_a_reader_leaves_the_buffer_in_step(monkeypatch):
    def insert(text):
        extent = types.Range(types.Position(1, 0), types.Position(1, 0))
        change_buffer(buffer, [types.TextDocumentContentChangePartial(extent, text)])

    text = PINNED.read_text()
    buffer = open_buffer(PINNED, text)
    with monkeypatch.context() as patch:
        patch.setattr(IrDocument, "__init__", fail)
        insert("-->")
    assert "a bug in irlens" in buffer.refusal
    insert("<!-- ")
    assert buffer.positions.text.content == text.replace("\n", "\n<!-- -->", 1)
    assert (buffer.refusal, [f.rule for f in buffer.findings]) == (None, [WARNING[0]])
