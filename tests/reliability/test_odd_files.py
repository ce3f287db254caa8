"""Files that are written oddly, or that only look like models."""

import codecs
import re
import sys

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from lxml import etree
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from irlens.model import load
from irlens.model.formats.loading import NotAModelError
from irlens.model.problems import IrlensError
from support.command import irlens, irlens_json
from support.formats import tf_text
from support.networks.examples import EXAMPLES, copy_model, findings
from support.oracles.openvino import CORE

PINNED = EXAMPLES / "pinned-batch.xml"
CLEAN = PINNED.read_bytes()
DECLARATION, BODY = CLEAN.split(b"\n", 1)
NAME = b'name="conv1/relu"'


def swapped(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new, 1)


def named(name):
    return swapped(NAME, b'name="' + name + b'"')


TOLERATED = {
    "repeated attribute": swapped(b'type="ReLU"', b'type="ReLU" type="Nonsense"'),
    "repeated in an edge": swapped(b'to-port="0"', b'to-port="0" to-port="9"'),
    "raw ampersand": named(b"a&b"),
    "raw less-than": named(b"a<b"),
    "tag in a value": named(b"<lambda>/<port/>"),
    "layer in a value": named(b"<layer 1>/a"),
    "end of a layer in a value": named(b"a</layer><edges>"),
    "comment in a value": named(b"<b><!--"),
    "comment in single quotes": named(b"<!--").replace(b'"', b"'"),
    "layer in the net's name": swapped(b'<net name="', b'<net name="<layer 1>'),
    "unknown entity": named(b"a&foo;"),
    "control character": named(b"a\x01"),
    "control reference": named(b"a&#1;"),
    "invalid UTF-8": named(b"a\xff"),
    "dashes in a comment": swapped(b"<layers>", b"<layers><!-- a -- b -->"),
    "dashes inside a layer": swapped(b"<output>", b"<!-- a -- b --><output>"),
    "CDATA end in text": swapped(b"<layers>", b"<layers>]]>"),
    "space first": b"\n " + CLEAN,
    "text first": b"model:\n" + CLEAN,
    "two declarations": DECLARATION + CLEAN,
    "text last": CLEAN + b"done",
    "NUL last": CLEAN + b"\0" * 9,
    "second root": CLEAN + b"<other/>",
    "second net": CLEAN + BODY,
    "unknown encoding": b'<?xml version="1.0" encoding="nonsense"?>\n' + BODY,
    "undeclared prefix": swapped(b"<layers>", b"<x:y/><layers>"),
    "deep nesting": swapped(b"</net>", b"<a>" * 400 + b"</a>" * 400 + b"</net>"),
}
VALID = {
    "BOM": codecs.BOM_UTF8 + CLEAN,
    "UTF-16": CLEAN.decode().replace('"1.0"', '"1.0" encoding="UTF-16"', 1).encode("utf-16"),
    "UTF-16, big-endian": codecs.BOM_UTF16_BE + CLEAN.decode().encode("utf-16-be"),
    "no declaration": BODY,
    "one line": re.sub(rb">\s+<", b"><", CLEAN),
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "single quotes": CLEAN.replace(b'"', b"'"),
    "layer in a note": BODY.replace(b"</net>", b'<layer><a id="1" name="a"/></layer></net>'),
    "document type": b'<!DOCTYPE net [<!ENTITY e "other">]>' + BODY,
}
BROKEN = {
    "unquoted value": swapped(b'type="ReLU"', b"type=ReLU"),
    "no closing quote": swapped(b'version="opset1">', b'version="opset1><!-- a -->'),
    "no space": swapped(b' type="ReLU"', b'type="ReLU"'),
    "mismatched tags": swapped(b"</output>", b"</input>"),
    "unclosed tag": swapped(b"</output>", b""),
    "digit first": swapped(b"<layers>", b"<1a/><layers>"),
}


def written(folder, data):
    path = copy_model(PINNED, folder)
    path.write_bytes(data)
    return path


def brief(path):
    return [(f.rule, f.severity, f.message) for f in findings(path)]


def assert_read_like_openvino(path):
    ours = {layer.name.encode(errors="surrogateescape") for layer in load(path).layers()}
    for op in CORE.read_model(path).get_ops():
        try:
            assert op.get_friendly_name().encode() in ours
        except UnicodeDecodeError as error:
            assert error.object in ours


@pytest.mark.parametrize("case", TOLERATED)
def test_what_only_openvino_reads_is_analysed_with_a_warning(tmp_path, case):
    path = written(tmp_path, TOLERATED[case])
    with pytest.raises(etree.XMLSyntaxError):
        etree.fromstring(TOLERATED[case])
    assert_read_like_openvino(path)
    found = brief(path)
    assert [each[:2] for each in found if each not in brief(PINNED)] == [
        ("nonstandard-xml", "warning")
    ]
    assert len(found) == len(brief(PINNED)) + 1


@pytest.mark.parametrize("case", VALID)
def test_valid_spellings_give_the_findings_of_the_clean_file(tmp_path, case):
    path = written(tmp_path, VALID[case])
    assert_read_like_openvino(path)
    assert brief(path) == brief(PINNED)


@pytest.mark.parametrize("case", BROKEN)
def test_what_openvino_refuses_is_an_error(tmp_path, case):
    path = written(tmp_path, BROKEN[case])
    with pytest.raises(RuntimeError):
        CORE.read_model(path)
    assert [rule for rule, severity, _ in brief(path) if severity == "error"] == ["broken-xml"]


def odd_copy(folder, text, encoding):
    """On one line, under a path with spaces and accents."""
    (folder := folder / "mes modèles 100% #1").mkdir()
    (path := folder / "réseau é.xml").write_text(re.sub(r">\s+<", "><", text), encoding)
    path.with_suffix(".bin").write_bytes(PINNED.with_suffix(".bin").read_bytes())
    return path


def test_run_and_fix_take_an_odd_file_like_the_clean_one(tmp_path):
    clean, odd = copy_model(PINNED, tmp_path), odd_copy(tmp_path, CLEAN.decode(), "utf-16")
    values = [[each["outputs"] for each in irlens_json("run", p)["layers"]] for p in (odd, clean)]
    assert values[0] == values[1]
    assert [irlens("fix", path, "--in-place").returncode for path in (clean, odd)] == [0, 0]
    assert clean.read_bytes() != CLEAN
    squeezed = [re.sub(r">\s+<", "><", t) for t in (odd.read_text("utf-16"), clean.read_text())]
    assert squeezed[0] == squeezed[1]
    assert odd.with_suffix(".bin").read_bytes() == clean.with_suffix(".bin").read_bytes()
    assert CORE.read_model(odd).outputs


async def test_the_server_takes_an_odd_file_like_the_clean_one(editor, tmp_path):
    def marked(diagnostics):
        ends = [(editor.offset(d.range.start), editor.offset(d.range.end)) for d in diagnostics]
        return [(d.message, editor.text[start:end]) for d, (start, end) in zip(diagnostics, ends)]

    expected = marked(await editor.open(PINNED))
    assert expected
    assert marked(await editor.open(odd_copy(tmp_path, CLEAN.decode(), "utf-8-sig"))) == expected
    unity = tmp_path / "Player.cs.meta"
    unity.write_bytes(FOREIGN[unity.name])
    assert await editor.open(unity) is None


GRAPH = text_format.Parse(tf_text.classifier(), GraphDef())
META = MetaGraphDef(meta_info_def={"stripped_op_list": {"op": [{"name": "Add"}]}}, graph_def=GRAPH)
FOREIGN = {
    "Player.cs.meta": b"fileFormatVersion: 2\nguid: 0123456789abcdef\n",
    "input_0.pb": onnx.numpy_helper.from_array(np.ones((1, 3), "f"), "x").SerializeToString(),
    "sequence.pb": onnx.numpy_helper.from_list([np.ones(2, "f")], "seq").SerializeToString(),
    "fingerprint.pb": b"\x08\x96\x01\x10\x02",
}
DAMAGED = {
    "cut.pb": GRAPH.SerializeToString()[:-40],
    "cut.meta": META.SerializeToString()[:-40],
    "text.pb": tf_text.classifier().encode(),
    "saved_model.pb": b"\x08",
}


@pytest.fixture
def mixed_folder(tmp_path):
    for name, data in (FOREIGN | DAMAGED).items():
        (tmp_path / name).write_bytes(data)
    return tmp_path


def broken_files(*arguments):
    found = irlens_json("check", *arguments, status=1)["findings"]
    assert {finding["rule"] for finding in found} == {"broken-protobuf"}
    return sorted(re.split(r"[/\\]", finding["path"])[-1] for finding in found)


def test_a_scan_reports_damaged_graphs_and_passes_over_other_files(mixed_folder):
    assert broken_files(mixed_folder) == sorted(DAMAGED)


def test_every_file_that_is_named_gets_one_finding(mixed_folder):
    assert broken_files(*mixed_folder.iterdir()) == sorted(FOREIGN | DAMAGED)


def test_other_files_do_not_ask_for_tensorflow(mixed_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.graph_pb2", None)
    for module in ("files.binary", "protos"):
        monkeypatch.delitem(sys.modules, f"irlens.model.formats.tensorflow.{module}", raising=False)
    with pytest.raises(NotAModelError):
        load(mixed_folder / "Player.cs.meta")
    with pytest.raises(IrlensError, match="tensorflow extra"):
        load(mixed_folder / "cut.pb")
