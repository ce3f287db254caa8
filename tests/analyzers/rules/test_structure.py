"""Each typo in an example gives one finding, on the layer at fault."""

import onnx
import pytest

from support.networks.examples import blamed, example, findings
from support.oracles.openvino import CORE

RELU, CONV2, DENSE = 'name="conv1/relu"', 'name="conv2"', 'name="dense"'
EDGE = '<edge from-layer="3" from-port="1" to-layer="5" to-port="0" />'

TYPOS = {
    "lost closing tag": ((RELU, "</layer>", ""), "broken-xml", "conv1/relu", "Add </layer>"),
    "lost quote": ((CONV2, '"2, 2"', '"2, 2'), "broken-xml", "conv2", "'strides' has no closing"),
    "lost bracket": ((RELU, "<input>", "<input"), "broken-xml", "conv1/relu", "lacks its '>'"),
    "misspelt tag": ((CONV2, "<layer", "<lyer"), "broken-xml", "conv2/relu", 'found "<lyer"'),
    "lost opening bracket": ((CONV2, "<layer", "layer"), "broken-xml", "conv2/relu", '"<layer "'),
    "lost space": (('<layer id="0"', '<layerid="0"'), "broken-xml", "image", '"<layerid"'),
    "other closing tag": (("</edges>", "</edge_s>"), "broken-xml", None, "expected </edges>"),
    "open comment": (("<edges>", "<!-- <edges>"), "broken-xml", None, "never ends"),
    "no version": ((' version="11"', ""), "unknown-version", None, "found none"),
    "lost edge": ((EDGE, ""), "missing-edge", "conv2", EDGE.replace(" />", "/>")),
    "two edges": ((EDGE, EDGE + EDGE.replace('"3"', '"6"')), "extra-edge", "conv2", "found 2"),
    "edge from nowhere": ((EDGE, EDGE.replace('"3"', '"77"')), "dangling-edge", "conv2", "id 77"),
    "edge to no port": ((EDGE, EDGE.replace('"0"', '"7"')), "dangling-edge", "conv2", "ports 0, 1"),
    "cycle": ((EDGE, EDGE.replace('"3"', '"6"')), "cycle", "conv2", "'conv2/relu' -> 'conv2'"),
    "edge from no port": ((EDGE, EDGE.replace('"1"', '"7"')), "dangling-edge", "conv2", "port 7"),
    "short list": ((CONV2, '"2, 2"', '"2"'), "invalid-attribute", "conv2", "strides"),
    "zero stride": ((CONV2, '"2, 2"', '"0, 2"'), "invalid-attribute", "conv2", "1 or more"),
    "lost attribute": (
        ('shape="4, 3, 3, 3"', ""),
        "invalid-attribute",
        "conv1/weights",
        "is missing",
    ),
    "bad dim": ((RELU, "<dim>4", "<dim>?"), "invalid-attribute", "conv1/relu", '"?"'),
    "misspelt": ((CONV2, "Convolution", "Convolutoin"), "unknown-type", "conv2", "'Convolution'?"),
    "too new": ((RELU, "ReLU", "HSwish"), "wrong-opset", "conv1/relu", "opset4"),
    "other arity": ((RELU, "ReLU", "Add"), "port-count", "conv1/relu", "expected 2 inputs"),
    "small size": (('size="432"', 'size="400"'), "weights-size", "conv1/weights", "432 bytes"),
    "far offset": (
        ('offset="0"', 'offset="90000"'),
        "weights-truncated",
        "conv1/weights",
        "offset",
    ),
    "bad axis": (('axis="1"', 'axis="4"'), "shape-mismatch", "scores", "from -2 to 1"),
    "other stride": (
        (CONV2, '"2, 2"', '"1, 1"'),
        "shape-mismatch",
        "conv2",
        "MatMul 'dense' fails",
    ),
    "other type": (('"f32"', '"i32"'), "type-mismatch", "image", "port declares f32"),
}


@pytest.mark.parametrize(("change", "rule", "layer", "words"), TYPOS.values(), ids=TYPOS)
def test_a_typo_is_one_error(tmp_path, change, rule, layer, words):
    (finding,) = findings(example("healthy", tmp_path, change))
    assert (finding.rule, finding.severity, finding.layer) == (rule, "error", layer)
    assert words in finding.message


def test_an_edge_from_another_layer_is_not_blamed_on_that_layer(tmp_path):
    change = (EDGE, '<edge from-layer="0" from-port="0" to-layer="5" to-port="0" />')
    (finding,) = findings(example("healthy", tmp_path, change))
    assert finding.layer == "conv2"
    assert "as 'conv1/relu' gives, which nothing uses" in finding.message


def test_a_repeated_id_blames_the_layer_that_is_out_of_line(tmp_path):
    path = example("healthy", tmp_path, ('<layer id="3"', '<layer id="9"'))
    assert blamed(path) == [("duplicate-id", "error", "conv1/relu")]


def test_a_repeated_id_beside_an_endless_one(tmp_path):
    changes = ('<layer id="3"', '<layer id="9"'), ('<layer id="4"', f'<layer id="{"7" * 5000}"')
    rules = [finding.rule for finding in findings(example("healthy", tmp_path, *changes))]
    assert rules == ["duplicate-id", "invalid-attribute"]


def test_names_must_differ_only_in_legacy_ir(tmp_path):
    assert blamed(example("healthy", tmp_path, (CONV2, 'name="conv1"'))) == []
    path = example("legacy-flatten", tmp_path, ('name="relu"', 'name="conv"'))
    assert blamed(path, select=["structure"]) == [("duplicate-name", "error", "conv")]


ACCEPTED = {
    "letter case": ((RELU, "ReLU", "relu"), []),
    "comment": ((EDGE, f'<!-- <layer id="3"> {EDGE} -->{EDGE}'), []),
    "bare ampersand": ((RELU, 'name="a&b<c"'), [("nonstandard-xml", "warning", "a&b<c")]),
    "repeated attribute": ((DENSE, f"{DENSE} name='x'"), [("nonstandard-xml", "warning", "dense")]),
    "trailing text": (("</net>", "</net>\0\0"), [("nonstandard-xml", "warning", None)]),
    "stale dim": ((RELU, "<dim>4", "<dim>5"), [("stale-dims", "warning", "conv1/relu")]),
    "empty list": (('"1, 1"', '""'), [("empty-attribute", "warning", "conv1")]),
    "edge to nowhere": (
        (EDGE, EDGE + EDGE.replace('"5"', '"77"')),
        [("dangling-edge", "warning", "conv1/relu")],
    ),
}


@pytest.mark.parametrize(("change", "expected"), ACCEPTED.values(), ids=ACCEPTED)
def test_what_openvino_accepts_is_no_error(tmp_path, change, expected):
    path = example("healthy", tmp_path, change)
    CORE.read_model(path)
    assert blamed(path) == expected


def test_an_extension_is_trusted(tmp_path):
    change = (RELU, '"ReLU" version="opset1"', '"Relux" version="extension"')
    assert blamed(example("healthy", tmp_path, change)) == []


def test_a_fault_in_a_layer_that_no_output_uses_is_a_warning(tmp_path):
    output = '<output><port id="0" precision="FP32"/></output>'
    dead = f'<layer id="70" name="dead" type="Rellu" version="opset1">{output}</layer>'
    path = example("healthy", tmp_path, ("</layers>", f"{dead}</layers>"))
    CORE.read_model(path)
    assert blamed(path) == [("unknown-type", "warning", "dead")]


def test_a_model_without_a_result_is_reported(tmp_path):
    (tmp_path / "m.xml").write_text('<net version="11"><layers/><edges/></net>')
    assert blamed(tmp_path / "m.xml") == [("no-outputs", "warning", None)]


def test_an_onnx_graph_without_outputs_is_not_told_of_result_layers(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => () { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    (finding,) = findings(tmp_path / "m.onnx")
    assert "expected outputs in the graph" in finding.message


def test_stale_dims_are_an_error_in_legacy_ir(tmp_path):
    path = example("legacy-flatten", tmp_path, ('name="relu"', "<dim>4", "<dim>5"))
    assert blamed(path, select=["shape"]) == [("stale-dims", "error", "relu")]


def node(name, source):
    attribute = 'attr { key: "T" value { type: DT_FLOAT } }'
    return f'node {{ name: "{name}" op: "Relu" input: "{source}" {attribute} }}\n'


@pytest.mark.parametrize(
    ("nodes", "rule", "words"),
    [
        (node("a", "y"), "dangling-edge", "its input 'y' is the name of no node"),
        (node("b", "x") + node("a", "b:3"), "dangling-edge", "output 3 of 'b'"),
        (node("a", "x") * 2, "duplicate-id", "a name of its own"),
    ],
)
def test_a_tensorflow_graph_has_inputs_and_names(tmp_path, nodes, rule, words):
    x = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }\n'
    (tmp_path / "m.pbtxt").write_text(x + nodes)
    (finding,) = findings(tmp_path / "m.pbtxt")
    assert (finding.rule, finding.layer) == (rule, "a")
    assert words in finding.message


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = Add(x, z)", "gives the tensor 'z'"),
        ("a = Relu(x) a = Neg(x) y = Relu(a)", "a name of its own"),
        ("a = Relu(x) b, a = Dropout(x) y = Relu(a)", "one node to give its input 'a', found 2"),
    ],
)
def test_an_onnx_graph_has_tensors(tmp_path, nodes, words):
    header = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y)'
    onnx.save(onnx.parser.parse_model(f"{header} {{ {nodes} }}"), tmp_path / "m.onnx")
    (finding,) = findings(tmp_path / "m.onnx")
    assert words in finding.message
