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
from ..backends.backend import Runner
from ..backends.computed import Computed, Observer
from ..backends.registry import choose_backend
from ..backends.scheduling import fixed_layers, schedule
from ..decoding.caches import has_memory
from ..decoding.decoder import start_decoding
from ..decoding.generation import Generation
from ..decoding.steps import Steps
from ..inputs.prepare import Inputs, prepare_inputs
from ..numerics.precision import PrecisionPlan
from ..options import Precision, RunOptions
from ..text.tokenizer import optional_tokenizer
from .cache import Trace, footprint
from .statistics import Statistics, summarize
from .statistics_thread import StatisticsThread
from .step_statistics import StepStatistics

_MAX_POSTPONED_BYTES = 96 * 2**20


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
    all_steps: tuple[Statistics, ...] = ()
    """Of a run with several steps. `outputs` and the costs are those of the one that is shown."""

    def metric(self, name: str) -> float | None:
        """A cost, or what an analysis has measured."""
        return self.metrics.get(name, vars(self).get(name))


@dataclass
class Run:
    outputs: list[Array] = field(default_factory=list)
    """The model's outputs, in order."""
    layers: list[LayerResult] = field(default_factory=list)
    """Every layer that ran, but for constants and Results."""
    step: int = 1
    """The one that `layers` show, from 1."""
    generated: Generation | None = None
    """The tokens that a decoder chose."""


def simulate(
    model: Model,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    precision: Precision = "declared",
    outputs: Sequence[str] = (),
    steps: int = 1,
    backend: str | None = None,
    prompt: str | None = None,
) -> Run:
    """Runs `model` on `inputs`, keyed by tensor or layer name. Those left out are generated.

    `outputs` names layers to stop at, in the place of the model's own outputs. `steps` repeats
    the inference, carrying state over; after a `prompt`, a decoder generates that many tokens.
    Raises `IrlensError` if the model cannot run.
    """
    options = RunOptions(precision=precision, backend=backend, outputs=outputs, steps=steps)
    session = RunSession(model, options := replace(options, prompts=[prompt] if prompt else []))
    if prompt:
        session.execute(session.prepare(options, inputs), steps)
    else:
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
        self.steps = Steps(self._runner, model, {}, 1)
        """Those of the last call of `execute`."""
        self._model, self._options = model, options
        self._precision: Precision = precision
        self._precision_plan = PrecisionPlan(precision)
        self._on_layer = on_layer
        self._watchers: list[Observer] = []
        self._step_watchers: list[Callable[[Sequence[Array]], None]] = []
        self._trace: Trace | None = None
        self._statistics_thread = StatisticsThread()
        self._counted: set[Layer] = set()
        self._done = self._total = self._shown = 0
        self._postponed: list[Callable[[], None]] = []
        """The statistics of the first step, which are needed only if the run stops early."""
        self._postponed_bytes = 0
        self._first_layers: list[LayerResult] = []
        self._is_first = self._is_summarized = True
        self._fixed: set[str] = set()
        """The keys of the layers that only the first step is sure to show."""
        self._over_steps = StepStatistics(self._dtypes)

    def prepare(self, options: RunOptions, arrays: Mapping[str, ArrayLike] | None = None) -> Inputs:
        """The inputs of a run, in whose later steps a decoder generates tokens."""
        model, steps = self._model, options.steps
        # The next step needs the logits and the cache, wherever the user wants to stop.
        is_whole = steps > 1 and (options.has_prompts or has_memory(model))
        inputs = prepare_inputs(model, options, arrays, () if is_whole else self.ends)
        if steps > 1 or not self._options.outputs:
            start_decoding(model, inputs, steps)
        return inputs

    def execute(self, inputs: Mapping[int, Array], steps: int = 1) -> None:
        model, options = self._model, self._options
        run = self.steps = Steps(self._runner, model, inputs, steps, self.outputs)
        self._shown = replace(options, steps=steps).shown_step - 1
        self._total = len(list(schedule(model.graph, self.outputs, frozenset(inputs))))
        self._counted = set()
        self._is_first, run.on_start = True, self._start_step
        if steps > 1:
            self._fixed = {model.top.layer(at).key for at in fixed_layers(model.graph)}
        try:
            for arrays in run:
                self.run.outputs = [
                    array.astype(storage_type(self.dtype(model.top.layer(at), port, array)))
                    for (at, port), array in zip(self.outputs, arrays)
                ]
                for watch in self._step_watchers:
                    watch(arrays)
        finally:
            for add_statistics in self._postponed:
                add_statistics()
            self._statistics_thread.wait()
            self._add_other_steps()
            if run.decoder:
                tokenizer = optional_tokenizer(options, model)
                self.run.generated = Generation.of(
                    next(iter(options.prompts), None), run.choices, tokenizer
                )

    @property
    def is_shown_step(self) -> bool:
        return self.steps.index == self._shown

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

    def watch_steps(self, watch: Callable[[Sequence[Array]], None]) -> None:
        """Shows it the `outputs` at the end of each step."""
        self._step_watchers.append(watch)

    def replay(
        self,
        inputs: Mapping[int, Array],
        steps: int,
        precision: Precision | None = None,
        watch: Observer | None = None,
    ) -> Steps:
        """The same run again, on the same tokens, perhaps in another precision."""
        runner = self.create_runner(precision)
        runner.watch = watch
        return Steps(runner, self._model, inputs, steps, self.outputs)

    def create_runner(self, precision: Precision | None = None) -> Runner:
        """Another one like the run's own, with its initial state."""
        return self.backend.create_runner(self._model, precision or self._precision)

    def dtype(self, layer: Layer, port: int, array: Array) -> str:
        """The element type that an output has in this run."""
        # A device that lacks a type computes in another, and its results are not rounded.
        if self._precision in FLOAT16_TYPES and self.used_precision not in (None, self._precision):
            return layer.lowered.outputs[port].dtype or dtype_of(array)
        return self._precision_plan.running_type(layer, port, array)

    def _start_step(self) -> None:
        """The first step is summed up too: the run may not reach the one that is to be shown."""
        self._is_first, self._done = not self._done and not self.steps.index, 0
        self._is_summarized = self._is_first or self.is_shown_step
        self._runner.counts_flops = self._is_summarized
        if self._is_summarized:
            self._statistics_thread.wait()
            self._first_layers = [] if self._is_first else self._first_layers or self.run.layers
            self.run.layers, self.run.step = [], self.steps.index + 1
            self._postponed, self._postponed_bytes = [], 0

    def _add_other_steps(self) -> None:
        if not (pooled := self._over_steps.results()):
            return
        first, shown = self._first_layers, {each.key: each for each in self.run.layers}
        order = {each.key: each for each in first if each.key in shown or each.key in self._fixed}
        counts = {each.key: each.parameters for each in first}
        self.run.layers = [
            replace(
                each, all_steps=pooled.get(key, ()), parameters=counts.get(key, each.parameters)
            )
            for key, each in (order | shown).items()
        ]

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
        if self.steps.count > 1 and (key := layer.key) not in self._fixed:
            self._over_steps.add(key, computed)
        if is_new and self._is_summarized and computed.outputs and not layer.is_constant:
            self._add_result(computed)
        if trace and is_new and layer.view.owner is None:
            trace.results[layer.position], self.run.layers = self.run.layers, []
        if self._on_layer and (self._is_summarized or self._done == 1):
            done = min(self._done / self._total, 1)
            self._on_layer(computed, (self.steps.index + done) / self.steps.count)

    def _dtypes(self, computed: Computed) -> list[str]:
        return [self.dtype(computed.layer, *each) for each in enumerate(computed.outputs)]

    def _add_result(self, computed: Computed) -> None:
        layer, arrays = computed.layer, computed.outputs
        dtypes = self._dtypes(computed)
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

        size = sum(map(footprint, arrays))
        is_wanted = self.is_shown_step or layer.key in self._fixed
        if is_wanted or self._postponed_bytes + size > _MAX_POSTPONED_BYTES:
            self._statistics_thread.add(add_statistics, sum(array.nbytes for array in arrays))
        else:
            self._postponed.append(add_statistics)
            self._postponed_bytes += size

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
