"""The `irlens.configure` command: settings for one open document, laid over those of its file."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from lsprotocol import types

from ...analyzers.devices import PROFILES, find_profile
from ...runtime.backends.simulator import Precision
from ..core import Server
from ..handlers.sync import refresh
from .arguments import read_options


@dataclass
class Choices:
    """They replace those of the last call. Paths start at the model's folder."""

    device: str | None = None
    precision: Precision | None = None
    input: list[str] = field(default_factory=list)
    source: str | None = None


def register(server: Server) -> None:
    server.add_command("irlens.configure", configure)


async def configure(server: Server, params: types.ExecuteCommandParams) -> dict[str, Any] | None:
    """Answers with the settings in force and what can be chosen; None for other text."""
    buffer, choices = server.buffer_of(params), read_options(params, Choices)
    chosen = {name: value for name, value in asdict(choices).items() if value}
    if "device" in chosen:
        find_profile(chosen["device"])
    if chosen != buffer.choices:
        buffer.choices = chosen
        refresh(server, buffer)
    config = buffer.config
    return buffer.model and {
        "device": config.settings.device,
        "precision": config.precision,
        "input": list(config.inputs.files),
        "source": config.source and str(config.source),
        "devices": list(PROFILES),
        "precisions": list(get_args(Precision)),
        "inputNames": [layer.name for layer in buffer.model.inputs],
    }
