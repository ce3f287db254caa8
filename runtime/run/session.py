"""Runs a model in this process and collects what each layer gave."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from numpy.typing import ArrayLike

from ...model.core.dtypes import FLOAT16_TYPES, Array, byte_size, dtype_of, is_integer, storage_type
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.names import find_outputs
from ...model.ops.data.boundary import ForeignConstant, StoredConstant
from ...model.problems import IrlensError
from ..backends.computed import Computed, Observer
from ..backends.registry import choose_backend
from ..backends.scheduling import schedule
from ..inputs.generator import inputs_at_step
from ..inputs.prepare import prepare_inputs
from ..numerics.precision import PrecisionPlan
from ..options import Precision, RunOptions
from .cache import Trace
from .statistics import Statistics, summarize
from .statistics_thread import StatisticsThread


@dataclass(frozen=True)
class LayerResult:
    key: str
    name: str
    type: str
    outputs: tuple[Statistics, ...]
    parameters: int
    """The stored numbers that the layer is the first to use. Shapes and axes do not count."""
    flops: int | None
    """Like `seconds`, None where the backend does not measure it."""
    activation_bytes: int
    seconds: float | None
    """The simulator's own time, which says nothing about a device."""
    is_in_body: bool = False
    metrics: Mapping[str, float] = field(default_factory=dict)
    """What the run's analyses have measured, by name."""

    def metric(self, name: str) -> float | None:
        """A cost, or what an analysis has measured."""
        return self.metrics.get(name, vars(self).get(name))


@dataclass
class Run:
    outputs: list[Array] = field(default_factory=list)
    """The model's outputs, in order."""
    layers: list[LayerResult] = field(default_factory=list)
    """Every layer that ran, but for constants and Results."""


def simulate(
    model: Model,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    precision: Precision = "declared",
    outputs: Sequence[str] = (),
    steps: int = 1,
    backend: str | None = None,
) -> Run:
    """Runs `model` on `inputs`, keyed by tensor or layer name. Those left out are generated.

    `outputs` names layers to stop at, in the place of the model's own outputs. `steps` repeats
    the inference, carrying state over. Raises `IrlensError` if the model cannot run.
    """
    options = RunOptions(precision=precision, backend=backend, outputs=outputs, steps=steps)
    session = RunSession(model, options)
    session.execute(prepare_inputs(model, options, inputs or {}, session.ends), steps)
    return session.run


class RunSession:
    """One run. If it stops early, `run` keeps the layers that were reached."""

    def __init__(
        self,
        model: Model,
        options: RunOptions,
        on_layer: Callable[[Computed, float], None] | None = None,
    ) -> None:
        model.document.ensure_intact("run")
        precision, outputs = options.precision, options.outputs
        self.backend = choose_backend(model, options.backend, precision)
        self._runner = self.backend.create_runner(model, precision, self._record)
        self.run = Run()
        chosen = [output for name in outputs for output in find_outputs(model, name)]
        self.outputs = chosen or model.graph.outputs
        if not self.outputs:
            raise IrlensError("the model has no outputs; add a Result or choose one with --output")
        # A device compiles the layers that write state too, whatever is asked for.
        self.ends = self.outputs if outputs and not self.backend.is_device else ()
        """The outputs whose inputs are enough for the run; none if it needs every input."""
        self.is_last_step = False
        self._model = model
        self._precision: Precision = precision
        self._precision_plan = PrecisionPlan(precision)
        self._on_layer = on_layer
        self._watchers: list[Observer] = []
        self._trace: Trace | None = None
        self._statistics_thread = StatisticsThread()
        self._counted: set[Layer] = set()
        self._done = self._total = 0

    def execute(self, inputs: Mapping[int, Array], steps: int = 1) -> None:
        model = self._model
        order = list(schedule(model.graph, self.outputs, frozenset(inputs)))
        self._total = len(order) * steps
        for step in range(steps):
            self.is_last_step = step == steps - 1
            self.run.layers, self._counted = [], set()
            fed = inputs_at_step(model, inputs, step)
            try:
                arrays = self._runner.infer(model.top, fed, self.outputs)
            finally:
                self._statistics_thread.wait()
            self.run.outputs = [
                array.astype(storage_type(self.dtype(model.top.layer(at), port, array)))
                for (at, port), array in zip(self.outputs, arrays)
            ]

    def resume(self, inputs: Mapping[int, Array], trace: Trace) -> None:
        """One inference that leaves out what `trace` already holds, and adds the rest to it."""
        self._trace = trace
        self.watch(trace.see)
        is_partial = bool(trace.results)
        try:
            self.execute({**trace.tensors, **inputs})
        finally:
            self.run.layers, self._counted = [], set()
            order = schedule(self._model.graph, self.outputs, frozenset(inputs))
            for at in takewhile(trace.results.__contains__, order):
                for result in trace.results[at]:
                    self.run.layers.append(self._recounted(at, result) if is_partial else result)

    @property
    def is_narrow(self) -> bool:
        """Whether irlens itself rounds computed values to 16 bits in this run."""
        if not self.backend.steps_layers or self._precision == "f32":
            return False
        end = self._model.top.layer(self.outputs[0].layer)
        return self._precision in FLOAT16_TYPES or self._precision_plan.is_mixed(end)

    @property
    def used_precision(self) -> str | None:
        """What a device says that it computed in. None for the other backends."""
        return self._runner.used_precision

    def watch(self, observer: Observer) -> None:
        """Shows it every layer as it runs, with as much as the runner can tell."""
        self._watchers.append(observer)
        self._runner.watch = self._show

    def run_in_f32(
        self, inputs: Mapping[int, Array], steps: int, watch: Observer | None = None
    ) -> list[Array]:
        """The outputs that the same run gives without any 16-bit rounding."""
        model, runner = self._model, self.backend.create_runner(self._model, "f32")
        runner.watch = watch
        arrays: list[Array] = []
        for step in range(steps):
            arrays = runner.infer(model.top, inputs_at_step(model, inputs, step), self.outputs)
        return arrays

    def dtype(self, layer: Layer, port: int, array: Array) -> str:
        """The element type that an output has in this run."""
        # A device that lacks a type computes in another, and its results are not rounded.
        if self._precision in FLOAT16_TYPES and self.used_precision not in (None, self._precision):
            return layer.lowered.outputs[port].dtype or dtype_of(array)
        return self._precision_plan.running_type(layer, port, array)

    def _show(self, computed: Computed) -> None:
        for observer in self._watchers:
            observer(computed)

    def _recounted(self, at: int, result: LayerResult) -> LayerResult:
        """Which layer is the first to use a constant depends on the others."""
        if result.is_in_body:
            return result
        return replace(result, parameters=self._count_parameters(self._model.top.layer(at)))

    def _record(self, computed: Computed) -> None:
        layer = computed.layer
        self._done += layer.view.owner is None
        if not self.backend.steps_layers:
            self._show(computed)
        trace = self._trace
        is_new = not trace or layer.outermost.position not in trace.results
        if is_new and computed.outputs and not layer.is_constant:
            self._add_result(computed)
        if trace and is_new and layer.view.owner is None:
            trace.results[layer.position], self.run.layers = self.run.layers, []
        if self._on_layer:
            self._on_layer(computed, self._done / self._total)

    def _add_result(self, computed: Computed) -> None:
        layer, arrays = computed.layer, computed.outputs
        dtypes = [self.dtype(layer, port, array) for port, array in enumerate(arrays)]
        result = LayerResult(
            layer.key,
            layer.name,
            layer.source.type,
            (),
            self._count_parameters(layer),
            computed.flops,
            sum(byte_size(dtype, array.size) for dtype, array in zip(dtypes, arrays)),
            computed.seconds,
            layer.view.owner is not None,
        )
        results, index = self.run.layers, len(self.run.layers)
        results.append(result)

        def add_statistics() -> None:
            results[index] = replace(result, outputs=tuple(map(summarize, arrays, dtypes)))

        self._statistics_thread.add(add_statistics, sum(array.nbytes for array in arrays))

    def _count_parameters(self, layer: Layer) -> int:
        if layer in self._counted:
            return 0
        self._counted.add(layer)
        stored = (node.outputs[0].info for node in layer.lowered.nodes if _is_weights(node.op))
        own = sum(math.prod(info.static_shape or ()) for info in stored)
        # Legacy IR stores shapes and axes as floats, which lowering turns into integers.
        converts = (node for node in layer.lowered.nodes if node.op.name == "Convert")
        shapes = {node.inputs[0].slot for node in converts if is_integer(node.outputs[0].dtype)}
        fed = (producer for slot, producer in enumerate(layer.producers) if slot not in shapes)
        constants = (producer for producer in fed if producer and producer.is_constant)
        return own + sum(map(self._count_parameters, constants))


def _is_weights(op: object) -> bool:
    if not isinstance(op, StoredConstant | ForeignConstant):
        return False
    return op.element_type not in ("i32", "i64", "boolean")
