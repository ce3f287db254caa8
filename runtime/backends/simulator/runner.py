"""The simulator: it walks the graph and calls one kernel for each node."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from ....model.core.dims import bounds
from ....model.core.dtypes import (
    FLOAT16_TYPES,
    Array,
    dtype_of,
    is_float,
    rounded,
    storage_type,
    wrapped,
)
from ....model.core.graph import Graph, Layer, Node, Output, View
from ....model.core.tensor import TensorInfo
from ....model.core.weights import Weights
from ....model.ops import Op
from ....model.ops.data.boundary import Constant, InlineConstant, Parameter
from ....model.ops.folding import as_outputs
from ....model.ops.onnx_kernel import SETUP, converted
from ....model.problems import IrlensError, Problem
from ...limits import check_open_sizes, explain_shortage
from ...numerics.precision import PrecisionPlan
from ...options import Precision
from ..backend import Runner
from ..computed import Computed, LayerError, Observer, ensure_runnable, total_cost
from ..scheduling import checked_schedule
from .kept_constants import KeptConstants
from .tasks import Task, plan_tasks

_PLAIN_TYPES: dict[str | None, np.dtype[np.generic]] = {
    name: storage_type(name) for name in ("f32", "i64", "i32", "boolean")
}


class Simulator(Runner):
    """Nothing is compiled, so results stream and tensors are freed as soon as they are dead."""

    def __init__(
        self, weights: Weights, precision: Precision = "declared", observe: Observer | None = None
    ) -> None:
        self.weights = weights
        self.state: dict[str, Array] = {}
        self.next_state: dict[str, Array] = {}
        self.iterations = 0
        """Of the loop that is running, with those nested in it."""
        self._precision_plan = PrecisionPlan(precision)
        self._observe = observe
        self._active: list[Layer] = []
        """The layers that are being computed: more than one inside a body."""
        self._in_bodies: dict[Layer, Computed] = {}
        self._body_constants: dict[Layer, Computed] = {}
        """Read once for all the iterations of a loop."""
        self._schedules: dict[tuple[Graph, tuple[Output, ...], frozenset[int]], list[Task]] = {}
        self._kept: KeptConstants | None = None
        self._is_repeat = False

    @contextmanager
    def repeating(self) -> Iterator[None]:
        self._kept = KeptConstants()
        try:
            yield
        finally:
            self._kept = None

    def twin(self) -> Simulator:
        twin = type(self)(self.weights)
        twin._precision_plan, twin.adjusters = self._precision_plan, self.adjusters
        twin._schedules, twin._kept = self._schedules, self._kept
        return twin

    def infer(
        self, view: View, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        """One inference. `inputs` is keyed by layer position, and may replace any layer."""
        with np.errstate(all="ignore"):
            results = self._run(view, inputs, outputs)
        self.state |= self.next_state
        self.next_state = {}
        return results

    def run_layer(
        self, layer: Layer, inputs: Sequence[Array], *, is_repeat: bool = False
    ) -> Computed:
        if not is_repeat:
            self._ensure_runnable(layer)
        self.iterations, self._body_constants, self._is_repeat = 0, {}, is_repeat
        try:
            return self._run_layer(layer, list(inputs), None)
        finally:
            self._is_repeat = False

    def run_body(
        self, body: Graph, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        owner = self._active[-1]
        name = next(name for name, graph in owner.lowered.bodies.items() if graph is body)
        return self._run(View(body, owner, name), inputs, outputs)

    def _run(
        self, view: View, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        graph = view.graph
        key = (graph, tuple(outputs), frozenset(inputs))
        if key not in self._schedules:
            order = checked_schedule(view, outputs, frozenset(inputs))
            self._schedules[key] = plan_tasks(graph, order, outputs, inputs)
        tasks, kept = self._schedules[key], None if view.owner else self._kept
        alive: dict[int, Sequence[Array]] = {}
        if kept:
            tasks, alive = kept.start(graph, tasks, outputs, inputs)
            # The rest of a long run would be of weights that the model no longer has.
            self.weights.ensure_unchanged()
        for position, sources, is_replaced, freed in tasks:
            layer = Layer(view, position)
            if is_replaced:
                computed = Computed(layer, [inputs[position]], 0, 0)
            elif (computed := self._body_constants.get(layer)) is None:
                if not (kept and kept.is_repeat):
                    self._ensure_runnable(layer)
                arrays = [alive[at][port] for at, port in sources]
                computed = self._run_layer(layer, arrays, inputs.get(position))
                if not self._active:
                    self.iterations, self._body_constants = 0, {}
                elif self.iterations and layer.is_constant:
                    self._body_constants[layer] = computed._replace(seconds=0)
            alive[position] = computed.outputs
            if kept and not kept.is_repeat:
                kept.offer(position, computed.outputs)
            for at in freed:
                del alive[at]
            if self.watch:
                self.watch(computed)
            if self._observe:
                self._report(Computed(*computed[:4], rounded_inputs=computed.rounded_inputs))
        return [alive[output.layer][output.port] for output in outputs]

    def _ensure_runnable(self, layer: Layer) -> None:
        ensure_runnable(layer)

    def _run_layer(self, layer: Layer, values: list[Array], given: Array | None) -> Computed:
        started = _clock()
        self._active.append(layer)
        try:
            rounded_inputs = self._precision_plan.round_inputs(layer, values)
            exact, flops = self._compute(layer, list(values), given)
            for adjuster in self.adjusters:
                exact = adjuster.outputs(layer, values, exact)
            outputs = self._precision_plan.round_outputs(layer, exact)
        except LayerError:
            raise
        except MemoryError:
            raise LayerError(layer, f"it {explain_shortage()}") from None
        except (IrlensError, Problem, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise LayerError(layer, str(error).partition("\n")[0]) from error
        finally:
            self._active.pop()
        return Computed(layer, outputs, _clock() - started, flops, values, rounded_inputs, exact)

    def _compute(
        self, layer: Layer, values: list[Array], given: Array | None
    ) -> tuple[list[Array], int]:
        """A layer's settled outputs, and the FLOPs that they took."""
        flops, lowered = 0, layer.lowered
        # A cache grows too slowly to be worth the time, and a `MemoryError` is explained too.
        is_repeat = self._is_repeat or (self._kept and self._kept.is_repeat)
        for node in lowered.nodes:
            arrays = [values[value.slot] for value in node.inputs]
            if not is_repeat:
                check_open_sizes(node, arrays)
            result = given if isinstance(node.op, Parameter) else node.op.run(self, *arrays)
            if result is None:
                raise IrlensError("no value was given for this input")
            results = as_outputs(result)
            results = [self._settle(r, v.dtype) for v, r in zip(node.outputs, results)]
            if len(results) != len(node.outputs):
                raise IrlensError(f"expected {len(node.outputs)} outputs, got {len(results)}")
            if isinstance(node.op, Constant):
                for adjuster in self.adjusters:
                    results = [adjuster.constant(layer, node, results[0])]
                if _is_blob(node, layer):
                    results = [self._precision_plan.round_blob(layer, results[0])]
            values += results
            if self.counts_flops and self._observe:
                flops += _count_flops(node, arrays, results)
        return [values[value.slot] for value in lowered.results or ()], flops

    def _settle(self, result: Array, dtype: str | None) -> Array:
        """A kernel's result in the type in which tensors travel. 16 bits are left to the layer."""
        array = np.asarray(result)
        if (plain := _PLAIN_TYPES.get(dtype)) is not None and array.dtype == plain:
            return array
        dtype = dtype or dtype_of(array)
        if dtype in FLOAT16_TYPES:
            return converted(array, np.float32)
        if not is_float(dtype):
            return wrapped(array, dtype)
        return rounded(array, dtype)

    def _report(self, computed: Computed) -> None:
        """Reports a body's layers once, with their last iteration's values and their total cost."""
        if self._observe is None:
            return
        if self._active:
            if earlier := self._in_bodies.get(computed.layer):
                seconds = total_cost([computed.seconds, earlier.seconds])
                flops = total_cost([computed.flops, earlier.flops])
                computed = computed._replace(seconds=seconds, flops=flops)
            self._in_bodies[computed.layer] = computed
            return
        if not self._in_bodies:
            self._observe(computed)
            return
        inner, self._in_bodies = self._in_bodies.values(), {}
        for each in inner:
            self._observe(each)
        self._observe(
            computed._replace(flops=total_cost(each.flops for each in (computed, *inner)))
        )


def _is_blob(node: Node, layer: Layer) -> bool:
    """Whether the node reads weights that a layer which computes holds itself."""
    is_stored = isinstance(node.op, Constant) and not isinstance(node.op, InlineConstant)
    return is_stored and not layer.is_constant


def _clock() -> float:
    return time.perf_counter() - SETUP.seconds


def _count_flops(node: Node, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
    if type(node.op).flops is Op.flops:
        return 0
    shapes = ([TensorInfo(None, array.shape) for array in side] for side in (inputs, outputs))
    return int(bounds(node.op.flops(*shapes))[0])
