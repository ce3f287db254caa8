"""Runs a model before and after a change on one engine, and records what that shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.core.tensor import shapes_conflict
from ...model.problems import IrlensError
from ..inputs.prepare import prepare_inputs
from ..kinds import is_random
from ..measures import Difference, Meaning, output_difference
from ..options import RunOptions
from ..outputs import meanings_of, output_name
from ..tolerances import TOLERANCES
from .engines import STATE_STEPS, Engine, EngineSession, has_state
from .inputs import Sample

Results: TypeAlias = list[list[Array]]
"""The tensors of a run, at each step."""

_QUANTIZERS = ("FakeQuantize", "FakeConvert", "QuantizeLinear", "QLinear")


class ChangeFailed(Exception):
    """A run has shown that the change is wrong."""


class ModelChange:
    """A model before and after, and how far their outputs may be apart."""

    def __init__(
        self, before: Model, after: Model, tolerance: float | None, *, may_differ: bool
    ) -> None:
        self.before, self.after, self.may_differ = before, after, may_differ
        self.steps = STATE_STEPS if has_state(before) or has_state(after) else 1
        self.tolerance = TOLERANCES["rewrite"] if tolerance is None else tolerance
        self._is_chosen = tolerance is not None

    def name(self, tensor: Output) -> str:
        return f"'{output_name(self.after, tensor)}'"

    def is_rounding(self, tensor: Output, expected: Array, actual: Array, sample: Sample) -> bool:
        """Whether other kernels could cause the difference. That alone verifies nothing.

        In a quantized model the last bit of a sum decides a whole step, and the steps add up.
        """
        if self._is_chosen:
            return False
        meaning = meanings_of(self.after, sample).get(tensor, Meaning())
        return output_difference(expected, actual, meaning).error <= self.limit(tensor, "f32")

    def limit(self, tensor: Output, precision: str) -> float:
        """The tolerance between runs that round differently, unless the user has set one."""
        if self._is_chosen:
            return self.tolerance
        return TOLERANCES["quantized" if tensor.layer in self._quantized else precision]

    def random_source(self, tensor: Output) -> Layer | None:
        """A layer that draws the random numbers on which the tensor depends."""
        upstream = self.after.graph.wiring.upstream([tensor.layer])
        drawn = (each for each in self.after.layers() if is_random(each))
        return next((each for each in drawn if each.outermost.position in upstream), None)

    def for_original(self, sample: Sample) -> Sample | None:
        """The same inputs for the original; None if it does not take them."""
        old, new = self.before.inputs, self.after.graph.inputs
        pairs = [(layer, sample[at]) for layer, at in zip(old, new)]
        if any(shapes_conflict(layer.lowered.outputs[0].shape, a.shape) for layer, a in pairs):
            return None
        return {layer.position: array for layer, array in pairs}

    @cached_property
    def _quantized(self) -> set[int]:
        """The layers that follow a quantizer of computed values. Weights round alike every time."""
        graph = self.after.graph
        computed = graph.downstream(graph.inputs)
        return graph.downstream(
            layer.outermost.position
            for layer in self.after.layers()
            if layer.outermost.position in computed
            if any(
                word in name
                for name in (layer.source.type, *layer.lowered.op_names)
                for word in _QUANTIZERS
            )
        )


class Pair(NamedTuple):
    tensor: Output
    expected: Array
    actual: Array


class OutputCheck:
    """Whether the outputs stay the same on one engine.

    The real engine's check is given the `earlier` one of irlens's own runner. That tells an
    engine's rounding, and its errors on the original, from the faults of the change.
    """

    def __init__(
        self,
        change: ModelChange,
        engine: Engine,
        original: Engine | None,
        tensors: Sequence[Output],
        earlier: OutputCheck | None = None,
    ) -> None:
        """`original` runs the model before the change. `tensors` start with the outputs."""
        self.engine = engine
        self.difference = 0.0
        self.has_rounding = False
        """Whether a difference past the tolerance was put down to rounding."""
        self.compared: list[Results] = []
        """The original's outputs, for each sample on which they were compared."""
        self.changed: str | None = None
        """How the outputs differ, where the change may do that."""
        self.doubts: list[str] = []
        """Clauses that say why the runs verify nothing."""
        self.remark = ""
        self.after = EngineSession(engine, change.after, tensors)
        self._change, self._earlier = change, earlier
        self._before = original and EngineSession(original, change.before)
        self._expected: dict[int, Results] = {}

    def add(self, samples: Sequence[Sample]) -> list[Results]:
        """The changed model's tensors for each. Raises `IrlensError` if neither model runs."""
        change = self._change
        # One model after the other, since an engine may have room for only one.
        results = [self._run(sample) for sample in samples]
        for sample, actual in zip(samples, results):
            outputs = [step[: len(change.after.graph.outputs)] for step in actual]
            if change.after is change.before:
                self._expected[id(sample)] = outputs
                self.compared.append(outputs)
            else:
                self._compare(sample, outputs)
        return results

    def _run(self, sample: Sample) -> Results:
        change = self._change
        try:
            return self.after.run(sample, change.steps)
        except IrlensError as error:
            if change.after is change.before or not self._original_runs(sample):
                raise
            raise ChangeFailed(f"the changed model does not run: {error}") from None

    def _original_runs(self, sample: Sample) -> bool:
        if self._before is None:
            return self._earlier is not None and id(sample) in self._earlier._expected
        change = self._change
        try:
            inputs = change.for_original(sample) or prepare_inputs(change.before, RunOptions())
            self._before.run(inputs, change.steps)
        except IrlensError:
            return False
        return True

    def _compare(self, sample: Sample, actual: Results) -> None:
        change, earlier = self._change, self._earlier
        graphs = (change.before.graph, change.after.graph)
        if len({(len(graph.inputs), len(graph.outputs)) for graph in graphs}) > 1:
            self._differs("the number of inputs or outputs changed")
            return
        if (inputs := change.for_original(sample)) is None:
            self.doubts.append("outputs of another size have nothing to be compared with")
            return
        simulated = earlier._expected.get(id(sample)) if earlier else None
        try:
            own = self._before.run(inputs, change.steps) if self._before else None
        except IrlensError as error:
            own = None
            if simulated is None:
                self.doubts.append(f"the original does not run, so nothing was compared: {error}")
        if (expected := own or simulated) is None:
            return
        self._expected[id(sample)] = expected
        self.compared.append(expected)
        is_confirmed = simulated is not None and earlier is not None and not earlier.changed
        fault = self._find_fault(sample, expected, actual, allows_rounding=is_confirmed)
        if own and simulated and self._find_fault(sample, simulated, own, allows_rounding=True):
            self.remark = (
                f"the original already gives other outputs {self.engine.place} than in irlens"
            )
            if fault and self._find_fault(sample, simulated, actual, allows_rounding=True):
                self.doubts.append(f"{fault[1]} {self.engine.place}, perhaps not through the fix")
                return
            expected, fault = (simulated if fault else expected), None
        if fault and (source := change.random_source(fault[0])):
            self.doubts.append(f"{source.label} draws other random numbers in each run")
        elif fault:
            self._differs(f"{fault[1]} {self.engine.place}")
        else:
            for pair in self._pairs(expected, actual):
                self.record(output_difference(pair.expected, pair.actual))

    def record(self, difference: Difference) -> None:
        self.difference = max(self.difference, difference.max_difference or 0.0)
        self.has_rounding |= difference.exceeds(self._change.tolerance)

    def _differs(self, clause: str) -> None:
        if not self._change.may_differ:
            raise ChangeFailed(clause)
        self.changed = self.changed or clause

    def _find_fault(
        self, sample: Sample, expected: Results, actual: Results, *, allows_rounding: bool
    ) -> tuple[Output, str] | None:
        change = self._change
        for pair in self._pairs(expected, actual):
            difference = output_difference(pair.expected, pair.actual)
            is_off = difference.exceeds(change.tolerance)
            if is_off and not (allows_rounding and change.is_rounding(*pair, sample)):
                return pair.tensor, f"{change.name(pair.tensor)} {difference.describe()}"
        return None

    def _pairs(self, expected: Results, actual: Results) -> Iterator[Pair]:
        change = self._change
        for step in zip(expected, actual):
            for tensor, old, new in zip(change.after.graph.outputs, *step):
                # An unsafe fix may give an output the batch axis that it lacked.
                has_gained_axis = change.may_differ and new.shape == (1, *old.shape)
                yield Pair(tensor, old, new.reshape(old.shape) if has_gained_axis else new)


def is_blank(array: Array) -> bool:
    """Whether it holds nothing that a wrong change could alter."""
    return not array.size or (array.dtype.kind == "f" and not np.isfinite(array).any())


def are_distinct(arrays: Sequence[Array], tolerance: float) -> bool:
    """Whether one of them could not pass for the first."""
    differences = (output_difference(arrays[0], other) for other in arrays[1:])
    return any(each.exceeds(tolerance) for each in differences)
