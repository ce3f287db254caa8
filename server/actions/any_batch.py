"""The one action that removes every batch blocker and opens the inputs."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from ...analyzers.config.settings import Settings
from ...analyzers.fixes.driver import FixDriver
from ..core import Server
from .apply import apply_verified
from .offers import ANY_BATCH_KIND, ActionRequest, command_action

ANY_BATCH = "irlens.anyBatch"


def register(server: Server) -> None:
    server.add_command(ANY_BATCH, _any_batch)
    server.action_sources.append(_actions)


def _actions(server: Server, request: ActionRequest) -> Iterator[types.CodeAction]:
    """Offered on each blocker, and on the inputs."""
    is_input = request.layer in request.buffer.require_model().inputs
    is_blocker = any(finding.category == "batch" for finding in request.findings)
    if request.wants(ANY_BATCH_KIND) and (is_input or is_blocker):
        title = "Make this model take any batch"
        yield command_action(title, ANY_BATCH_KIND, ANY_BATCH, [request.buffer.uri])


async def _any_batch(server: Server, params: types.ExecuteCommandParams) -> dict[str, object]:
    def change(driver: FixDriver) -> None:
        driver.apply_fixes(Settings(select=["batch"]), "dynamic")
        driver.resize("dynamic", {})

    return {"fixes": await apply_verified(server, params, change, unsafe=True)}
