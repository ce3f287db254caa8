"""The `irlens.reduce` command, and the code action that offers it where an engine fails."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lsprotocol import types

from ...analyzers.engine.finding import Finding
from ...analyzers.fixes.verify_precision import CallWorker
from ...model.files.destinations import free_name
from ...model.problems import IrlensError
from ...runtime.reduce.capture import names_backend
from ...runtime.reduce.faults import ReduceSetup
from ...runtime.reduce.reduction import Reduction, reduce_model
from ..buffer import Buffer, path_of
from ..commands.arguments import read_arguments
from ..commands.run_options import prepare_run
from ..core import Server
from ..handlers.sync import to_diagnostic
from .offers import REDUCE_KIND, ActionRequest, command_action

REDUCE = "irlens.reduce"
_SHOWN_BY_A_RUN = ("int64-overflow",)


def register(server: Server) -> None:
    server.add_command(REDUCE, reduce)
    server.action_sources.append(_actions)


def _actions(server: Server, request: ActionRequest) -> Iterator[types.CodeAction]:
    buffer, model = request.buffer, request.buffer.require_model()
    can_be_cut = model.format.deployed_on is not None and model.format.can_excerpt(model)
    for finding in request.findings if can_be_cut and request.wants(REDUCE_KIND) else ():
        if (options := _options_that_show(buffer, finding)) is not None:
            options["layer"] = finding.subject and finding.subject.key
            title, diagnostic = "Reduce to a reproducer", to_diagnostic(buffer, finding)
            yield command_action(title, REDUCE_KIND, REDUCE, [buffer.uri, options], diagnostic)
            return


def _options_that_show(buffer: Buffer, finding: Finding) -> dict[str, Any] | None:
    """None for a finding that is about no engine which can be run here."""
    if finding.rule == "engine-refusal" and buffer.last_load:
        return {"backend": buffer.last_load.result.backend}
    if finding.rule == "device-divergence" and buffer.last_comparison:
        options = buffer.last_comparison.result.setup.options
        shown = {"backend": options.backend, "precision": options.precision, "seed": options.seed}
        files = {"input": list(options.files)} if options.files else {}
        return shown | files if options.backend else None
    if finding.rule in _SHOWN_BY_A_RUN:
        files = buffer.last_run.result.options.files if buffer.last_run else ()
        return {"backend": "openvino"} | ({"input": list(files)} if files else {})
    device = buffer.config.settings.device
    if (
        finding.category == "device"
        and finding.severity == "error"
        and device in ("cpu", "gpu", "npu")
    ):
        return {"backend": f"openvino:{device.upper()}"}
    return None


async def reduce(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    """It takes no test command: whatever can reach the server could then run any program."""
    buffer, given = server.buffer_of(params), read_arguments(params, "backend")
    if "test" in given:
        raise IrlensError("only the command line runs a test command: use `irlens reduce --test`")
    out, reference, suspect = (_text(given, name) for name in ("out", "reference", "layer"))
    timeout = given.pop("timeout", None)
    if not (timeout is None or (isinstance(timeout, int | float) and 0 < timeout <= 1e6)):
        raise IrlensError(f"timeout: expected a number of seconds, found {timeout}")
    model, config = prepare_run(server, buffer, given)
    if buffer.path is None:
        raise IrlensError("save the model first")
    if reference and not names_backend(reference):
        reference = str(_path(buffer, reference))
    folder = _path(buffer, out) if out else free_name(buffer.path, "reproducer").with_suffix("")
    is_named, reference = bool(given.get("backend")), reference or config.options.source
    setup = ReduceSetup(config.options, is_named, reference, timeout=timeout, suspect=suspect)
    done: list[Reduction] = []

    def job(call: CallWorker) -> None:
        done.append(reduce_model(model, setup, folder, call))

    try:
        await server.jobs.do("Reducing the model", job, params.work_done_token)
    finally:
        # Also after a cancel, which keeps the smallest model so far.
        for result in done:
            server.tell(" ".join(result.describe()))
    return done[0].to_json()


def _text(given: dict[str, Any], name: str) -> str | None:
    value = given.pop(name, None)
    if not isinstance(value, str | None):
        raise IrlensError(f"{name}: expected text, found {value}")
    return value


def _path(buffer: Buffer, text: str) -> Path:
    return path_of(text) or buffer.folder / text
