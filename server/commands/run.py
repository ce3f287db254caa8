"""The `irlens.run` command."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lsprotocol import types

from ...analyzers.engine.evidence import Evidence
from ...analyzers.fixes.verify_precision import CATEGORIES
from ...model.problems import IrlensError
from ...runtime.worker.protocol import ModelSource, RunRequest
from ..core import Server
from ..handlers.sync import refresh
from ..markdown import code
from .arguments import read_options
from .run_options import CommonOptions, prepare_run


@dataclass
class RunOptions(CommonOptions):
    output: list[str] = field(default_factory=list)
    steps: int = 1


def register(server: Server) -> None:
    server.add_command("irlens.run", run)


async def run(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    buffer, options = server.buffer_of(params), read_options(params, RunOptions, "input")
    model, config = prepare_run(server, buffer, options)
    request = RunRequest(
        ModelSource.of(model),
        config.inputs,
        config.precision,
        options.output,
        max(options.steps, 1),
        backend=options.backend,
    )
    result = await server.jobs.call("Running the model", request, params.work_done_token)
    names = ", ".join(code(Path(file).name) for file in config.inputs.files)
    given = f"input {names}" if names else "random input"
    buffer.last_run = Evidence(model, result, f"{result.method}, {given}")
    refresh(server, buffer)
    if result.notes:
        server.tell(" ".join(result.notes))
    if result.failure:
        raise IrlensError(result.failure)
    numeric = (finding for finding in buffer.findings if finding.category in CATEGORIES)
    return result.to_json() | {"findings": [finding.to_json() for finding in numeric]}
