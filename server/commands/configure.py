"""The `irlens.configure` command: settings for one open document, laid over those of its file."""

from __future__ import annotations

from typing import Any, get_args

from lsprotocol import types

from ...analyzers.devices import PROFILES
from ...runtime.options import Precision
from ..core import Server
from ..handlers.sync import refresh
from .arguments import read_arguments
from .run_options import conditions_of


def register(server: Server) -> None:
    server.add_command("irlens.configure", configure)


async def configure(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any] | None:
    """The arguments replace those of the last call.

    Answers with the settings in force and what can be chosen; None for other text.
    """
    buffer = server.buffer_of(params)
    chosen = {key: value for key, value in read_arguments(params).items() if value != ""}
    # Wrong values must not stay on the buffer.
    buffer.config.overridden(chosen)
    if chosen != buffer.choices:
        buffer.choices = chosen
        refresh(server, buffer)
    config = buffer.config
    return buffer.model and {
        "device": config.settings.device,
        "precision": config.options.precision,
        "input": list(config.options.files),
        "prompts": list(config.options.prompts),
        "promptFile": config.options.prompt_file,
        "steps": config.options.steps,
        "source": config.options.source,
        "devices": list(PROFILES),
        "precisions": list(get_args(Precision)),
        "fingerprint": str(conditions_of(buffer, config, is_compared=True)),
        "inputNames": [layer.name for layer in buffer.model.inputs],
    }
