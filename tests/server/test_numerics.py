"""Numeric findings in the editor."""

from support.editor import with_code
from support.formats.onnx_models import random
from support.networks.numerics import build

BODY = "s = Mul(x, x)  r = Sqrt(s)  y = Neg(r)"


async def overflow(editor, folder):
    await editor.open(build(folder, BODY, random(4, 8) * 200, "ir"))
    answer = await editor.run(input="input.npy", precision="f16")
    assert [finding["layer"] for finding in answer["findings"]] == ["s"]
    (diagnostic,) = with_code(editor.client.diagnostics[editor.uri], "overflow")
    return diagnostic


async def test_a_quick_fix_is_verified_at_the_precision_of_the_run(editor, tmp_path):
    assert await editor.fix(await overflow(editor, tmp_path)) == []
    assert ". Verified: a run simulated in f16" in editor.client.messages[-1].message
    assert editor.text.count('name="precise"') == 2


async def test_only_an_edit_that_reaches_the_layer_drops_its_finding(editor, tmp_path):
    await overflow(editor, tmp_path)
    assert with_code(await editor.type("<layers>", '"Negative"', '"Abs"'), "overflow")
    assert await editor.type("<layers>", '"Multiply"', '"Add"') == []
