"""What `irlens.run` and `irlens.compare` share: their options, and the model that they take."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...analyzers.config.loading import Config
from ...model.core.model import Model
from ...model.problems import IrlensError
from ...runtime.backends.simulator import Precision
from ..buffer import Buffer
from ..core import Server
from ..handlers.sync import refresh


@dataclass
class CommonOptions:
    """Named as on the command line. Paths start at the model's folder."""

    input: list[str] = field(default_factory=list)
    shape: dict[str, list[int]] = field(default_factory=dict)
    seed: int | None = None
    precision: Precision | None = None
    backend: str | None = None


def prepare_run(server: Server, buffer: Buffer, options: CommonOptions) -> tuple[Model, Config]:
    """The model with its weights as they are now, and its settings with `options` over them."""
    if options.seed is not None and options.seed < 0:
        raise IrlensError(f"expected a seed from 0 up, found {options.seed}")
    if buffer.is_stale:
        refresh(server, buffer)
    model = buffer.require_model()
    return model, buffer.config.overridden(
        buffer.folder,
        input=options.input,
        shape=options.shape,
        seed=options.seed,
        precision=options.precision,
    )
