"""The `irlens.profile` command."""

from __future__ import annotations

from functools import partial
from typing import Any

from lsprotocol import types

from ...analyzers.engine.check import run_rules
from ...analyzers.engine.context import Context
from ...analyzers.engine.evidence import Evidence
from ...analyzers.fixes.driver import FixDriver
from ...analyzers.fixes.verify_precision import CallWorker
from ...model.problems import IrlensError
from ...runtime.backends.registry import choose_engine
from ...runtime.profile.client import profile_model
from ...runtime.profile.messages import SpeedRequest
from ...runtime.worker.client import WorkerStopped
from ...runtime.worker.protocol import ModelSource
from ..buffer import Buffer
from ..core import Server
from ..handlers.sync import refresh
from .arguments import read_arguments
from .run_options import conditions_of, prepare_run


def register(server: Server) -> None:
    server.add_command("irlens.profile", profile)


async def profile(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any]:
    buffer, given = server.buffer_of(params), read_arguments(params, "backend")
    model, config = prepare_run(server, buffer, given)
    backend = choose_engine(model, config.options, is_named=bool(given.get("backend")))
    conditions = conditions_of(buffer, config)
    job = partial(profile_model, model, config.options, backend)
    result = await server.jobs.do("Profiling the model", job, params.work_done_token)
    buffer.last_profile = evidence = Evidence(model, result, result.engine)
    buffer.conditions[evidence] = conditions
    refresh(server, buffer)
    findings = run_rules(Context(model, config.settings, timings=evidence), using="timings")
    slowest = [
        f"The slowest layer is '{node.layers[0]}': {result.describe_cost([node])}."
        for node in result.nodes
        if node.layers
    ]
    server.tell(" ".join([result.summary, *slowest[:1], *result.notes]))
    more = {"summary": result.summary, "findings": [finding.to_json() for finding in findings]}
    return result.to_json() | more


def describe_speed(buffer: Buffer, driver: FixDriver, call: CallWorker) -> list[str]:
    """After a profile, a fix to Reshapes is timed in the same way. A sentence, or none."""
    applied = (finding for stage in driver.stages for finding in stage.applied)
    is_timed = any(finding.category == "reshape" for finding in applied) and not driver.refusal
    if not (is_timed and buffer.last_profile):
        return []
    last, sources = buffer.last_profile.result, map(ModelSource.of, (driver.original, driver.model))
    try:
        change = call(SpeedRequest(next(sources), next(sources), last.options, last.backend))
    except WorkerStopped:
        raise
    except IrlensError as error:
        return [f"The change could not be timed: {error}."]
    return [f"On {last.engine}, an inference takes {change.describe()}."]
