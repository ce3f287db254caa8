"""Hover on attributes and edges, inlay hints and code lenses."""

from lsprotocol import types

from support.asking import HEALTHY, LOOP, ask, everything, line_of
from support.formats.tf_text import classifier
from support.networks.examples import example


async def hints(editor, extent=None):
    """Each label, with the text before it on its line."""
    found = await ask(editor, types.TEXT_DOCUMENT_INLAY_HINT, range=extent or everything(editor))
    lines = editor.text.split("\n")
    return [(lines[h.position.line][: h.position.character].strip(), h.label) for h in found]


async def hover(editor, place):
    return (await ask(editor, types.TEXT_DOCUMENT_HOVER, place)).contents.value


async def test_hints_and_hover_explain_layers_edges_and_attributes(editor, tmp_path):
    await editor.open(example("healthy", tmp_path))
    found = await hints(editor)
    conv = '<layer id="2" name="conv1" type="Convolution" version="opset1">'
    assert (conv, "→ f32 [1,4,8,8]") in found
    assert any(label.startswith("→ i64 [2] = ") for _, label in found)
    start = HEALTHY.index('<edge from-layer="4"')
    assert await hints(editor, editor.range(start, HEALTHY.index("\n", start))) == [
        ('<edge from-layer="4"', "conv2/weights"),
        ('<edge from-layer="4" from-port="0" to-layer="5"', "conv2"),
    ]
    await editor.type('name="image"', "1,3,16,16", "2,3,16,16")
    assert (conv, "→ f32 [2,4,8,8]") in await hints(editor)

    shown = await hover(editor, 'auto_|pad="explicit"')
    assert "same_upper" in shown and "Default: `explicit`" in shown and "`conv1`" in shown
    assert "Required" in await hover(editor, 'sh|ape="4, 3')
    shown = await hover(editor, '<e|dge from-layer="2"')
    assert shown.index("`conv1`") < shown.index("`conv1/relu`") < shown.index("f32 [2,4,8,8]")
    await editor.type("<edges>", 'from-layer="2"', 'from-layer="77"')
    assert "no such layer" in await hover(editor, 'from-layer="|77"')

    await editor.open(tmp_path / "loop.xml", LOOP)
    found = await hints(editor)
    assert ('<input external_port_id="0" internal_layer_id="1"', "state") in found
    assert ('<layer id="2" name="step" type="Tanh" version="opset1">', "→ f32 [2,4]") in found
    await editor.open(tmp_path / "graph.pbtxt", classifier())
    assert ('name: "flat/shape"', "→ i32 [2] = 1, 16") in await hints(editor)


async def test_a_lens_runs_up_to_its_layer_and_a_large_model_has_few(editor, tmp_path):
    refreshes = []
    editor.client.feature(types.WORKSPACE_CODE_LENS_REFRESH)(lambda _: refreshes.append(1))
    await editor.open(example("healthy", tmp_path))
    run, compare, *others = await ask(editor, types.TEXT_DOCUMENT_CODE_LENS)
    assert (run.command.command, compare.command.command) == ("irlens.run", "irlens.compare")
    assert not any("Const" in line_of(editor, lens.range) for lens in others)
    assert 'name="conv1"' in line_of(editor, others[0].range)
    await editor.execute(others[0].command.command, *others[0].command.arguments)
    assert "Last run" in await hover(editor, '<e|dge from-layer="2"')
    assert "Last run" not in await editor.hover("conv2")
    assert refreshes

    ports = '<input><port id="0"/></input><output><port id="1" precision="FP32"/></output>'
    spare = "".join(
        f'<layer id="{n}" name="n{n}" type="Abs" version="opset1">{ports}</layer>\n'
        for n in range(100, 500)
    )
    edges = "".join(
        f'<edge from-layer="0" from-port="0" to-layer="{n}" to-port="0"/>' for n in range(101, 500)
    )
    text = HEALTHY.replace("</layers>", f"{spare}</layers>").replace("<edges>", f"<edges>{edges}")
    await editor.open(tmp_path / "large.xml", text)
    _, _, only = await ask(editor, types.TEXT_DOCUMENT_CODE_LENS)
    assert only.command.arguments[1] == {"output": ["n100"]}
