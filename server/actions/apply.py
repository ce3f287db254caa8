"""Verifies a fix by running the model, and only then edits the document."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lsprotocol import types

from ...analyzers.fixes.driver import FixDriver
from ...analyzers.fixes.verify_precision import CallWorker
from ...model.edit.text_changes import line_edits
from ...model.files.saving import appending
from ...model.problems import IrlensError
from ..buffer import Buffer
from ..commands.profile import describe_speed
from ..core import Server
from .copies import model_to_fix, store

CHANGED = "the document has changed since this fix was offered; ask for it again"


async def apply_verified(
    server: Server,
    params: types.ExecuteCommandParams,
    change: Callable[[FixDriver], None],
    *,
    unsafe: bool = False,
) -> list[dict[str, Any]]:
    """Returns the fixes that were applied."""
    buffer = server.buffer_of(params)
    model, version, config = buffer.require_model(), buffer.version, buffer.config
    run = buffer.last_run and buffer.last_run.result.options
    comparison = buffer.last_comparison and buffer.last_comparison.result.setup

    is_copied = buffer.is_view or not server.supports("workspace", "apply_edit")
    if is_copied and model.path is None:
        raise IrlensError("this editor takes no edits from a server; save the model first")

    def job(call: CallWorker) -> tuple[FixDriver, list[str]]:
        start = model_to_fix(server.fixed_copies, model) if is_copied else model
        driver = FixDriver(start, config, call, unsafe=unsafe, run=run, comparison=comparison)
        change(driver)
        return driver, describe_speed(buffer, driver, call)

    driver, speed = await server.jobs.do("Checking the fix", job, params.work_done_token)
    if driver.refusal:
        verdicts = [stage.describe_verdict() for stage in driver.stages]
        reasons = [each.message for each in driver.obstacles[:1]] or verdicts[-1:]
        raise IrlensError(" ".join([f"Nothing was changed: {driver.refusal}", *reasons]))
    if version != buffer.version or buffer.backlog.has_changes or not server.is_open(buffer):
        raise IrlensError(CHANGED)
    place = ""
    if driver.has_changed and is_copied:
        written = store(server.fixed_copies, model, driver.original, driver.model)
        place = f"Wrote {written.name}."
        # A binary file opens as its text view, under the scheme that the editor uses for those.
        server.show(buffer.uri.partition(":")[0] + written.as_uri().removeprefix("file"))
    elif driver.has_changed:
        await _edit(server, buffer, driver)
    is_verified = driver.has_changed and all(
        stage.verdict.status == "verified" for stage in driver.stages
    )
    kind = types.MessageType.Info if is_verified else types.MessageType.Warning
    server.tell(" ".join(filter(None, [driver.summary(place), *speed])), kind)
    return driver.fixes_json()


async def _edit(server: Server, buffer: Buffer, driver: FixDriver) -> None:
    old, new = (model.document.text.content for model in (driver.original, driver.model))
    edit = server.workspace_edit(buffer, line_edits(old, new))
    with appending(driver.model.weights):
        answer = await server.workspace_apply_edit_async(
            types.ApplyWorkspaceEditParams(edit, "irlens fix")
        )
        if not answer.applied:
            reason = answer.failure_reason or "no reason"
            raise IrlensError(f"the editor did not apply the fix: {reason}")
