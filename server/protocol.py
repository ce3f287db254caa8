"""The parts of pygls that irlens replaces."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol, lsp_method

from ..model.problems import IrlensError, explain_bug
from ..model.text import printable

_REQUEST_FAILED = types.LSPErrorCodes.RequestFailed


@contextmanager
def answering() -> Iterator[None]:
    """A request that fails gets a message, never a traceback."""
    try:
        yield
    except JsonRpcException:
        raise
    except IrlensError as error:
        raise JsonRpcException(printable(str(error)), _REQUEST_FAILED) from None
    except Exception as error:
        raise JsonRpcException(explain_bug(error, "the request"), _REQUEST_FAILED) from None


class EncodedList(list[str]):
    """A long answer whose items are JSON already. Encoding all at once would hold up edits."""

    def __str__(self) -> str:
        return f"[{','.join(self)}]"


class Protocol(LanguageServerProtocol):
    """pygls's own copy of a document costs 30 ms an edit, and its commands cannot be cancelled."""

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: Any) -> Any:
        self.fm.features[types.TEXT_DOCUMENT_DID_OPEN](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: Any) -> Any:
        self.fm.features[types.TEXT_DOCUMENT_DID_CHANGE](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: Any) -> Any:
        self.fm.features[types.TEXT_DOCUMENT_DID_CLOSE](params)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        with answering():
            if params.command not in self.fm.commands:
                raise IrlensError(f"there is no command called '{params.command}'")
            return await self.fm.commands[params.command](params)

    def encode(self, item: object) -> str:
        """An item of an `EncodedList`."""
        return json.dumps(self._converter.unstructure(item))

    def _send_response(self, msg_id: Any, result: Any = None, error: Any = None) -> None:
        if not (isinstance(result, EncodedList) and self.writer):
            return super()._send_response(msg_id, result, error)
        body = f'{{"jsonrpc":"2.0","id":{json.dumps(msg_id)},"result":{result}}}'.encode()
        self.writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
