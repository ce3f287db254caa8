"""The `irlens.run` command."""

from __future__ import annotations

from typing import Any

from lsprotocol import types

from ...analyzers.engine.evidence import Evidence
from ...analyzers.fixes.verify_precision import numeric_findings
from ...model.problems import IrlensError
from ...runtime.inputs.prepare import name_inputs
from ...runtime.worker.protocol import ModelSource, RunRequest
from ..core import Server
from ..handlers.sync import refresh
from ..markdown import code
from .arguments import read_arguments
from .run_options import conditions_of, prepare_run


def register(server: Server) -> None:
    server.add_command("irlens.run", run)


async def run(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    buffer = server.buffer_of(params)
    model, config = prepare_run(server, buffer, read_arguments(params, "input"))
    request = RunRequest(ModelSource.of(model), config.options)
    conditions = conditions_of(buffer, config)
    result = await server.jobs.call("Running the model", request, params.work_done_token)
    names = name_inputs(config.options, code)
    given = f"input {names}" if config.options.files else names or "random input"
    buffer.whole_run = (buffer.whole_run or buffer.last_run) if config.options.outputs else None
    buffer.last_run = evidence = Evidence(model, result, f"{result.method}, {given}")
    buffer.conditions[evidence] = conditions
    refresh(server, buffer)
    if result.notes:
        server.tell(" ".join(result.notes))
    if result.failure:
        raise IrlensError(result.failure)
    numeric = numeric_findings(model, result, config.settings)
    return result.to_json() | {"findings": [finding.to_json() for finding in numeric]}
