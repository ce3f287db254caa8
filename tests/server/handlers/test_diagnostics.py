"""Pulled diagnostics, rule pages, live reload, suppression, fix-all and position encodings."""

import asyncio
from pathlib import Path

import numpy as np
import pytest
from lsprotocol import types
from pygls.uris import to_fs_path

from irlens.analyzers.config.loading import find_config
from irlens.analyzers.engine.rule import all_rules
from irlens.model.text import Text
from irlens.server.positions import Positions
from support.asking import ask, everything
from support.editor import Editor
from support.networks.examples import example
from support.oracles.openvino import random, run_openvino

PINNED = "batch-pinned-reshape"


def codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]


async def actions(editor, extent, only):
    context = types.CodeActionContext([], [only])
    return await ask(editor, types.TEXT_DOCUMENT_CODE_ACTION, range=extent, context=context)


async def choose(editor, action):
    await editor.execute(action.command.command, *action.command.arguments)
    return codes(await editor.diagnostics())


async def after_change_on_disk(editor, path, contents):
    """Nothing tells the server. The file appears whole, so that it cannot be seen half written."""
    published = editor.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    (draft := path.with_name("draft")).write_bytes(contents)
    draft.replace(path)
    return codes((await asyncio.wait_for(published, 120)).diagnostics)


async def test_a_client_that_pulls_is_no_longer_pushed_to(client, tmp_path):
    requests = asyncio.Queue()
    for method in (types.WORKSPACE_DIAGNOSTIC_REFRESH, types.CLIENT_REGISTER_CAPABILITY):
        client.protocol.fm.features[method] = requests.put_nowait
    workspace = types.WorkspaceClientCapabilities(
        diagnostics=types.DiagnosticWorkspaceClientCapabilities(refresh_support=True),
        did_change_watched_files=types.DidChangeWatchedFilesClientCapabilities(True, True),
    )
    capabilities = types.ClientCapabilities(
        workspace, general=types.GeneralClientCapabilities(position_encodings=["utf-8"])
    )
    folders = [types.WorkspaceFolder(tmp_path.as_uri(), "models")]
    await client.initialize_session(types.InitializeParams(capabilities, workspace_folders=folders))
    assert "*.bin" in str(await requests.get())
    editor = Editor(client)
    path = example("misspelt-type", tmp_path, ('name="conv1/relu"', 'name="é😀"'))
    pushed = await editor.open(path)

    first = await ask(editor, types.TEXT_DOCUMENT_DIAGNOSTIC)
    assert list(first.items) == pushed and await editor.diagnostics() == []
    start = first.items[0].range.start
    assert editor.text.split("\n")[start.line].encode()[start.character :].startswith(b"type=")
    page = Path(to_fs_path(first.items[0].code_description.href)).read_text()
    assert all_rules()["unknown-type"].documentation in page
    again = await ask(editor, types.TEXT_DOCUMENT_DIAGNOSTIC, previous_result_id=first.result_id)
    assert again.kind == "unchanged"

    path.with_suffix(".bin").unlink()
    event = types.FileEvent(path.with_suffix(".bin").as_uri(), types.FileChangeType.Deleted)
    client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    await asyncio.wait_for(requests.get(), 120)
    again = await ask(editor, types.TEXT_DOCUMENT_DIAGNOSTIC, previous_result_id=first.result_id)
    assert "weights-missing" in codes(again.items) and await editor.diagnostics() == []


async def test_settings_and_weights_are_followed_and_rules_can_be_ignored(editor, tmp_path):
    path, settings = example("pinned-batch", tmp_path), tmp_path / "irlens.toml"
    (pinned,) = await editor.open(path)
    assert await after_change_on_disk(editor, settings, b'ignore = ["batch"]') == []
    assert await after_change_on_disk(editor, settings, b"ignore = [") == [PINNED]
    await editor.type("<net", "<layers>", "<layers> ")
    (told,) = editor.client.messages
    assert "irlens.toml" in told.message and "default settings" in told.message

    for choice, kept in ((0, {"flatten": (PINNED,)}), (1, {})):
        assert await after_change_on_disk(editor, settings, b"# Mine.\n") == [PINNED]
        offered = await actions(editor, pinned.range, "quickfix.irlens.ignore")
        assert await choose(editor, offered[choice]) == []
        assert settings.read_text().startswith("# Mine.\n")
        assert find_config(path).settings.per_layer_ignores == kept

    weights = path.with_suffix(".bin")
    whole = weights.read_bytes()
    assert "weights-truncated" in await after_change_on_disk(editor, weights, whole[:100])
    assert await after_change_on_disk(editor, weights, whole) == []


async def test_fix_all_applies_the_safe_fixes_in_one_checked_step(editor, tmp_path):
    path = example("pinned-batch", tmp_path, ('name="conv1/relu"', "<dim>4<", "<dim>5<"))
    images = random(3, 3, 16, 16)
    expected = np.concatenate([run_openvino(path, [image[None]])[0] for image in images])
    found = await editor.open(path, path.read_text().replace("\n", "\r\n"))
    assert codes(found) == ["stale-dims", PINNED]
    (action,) = await actions(editor, everything(editor), "source.fixAll")
    assert action.kind == "source.fixAll.irlens"
    assert await choose(editor, action) == []
    assert ". Verified: " in editor.client.messages[-1].message
    assert editor.text.count("\n") == editor.text.count("\r\n")
    editor.save(path)
    np.testing.assert_allclose(run_openvino(path, [images], batch=3)[0], expected, 1e-4)
    assert not await actions(editor, everything(editor), "source.fixAll")
    titles = [action.title for action in await actions(editor, found[1].range, "source")]
    assert titles[0] == "Run"


@pytest.mark.parametrize(("encoding", "codec"), [("utf-8", "utf-8"), ("utf-16", "utf-16-le")])
def test_positions_on_a_very_long_line(encoding, codec):
    line = "aé😀" * 5000
    positions = Positions(Text(f"😀\n{line}"), encoding)
    for column in (0, 2, 4095, 4097, 12288, len(line)):
        units = len(line[:column].encode(codec)) // len("a".encode(codec))
        assert positions.position(2 + column) == types.Position(1, units)
        assert positions.offset(types.Position(1, units)) == 2 + column
