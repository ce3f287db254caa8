"""What a profile is asked, and what it answers: plain data that rules turn into findings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..backends.registry import find_backend
from ..formatting import format_error, format_ms
from ..options import RunOptions
from ..run.metrics import Metric
from ..worker.protocol import ModelSource, Request, message

TIME = Metric("engine_seconds", "ms", "seconds", title="time on the engine")

MIN_MS = 0.05
"""Counters count whole microseconds, and below this their rounding shows."""
# A node that was interrupted in most runs does not take the same time again and again.
_MAX_STEADY_SPREAD = 0.3


@message
@dataclass(frozen=True)
class Timing:
    """In milliseconds. Half of the samples lie between `low` and `high`."""

    median: float
    low: float
    high: float

    @property
    def is_steady(self) -> bool:
        return self.high - self.low <= _MAX_STEADY_SPREAD * self.median

    def __str__(self) -> str:
        return f"{format_ms(self.median)} ms ({format_ms(self.low)} to {format_ms(self.high)})"


@message
@dataclass(frozen=True)
class SpeedChange:
    """Two models that took turns on the same engine."""

    before: Timing
    after: Timing
    is_real: bool
    """False if the difference is within the noise."""

    @property
    def gain(self) -> float:
        """The share of the time that is saved; negative if it takes longer."""
        return 1 - self.after.median / self.before.median if self.before.median else 0.0

    def describe(self) -> str:
        times = (
            f"{format_ms(self.before.median)} ms before and {format_ms(self.after.median)} ms after"
        )
        if not self.is_real:
            return f"{times}, which is within the noise"
        return f"{times}: {format_error(abs(self.gain))} {'less' if self.gain > 0 else 'more'}"

    def to_json(self) -> dict[str, Any]:
        times = {"before_ms": self.before.median, "after_ms": self.after.median}
        return times | {"within_noise": not self.is_real}


@message
@dataclass(frozen=True)
class NodeTime:
    name: str
    type: str
    kernel: str
    precision: str
    time: Timing
    keys: Sequence[str]
    layers: Sequence[str]
    """The keys and the names of the user's layers in it. The first does most of the work."""
    is_added: bool = False
    """Whether the engine has put it in by itself, to change a tensor's layout or type."""
    neighbour: str | None = None
    """For an added node, the key of the layer that it serves."""
    is_reference: bool = False
    is_product: bool = False
    """Whether it is a convolution or a matrix product, whose precision is that of its sums."""
    is_mover: bool = False
    """Whether it only gives values another order, shape or type, on their way between layers."""
    layer_type: str = ""
    """That of its first layer; or its own, for an added node."""
    module: Sequence[str] = ()

    @property
    def ms(self) -> float:
        return self.time.median


class Total(NamedTuple):
    name: str
    ms: float
    nodes: int


@dataclass
class LayerTime:
    """What became of one of the user's layers. Without any node, it was optimised away."""

    own: list[NodeTime] = field(default_factory=list)
    host: NodeTime | None = None
    """The node that it was fused into."""
    added: list[NodeTime] = field(default_factory=list)

    @property
    def ms(self) -> float:
        return sum(node.ms for node in self.own)


@message
@dataclass(frozen=True)
class ProfileRequest(Request["Profile"]):
    model: ModelSource
    options: RunOptions
    backend: str


@message
@dataclass(frozen=True)
class SpeedRequest(Request["SpeedChange"]):
    before: ModelSource
    after: ModelSource
    options: RunOptions
    backend: str


@message
@dataclass(frozen=True)
class Profile:
    backend: str
    options: RunOptions
    used_precision: str | None
    latency: Timing
    runs: int
    nodes: Sequence[NodeTime]
    """Those that ran, the slowest first."""
    removed: Sequence[tuple[str, str]]
    """The key and name of each layer that takes no time: it was dropped, or works in place."""
    shapes: Sequence[tuple[str, Sequence[int]]] = ()
    """Those of the inputs, by name."""
    fixed_dims: SpeedChange | None = None
    """For a model with open dims: its time, and that with the dims of this input."""
    notes: Sequence[str] = ()

    @property
    def engine(self) -> str:
        return find_backend(self.backend).loader

    @property
    def summary(self) -> str:
        precision = f", with floats in {self.used_precision}," if self.used_precision else ""
        return (
            f"An inference on {self.engine}{precision} takes {self.latency}, "
            f"over {self.runs:,} runs on this computer."
        )

    @cached_property
    def total_ms(self) -> float:
        return sum(node.ms for node in self.nodes)

    def share(self, ms: float) -> float:
        return ms / self.total_ms if self.total_ms else 0.0

    def describe_cost(self, nodes: Iterable[NodeTime]) -> str:
        ms = sum(node.ms for node in nodes)
        return f"{format_ms(ms)} ms, {format_error(self.share(ms))} of the time"

    def sure_share(self, nodes: Iterable[NodeTime]) -> float:
        """The share that these nodes take at least, whatever else the computer was doing.

        Other programs only ever add time, so a node counts with its fast runs. One whose time
        varies is held against whole inferences, which every interruption has made longer too.
        """
        whole = max(self.total_ms, self.latency.low)
        counted = (node.time for node in nodes if node.time.low >= MIN_MS)
        return sum(time.low / (self.total_ms if time.is_steady else whole) for time in counted)

    @cached_property
    def by_key(self) -> dict[str, LayerTime]:
        found = {key: LayerTime() for key, _ in self.removed}
        for node in self.nodes:
            for key in node.keys[:1]:
                found.setdefault(key, LayerTime()).own.append(node)
            for key in node.keys[1:]:
                found.setdefault(key, LayerTime()).host = node
            if node.neighbour is not None:
                found.setdefault(node.neighbour, LayerTime()).added.append(node)
        return found

    def by_type(self) -> list[Total]:
        return _totals((node.layer_type, node) for node in self.nodes)

    def by_module(self, depth: int | None = None) -> list[Total]:
        """The modules at this depth. Without one every module, each with those inside it."""

        def names(path: Sequence[str]) -> Iterable[str]:
            lengths = range(1, len(path) + 1) if depth is None else [depth]
            return (".".join(path[:length]) for length in lengths)

        return _totals((name, node) for node in self.nodes for name in names(node.module))

    def to_json(self) -> dict[str, Any]:
        def totals(rows: list[Total]) -> list[dict[str, Any]]:
            return [row._asdict() | {"share": self.share(row.ms)} for row in rows]

        return {
            "backend": self.backend,
            "used_precision": self.used_precision,
            "latency_ms": self.latency.median,
            "latency_spread_ms": [self.latency.low, self.latency.high],
            "runs": self.runs,
            "shapes": {name: list(shape) for name, shape in self.shapes},
            "nodes": [self._node_json(node) for node in self.nodes],
            "optimized_away": [name for _, name in self.removed],
            "by_type": totals(self.by_type()),
            "by_module": totals(self.by_module()),
            "fixed_dims": self.fixed_dims and self.fixed_dims.to_json(),
            "notes": list(self.notes),
        }

    def _node_json(self, node: NodeTime) -> dict[str, Any]:
        return {
            "name": node.name,
            "type": node.type,
            "kernel": node.kernel,
            "precision": node.precision,
            "ms": node.ms,
            "spread_ms": [node.time.low, node.time.high],
            "share": self.share(node.ms),
            "layers": list(node.layers),
            "added": node.is_added,
            "module": ".".join(node.module),
        }


def _totals(named: Iterable[tuple[str, NodeTime]]) -> list[Total]:
    groups: dict[str, list[float]] = {}
    for name, node in named:
        groups.setdefault(name, []).append(node.ms)
    totals = (Total(name, sum(times), len(times)) for name, times in groups.items())
    return sorted(totals, key=lambda total: -total.ms)
