"""Numbers that a run gives for each layer. Tables, hover, the graph and the report show any."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..formatting import format_bytes, format_count, format_error, format_number

_FORMATS = {
    "number": format_number,
    "count": format_count,
    "bytes": format_bytes,
    "seconds": lambda seconds: f"{seconds * 1e3:.2f}",
    "error": format_error,
}


@dataclass(frozen=True)
class Metric:
    name: str
    """Its key in JSON and in `LayerResult.metric`."""
    heading: str
    """Over a column."""
    unit: Literal["number", "count", "bytes", "seconds", "error"] = "number"
    phrase: str | None = None
    """How hover says it, with `{}` for the value; None leaves it out."""
    pooling: Literal["first", "mean", "max"] = "max"
    """How the values for several inputs become one."""
    total: Literal["all", "outermost"] | None = None
    """For a cost, the layers that add up to the model's. A loop's own includes its body's."""
    title: str | None = None
    """What the graph calls the colouring by it; None offers none."""

    def format(self, value: float | None) -> str:
        return "-" if value is None else _FORMATS[self.unit](value)

    def pooled(self, earlier: float | None, value: float | None, count: int) -> float | None:
        """`value` is that of the last of `count` inputs."""
        if earlier is None or value is None or self.pooling == "first":
            return earlier
        return max(earlier, value) if self.pooling == "max" else earlier + (value - earlier) / count


COSTS = (
    Metric("parameters", "params", "count", pooling="first", total="all"),
    Metric("flops", "FLOPs", "count", "{} FLOPs", "first", "outermost"),
    Metric("activation_bytes", "bytes", "bytes", pooling="first", total="outermost"),
    Metric("seconds", "ms", "seconds", "{} ms on this computer", "mean", "outermost", "time"),
)
"""Every run has these, as fields of `LayerResult`."""
