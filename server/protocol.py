"""The parts of pygls that irlens replaces."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol, lsp_method

from ..model.problems import IrlensError, explain_bug
from ..model.text import printable
from .backlog import HeldRequest
from .buffer import Buffer

_Codes = types.ErrorCodes
_REQUEST_FAILED = types.LSPErrorCodes.RequestFailed


class InvalidArguments(IrlensError):
    """A command was called wrongly, which is the fault of the client, not of the model."""


@contextmanager
def answering() -> Iterator[None]:
    """A request that fails gets a message, never a traceback."""
    try:
        yield
    except JsonRpcException:
        raise
    except IrlensError as error:
        code = _Codes.InvalidParams if isinstance(error, InvalidArguments) else _REQUEST_FAILED
        raise JsonRpcException(printable(str(error)), code) from None
    except Exception as error:
        raise JsonRpcException(explain_bug(error, "the request"), _REQUEST_FAILED) from None


class EncodedList(list[str]):
    """A long answer whose items are JSON already. Encoding all at once would hold up edits."""

    def __str__(self) -> str:
        return f"[{','.join(self)}]"


class Protocol(LanguageServerProtocol):
    """pygls's own copy of a document costs 30 ms an edit, and its commands cannot be cancelled.

    It also leaves a request unanswered that it cannot read, or that comes after `shutdown`.
    """

    def __init__(self, server: Any, converter: Any) -> None:
        super().__init__(server, converter)
        self._buffers: Mapping[str, Buffer] = {}
        self._is_initialized = False
        self._held: dict[int | str, HeldRequest] = {}

    def serve(self, buffers: Mapping[str, Buffer]) -> None:
        self._buffers = buffers

    async def receive(self, body: bytes) -> None:
        try:
            data = json.loads(body)
        except (ValueError, RecursionError):
            return self._refuse(None, _Codes.ParseError, "the message is not JSON")
        if not isinstance(data, dict):
            return self._refuse(None, _Codes.InvalidRequest, "expected an object")
        method, number = data.get("method"), data.get("id")
        is_request = "id" in data and not {"result", "error"} & data.keys()
        if refusal := self._refusal(data) if is_request else None:
            return self._refuse(number if isinstance(number, int | str) else None, *refusal)
        if not (is_request or self._is_initialized or method == types.EXIT):
            return None
        try:
            message: Any = self.structure_message(data)
        except JsonRpcException:
            reason = f"the params of {printable(str(method))} are not as the protocol has them"
            if is_request:
                return self._refuse(number, _Codes.InvalidParams, reason)
            return self._server.report_server_error(IrlensError(reason), JsonRpcException)
        self._is_initialized |= method == types.INITIALIZE
        if method == types.SHUTDOWN:
            await asyncio.gather(*(b.analysis for b in self._buffers.values() if b.analysis))
        if is_request:
            self._answer_in_turn(message, self._concerned(data))
        elif not isinstance(message, dict):
            self.handle_message(message)
        return None

    def _refusal(self, request: Mapping[str, Any]) -> tuple[int, str] | None:
        method = request.get("method")
        has_parts = isinstance(method, str) and isinstance(request["id"], int | str)
        if not (has_parts and request.get("jsonrpc") == self.VERSION):
            return _Codes.InvalidRequest, "expected a JSON-RPC 2.0 request with an id and a method"
        if self._shutdown:
            return _Codes.InvalidRequest, "the server has been shut down"
        if method == types.INITIALIZE:
            return (_Codes.InvalidRequest, "it is initialized") if self._is_initialized else None
        if not self._is_initialized:
            return _Codes.ServerNotInitialized, "send initialize first"
        if method not in self.fm.features and method not in self.fm.builtin_features:
            return _Codes.MethodNotFound, f"there is no method called {printable(str(method))}"
        return None

    def _refuse(self, number: Any, code: int, reason: str) -> None:
        error = {"code": int(code), "message": reason}
        self._send_data({"jsonrpc": self.VERSION, "id": number, "error": error})

    def _concerned(self, request: Mapping[str, Any]) -> list[Buffer]:
        match request.get("params"):
            case (
                {"textDocument": {"uri": str(uri)}}
                | {"item": {"uri": str(uri)}}
                | {"arguments": [str(uri), *_]}
                | {"data": [str(uri), *_]}
            ):
                return [self._buffers[uri]] if uri in self._buffers else []
        return list(self._buffers.values()) if request["method"] == types.WORKSPACE_SYMBOL else []

    def _answer_in_turn(self, request: Any, buffers: list[Buffer]) -> None:
        """Once these documents have been analysed as far as the edits that came before it."""
        self._held.pop(request.id, None)
        if busy := [buffer for buffer in buffers if buffer.analysis]:
            held = HeldRequest(lambda: self._answer_in_turn(request, busy[1:]))
            self._held[request.id] = held
            busy[0].backlog.add(held)
        else:
            self.handle_message(request)

    def _handle_cancel_notification(self, msg_id: int | str) -> None:
        if held := self._held.pop(msg_id, None):
            held.is_cancelled = True
            self._refuse(msg_id, types.LSPErrorCodes.RequestCancelled, "cancelled")
        else:
            super()._handle_cancel_notification(msg_id)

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
                raise InvalidArguments(f"there is no command called '{params.command}'")
            return await self.fm.commands[params.command](params)

    def encode(self, item: object) -> str:
        """An item of an `EncodedList`."""
        return json.dumps(self._converter.unstructure(item))

    def _send_response(self, msg_id: Any, result: Any = None, error: Any = None) -> None:
        if not (isinstance(result, EncodedList) and self.writer):
            return super()._send_response(msg_id, result, error)
        body = f'{{"jsonrpc":"2.0","id":{json.dumps(msg_id)},"result":{result}}}'.encode()
        self.writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
