"""The result that every runner reports for a layer, and the error for one that cannot run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar, cast

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.problems import IrlensError

_Cost = TypeVar("_Cost", int, float)


class LayerError(IrlensError):
    """A run stopped at a layer."""

    def __init__(self, layer: Layer, reason: str) -> None:
        super().__init__(f"cannot run {layer.label}: {reason}")
        self.layer = layer


class Computed(NamedTuple):
    layer: Layer
    outputs: Sequence[Array]
    seconds: float | None
    flops: int | None
    """Like `seconds`, None from a runner that does not measure it."""
    inputs: Sequence[Array] = ()
    """As the kernel took them. A device that runs the whole graph gives none."""
    rounded_inputs: Sequence[int] = ()
    """Those that were rounded to 16 bits on their way in."""
    unrounded: Sequence[Array] = ()
    """The outputs before they were rounded to 16 bits, from a runner that knows them."""


Observer: TypeAlias = Callable[[Computed], None]


def total_cost(costs: Iterable[_Cost | None]) -> _Cost | None:
    """Unknown if any part is."""
    parts = list(costs)
    known = [part for part in parts if part is not None]
    return cast(_Cost, sum(known)) if len(known) == len(parts) else None


def ensure_connected(layer: Layer) -> None:
    if None in layer.view.graph.sources[layer.position]:
        raise LayerError(layer, "one of its inputs is not connected")


def ensure_runnable(layer: Layer) -> None:
    """Raises unless the simulator has all that it needs for the layer."""
    lowered = layer.lowered
    if problem := lowered.problem or next(iter(layer.source.read_problems), None):
        raise LayerError(layer, problem.message)
    if layer.source.is_unreadable:
        raise LayerError(layer, "its text is broken")
    ensure_connected(layer)
    if not lowered.is_known:
        raise LayerError(layer, _explain_unknown(layer))
    if lowered.results is None:
        raise LayerError(layer, "the shapes or constants that it needs are not known")


def _explain_unknown(layer: Layer) -> str:
    if layer.source.inputs:
        return "irlens has no kernel for this type; stop before it with --output"
    if layer.source.type.endswith("Data"):
        return (
            "it feeds training from a data set; run the network's deploy file "
            "(usually deploy.prototxt), which has an input in its place"
        )
    return "irlens has no kernel for this type; put an input in its place"
