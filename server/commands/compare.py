"""The `irlens.compare` command."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lsprotocol import types

from ...analyzers.engine.evidence import Evidence
from ...analyzers.fixes.verify_comparison import comparison_findings
from ...model.problems import IrlensError
from ...runtime.compare.messages import CompareRequest, CompareSetup
from ...runtime.decoding.caches import has_memory
from ...runtime.worker.protocol import ModelSource
from ..buffer import path_of
from ..core import Server
from ..handlers.sync import refresh
from ..markdown import code
from .arguments import read_arguments
from .run_options import conditions_of, prepare_run


def register(server: Server) -> None:
    server.add_command("irlens.compare", compare)


async def compare(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    """The `reference` is the `source` of the settings. With a `recording`, it is the document."""
    buffer, given = server.buffer_of(params), read_arguments(params, "reference")
    recording, reference = given.pop("recording", None), given.pop("reference", None)
    named = recording or reference or given.get("source")
    given["source"] = str(path_of(named) or named) if isinstance(named, str) else named
    model, config = prepare_run(server, buffer, given)
    other = config.options.source
    if other is None and not has_memory(model):
        raise IrlensError(
            "there is nothing to compare with: give irlens.compare the reference's path, "
            "or set `source` in irlens.toml"
        )
    setup = CompareSetup(
        "" if recording else other or "",
        config.options,
        other if recording else None,
        are_steps_chosen="steps" in config.given,
    )
    request = CompareRequest(setup, ModelSource.of(model))
    compared, ran = (conditions_of(buffer, config, is_compared=each) for each in (True, False))
    result = await server.jobs.call("Comparing", request, params.work_done_token)
    buffer.last_comparison = Evidence(
        model, result, code(Path(other).name) if other else "one pass"
    )
    buffer.conditions[buffer.last_comparison] = compared
    if run := result.run:
        buffer.last_run = Evidence(model, run, f"{run.method}, in the comparison")
        buffer.conditions[buffer.last_run], buffer.whole_run = ran, None
    refresh(server, buffer)
    findings = comparison_findings(model, result, config.settings)
    return result.to_json() | {"findings": [finding.to_json() for finding in findings]}
