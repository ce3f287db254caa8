"""Quick fixes. Listing or resolving one writes nothing.

A fix that changes what the model computes is a command: it runs the model before and after,
adds any new constant to the weights file, and only then asks the editor to edit the text.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lsprotocol import types

from ...analyzers.config.settings import Settings
from ...analyzers.engine.check import run_rules
from ...analyzers.engine.context import Context
from ...analyzers.engine.finding import Finding
from ...analyzers.fixes.driver import FixDriver
from ...model.core.model import Model
from ...model.problems import IrlensError
from ...model.text import printable
from ..buffer import Buffer
from ..core import Server
from ..handlers.sync import to_diagnostic
from ..protocol import answering
from .apply import CHANGED, apply_verified
from .offers import FIX_KIND, KINDS, ActionRequest, command_action

APPLY_FIX = "irlens.applyFix"


def register(server: Server) -> None:
    server.add_command(APPLY_FIX, apply_fix)
    server.action_sources.append(_actions)
    options = types.CodeActionOptions(KINDS, resolve_provider=True)

    @server.query(types.TEXT_DOCUMENT_CODE_ACTION, options)
    def code_actions(
        buffer: Buffer, params: types.CodeActionParams
    ) -> list[types.CodeAction] | list[types.Command]:
        request = ActionRequest(buffer, params)
        actions = [action for offer in server.action_sources for action in offer(server, request)]
        if _takes_literals(server):
            return actions
        return [action.command for action in actions if action.command]

    @server.feature(types.CODE_ACTION_RESOLVE)
    @answering()
    def resolve(action: types.CodeAction) -> types.CodeAction:
        reference: list[Any] = list(action.data or [""])
        buffer = server.buffers.get(reference[0])
        if buffer and not action.command and (finding := _find(buffer, reference)):
            action.edit = _edit_for(server, buffer, finding)
        return action


async def apply_fix(server: Server, params: types.ExecuteCommandParams) -> dict[str, object]:
    buffer = server.buffer_of(params)
    finding, settings = _find(buffer, list(params.arguments or ())), buffer.config.settings
    if finding is None:
        raise IrlensError(CHANGED)

    def change(driver: FixDriver) -> None:
        is_opened = driver.model.path == buffer.path
        driver.apply_one(finding if is_opened else _in_copy(finding, driver.model, settings))

    fixes = await apply_verified(server, params, change)
    is_verified = any(each["verified"] for each in fixes)
    return {"rule": finding.rule, "layer": finding.layer, "verified": is_verified}


def _in_copy(finding: Finding, copy: Model, settings: Settings) -> Finding:
    """The same finding in the file that has the model's earlier fixes."""
    for each in run_rules(Context(copy, replace(settings, select=[finding.rule]))):
        if each.layer == finding.layer and each.offered_fix:
            return each
    name = copy.path and copy.path.name
    raise IrlensError(f"nothing was changed: {name} has this fix already, or has to be run first")


def fix_command(buffer: Buffer, finding: Finding, title: str) -> types.Command:
    return types.Command(title, command=APPLY_FIX, arguments=_reference(buffer, finding))


def _reference(buffer: Buffer, finding: Finding) -> list[object]:
    """A run or a reload changes the list of findings, but not the version."""
    return [buffer.uri, buffer.version, finding.rule, finding.span.start]


def _find(buffer: Buffer, reference: list[object]) -> Finding | None:
    fixable = (finding for finding in buffer.findings if finding.offered_fix)
    return next((each for each in fixable if _reference(buffer, each) == reference), None)


def _actions(server: Server, request: ActionRequest) -> Iterator[types.CodeAction]:
    buffer = request.buffer
    resolves = server.supports("text_document", "code_action", "resolve_support", "properties")
    for finding in request.findings if request.wants(FIX_KIND) else ():
        if finding.offered_fix is None:
            continue
        title, reference = printable(finding.offered_fix.title), _reference(buffer, finding)
        diagnostic = to_diagnostic(buffer, finding)
        action = command_action(title, FIX_KIND, APPLY_FIX, reference, diagnostic)
        action.is_preferred, action.data = finding.fix == "safe", reference
        is_plain_edit = finding.offered_fix.verified_by == "none" and not buffer.is_view
        is_plain_edit = is_plain_edit and _takes_literals(server)
        if is_plain_edit and "edit" in (resolves or ()):
            action.command = None
        elif is_plain_edit:
            # A fix that cannot be made now stays a command, which says why when it is chosen.
            with suppress(IrlensError):
                action.edit, action.command = _edit_for(server, buffer, finding), None
        yield action


def _takes_literals(server: Server) -> bool:
    return bool(server.supports("text_document", "code_action", "code_action_literal_support"))


def _edit_for(server: Server, buffer: Buffer, finding: Finding) -> types.WorkspaceEdit:
    model, edits = (
        buffer.require_model(),
        finding.offered_fix.edits() if finding.offered_fix else (),
    )
    return server.workspace_edit(buffer, model.document.patch(edits, model.weights).edits)
