import asyncio

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from support.networks.examples import example
from support.networks.modules import TWO_BLOCKERS


async def fixes(editor):
    params = types.CodeLensParams(types.TextDocumentIdentifier(editor.uri))
    lenses = await editor.client.text_document_code_lens_async(params)
    return [lens.command for lens in lenses if lens.command.title.startswith("Fix: ")]


async def test_fixes_on_the_lines_of_a_view_add_up_in_one_file(editor, tmp_path):
    onnx.save(onnx.parser.parse_model(TWO_BLOCKERS), path := tmp_path / "m.onnx")
    original, view = path.read_bytes(), await editor.execute("irlens.view", path.as_uri())
    await editor.open(path, view["text"], view["uri"])
    first, second = await fixes(editor)
    for fix in (first, second):
        await editor.execute(fix.command, *fix.arguments)
    with pytest.raises(JsonRpcException, match=r"m-fixed\.onnx has this fix already"):
        await editor.execute(first.command, *first.arguments)

    assert {file.name for file in tmp_path.glob("*.onnx")} == {"m.onnx", "m-fixed.onnx"}
    assert path.read_bytes() == original
    session = onnxruntime.InferenceSession(tmp_path / "m-fixed.onnx")
    outputs = session.run(None, {"x": np.zeros((5, 2, 3), np.float32)})
    assert [each.shape for each in outputs] == [(5, 6), (5, 3, 2)]
    assert editor.client.shown_documents[-1].uri == view["uri"].replace(".onnx", "-fixed.onnx")
    assert editor.client.messages[-1].message.startswith(
        "Applied and verified. Wrote m-fixed.onnx."
    )


async def test_legacy_ir_that_keeps_its_batch_is_not_called_verified(editor, tmp_path):
    await editor.open(example("legacy-flatten", tmp_path))
    for _ in range(2):
        await editor.execute("irlens.anyBatch", editor.uri)
    told = editor.client.messages[-1].message
    assert told.startswith("Nothing was changed. IR v") and "Verified" not in told


async def test_closing_a_document_cancels_its_run(editor, tmp_path):
    await editor.open(example("healthy", tmp_path))
    run = asyncio.ensure_future(editor.run(steps=10**9))
    await editor.diagnostics()
    document = types.TextDocumentIdentifier(editor.uri)
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(document))
    with pytest.raises(JsonRpcException, match="cancel"):
        await run
