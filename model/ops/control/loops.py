"""TensorIterator and Loop, which run a body again and again."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...core.dims import UNKNOWN, Dim, bounds, differ, format_shape, less, merge, minimum
from ...core.dtypes import Array, compute_type
from ...core.graph import Output
from ...core.tensor import TensorInfo
from ...problems import ShapeProblem
from ..base import Machine
from ..checks import expect_integers, normalize_axis
from ..movement.indexing import single_number
from ..registry import register
from . import limits
from .bodies import Body, BodyOutput, ControlFlow, covering, truth_of


class Iteration(ControlFlow):
    body: Body

    def trips(self, inputs: Sequence[TensorInfo]) -> float:
        """The iterations if the body never asks to stop; the fewest, where the inputs are open."""
        raise NotImplementedError

    def min_trips(self, inputs: Sequence[TensorInfo]) -> float:
        return self.trips(inputs)

    def min_iterations(self, inputs: Sequence[TensorInfo]) -> float:
        trips = self.min_trips(inputs)
        return trips and trips * (1 + self.body.min_iterations(inputs, self.needed_results()))

    def needed_results(self) -> list[Output]:
        """What each iteration has to compute."""
        carried = (entry.back_edge for entry in self.body.inputs if entry.back_edge)
        return [*carried, *(source for source, _ in self.body.outputs)]

    def part_counts(self, inputs: Sequence[TensorInfo]) -> dict[int, Dim]:
        """How many parts each sliced input has."""
        counts: dict[int, Dim] = {}
        for external, _, slicing, _ in self.body.inputs:
            if slicing:
                shape = inputs[external].shape
                counts[external] = UNKNOWN if shape is None else slicing.parts(shape[slicing.axis])
        return counts

    def shapes(self, inputs: Sequence[TensorInfo], count: Dim) -> list[TensorInfo]:
        initial = {entry.back_edge: entry.first(inputs) for entry in self.body.inputs}
        shapes = []
        for source, slicing in self.body.outputs:
            info = self.body.info(source)._replace(values=None)
            if slicing and info.shape is not None:
                dims = list(info.dims or (1,))
                dims[normalize_axis(slicing.axis, len(dims))] *= count
                info = info.with_shape(dims)
            elif not slicing and source in initial and not less(0, count):
                info = covering(info, initial[source])
            shapes.append(info)
        return shapes

    def iterate(
        self,
        machine: Machine,
        inputs: Sequence[Array],
        counter: Output | None = None,
        condition: Output | None = None,
    ) -> list[Array]:
        body, infos = self.body, [TensorInfo.of(array) for array in inputs]
        limits.check_planned(self.min_trips(infos), self.min_iterations(infos))
        trips, needed, watch = self.trips(infos), self.needed_results(), None
        if condition and trips > limits.MAX_ITERATIONS:
            watch = limits.OpenLoopWatch(body, condition, counter and counter.layer, trips)
        fed = {entry.layer: inputs[entry.external] for entry in body.inputs}
        last = {entry.back_edge: fed[entry.layer] for entry in body.inputs if entry.back_edge}
        parts: dict[Output, list[Array]] = {source: [] for source, joins in body.outputs if joins}
        iteration = 0
        while iteration < trips:
            limits.count_iteration(machine)
            for external, layer, slicing, back_edge in body.inputs:
                if slicing:
                    fed[layer] = slicing.part(inputs[external], iteration)
                elif back_edge and iteration:
                    fed[layer] = last[back_edge]
            if counter is not None:
                fed[counter.layer] = np.full(body.info(counter).static_shape or (), iteration)
            last = body.run(machine, fed, needed)
            for source, collected in parts.items():
                collected.append(np.atleast_1d(last[source]))
            iteration += 1
            if condition and not last[condition].all():
                break
            if watch:
                watch.check(iteration, last)
        return [self._collect(output, last, parts) for output in body.outputs]

    def _collect(
        self, output: BodyOutput, last: Mapping[Output, Array], parts: Mapping[Output, list[Array]]
    ) -> Array:
        source, slicing = output
        if slicing and parts[source]:
            return np.concatenate(parts[source][:: 1 if slicing.stride > 0 else -1], slicing.axis)
        if not slicing and source in last:
            return last[source]
        info = self.body.info(source)
        empty = [int(bounds(dim)[0]) for dim in info.shape or (0,)]
        empty[slicing.axis if slicing and info.shape else 0] = 0
        return np.zeros(empty, compute_type(info.dtype or "f32"))

    def mixed_axes(self, *inputs: TensorInfo) -> Sequence[int]:
        if not any(entry.back_edge for entry in self.body.inputs):
            return ()
        sliced = (entry.slicing for entry in self.body.inputs if entry.external == 0)
        return [slicing.axis % inputs[0].rank for slicing in sliced if slicing]


@register("TensorIterator")
class TensorIterator(Iteration):
    def infer(self, *inputs: TensorInfo) -> list[TensorInfo]:
        counts = self.part_counts(inputs)
        count = next(iter(counts.values()), UNKNOWN)
        for external, other in counts.items():
            if differ(count, other):
                raise ShapeProblem(
                    f"expected every sliced input to give {count} iterations, found {other} "
                    f"in {format_shape(inputs[external].shape)}",
                    input=external,
                )
            count = merge(count, other)
        return self.shapes(inputs, count)

    def run(self, machine: Machine, *inputs: Array) -> list[Array]:
        return self.iterate(machine, inputs)

    def trips(self, inputs: Sequence[TensorInfo]) -> float:
        return min((bounds(parts)[0] for parts in self.part_counts(inputs).values()), default=1)


@register("Loop", since=5)
class Loop(Iteration):
    """A negative trip count sets no limit."""

    counter: Output | None = None
    """The body's input that receives the number of the iteration."""
    condition: Output | None = None
    """What says whether to go on."""

    def infer(
        self, trip_count: TensorInfo, condition: TensorInfo, *others: TensorInfo
    ) -> list[TensorInfo]:
        expect_integers(trip_count, "the trip count", 0)
        single_number(trip_count, "the trip count", 0)
        single_number(condition, "the condition", 1)
        inputs = (trip_count, condition, *others)
        if truth_of(condition) is False:
            # OpenVINO declares empty outputs here, although its specification passes the inputs on.
            return [TensorInfo(self.body.info(source).dtype) for source, _ in self.body.outputs]
        return self.shapes(inputs, self._count(inputs))

    def run(self, machine: Machine, *inputs: Array) -> list[Array]:
        return self.iterate(machine, inputs, self.counter, self.condition)

    def trips(self, inputs: Sequence[TensorInfo]) -> float:
        if not truth_of(inputs[1]) or not inputs[0].is_constant:
            return 0
        parts = (bounds(count)[0] for count in self.part_counts(inputs).values())
        stated = inputs[0].scalar()
        return min([math.inf if stated < 0 else stated, *parts])

    def min_trips(self, inputs: Sequence[TensorInfo]) -> float:
        return min(self.trips(inputs), math.inf if self._goes_on(inputs) else 1)

    def needed_results(self) -> list[Output]:
        return super().needed_results() + ([self.condition] if self.condition else [])

    def _count(self, inputs: Sequence[TensorInfo]) -> Dim:
        trips = inputs[0].elements()[0] if inputs[0].values else UNKNOWN
        count = UNKNOWN if bounds(trips)[0] < 0 else trips
        parts = list(self.part_counts(inputs).values())
        if parts and less(trips, 0):
            count = parts[0]
        elif any(less(part, count) for part in parts):
            # OpenVINO believes the trip count, but there is no data for that many iterations.
            return UNKNOWN
        goes_on = self._goes_on(inputs)
        if truth_of(inputs[1]) and goes_on is not None:
            return count if goes_on else minimum(count, 1)
        return UNKNOWN

    def _goes_on(self, inputs: Sequence[TensorInfo]) -> bool | None:
        if self.condition is None:
            return True
        for external, layer, slicing, back_edge in self.body.inputs:
            if (layer, 0) == self.condition and not slicing and back_edge in (None, self.condition):
                return truth_of(inputs[external])
        return truth_of(self.body.info(self.condition))
