"""Turns a rule off for a layer or a model, in the settings file that the command line reads too."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from ...analyzers.config.suppression import with_suppression
from ...analyzers.engine.rule import find_rules
from ...model.files.saving import replacing
from ...model.problems import IrlensError
from ...model.text import printable
from ..core import Server
from ..handlers.sync import to_diagnostic
from ..handlers.watching import refresh_stale
from .offers import IGNORE_KIND, ActionRequest, command_action

IGNORE = "irlens.ignore"
_MAX_FINDINGS = 5


def register(server: Server) -> None:
    server.add_command(IGNORE, _ignore)
    server.action_sources.append(_actions)


def _actions(server: Server, request: ActionRequest) -> Iterator[types.CodeAction]:
    buffer, near = request.buffer, request.findings[:_MAX_FINDINGS]
    if buffer.path is None or not request.wants(IGNORE_KIND):
        return
    offers = {(f.rule, f.layer): f for f in near if f.layer} | {(f.rule, None): f for f in near}
    for (rule, layer), finding in offers.items():
        place = f"for the layer '{printable(layer)}'" if layer else "in this model"
        arguments = [buffer.uri, rule, layer] if layer else [buffer.uri, rule]
        yield command_action(
            f"Ignore {rule} {place}", IGNORE_KIND, IGNORE, arguments, to_diagnostic(buffer, finding)
        )


async def _ignore(server: Server, params: types.ExecuteCommandParams) -> dict[str, str]:
    """The file is written here: an edit in the editor would do nothing until it is saved."""
    buffer = server.buffer_of(params)
    _, rule, layer, *_ = [*(params.arguments or ()), None, None]
    if not isinstance(rule, str) or not isinstance(layer, str | None):
        raise IrlensError(f"{IGNORE} takes a URI, a rule, and perhaps the name of a layer")
    if buffer.path is None:
        raise IrlensError("save the model first: its settings go in a file beside it")
    find_rules(rule)
    path, text = with_suppression(buffer.path, rule, layer)
    with replacing(path, "add the rule to its ignored ones by hand") as file:
        file.write(text.to_bytes())
    refresh_stale(server)
    server.tell(f"Added {rule} to the ignored rules in {path}.")
    return {"written": str(path)}
