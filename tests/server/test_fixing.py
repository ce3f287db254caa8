"""Changes of a whole model, and of binary ones, through a real server."""

import numpy as np
from lsprotocol import types
from onnx import parser, save
from openvino import opset13 as ops

from support.editor import with_code
from support.networks.examples import EXAMPLES, contents, example
from support.oracles.batches import assert_same_rows
from support.oracles.openvino import CORE, random, run_openvino, save_ir

PINNED = """
<ir_version: 9, opset_import: ["": 18]>
pinned (float[1,2,3] x) => (float[1,6] y) <int64[2] target = {1, 6}> {
    flat = Reshape(x, target)
    y = Softmax(flat)
}
"""


async def test_one_action_makes_a_model_take_any_batch(editor, tmp_path):
    path = example("pinned-batch", tmp_path)
    (blocker,) = await editor.open(path)
    document, context = types.TextDocumentIdentifier(editor.uri), types.CodeActionContext([])
    params = types.CodeActionParams(document, blocker.range, context)
    offered = await editor.client.text_document_code_action_async(params)
    (action,) = (each for each in offered if each.title == "Make this model take any batch")
    await editor.execute(action.command.command, *action.command.arguments)
    assert await editor.diagnostics() == []
    editor.save(path)
    assert CORE.read_model(path).input(0).partial_shape[0].is_dynamic
    assert_same_rows(EXAMPLES / "pinned-batch.xml", path)


async def test_an_input_offers_any_image_size(editor, tmp_path):
    def cells(x):
        return ops.reshape(ops.relu(x), np.array([1, 3, 20]), False)

    await editor.open(path := save_ir(cells, random(1, 3, 4, 5), folder=tmp_path))
    at = editor.text.index('type="Parameter"')
    document, context = types.TextDocumentIdentifier(editor.uri), types.CodeActionContext([])
    params = types.CodeActionParams(document, editor.range(at, at), context)
    offered = await editor.client.text_document_code_action_async(params)
    (action,) = (each for each in offered if "any image size" in each.title)
    await editor.execute(action.command.command, *action.command.arguments)
    editor.save(path)
    image = random(1, 3, 7, 2)
    np.testing.assert_array_equal(run_openvino(path, [image])[0], image.clip(0).reshape(1, 3, 14))


async def test_a_binary_model_has_a_view_and_its_fix_writes_a_new_file(editor, tmp_path):
    save(parser.parse_model(PINNED), path := tmp_path / "pinned.onnx")
    original = path.read_bytes()
    view = await editor.execute("irlens.view", path.as_uri())
    (blocker,) = with_code(
        await editor.open(None, view["text"], view["uri"]), "batch-pinned-reshape"
    )
    assert (
        view["text"].splitlines()[blocker.range.start.line].startswith("flat = Reshape(x, target")
    )
    await editor.run()
    assert "Last run" in await editor.hover_at(view["text"].index("flat = "))

    await editor.fix(blocker)
    assert contents(tmp_path).keys() == {"pinned.onnx", "pinned-fixed.onnx"}
    assert path.read_bytes() == original
    fixed = CORE.read_model(tmp_path / "pinned-fixed.onnx")
    fixed.reshape([3, 2, 3])
    assert_same_rows(path, fixed)
