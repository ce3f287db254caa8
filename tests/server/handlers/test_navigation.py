"""Definition, references, call hierarchy, symbols, folding and rename."""

from xml.etree import ElementTree

import numpy as np
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from support.asking import HEALTHY, LEGACY, LOOP, ask, line_of, text_of
from support.formats.onnx_models import parse, saved
from support.formats.tf_text import classifier
from support.networks.examples import example
from support.oracles.openvino import random, run_openvino

CAFFE = """input: "data"
input_shape { dim: 1 dim: 3 dim: 4 dim: 4 }
layer {
  name: "act"
  type: "ReLU"
  bottom: "data"
  top: "data"
}
layer {
  name: "prob"
  type: "Softmax"
  bottom: 'data'
  top: "prob"
}
"""
BRANCHES = """g (float[2] x, bool c) => (float[2] y) {
    [first] a = Relu(x)
    [choice] y = If(c) <
        then_branch = t () => (float[2] p) { [inner] n = Neg(a)  [last] p = Abs(n) },
        else_branch = e () => (float[2] q) { [other] q = Exp(a) }>
}"""


async def definition(editor, place):
    found = await ask(editor, types.TEXT_DOCUMENT_DEFINITION, place)
    return found and text_of(editor, found[0].range)


async def references(editor, place):
    context = types.ReferenceContext(include_declaration=False)
    found = await ask(editor, types.TEXT_DOCUMENT_REFERENCES, place, context=context)
    return [line_of(editor, location.range) for location in found]


async def neighbours(editor, place):
    (item,) = await ask(editor, types.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY, place)
    client = editor.client
    before = await client.call_hierarchy_incoming_calls_async(
        types.CallHierarchyIncomingCallsParams(item)
    )
    after = await client.call_hierarchy_outgoing_calls_async(
        types.CallHierarchyOutgoingCallsParams(item)
    )
    return [call.from_.name for call in before], item.name, [call.to.name for call in after]


async def outline(editor):
    symbols = await ask(editor, types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    return {each.name: [child.name for child in each.children or ()] for each in symbols}


async def folds(editor):
    lines = editor.text.split("\n")
    found = await ask(editor, types.TEXT_DOCUMENT_FOLDING_RANGE)
    return [(lines[each.start_line].strip(), lines[each.end_line].strip()) for each in found]


async def rename(editor, place, name):
    editor.apply(await ask(editor, types.TEXT_DOCUMENT_RENAME, place, new_name=name))
    return await editor.diagnostics()


async def test_ir_is_navigated_through_edges_ports_and_bodies(editor, tmp_path):
    await editor.open(example("healthy", tmp_path), HEALTHY.replace("\n", "\r\n"))
    assert await definition(editor, 'from-layer="|4"') == "conv2/weights"
    assert await definition(editor, 'to-layer="12|"') == ElementTree.XML(HEALTHY)[0][12].get("name")
    assert (await definition(editor, 'from-layer="2" from-port="|2"')).startswith('<port id="2"')
    assert await definition(editor, '<port id="|1" precision="FP32">') == "conv1/weights"
    assert await definition(editor, "<ne|t") is None
    assert await references(editor, 'name="conv1/re|lu"') == [
        '<edge from-layer="2" from-port="2" to-layer="3" to-port="0" />',
        '<edge from-layer="3" from-port="1" to-layer="5" to-port="0" />',
    ]
    assert await neighbours(editor, 'name="con|v1" ') == (
        ["image", "conv1/weights"],
        "conv1",
        ["conv1/relu"],
    )
    assert list(await outline(editor)) == [e.get("name") for e in ElementTree.XML(HEALTHY)[0]]
    assert {("<layers>", "</layers>"), ("<edges>", "</edges>"), ("<input>", "</input>")} <= set(
        await folds(editor)
    )

    await editor.open(tmp_path / "loop.xml", LOOP)
    assert await definition(editor, 'internal_layer_id="|1"') == "state"
    assert await definition(editor, '<back_edges><edge from-layer="|3"') == "next"
    assert await definition(editor, 'from-layer="|2" from-port="7"') == "step"
    assert await definition(editor, 'from-layer="|2" from-port="1"') == "loop"
    assert len(await references(editor, 'name="|next"')) == 3
    assert await neighbours(editor, 'name="|step"') == (["state"], "step", ["next"])
    assert await outline(editor) == {"rows": [], "loop": ["state", "step", "next"], "out": []}
    assert ("<port_map>", "</port_map>") in await folds(editor)

    found = await editor.client.workspace_symbol_async(types.WorkspaceSymbolParams("STE"))
    assert [(each.name, each.container_name) for each in found] == [("step", "loop")]
    found = await editor.client.workspace_symbol_async(types.WorkspaceSymbolParams("weights conv"))
    assert [each.name for each in found] == ["conv1/weights", "conv2/weights"]


async def test_the_outline_follows_edits(editor, tmp_path):
    await editor.open(tmp_path / "m.xml", HEALTHY)
    for old, new in [
        ("<layers>", "<layers>\n"),
        ("<layer id", "<layer  id"),
        ('"conv1"', '"first"'),
        ("1,3,16,16", "2,3,16,16"),
    ]:
        await ask(editor, types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
        await editor.type("<net", old, new)
        symbols = await ask(editor, types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
        names = [layer.get("name") for layer in ElementTree.XML(editor.text)[0]]
        assert [each.name for each in symbols] == names
        assert [text_of(editor, each.selection_range) for each in symbols] == names
    assert symbols[2].detail == "Convolution f32 [2,4,8,8]"


async def test_other_formats_are_navigated_by_their_inputs(editor, tmp_path):
    await editor.open(tmp_path / "graph.pbtxt", classifier())
    assert await definition(editor, 'input: "fil|ters"') == 'name: "filters"'
    assert await references(editor, 'name: "|relu"') == ['input: "relu"']
    assert await neighbours(editor, 'op: "|Conv2D"') == (["image", "filters"], "conv", ["relu"])
    assert list(await outline(editor))[-2:] == ["matrix", "dense"]
    assert await folds(editor) == [("node {", "}")] * 8
    with pytest.raises(JsonRpcException, match="in IR only"):
        await rename(editor, 'name: "|relu"', "other")

    await editor.open(tmp_path / "net.prototxt", CAFFE)
    assert await definition(editor, 'bottom: "|data"') == 'input: "data"'
    assert await definition(editor, "bottom: '|data'") == 'name: "act"'
    assert list(await outline(editor)) == ["data", "act", "prob"]

    view = await editor.execute("irlens.view", saved(parse(BRANCHES), tmp_path).as_uri())
    await editor.open(None, view["text"], view["uri"])
    assert await definition(editor, "If(c, fir|st") == "first"
    assert await definition(editor, "Abs(|inner") == "inner"
    assert {"inner", "last", "other"} <= set((await outline(editor))["choice"])
    ((first, _),) = await folds(editor)
    assert first.startswith("choice = If(")


async def test_rename_keeps_the_model_working(editor, tmp_path):
    path = example("healthy", tmp_path)
    image = random(1, 3, 16, 16)
    expected = run_openvino(path, [image])
    await editor.open(path)
    assert await rename(editor, 'to-layer="|5"', "500") == []
    assert editor.text.count('"500"') == 4
    awkward = """<a href="x">&'é😀"""
    assert await rename(editor, 'name="|conv2" ', awkward) == []
    assert ElementTree.XML(editor.text)[0][5].get("name") == awkward
    prepared = await ask(editor, types.TEXT_DOCUMENT_PREPARE_RENAME, 'name="|&lt;a')
    assert prepared.placeholder == awkward
    editor.save(path)
    np.testing.assert_array_equal(run_openvino(path, [image]), expected)
    for place, name, message in [
        ('id="|500"', "03", "'conv1/relu' has the id 3"),
        ('id="|500"', "five", "a whole number"),
        ('name="|conv1" ', "a\nb", "printable"),
        ("<d|im>", "x", "put the cursor"),
    ]:
        with pytest.raises(JsonRpcException, match=message):
            await rename(editor, place, name)
    await editor.type('name="conv1/relu"', 'id="4"', 'id="3"')
    assert await rename(editor, 'id="|3" name="conv2/weights"', "4") == []
    await editor.type('name="conv1/relu"', "</input>", "</inp")
    with pytest.raises(JsonRpcException, match="is broken"):
        await rename(editor, 'id="|500"', "5")

    await editor.open(tmp_path / "loop.xml", LOOP)
    assert await rename(editor, 'id="|3" name="next"', "9") == []
    assert await rename(editor, 'id="|1" name="rows"', "8") == []
    assert [editor.text.count(each) for each in ('"9"', '"8"')] == [4, 2]

    means = '<pre-process reference-layer-name="image"/></net>'
    await editor.open(tmp_path / "old.xml", LEGACY.replace("</net>", means))
    await rename(editor, 'name="|image" p', "photo")
    assert '"image"' not in editor.text
    with pytest.raises(JsonRpcException, match="unique"):
        await rename(editor, 'name="|relu"', "conv")
