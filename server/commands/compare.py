"""The `irlens.compare` command."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from lsprotocol import types

from ...analyzers.engine.evidence import Evidence
from ...analyzers.fixes.verify_comparison import comparison_findings
from ...model.problems import IrlensError
from ...runtime.compare.messages import CompareRequest, CompareSetup
from ...runtime.worker.protocol import ModelSource
from ..buffer import path_of
from ..core import Server
from ..handlers.sync import refresh
from ..markdown import code
from .arguments import read_options
from .run_options import CommonOptions, prepare_run


@dataclass
class CompareOptions(CommonOptions):
    reference: str | None = None
    """A path or a URI. By default the `source` of the settings."""
    source: str | None = None
    """The same, by the name that it has in the settings."""
    recording: str | None = None
    """What a device computed for the document, which is then the reference."""
    tolerance: float | None = None


def register(server: Server) -> None:
    server.add_command("irlens.compare", compare)


async def compare(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    buffer, options = server.buffer_of(params), read_options(params, CompareOptions, "reference")
    model, config = prepare_run(server, buffer, options)
    named = options.recording or options.reference or options.source
    other = buffer.folder / (path_of(named) or named) if named else config.source
    if other is None:
        raise IrlensError(
            "there is nothing to compare with: give irlens.compare the reference's path, "
            "or set `source` in irlens.toml"
        )
    if options.tolerance is not None and not 0 <= options.tolerance < 1:
        raise IrlensError(f"expected a tolerance from 0 to below 1, found {options.tolerance:g}")
    config = config.overridden(tolerance=options.tolerance)
    setup = CompareSetup(
        str(other), config.inputs, config.precision, options.backend, None, config.tolerance
    )
    if options.recording:
        setup = replace(setup, reference="", recording=str(other))
    request = CompareRequest(setup, ModelSource.of(model))
    result = await server.jobs.call("Comparing", request, params.work_done_token)
    buffer.last_comparison = Evidence(model, result, code(other.name))
    if run := result.run:
        buffer.last_run = Evidence(model, run, f"{run.method}, in the comparison")
    refresh(server, buffer)
    findings = comparison_findings(model, result, config.settings)
    return result.to_json() | {"findings": [finding.to_json() for finding in findings]}
