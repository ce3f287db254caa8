"""Applies every safe fix at once, after one run has checked them together."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from ...analyzers.fixes.driver import FixDriver
from ..core import Server
from .apply import apply_verified
from .offers import FIX_ALL_KIND, ActionRequest, command_action

FIX_ALL = "irlens.fixAll"


def register(server: Server) -> None:
    server.add_command(FIX_ALL, _fix_all)
    server.action_sources.append(_actions)


def _actions(server: Server, request: ActionRequest) -> Iterator[types.CodeAction]:
    buffer, context = request.buffer, request.context
    is_idle = not context.only and context.trigger_kind == types.CodeActionTriggerKind.Automatic
    has_work = any(finding.fix == "safe" for finding in buffer.findings)
    if has_work and request.wants(FIX_ALL_KIND) and not is_idle:
        yield command_action("Apply all safe fixes", FIX_ALL_KIND, FIX_ALL, [buffer.uri])


async def _fix_all(server: Server, params: types.ExecuteCommandParams) -> dict[str, object]:
    return {"fixes": await apply_verified(server, params, FixDriver.apply_fixes)}
