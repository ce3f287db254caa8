"""Completion in whole and in half-typed text."""

from lsprotocol import types

from support.asking import HEALTHY, LEGACY, LOOP, ask


async def offered(editor, text, old, typed):
    """Types over `old`, with the cursor at the | of `typed`."""
    before, after = text.split(old, 1)
    await editor.open(None, before + typed.replace("|", "") + after, "untitled:model")
    position = editor.position(len(before) + typed.index("|"))
    found = await ask(editor, types.TEXT_DOCUMENT_COMPLETION, position=position)
    return {item.label: item for item in found.items} if found else {}


async def test_types_attributes_and_values_come_from_the_definitions(editor):
    found = await offered(editor, HEALTHY, 'type="ReLU"', 'type="Si|gm')
    assert list(found).index("Sigmoid") < list(found).index("Gelu")
    assert "Const" in found and "FullyConnected" not in found
    editor.change([found["Sigmoid"].text_edit])
    assert editor.text == HEALTHY.replace('type="ReLU"', 'type="Sigmoid"', 1)

    found = await offered(
        editor, HEALTHY, 'type="ReLU" version="opset1"', 'type="Gelu" version="|"'
    )
    assert list(found) == ["opset7", "opset2"]
    found = await offered(editor, HEALTHY, 'pads_end="1, 1" auto_pad="explicit" />', "|")
    assert set(found) == {"pads_end", "auto_pad"}
    assert found["auto_pad"].text_edit.new_text == 'auto_pad="$1"'
    found = await offered(editor, HEALTHY, 'auto_pad="explicit"', 'auto|_p="explicit"')
    editor.change([found["auto_pad"].text_edit])
    assert editor.text == HEALTHY
    found = await offered(editor, HEALTHY, '"explicit" />', "'sa|")
    assert {"same_upper", "same_lower", "valid", "explicit"} <= set(found)
    assert found["valid"].text_edit.new_text == "valid'"
    assert "bf16" in await offered(editor, HEALTHY, '"f32" shape', '"|" shape')
    assert "FP16" in await offered(editor, HEALTHY, '"FP32"', '"FP|"')
    assert await offered(editor, HEALTHY, "<dim>1", "<dim>1 |") == {}
    assert await offered(editor, HEALTHY, '"explicit" />', '"explicit" /> |') == {}

    found = await offered(editor, LEGACY, 'type="ReLU"', 'type="|"')
    assert "FullyConnected" in found and "MatMul" not in found
    found = await offered(editor, LEGACY, 'kernel="3,3"', "|")
    assert {"kernel", "dilations", "group"} <= set(found) and "strides" not in found
    oldest = LEGACY.replace('version="5"', 'version="2"')
    assert "kernel-x" in await offered(editor, oldest, 'kernel="3,3"', "|")
    pooling = 'type="Pooling"><pooling_data pool-method="|'
    assert set(await offered(editor, LEGACY, 'type="ReLU">', pooling)) == {"max", "avg"}


async def test_ids_are_those_of_the_scope(editor):
    edge = '<edge from-layer="4" from-port="0" to-layer="5" to-port="1" />'
    assert list(await offered(editor, HEALTHY, edge, '<edge from-layer="1|')) == ["1", "10", "11"]
    found = await offered(editor, HEALTHY, edge, '<edge from-layer="conv2/w|"')
    assert [(id_, item.detail) for id_, item in found.items()] == [("4", "conv2/weights (Const)")]
    found = await offered(editor, HEALTHY, edge, '<edge from-layer="4" to-layer="|"/>')
    assert next(iter(found)) == "5" and "0" not in found
    assert list(await offered(editor, HEALTHY, edge, '<edge to-layer="5" to-port="|')) == ["0", "1"]
    found = await offered(editor, HEALTHY, edge, '<edge from-layer="4" |')
    assert list(found) == ["from-port", "to-layer", "to-port"]
    assert list(await offered(editor, HEALTHY, "</layers>", '<layer id="|\n</layers>')) == ["13"]

    inner = '<edge from-layer="2" from-port="7" to-layer="3" to-port="0"/>'
    assert list(await offered(editor, LOOP, inner, '<edge from-layer="2" from-port="|')) == ["7"]
    found = await offered(editor, LOOP, 'internal_layer_id="1"/>', 'internal_layer_id="|')
    assert [item.detail.split()[0] for item in found.values()] == ["state", "step", "next"]
    assert "axis" in await offered(editor, LOOP, 'internal_layer_id="1"/>', "|")
    assert "Sigmoid" in await offered(editor, LOOP, '"Tanh" version="opset1">', '"|')
