"""The analysed body of a loop or a branch, and how its ports meet those of its op."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ...core.dims import Dim, between, bounds, minimum, widen
from ...core.dtypes import Array
from ...core.graph import Graph, Output
from ...core.tensor import TensorInfo
from ..base import Machine, Op
from ..checks import normalize_axis
from ..movement.indexing import with_dim


class ControlFlow(Op):
    is_foldable = False

    def min_iterations(self, inputs: Sequence[TensorInfo]) -> float:
        """How many iterations a run is sure to make, with those of the loops inside the op."""
        raise NotImplementedError


class Slicing(NamedTuple):
    """How an axis is cut into one part per iteration, or joined from them. `end` is included."""

    axis: int
    start: int = 0
    end: int = -1
    stride: int = 1
    part_size: int = 1

    def extent(self, size: Dim) -> tuple[Dim, Dim]:
        """The first and the last position that are used, on an axis of this size."""
        ends = (self.start, self.end) if self.stride > 0 else (self.end, self.start)
        first, last = (size + end if end < 0 else end for end in ends)
        return first, minimum(last, size - 1)

    def parts(self, size: Dim) -> Dim:
        first, last = self.extent(size)
        parts = (last - first + 1 - self.part_size) // abs(self.stride) + 1
        low, high = bounds(parts)
        return parts if low >= 0 else between(0, max(high, 0))

    def part(self, array: Array, iteration: int) -> Array:
        first, last = (int(bounds(end)[0]) for end in self.extent(array.shape[self.axis]))
        start = (first if self.stride > 0 else last + 1 - self.part_size) + iteration * self.stride
        return array.take(range(start, start + self.part_size), self.axis)


class BodyInput(NamedTuple):
    external: int
    """The op's input that supplies the value."""
    layer: int
    """The position of the body's layer that receives it."""
    slicing: Slicing | None = None
    back_edge: Output | None = None
    """What supplies the value from the second iteration on."""

    def first(self, inputs: Sequence[TensorInfo]) -> TensorInfo:
        """What the first iteration receives."""
        dtype, shape, _ = inputs[self.external]
        if self.slicing is None or shape is None:
            return TensorInfo(dtype, shape)
        axis = normalize_axis(self.slicing.axis, len(shape), input=self.external)
        return TensorInfo(dtype, with_dim(shape, axis, self.slicing.part_size))


class BodyOutput(NamedTuple):
    source: Output
    slicing: Slicing | None = None
    """How the values of all iterations are joined. Without it the last one counts."""


class Body(NamedTuple):
    graph: Graph
    inputs: tuple[BodyInput, ...]
    outputs: tuple[BodyOutput, ...]

    def info(self, source: Output) -> TensorInfo:
        return self.graph.lowered[source.layer].outputs[source.port]

    def run(
        self, machine: Machine, fed: Mapping[int, Array], wanted: Iterable[Output]
    ) -> dict[Output, Array]:
        # Asking for the body's own outputs also runs the layers that write state.
        own, asked = self.graph.outputs, list(wanted)
        sources = own if set(asked) <= set(own) else asked
        return dict(zip(sources, machine.run_body(self.graph, fed, sources)))

    def min_iterations(self, outer: Sequence[TensorInfo], wanted: Iterable[Output]) -> float:
        """The iterations that its loops are sure to make in one run, given the op's inputs."""
        graph = self.graph
        if not graph.owners:
            return 0
        unchanging = {
            Output(entry.layer, 0): outer[entry.external]
            for entry in self.inputs
            if not entry.slicing and not entry.back_edge
        }
        total = 0
        for at in graph.wiring.upstream(source.layer for source in wanted) & set(graph.owners):
            fed = enumerate(graph.sources[at])
            given = {slot: unchanging[s] for slot, s in fed if s and s in unchanging}
            for op, inputs, _ in graph.lowered[at].nodes:
                if isinstance(op, ControlFlow):
                    total += op.min_iterations([given.get(slot, info) for slot, info in inputs])
        return total


def covering(a: TensorInfo, b: TensorInfo) -> TensorInfo:
    """What can be said of a tensor that is either of the two."""
    if a.shape is None or b.shape is None or a.rank != b.rank:
        return TensorInfo(a.dtype or b.dtype)
    return TensorInfo(a.dtype or b.dtype, tuple(map(widen, a.dims, b.dims)))


def truth_of(condition: TensorInfo) -> bool | None:
    """None if it is not known before the model runs."""
    return all(condition.numbers()) if condition.is_constant else None
