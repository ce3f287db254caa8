"""The `irlens.check` command."""

from __future__ import annotations

from typing import Any

from lsprotocol import types

from ...analyzers.engine.check import run_rules
from ...analyzers.engine.context import Context
from ...analyzers.engine.evidence import Evidence
from ...runtime.backends.registry import choose_loader
from ...runtime.load.blame import load_and_blame
from ..core import Server
from ..handlers.sync import refresh
from .arguments import read_arguments
from .run_options import prepare_run


def register(server: Server) -> None:
    server.add_command("irlens.check", check)


async def check(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    """Only this command loads an engine, whatever `backend` the settings have."""
    buffer, given = server.buffer_of(params), read_arguments(params, "backend")
    model, config = prepare_run(server, buffer, given)
    backend = choose_loader(model, config.options.backend, is_required=bool(given.get("backend")))
    result = await server.jobs.do(
        f"Loading the model in {backend.title}",
        lambda call: load_and_blame(model, backend, call),
        params.work_done_token,
    )
    buffer.last_load = evidence = Evidence(model, result)
    refresh(server, buffer)
    findings = run_rules(Context(model, config.settings, load=evidence))
    layer = None if result.layer is None else model.find(result.layer)
    summary = f"{result.summary} the model{f' at {layer.label}' if layer else ''}."
    server.tell(summary)
    return result.to_json() | {"summary": summary, "findings": [f.to_json() for f in findings]}
