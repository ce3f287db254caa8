"""The request that an engine load a model, and what comes of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from ..backends.backend import Backend
from ..backends.registry import find_backend
from ..worker.protocol import ModelSource, Request, message


@message
@dataclass(frozen=True)
class LoadRequest(Request["Attempt"]):
    model: ModelSource
    backend: str
    timeout: float | None = None


@message
@dataclass(frozen=True)
class Attempt:
    verdict: Literal["loaded", "refused", "crashed", "hung"]
    detail: str = ""
    """The engine's words, the signal that ended it, or how long it was waited for."""
    seconds: float = 0


@dataclass(frozen=True)
class LoadResult:
    backend: str
    attempt: Attempt
    layer: str | None = None
    """The `Layer.key` of the layer that it fails on, if one was found."""
    needs_no_layer: bool = False
    """Whether it fails in the same way without any of the model's layers."""

    @property
    def engine(self) -> Backend:
        return find_backend(self.backend)

    @property
    def summary(self) -> str:
        verb = {"crashed": "crashed on", "hung": "hung on"}.get(self.attempt.verdict)
        return f"{self.engine.loader} {verb or self.attempt.verdict}"

    def to_json(self) -> dict[str, Any]:
        attempt = self.attempt
        return {"backend": self.backend, "verdict": attempt.verdict, "detail": attempt.detail}
