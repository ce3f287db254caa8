"""Diagnostics, hover and quick fixes on the example models."""

import asyncio
from xml.etree import ElementTree

import numpy as np
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from support.asking import ask, document
from support.editor import errors, shown_statistics, with_code
from support.networks.examples import EXAMPLES, contents, example
from support.oracles.openvino import random, run_openvino


async def test_diagnostics_carry_their_rule_and_the_documents_version(editor):
    await editor.open(EXAMPLES / "healthy.xml")
    published = asyncio.ensure_future(
        editor.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    )
    await asyncio.sleep(0)
    await editor.type('name="conv2"', 'strides="2, 2"', 'strides="2, x"')
    params = await published
    (diagnostic,) = params.diagnostics
    assert (params.version, diagnostic.code, diagnostic.source) == (
        2,
        "invalid-attribute",
        "irlens",
    )
    start, end = map(editor.offset, (diagnostic.range.start, diagnostic.range.end))
    assert editor.text[start:end] == 'strides="2, x"'


async def test_a_broken_tag_hides_no_other_finding(editor):
    (pinned,) = await editor.open(EXAMPLES / "wrong-stride.xml")
    diagnostics = await editor.type('name="scores"', "</input>", "</inpu")
    assert [(d.code, editor.layer_of(d)) for d in diagnostics] == [
        ("shape-mismatch", "conv1"),
        ("broken-xml", "scores"),
    ]
    assert await editor.type('name="scores"', "</inpu", "</input>") == [pinned]


@pytest.mark.parametrize(
    "text",
    ["", "<html><body>hi</body></html>", "\0\1\2", '<net version="1.9"><edge id="a"/></net>'],
)
async def test_other_files_are_left_alone(editor, tmp_path, text):
    assert await editor.open(tmp_path / "other.xml", text) is None
    with pytest.raises(JsonRpcException, match="is not a model"):
        await editor.run()
    assert await editor.open(EXAMPLES / "healthy.xml") == []


async def test_positions_count_utf16_units_and_crlf_lines(editor, tmp_path):
    path = example("healthy", tmp_path, ('name="conv1/relu"', 'name="😀\u2028é"'))
    await editor.open(path, path.read_text().replace("\n", "\r\n"))
    (diagnostic,) = await editor.type("😀", 'type="ReLU"', 'type="RelU6U"')
    assert editor.text[editor.offset(diagnostic.range.start) :].startswith('type="RelU6U"')


async def test_hover_shows_shapes_and_the_statistics_of_weights(editor):
    await editor.open(EXAMPLES / "healthy.xml")
    hover = await editor.hover("dense")
    assert "`f32 [1,128]` from `flatten`" in hover
    assert "**output**: `f32 [1,5]`" in hover
    data = ElementTree.parse(EXAMPLES / "healthy.xml").find(".//*[@name='dense/weights']/data")
    stored = np.fromfile(EXAMPLES / "healthy.bin", np.float32, 640, offset=int(data.get("offset")))
    assert shown_statistics(hover)["std"] == pytest.approx(stored.std(), rel=1e-3)


async def test_a_name_stays_text_in_hover(editor, tmp_path):
    await editor.open(example("healthy", tmp_path, ('name="flatten"', 'name="`&lt;img src=x&gt;"')))
    assert (await editor.hover("`&lt;img src=x&gt;")).startswith("**`` `<img src=x> ``**")


async def test_a_run_uses_the_buffer_and_edits_outdate_only_later_layers(editor, tmp_path):
    path, image = example("healthy", tmp_path), random(1, 3, 16, 16)
    np.save(tmp_path / "image.npy", image)
    await editor.open(path)
    await editor.type('name="conv2/relu"', "ReLU", "Tanh")
    await editor.run(input="image.npy")
    editor.save(path)
    (expected,) = run_openvino(path, [image])
    hover = await editor.hover("scores/result")
    assert shown_statistics(hover)["max"] == pytest.approx(expected.max(), rel=1e-3)
    assert "simulated" in hover
    assert "█" in hover

    await editor.type('name="conv2/relu"', "Tanh", "Abs")
    assert "Outdated" in await editor.hover("scores")
    assert "Outdated" not in await editor.hover("conv2")
    await editor.type('name="conv2/relu"', "Abs", "Tanh")
    assert "Outdated" not in await editor.hover("scores")


async def test_a_run_reports_progress_and_explains_a_bad_input(editor, tmp_path):
    np.save(tmp_path / "small.npy", random(1, 3, 4, 4))
    await editor.open(example("healthy", tmp_path))
    with pytest.raises(
        JsonRpcException, match=r"expects the shape \[1,3,16,16\], found \[1,3,4,4\]"
    ):
        await editor.run(input="small.npy")
    assert (await editor.run())["layers"][-1]["name"] == "scores"
    *_, reports = editor.client.progress_reports.values()
    assert [reports[0].kind, reports[1].kind, reports[-1].kind] == ["begin", "report", "end"]


@pytest.mark.parametrize("by_token", [True, False])
async def test_an_endless_run_can_be_cancelled(editor, by_token):
    client = editor.client
    await editor.open(EXAMPLES / "healthy.xml")
    params = types.ExecuteCommandParams("irlens.run", [editor.uri, {"steps": 10**9}])
    running = asyncio.ensure_future(
        client.protocol.send_request_async(types.WORKSPACE_EXECUTE_COMMAND, params, "run")
    )
    while sum(map(len, client.progress_reports.values())) < 2:
        await asyncio.sleep(0.02)
    assert "Convolution" in await editor.hover("conv1")
    if by_token:
        (token,) = client.progress_reports
        client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    else:
        client.cancel_request(types.CancelParams("run"))
    with pytest.raises(JsonRpcException) as refusal:
        await running
    assert refusal.value.code == types.LSPErrorCodes.RequestCancelled
    assert (await editor.run())["layers"]


async def test_the_run_of_a_closed_document_ends_and_leaves_the_next_one_alone(editor):
    await editor.open(path := EXAMPLES / "pinned-batch.xml")
    running = asyncio.ensure_future(editor.run(steps=10**9))
    while not editor.client.progress_reports:
        await asyncio.sleep(0.005)
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(document(editor)))
    await editor.open(path, "<other/>")
    with pytest.raises(JsonRpcException, match="cancel"):
        await running
    assert await editor.diagnostics() == []


async def test_stale_dims_are_refreshed(editor, tmp_path):
    await editor.open(example("healthy", tmp_path))
    (stale,) = await editor.type('name="image"', "1,3,16,16", "2,3,16,16")
    assert (stale.code, editor.layer_of(stale), errors([stale])) == ("stale-dims", "image", [])
    assert await editor.fix(stale) == []
    assert "<dim>2</dim>" in editor.text[editor.text.index('name="scores/result"') :]


async def test_previewing_a_fix_writes_nothing_and_applying_it_only_appends(editor, tmp_path):
    path = example("pinned-batch", tmp_path)
    before = contents(tmp_path)
    (diagnostic,) = await editor.open(path)
    (action,) = await editor.actions(diagnostic)
    await editor.client.code_action_resolve_async(action)
    assert contents(tmp_path) == before

    assert await editor.fix(diagnostic) == []
    after = contents(tmp_path)
    assert after["pinned-batch.xml"] == before["pinned-batch.xml"]
    assert after["pinned-batch.bin"] == before["pinned-batch.bin"] + np.array([0, 128]).tobytes()


async def test_an_outdated_fix_is_refused(editor, tmp_path):
    (diagnostic,) = await editor.open(example("pinned-batch", tmp_path))
    before = contents(tmp_path)
    (action,) = await editor.actions(diagnostic)
    await editor.type("<layers>", "<layers>", "<layers> ")
    with pytest.raises(JsonRpcException, match="has changed"):
        await editor.execute(action.command.command, *action.command.arguments)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("capabilities", [types.ClientCapabilities()])
async def test_a_minimal_client_gets_fixes_too(editor, tmp_path):
    (misspelt,) = await editor.open(example("misspelt-type", tmp_path))
    params = types.CodeActionParams(
        types.TextDocumentIdentifier(editor.uri), misspelt.range, types.CodeActionContext([])
    )
    converter = editor.client.protocol._converter
    converter.register_structure_hook(types.Command | types.CodeAction, lambda each, _: each)
    command, *_ = await editor.client.text_document_code_action_async(params)
    await editor.execute(command["command"], *command["arguments"])
    assert (tmp_path / "misspelt-type-fixed.xml").read_text() == (
        EXAMPLES / "healthy.xml"
    ).read_text()
    hover = await editor.hover("conv1")
    assert "conv1: Convolution" in hover and not set("*`") & set(hover)
    symbols = await ask(editor, types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    assert (symbols[0].name, symbols[0].location.uri) == ("image", editor.uri)


async def test_legacy_ir_is_upgraded_to_a_new_file(editor, tmp_path):
    (legacy,) = with_code(await editor.open(example("legacy-flatten", tmp_path)), "legacy-version")
    await editor.fix(legacy)
    (scores,) = run_openvino(tmp_path / "legacy-flatten-v11.xml", [random(1, 3, 8, 8)])
    assert scores.shape == (1, 5)
    assert editor.client.messages[-1].message.startswith("Verified: ")
