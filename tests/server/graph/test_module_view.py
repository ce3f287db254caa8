"""A transformer as its modules, in the graph and in the outline."""

from lsprotocol import types

from support.networks.modules import modular_transformer

Q_PROJ = "__module.model.layers.7.self_attn.q_proj/ov_ext::linear/MatMul"


async def graph(editor, **options):
    answer = await editor.execute("irlens.graph", editor.uri, options)
    return answer | {"labelled": {node["label"]: node for node in answer["nodes"]}}


async def test_blocks_are_closed_until_they_are_opened_or_selected(editor, tmp_path):
    await editor.open(modular_transformer(tmp_path / "m.xml", 10))
    whole = await graph(editor)
    blocks = [whole["labelled"][f"layers.{n}"] for n in range(10)]
    assert [each["module"]["repeat"] for each in blocks] == [[n + 1, 10] for n in range(10)]
    assert len(whole["nodes"]) == 13 and len(whole["edges"]) == 11

    (found,) = (await graph(editor, search="layers.7 Q_PROJ"))["matches"]
    inside = await graph(editor, select=found)
    assert inside["labelled"]["layers.7: q_proj"]["name"] == Q_PROJ
    assert {"layers.7: k_proj", "layers.7: Softmax"} <= inside["labelled"].keys()
    assert "layers.7: ShapeOf" not in inside["labelled"]
    assert "layers.7: ShapeOf" in (await graph(editor, select=found, constants=True))["labelled"]

    closed = {blocks[7]["key"]: False}
    assert len((await graph(editor, select=found, previous=found, toggled=closed))["nodes"]) == 13
    assert len((await graph(editor, select=found, toggled=closed))["nodes"]) > 13


async def test_the_outer_modules_own_layers_are_one_box(editor, tmp_path):
    await editor.open(modular_transformer(tmp_path / "m.xml", 10, prologue=9))
    whole = await graph(editor)
    own = whole["labelled"]["own layers"]
    assert (own["module"]["layers"], len(whole["nodes"]), len(whole["edges"])) == (9, 14, 12)
    assert "Tanh_8" in (await graph(editor, toggled={own["key"]: True}))["labelled"]


async def test_a_closed_block_shows_its_overflow_and_a_mask_is_none(editor, tmp_path):
    await editor.open(modular_transformer(tmp_path / "m.xml", 10, overflowing=7))
    await editor.run(precision="f16")
    whole = await graph(editor)
    healthy, guilty = (whole["labelled"][f"layers.{n}"] for n in (2, 7))
    assert healthy["values"]["inf"] and healthy["values"]["peak"] and not healthy["findings"]
    assert guilty["values"]["peak"] is None and guilty["findings"]
    worst = await graph(editor, select=whole["worst"]["range"])
    assert worst["labelled"]["layers.7: up_proj"]["key"] == worst["selected"]


async def test_the_outline_nests_each_layer_in_its_modules(editor, tmp_path):
    await editor.open(modular_transformer(tmp_path / "m.xml", 10))
    params = types.DocumentSymbolParams(types.TextDocumentIdentifier(editor.uri))
    symbols, trail = await editor.client.text_document_document_symbol_async(params), []
    assert len(symbols) == 3
    place = editor.position(editor.text.index(Q_PROJ))
    while symbols:
        (inner,) = [each for each in symbols if each.range.start <= place <= each.range.end]
        trail.append(inner.name)
        symbols = inner.children
    assert trail == ["model", "layers.7", "self_attn", "q_proj", Q_PROJ]
