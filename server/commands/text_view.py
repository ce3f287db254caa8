"""The text view of binary models, on which their diagnostics and hover are placed."""

from __future__ import annotations

from lsprotocol import types

from ...model.formats.loading import load
from ...model.formats.registry import file_type
from ...model.problems import IrlensError
from ..buffer import VIEW_SCHEME, path_of
from ..core import Server


def register(server: Server) -> None:
    server.add_command("irlens.view", view)


async def view(server: Server, params: types.ExecuteCommandParams) -> dict[str, str]:
    """The editor opens `text` as a read-only document, under `uri` or under the file's own URI."""
    uri = str((params.arguments or [None])[0])
    path = path_of(uri)
    if path is None or not file_type(path).is_binary:
        raise IrlensError(f"irlens.view takes the URI of an .onnx, .pb or .meta file, found {uri}")
    return {
        "uri": f"{VIEW_SCHEME}:{uri.partition(':')[2]}",
        "text": load(path).document.text.content,
    }
