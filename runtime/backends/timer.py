"""A model that an engine has compiled as for a deployment, and that is run to be timed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple


class EngineNode(NamedTuple):
    """A node of the graph that the engine runs, which is not the one in the file."""

    name: str
    type: str
    kernel: str
    precision: str
    role: Literal["work", "reorder", "idle"]
    """A `reorder` is the engine's own change of layout or type. An `idle` node takes no time: it
    is an input, an output or a constant, or works in place."""
    layers: Sequence[int]
    """The positions of the layers that the engine names for it. Fusing loses others."""
    sources: Sequence[int]
    """The nodes that feed it, by their place in the list."""
    seconds: Sequence[float]
    """For each sample."""
    is_reference: bool = False
    """Whether its kernel is the engine's unoptimised fallback."""


class Timer(ABC):
    used_precision: str | None = None

    @abstractmethod
    def sample(self, count: int) -> float:
        """Runs `count` inferences, each from the initial state. Gives their mean in seconds."""

    @abstractmethod
    def nodes(self) -> list[EngineNode]:
        """Each after those that feed it. Only for a timer with counters, and once, at the end."""
