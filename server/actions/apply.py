"""Checks a change to a document by running the model, and only then makes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lsprotocol import types

from ...analyzers.fixes.driver import Mending
from ...analyzers.fixes.verify_precision import Call
from ...model.edit.text_changes import edits_by_layer
from ...model.files.destinations import free_name
from ...model.files.saving import appending, save_copy
from ...model.problems import IrlensError
from ..buffer import Buffer
from ..core import Server

CHANGED = "the document has changed since this fix was offered; ask for it again"


async def mend(
    server: Server,
    params: types.ExecuteCommandParams,
    change: Callable[[Mending], None],
    *,
    unsafe: bool = False,
) -> list[dict[str, Any]]:
    """Returns the fixes that were applied."""
    buffer = server.buffer_of(params)
    model, version, config = buffer.require_model(), buffer.version, buffer.config
    run = buffer.last_run and buffer.last_run.result.setup
    comparison = buffer.last_comparison and buffer.last_comparison.result.setup

    def job(call: Call) -> Mending:
        mending = Mending(model, config, call, unsafe=unsafe, run=run, comparison=comparison)
        change(mending)
        return mending

    mending = await server.jobs.do("Checking the fix", job, params.work_done_token)
    if mending.refusal:
        verdicts = [stage.describe_verdict() for stage in mending.stages]
        reasons = [each.message for each in mending.obstacles[:1]] or verdicts[-1:]
        raise IrlensError(" ".join([f"Nothing was changed: {mending.refusal}", *reasons]))
    if version != buffer.version or not server.is_open(buffer):
        raise IrlensError(CHANGED)
    outcome = await _store(server, buffer, mending) if mending.has_changed else []
    is_verified = all(stage.verdict.status == "verified" for stage in mending.stages)
    kind = types.MessageType.Info if is_verified else types.MessageType.Warning
    server.tell(" ".join([mending.summary(), *outcome]), kind)
    return mending.fixes_json()


async def _store(server: Server, buffer: Buffer, mending: Mending) -> list[str]:
    if buffer.path and buffer.is_view:
        save_copy(mending.model, written := free_name(buffer.path, "fixed"))
        return [f"Wrote {written}."]
    old, new = (model.document.text.content for model in (mending.original, mending.model))
    edit = server.workspace_edit(buffer, edits_by_layer(old, new))
    with appending(mending.model.weights):
        answer = await server.workspace_apply_edit_async(
            types.ApplyWorkspaceEditParams(edit, "irlens fix")
        )
        if not answer.applied:
            reason = answer.failure_reason or "no reason"
            raise IrlensError(f"the editor did not apply the fix: {reason}")
    return []
