"""The `irlens.upgrade` command, and the code action that offers it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lsprotocol import types

from ...model.files.destinations import free_name
from ...model.files.saving import drafting_export
from ...model.problems import IrlensError
from ...runtime.inputs.prepare import input_sets
from ...runtime.worker.protocol import ExportRequest, ModelSource
from ..core import Server
from ..handlers.sync import to_diagnostic
from .offers import FIX_KIND, ActionRequest, command_action

UPGRADE = "irlens.upgrade"


def register(server: Server) -> None:
    server.add_command(UPGRADE, upgrade)
    server.action_sources.append(_actions)


def _actions(server: Server, request: ActionRequest) -> Iterator[types.CodeAction]:
    buffer, title = request.buffer, "Upgrade to IR v11, as a new file"
    for finding in request.findings:
        if finding.rule == "legacy-version" and request.wants(FIX_KIND):
            diagnostic = to_diagnostic(buffer, finding)
            yield command_action(title, FIX_KIND, UPGRADE, [buffer.uri], diagnostic)


async def upgrade(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    buffer = server.buffer_of(params)
    model = buffer.require_model()
    if buffer.path is None:
        raise IrlensError("save the model beside its .bin file first")
    out = free_name(buffer.path, "v11")
    with drafting_export(model, out) as draft:
        inputs = input_sets(buffer.config.options)[0]
        request = ExportRequest(ModelSource.of(model), str(draft), inputs)
        result = await server.jobs.call("Upgrading", request, params.work_done_token)
    if not result.written:
        raise IrlensError(" ".join(result.describe()))
    result = replace(result, written=str(out))
    server.tell(" ".join(result.describe()))
    server.show(out.as_uri())
    return result.to_json()
