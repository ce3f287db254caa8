"""Runs several samples as one batch, and compares each row with a run of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model.core.dims import OpenDim, format_shape
from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.problems import IrlensError
from ..backends.computed import LayerError
from ..inputs.roles import Kind, role_of
from ..measures import output_difference
from .engine_check import ChangeFailed, ModelChange, OutputCheck, Results, are_distinct, is_blank
from .engines import EngineSession
from .inputs import Sample, joined
from .requests import SAMPLES, BatchPlan, Probe


class WrongRows(ChangeFailed):
    """The model is right at its present batch, but not at another."""


class _Layout(NamedTuple):
    """Where the rows lie in a tensor."""

    axis: int
    outer: int

    def split(self, array: Array, count: int) -> list[Array]:
        before, after = array.shape[: self.axis], array.shape[self.axis + 1 :]
        inner = array.shape[self.axis] // (self.outer * count)
        blocks = array.reshape(*before, self.outer, count, inner, *after)
        shape = (*before, self.outer * inner, *after)
        return [blocks.take(row, self.axis + 1).reshape(shape) for row in range(count)]


def input_axes(model: Model, plan: BatchPlan) -> dict[int, int]:
    """The plan's, and those of the lists of open length that have an item for each row."""
    position = model.graph.wiring.position
    axes = {position[layer_id]: axis for layer_id, axis in plan.input_axes.items()}
    for layer in model.inputs:
        shape = layer.lowered.outputs[0].shape or ()
        is_list = len(shape) == 1 and isinstance(shape[0], OpenDim)
        if is_list and role_of(model, layer).kind in (Kind.LENGTHS, Kind.BEAMS):
            axes[layer.position] = 0
    return axes


def probed_tensors(model: Model, plan: BatchPlan) -> list[Output]:
    return [Output(model.graph.wiring.position[each.layer_id], each.port) for each in plan.probes]


class RowCheck:
    """Whether another batch gives the right rows on one engine."""

    def __init__(
        self, change: ModelChange, plan: BatchPlan, batched: Model, outputs: OutputCheck
    ) -> None:
        self.size = 0
        self.runs = 0
        """How many separate runs have rows in the batch."""
        self.batched = EngineSession(outputs.engine, batched, probed_tensors(batched, plan))
        if batched is change.after:
            self.batched.share_runner_with(outputs.after)
        self._change, self._plan, self._outputs = change, plan, outputs
        self._axes = input_axes(change.after, plan)
        self._tensors = probed_tensors(change.after, plan)
        self._with_rows = [
            t for t, probe in zip(self._tensors, plan.probes) if probe.kind == "rows"
        ]
        self._distinct: set[Output] = set()
        """The tensors whose rows differed from each other in some round."""
        self._distinct_now: set[Output] = set()
        self._switches = {
            layer.position: set[bool]()
            for layer in change.after.inputs
            if layer.position not in self._axes and _is_switch(layer) and any(layer.consumers())
        }
        """The values that each lone boolean input had in rounds whose rows all differed."""
        self._varied: set[int] = set()
        self._uncompared: list[str] = []

    def add(self, samples: Sequence[Sample], singles: Sequence[Results]) -> None:
        """`singles` has the probes' values for each sample. Raises `WrongRows`."""
        first, axis = next(iter(self._axes.items()))
        present = samples[0][first].shape[axis]
        self.size = self._plan.size or present * len(samples)
        rows = [row % (present * len(samples)) for row in range(self.size)]
        bodies_run, self._distinct_now = set(self.batched.bodies_run), set()
        results = self._run(samples, rows)
        # A batch of fewer rows than that leaves samples out, and they show nothing.
        self.runs = max(rows) // present + 1
        used = samples[: self.runs]
        self._varied.update(
            at for at in self._axes if are_distinct([sample[at] for sample in used], 0)
        )
        rounded: list[tuple[int, int, _Layout, str]] = []
        for step, arrays in enumerate(results):
            for index, actual in enumerate(arrays):
                parts = [single[step][index] for single in singles]
                if found := self._compare(index, parts, actual, samples, rows, present):
                    rounded.append((step, index, *found))
        if rounded:
            self._ensure_independent(samples, rows, results, rounded)
        self._distinct |= self._distinct_now
        # One branch may give every sample the same result, whatever the other one does.
        if self._distinct_now >= set(self._with_rows):
            for at, sides in self._switches.items():
                sides.add(bool(samples[0][at].all()))
        else:
            self.batched.bodies_run = bodies_run

    def gaps(self) -> Iterator[str]:
        """What further samples might show."""
        change, model = self._change, self._change.after
        if self._uncompared:
            return
        for tensor in self._with_rows:
            if tensor not in self._distinct:
                yield f"{change.name(tensor)} was the same for every sample"
        for at, sides in self._switches.items():
            if len(sides) < 2:
                name = model.top.layer(at).name
                yield f"the samples gave different results for only one value of '{name}'"
        for layer in (model.top.layer(at) for at in self._axes if at not in self._varied):
            is_at_risk = layer.source.id in self._plan.unfollowed_inputs and self.size > 1
            if is_at_risk and role_of(model, layer).kind is not Kind.BEAMS:
                yield f"the input '{layer.name}' was the same for every sample"

    def doubts(self) -> Iterator[str]:
        """What no further sample would show."""
        yield from self._uncompared
        for tensor, probe in zip(self._tensors, self._plan.probes):
            if probe.kind == "list":
                yield f"{self._change.name(tensor)} has no rows that can be compared"

    def _run(self, samples: Sequence[Sample], rows: Sequence[int]) -> Results:
        after, batched = self._change.after, self.batched.model
        batch = joined(after, samples, self._axes, rows)
        inputs = {new: batch[old] for old, new in zip(after.graph.inputs, batched.graph.inputs)}
        try:
            return self.batched.run(inputs, self._change.steps)
        except LayerError as error:
            # The kernel's own words are about arrays that the user has never seen.
            problem = error.layer.lowered.problem
            reason = f": {problem.message}" if problem else ""
            raise WrongRows(
                f"a batch of {self.size} fails at {error.layer.label}{reason}"
            ) from None
        except IrlensError as error:
            raise WrongRows(f"a batch of {self.size} does not run: {error}") from None

    def _compare(
        self,
        index: int,
        parts: Sequence[Array],
        actual: Array,
        samples: Sequence[Sample],
        rows: Sequence[int],
        present: int,
    ) -> tuple[_Layout, str] | None:
        """If a row differs by what may be rounding, where the rows lie and how that one differs."""
        change, probe, tensor = self._change, self._plan.probes[index], self._tensors[index]
        name = change.name(tensor)
        if probe.kind == "list":
            return None
        if len({part.shape for part in parts}) > 1:
            self._uncompared.append(f"{name} has another size for each sample")
            return None
        if probe.kind == "shared" or (probe.axis is None and parts[0].shape == actual.shape):
            if are_distinct([actual, *parts], change.tolerance):
                self._uncompared.append(f"{name} has no row for each sample, and changes with them")
                if probe.kind == "rows":
                    self._fail(tensor, f"{name} has one result for all the samples")
            return None
        # A Squeeze without axes leaves the batch axis only where it is not 1.
        parts = [part[None] if part.ndim == actual.ndim - 1 else part for part in parts]
        layout = _find_layout(probe, parts[0].shape, present, actual.shape, len(rows))
        if layout is None:
            shapes = f"{format_shape(actual.shape)}, where {format_shape(parts[0].shape)} is"
            self._fail(tensor, f"{name} has the shape {shapes} that of a batch of {present}")
            return None
        expected = [row for part in parts for row in layout.split(part, present)]
        shown = [row for row in expected[: max(len(rows), 2)] if not is_blank(row)]
        if are_distinct(shown, change.tolerance):
            self._distinct_now.add(tensor)
        rounded = None
        for number, (row, found) in enumerate(zip(rows, layout.split(actual, len(rows)))):
            difference = output_difference(expected[row], found)
            self._outputs.record(difference)
            if difference.exceeds(change.tolerance):
                clause = f"row {number} of {name} {difference.describe()}"
                if not change.is_rounding(tensor, expected[row], found, samples[row // present]):
                    self._fail(tensor, clause)
                    return None
                rounded = layout, clause
        return rounded

    def _ensure_independent(
        self,
        samples: Sequence[Sample],
        rows: Sequence[int],
        results: Results,
        rounded: Sequence[tuple[int, int, _Layout, str]],
    ) -> None:
        """Rounding depends on a batch's shape, but not on what the other rows hold.

        So a row must stay as it is when copies of it take the place of the others.
        """
        for number, row in enumerate(rows[:SAMPLES]):
            copies = self._run(samples, [row] * len(rows))
            for step, index, layout, clause in rounded:
                sides = [
                    layout.split(run[step][index], len(rows))[number] for run in (copies, results)
                ]
                if are_distinct(sides, self._change.tolerance):
                    self._fail(self._tensors[index], f"the rows change each other, and {clause}")

    def _fail(self, tensor: Output, clause: str) -> None:
        if source := self._change.random_source(tensor):
            self._uncompared.append(f"{source.label} draws other random numbers in each run")
        else:
            raise WrongRows(f"in a batch of {self.size} {self._outputs.engine.place}, {clause}")


def _is_switch(layer: Layer) -> bool:
    info = layer.lowered.outputs[0]
    return info.dtype == "boolean" and info.static_shape in ((), (1,))


def _find_layout(
    probe: Probe, single: tuple[int, ...], present: int, batched: tuple[int, ...], size: int
) -> _Layout | None:
    """None unless the two shapes differ just as the numbers of rows do."""
    grown = (axis for axis, (old, new) in enumerate(zip(single, batched)) if old != new)
    axis = next(grown, 0) if probe.axis is None else probe.axis
    if axis >= len(single) or single[axis] % (present * probe.outer):
        return None
    expected = (*single[:axis], single[axis] // present * size, *single[axis + 1 :])
    return _Layout(axis, probe.outer) if batched == expected else None
