"""What `irlens.run` and `irlens.compare` share: their options, and the model that they take."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...analyzers.config.loading import Config
from ...model.core.model import Model
from ..buffer import Buffer
from ..conditions import Conditions
from ..core import Server
from ..handlers.sync import refresh


def prepare_run(server: Server, buffer: Buffer, given: Mapping[str, Any]) -> tuple[Model, Config]:
    """The model with its weights as they are now, and its settings with `given` over them."""
    if buffer.is_stale:
        refresh(server, buffer)
    return buffer.require_model(), buffer.config.overridden(given, buffer.folder)


def conditions_of(buffer: Buffer, config: Config, *, is_compared: bool = False) -> Conditions:
    """Taken before the work, since the settings may change while it goes on."""
    return Conditions(buffer.config.options, config.options, is_compared=is_compared)
