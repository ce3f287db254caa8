"""Input past a limit is refused, and no input takes quadratic time. See docs/limits.md."""

import json
import os
import resource

import onnx
import pytest
from lsprotocol import types
from onnx import helper
from tensorboard.compat.proto.graph_pb2 import GraphDef

from irlens.model import load
from support.asking import HEALTHY, LOOP
from support.command import irlens
from support.formats import caffe_nets, tf_text
from support.formats.onnx_models import parse
from support.networks.examples import EXAMPLES, example, findings

PORT = '<port id="0" precision="FP32"/>'
SIDES = f'<input>{PORT}</input><output><port id="1" precision="FP32"/></output>'


def repeat(template, count):
    return "".join(template.replace("@", str(number)) for number in range(100, 100 + count))


def layer(inside="", kind="Tanh"):
    return f'<layer id="@" name="n@" type="{kind}" version="opset8">{inside}</layer>'


def with_layers(text):
    return HEALTHY.replace("</layers>", f"{text}</layers>")


def doubling_onnx(levels=30):
    functions = "".join(
        f'<domain: "f", opset_import: ["f": 1]> f{n} (x) => (y) '
        f"{{ t = f.f{n + 1}(x) y = f.f{n + 1}(t) }}"
        for n in range(levels)
    )
    text = f"g (float[1] x) => (float[1] y) {{ y = f.f0(x) }} {functions}"
    return parse(text, domains=["f"]).SerializeToString()


def doubling_tensorflow(levels=30):
    graph = GraphDef(node=[{"name": "call", "op": "f0"}])
    for n in range(levels):
        calls = [{"name": name, "op": f"f{n + 1}"} for name in "ab"]
        graph.library.function.add(signature={"name": f"f{n}"}, node_def=calls)
    return graph.SerializeToString()


def nested_onnx(levels):
    """Branches in branches, with a fault in the innermost."""

    def graph(node, *inputs):
        return helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name=node.output[0])])

    node = helper.make_node("Concat", ["x"], ["y"])
    for n in range(levels):
        other = graph(helper.make_node("Neg", ["x"], [f"e{n}"]))
        node = helper.make_node("If", ["c"], [f"y{n}"], then_branch=graph(node), else_branch=other)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [2])
    c = helper.make_tensor_value_info("c", onnx.TensorProto.BOOL, [])
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph(node, x, c), opset_imports=opsets).SerializeToString()


def edge(start, end, to_port=0):
    return f'<edge from-layer="{start}" from-port="1" to-layer="{end}" to-port="{to_port}"/>'


def many_cycles(count=30_000):
    """A chain in which the final layer also feeds every other one."""
    sides = SIDES.replace("</input>", '<port id="2"/></input>')
    edges = "".join(edge(n + 1, n) + edge(100, n, 2) for n in range(100, 99 + count))
    text = with_layers(repeat(layer(sides, "Add"), count))
    return text.replace("</edges>", f"{edges}</edges>")


def too_many_ports():
    return with_layers(layer(f"<input>{PORT * 100_000}</input>"))


REFUSED = {
    "layers.xml": ("250,000 layers", lambda: with_layers('<layer id="1"/>' * 250_001)),
    "tags.xml": ("10,000,000 XML tags", lambda: with_layers("<a/>" * 10_000_001)),
    "ports.xml": ("10,000 inputs or outputs", too_many_ports),
    "attributes.xml": (
        "1,000 attributes",
        lambda: with_layers("<a" + repeat(' a@=""', 10**5) + "/>"),
    ),
    "value.xml": ("1,000,000 characters", lambda: HEALTHY.replace("ReLU", "ReLU" * 300_000)),
    "bodies.xml": (
        "32 levels",
        lambda: with_layers('<layer id="9"><body><layers>' * 33 + "</layers></body></layer>" * 33),
    ),
    "layers.prototxt": ("250,000 layers", lambda: caffe_nets.one("ReLU") + "layer {}" * 250_001),
    "ports.prototxt": (
        "10,000 inputs",
        lambda: caffe_nets.one("Split", tops=repeat("t@ ", 10_001)),
    ),
    "fields.pbtxt": ("10,000,000 fields", lambda: tf_text.classifier() + "a:1 " * 10_000_001),
    "functions.onnx": ("250,000 layers", doubling_onnx),
    "functions.pb": ("250,000 layers", doubling_tensorflow),
}
ANALYSED = {
    "comments.xml": ("broken-xml", lambda: with_layers("<!--" * 200_000)),
    "unclosed.xml": ("broken-xml", lambda: with_layers('<layer id="@" ' * 5000)),
    "quotes.xml": ("broken-xml", lambda: with_layers('<layer id="1" name="' * 5000)),
    "cycles.xml": ("cycle", many_cycles),
    "word.xml": ("broken-xml", lambda: with_layers("<layer " + "a" * 500_000)),
    "spaces.xml": ("nonstandard-xml", lambda: with_layers('<a b="" b=""' + " " * 500_000 + "/>")),
    "deep.xml": ("broken-xml", lambda: with_layers("<a>" * 100_000 + "</a>" * 100_000)),
    "one-line.xml": ("missing-edge", lambda: with_layers(repeat(layer(SIDES) + " " * 4000, 2000))),
    "body.xml": (
        "missing-edge",
        lambda: LOOP.replace("<body><layers>", "<body><layers>" + repeat(layer(SIDES), 2000)),
    ),
    "number.xml": (
        "invalid-attribute",
        lambda: HEALTHY.replace('strides="', 'strides="' + "9" * 10**5),
    ),
    "rank.xml": (
        "shape-mismatch",
        lambda: HEALTHY.replace(' shape="', ' shape="' + "99999," * 10**5, 2),
    ),
    "dims.xml": (
        "invalid-attribute",
        lambda: HEALTHY.replace("<dim>", "<dim>1</dim>" * 70 + "<dim>", 1),
    ),
    "deep.prototxt": ("broken-protobuf", lambda: caffe_nets.one("ReLU") + "a {" * 100_000),
    "branches.onnx": ("invalid-attribute", lambda: nested_onnx(28)),
}


def write_cases(folder, cases):
    for name, (_, make) in cases.items():
        content = make()
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def check_under_caps(*arguments):
    """The caps are far above the need; quadratic work on these files would take hours."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (90, 90))

    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return irlens("check", *arguments, preexec_fn=cap, env=environment)


def test_each_limit_gives_one_line(tmp_path):
    write_cases(tmp_path, REFUSED)
    for name, start in (("size.xml", HEALTHY), ("size.onnx", ""), ("other.xml", "<catalog>")):
        (tmp_path / name).write_text(start)
        os.truncate(tmp_path / name, 2**31)
    expected = {name: words for name, (words, _) in REFUSED.items()}
    expected |= {"size.xml": "256 MB", "size.onnx": "2 GB"}

    result = check_under_caps(tmp_path)

    assert (result.returncode, result.stdout) == (2, "")
    for line, name in zip(result.stderr.splitlines(), sorted(expected), strict=True):
        assert f"{name} is too large" in line
        assert expected[name] in line


def test_hostile_files_get_a_bounded_number_of_short_findings(tmp_path):
    write_cases(tmp_path, ANALYSED)
    found = json.loads(check_under_caps(tmp_path, "--format", "json").stdout)["findings"]
    for name, (rule, _) in ANALYSED.items():
        own = [f for f in found if f["path"] == str(tmp_path / name)]
        assert 0 < sum(f["rule"] == rule for f in own) <= 501, (name, own[:3])
    assert any("more findings than the 500" in f["message"] for f in found)
    assert all(len(f["message"]) < 2100 and f["rule"] != "internal-error" for f in found)


async def test_the_server_says_why_and_recovers(editor):
    path = EXAMPLES / "healthy.xml"
    (refusal,) = await editor.open(path, too_many_ports())
    assert "at most 10,000 inputs or outputs" in refusal.message
    assert await editor.type("<net", layer(f"<input>{PORT * 100_000}</input>"), "") == []

    (refusal,) = await editor.type("<net", "</layers>", '<layer id="1"/>' * 250_001 + "</layers>")
    assert "at most 250,000 layers" in refusal.message
    with pytest.raises(Exception, match="at most 250,000 layers"):
        await editor.run()
    editor.change([types.TextEdit(editor.range(0, len(editor.text)), HEALTHY)])
    assert await editor.diagnostics() == []
    assert "conv1" in await editor.hover("conv1")


def test_entities_are_not_expanded(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("classified")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    prolog = f'<!DOCTYPE net [<!ENTITY e0 "ha">{laughs}<!ENTITY s SYSTEM "{secret.as_uri()}">]>'
    changes = ('<net name="', f'{prolog}<net note="&e1;" name="'), ("conv1/relu", "&e12;&s;")
    path = example("healthy", tmp_path, *changes)
    assert load(path).document.root.get("note") == "&e1;"
    assert [(f.rule, f.layer) for f in findings(path)] == [("nonstandard-xml", "&e12;&s;")]
    assert "OpenVINO does not expand &e12;" in findings(path)[0].message
