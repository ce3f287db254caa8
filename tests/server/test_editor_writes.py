"""What the server writes."""

import pytest
from pygls.exceptions import JsonRpcException

from support.networks.examples import example, tree


async def test_a_fix_does_not_append_to_read_only_weights(editor, tmp_path):
    path = example("pinned-batch", tmp_path)
    path.with_suffix(".bin").chmod(0o444)
    (diagnostic,) = await editor.open(path)
    before = tree(tmp_path), editor.text
    with pytest.raises(JsonRpcException, match="read-only"):
        await editor.fix(diagnostic)
    assert (tree(tmp_path), editor.text) == before


async def test_ignoring_a_rule_keeps_the_encoding_of_the_settings_and_follows_no_link(
    editor, tmp_path
):
    (settings := tmp_path / "irlens.toml").write_text("# réglages\n", "utf-8-sig")
    before = settings.read_bytes()
    await editor.open(path := example("pinned-batch", tmp_path))
    await editor.execute("irlens.ignore", path.as_uri(), "cycle")
    assert settings.read_bytes().startswith(before) and b"cycle" in settings.read_bytes()
    settings.symlink_to(settings.rename(tmp_path / "shared.toml"))
    with pytest.raises(JsonRpcException, match="symbolic link"):
        await editor.execute("irlens.ignore", path.as_uri(), "stale-dims")
    assert b"stale-dims" not in settings.read_bytes()
