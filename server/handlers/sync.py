"""Follows the editor's documents and gives it their diagnostics, pushed or pulled."""

from __future__ import annotations

import asyncio
from copy import copy

from lsprotocol import types

from ...analyzers.engine.finding import Finding
from ...model.text import Span, printable
from ..backlog import Change
from ..buffer import Buffer
from ..core import Server
from ..pages import page_of
from ..protocol import answering

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
    "hint": types.DiagnosticSeverity.Hint,
}
_REFRESHES = {
    types.TEXT_DOCUMENT_DIAGNOSTIC: ("diagnostics", types.WORKSPACE_DIAGNOSTIC_REFRESH),
    types.TEXT_DOCUMENT_INLAY_HINT: ("inlay_hint", types.WORKSPACE_INLAY_HINT_REFRESH),
    types.TEXT_DOCUMENT_CODE_LENS: ("code_lens", types.WORKSPACE_CODE_LENS_REFRESH),
}


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        encoding = server.server_capabilities.position_encoding or "utf-16"
        buffer = server.buffers[params.text_document.uri] = Buffer(params.text_document, encoding)
        _start_analysis(server, buffer)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        if buffer := server.buffers.get(params.text_document.uri):
            buffer.backlog.add(Change(params.text_document.version, params.content_changes))
            _start_analysis(server, buffer)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        buffer = server.buffers.pop(params.text_document.uri, None)
        if buffer:
            _withdraw(server, buffer)
            for command in buffer.commands:
                command.cancel()

    options = types.DiagnosticOptions(
        inter_file_dependencies=False, workspace_diagnostics=False, identifier="irlens"
    )

    @server.feature(types.TEXT_DOCUMENT_DIAGNOSTIC, options)
    @answering()
    def pull(params: types.DocumentDiagnosticParams) -> types.DocumentDiagnosticReport:
        if not server.is_pulled:
            for each in server.buffers.values():
                _withdraw(server, each)
            server.asked.add(types.TEXT_DOCUMENT_DIAGNOSTIC)
            if len(server.buffers) > 1:
                _outdate_answers(server)
        buffer = server.buffers.get(params.text_document.uri)
        if buffer is None:
            return types.RelatedFullDocumentDiagnosticReport([])
        if buffer.is_stale:
            refresh(server, buffer)
        if params.previous_result_id == (result := str(buffer.revision)):
            return types.RelatedUnchangedDocumentDiagnosticReport(result)
        return types.RelatedFullDocumentDiagnosticReport(
            _diagnostics(server, buffer), result_id=result
        )


def refresh(server: Server, buffer: Buffer) -> None:
    """Analyses the buffer after something that the editor does not know of, such as a run."""
    if buffer.analysis:
        buffer.needs_analysis = True
    elif server.is_open(buffer):
        buffer.analyze()
        _publish(server, buffer)
        _outdate_answers(server)


def _start_analysis(server: Server, buffer: Buffer) -> None:
    buffer.analysis = buffer.analysis or asyncio.ensure_future(_catch_up(server, buffer))


async def _catch_up(server: Server, buffer: Buffer) -> None:
    """On a thread, so that other documents are served meanwhile."""
    is_refreshed = False
    try:
        while server.is_open(buffer):
            buffer.needs_analysis = False
            # Freeing the last analysis takes a while, and can wait until the editor has this one.
            _last = copy(buffer)
            buffer.adopt(await asyncio.to_thread(buffer.analyzed))
            is_refreshed |= buffer.needs_analysis
            if buffer.backlog.starts_with_change or buffer.needs_analysis:
                continue
            if server.is_open(buffer):
                _publish(server, buffer)
            if not buffer.backlog.has_changes:
                break
            buffer.backlog.release()
            # A request that is a coroutine has yet to look at the document.
            await asyncio.sleep(0)
    except Exception as error:
        server.report_server_error(error, None)
    buffer.analysis = None
    buffer.backlog.release(is_closed=not server.is_open(buffer))
    if is_refreshed:
        _outdate_answers(server)


def _publish(server: Server, buffer: Buffer) -> None:
    """About a document that never was a model, nothing is said."""
    told = {each.told_error for each in server.buffers.values()}
    buffer.told_error = buffer.config_error
    if buffer.config_error and buffer.config_error not in told:
        message = f"irlens uses its default settings until this is fixed: {buffer.config_error}"
        server.tell(message, types.MessageType.Warning)
    buffer.was_model |= bool(buffer.model or buffer.refusal)
    if buffer.was_model and not server.is_pulled:
        server.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(buffer.uri, _diagnostics(server, buffer), buffer.version)
        )


def _withdraw(server: Server, buffer: Buffer) -> None:
    if buffer.was_model and not server.is_pulled:
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(buffer.uri, []))


def _outdate_answers(server: Server) -> None:
    for method, (capability, request) in _REFRESHES.items():
        if method in server.asked and server.supports("workspace", capability, "refresh_support"):
            server.protocol.send_request(request)


def _diagnostics(server: Server, buffer: Buffer) -> list[types.Diagnostic]:
    if buffer.refusal:
        start = buffer.positions.range(Span(0, min(len(buffer.positions.text.content), 1)))
        message = printable(f"This file is not checked: {buffer.refusal}")
        return [types.Diagnostic(start, message, _SEVERITIES["warning"], source="irlens")]
    found = [to_diagnostic(buffer, finding) for finding in buffer.findings]
    kinds = ("publish_diagnostics", "diagnostic")
    if not any(server.supports("text_document", kind, "related_information") for kind in kinds):
        for each in found:
            for note in each.related_information or ():
                each.message += f"\nLine {note.location.range.start.line + 1}: {note.message}"
            each.related_information = None
    return found


def to_diagnostic(buffer: Buffer, finding: Finding) -> types.Diagnostic:
    related = [
        types.DiagnosticRelatedInformation(buffer.location(note.span), note.message)
        for note in finding.related
    ]
    page = page_of(finding.rule)
    return types.Diagnostic(
        buffer.positions.range(finding.span),
        finding.message,
        _SEVERITIES[finding.severity],
        code=finding.rule,
        code_description=types.CodeDescription(page) if page else None,
        source="irlens",
        related_information=related or None,
    )
