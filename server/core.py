"""The server's state, and how a feature adds its requests and commands."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import FeatureRequestError
from pygls.lsp.server import LanguageServer

from ..model.text import Span, TextEdit, printable
from .actions.copies import FixedCopy
from .actions.offers import ActionRequest
from .buffer import Buffer
from .jobs import Jobs
from .protocol import InvalidArguments, Protocol, answering

Command = Callable[["Server", types.ExecuteCommandParams], Awaitable[Any]]
ActionSource = Callable[["Server", ActionRequest], Iterable[types.CodeAction]]
_Query = TypeVar("_Query", bound=Callable[[Buffer, Any], Any])


class Server(LanguageServer):
    protocol: Protocol  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self) -> None:
        super().__init__("irlens", version("irlens"), protocol_cls=Protocol)
        self.buffers: dict[str, Buffer] = {}
        self.protocol.serve(self.buffers)
        self.jobs = Jobs(self)
        self.fixed_copies: dict[Path, FixedCopy] = {}
        """For a binary model and for its copy, the file in which their fixes add up."""
        self.action_sources: list[ActionSource] = []
        self.asked: set[str] = set()
        """The methods that the client has used. Many declare more than they use."""
        self.watcher: asyncio.Future[None] | None = None

    @property
    def is_pulled(self) -> bool:
        return types.TEXT_DOCUMENT_DIAGNOSTIC in self.asked

    def is_open(self, buffer: Buffer) -> bool:
        """The editor may close a document, and open it anew, while a job works on it."""
        return self.buffers.get(buffer.uri) is buffer

    def close(self) -> None:
        if self.watcher:
            self.watcher.cancel()
        self.jobs.close()

    def query(self, method: str, options: Any = None) -> Callable[[_Query], _Query]:
        """Registers the answer to a request about a model. Other documents get None."""

        def decorate(handler: _Query) -> _Query:
            def answer(params: Any) -> Any:
                self.asked.add(method)
                document = getattr(params, "text_document", None) or params.item
                buffer = self.buffers.get(document.uri)
                with answering():
                    return handler(buffer, params) if buffer and buffer.model else None

            async def answer_later(params: Any) -> Any:
                with answering():
                    return (pending := answer(params)) and await pending

            is_async = inspect.iscoroutinefunction(handler)
            self.feature(method, options)(answer_later if is_async else answer)
            return handler

        return decorate

    def workspace_edit(self, buffer: Buffer, changes: Iterable[TextEdit]) -> types.WorkspaceEdit:
        edits = [
            types.TextEdit(buffer.positions.range(Span(start, end)), text)
            for start, end, text in changes
        ]
        if not self.supports("workspace", "workspace_edit", "document_changes"):
            return types.WorkspaceEdit(changes={buffer.uri: edits})
        document = types.OptionalVersionedTextDocumentIdentifier(buffer.uri, buffer.version)
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(document, edits)])

    def add_command(self, name: str, handler: Command) -> None:
        def execute(params: types.ExecuteCommandParams) -> asyncio.Future[Any]:
            task = asyncio.ensure_future(handler(self, params))
            uri = (params.arguments or [None])[0]
            if isinstance(uri, str) and (buffer := self.buffers.get(uri)):
                buffer.commands.add(task)
                task.add_done_callback(buffer.commands.discard)
            return task

        self.protocol.fm.commands[name] = execute

    def buffer_of(self, params: types.ExecuteCommandParams) -> Buffer:
        """The document whose URI is a command's first argument."""
        uri = (params.arguments or [None])[0]
        if not isinstance(uri, str) or uri not in self.buffers:
            raise InvalidArguments(
                f"{params.command} takes the URI of an open document, found {uri}"
            )
        return self.buffers[uri]

    def report_server_error(self, error: Exception, source: Any) -> None:
        """A failed request has had its answer; a failed notification can only be told about."""
        if source is not FeatureRequestError:
            self.tell(f"irlens: {getattr(error, 'message', error)}", types.MessageType.Error)

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        # Editors turn [text](command:...) in a notification into a link.
        text = printable(message).replace("](", "] (")
        self.window_show_message(types.ShowMessageParams(kind, text))

    def show(self, uri: str) -> None:
        if self.supports("window", "show_document", "support"):
            self.window_show_document(types.ShowDocumentParams(uri, take_focus=True))

    def supports(self, *path: str) -> Any:
        """The client capability at this path of attribute names, or None."""
        capability: Any = self.client_capabilities
        for name in path:
            capability = getattr(capability, name, None)
        return capability
