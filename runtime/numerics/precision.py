"""Which layers a 16-bit simulation rounds, and which it leaves in their declared types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ...model.core.dtypes import FLOAT16_TYPES, Array, dtype_of, is_float, is_integer, rounded
from ...model.core.graph import Graph, Layer, Lowered, View
from ...model.core.traversal import reach
from ...model.ops.data.boundary import Constant, Parameter
from ...model.ops.onnx_kernel import converted
from ...model.ops.traits import Trait

LARGEST = {"f16": 65504.0, "bf16": 3.3895313892515355e38}
SMALLEST_NORMAL = {"f16": 2.0**-14, "bf16": 2.0**-126}
EXTREME = 3.38e38
"""From here on a constant means "as far as the type goes", as the lowest f32 does in a mask."""

_NARROWABLE = ("f32", *FLOAT16_TYPES)
_RESIZES = ("Interpolate", "Resize", "Upsample")
_PREPROCESSING = ("Add", "Subtract", "Multiply", "Divide")


def name_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


def rounded_to_16_bits(array: Array, dtype: str, *, is_constant: bool = False) -> Array:
    """The array as a 16-bit type holds it."""
    if dtype == "f16":
        result = converted(converted(array, np.float16), np.float32)
    else:
        result = rounded(array, dtype)
    if is_constant and not np.isfinite(result).all():
        is_extreme = np.isfinite(array) & (np.abs(array) >= EXTREME)
        result = np.where(is_extreme, np.copysign(np.float32(LARGEST[dtype]), array), result)
    return result


class PrecisionPlan:
    """What a run in one precision rounds, for the layers of one model."""

    def __init__(self, precision: str) -> None:
        self._precision = precision
        self._plans: dict[Graph, _Plan] = {}

    def is_narrow(self, layer: Layer) -> bool:
        owner = layer.view.owner
        if layer.source.is_precise or (owner and owner.source.is_precise):
            return False
        is_f32 = all(info.dtype not in FLOAT16_TYPES for info in layer.lowered.outputs)
        if is_f32 and self.is_mixed(layer):
            return False
        plan = self._plan(layer)
        if is_f32 and self._precision == "bf16" and not owner and layer.position in plan.leading:
            return False
        return layer.position not in plan.counting and layer.position not in plan.spared

    def is_mixed(self, layer: Layer) -> bool:
        """Whether the model computes in 16 bits already, so that its f32 layers are meant to be."""
        owner = layer.view.owner
        return self._plan(layer).computes_in_16_bits or bool(owner and self.is_mixed(owner))

    def is_rounded(self, layer: Layer, index: int) -> bool:
        """Whether a narrow layer gets this input in 16 bits."""
        producer = layer.producers[index]
        return bool(producer and self.is_narrow(producer)) or index in self._wide_inputs(layer)

    def running_type(self, layer: Layer, port: int, array: Array) -> str:
        """The element type that an output has in the run."""
        declared = layer.lowered.outputs[port].dtype or dtype_of(array)
        if self._precision == "declared" or declared not in _NARROWABLE:
            return declared
        return self._precision if self._precision == "f32" or self.is_narrow(layer) else declared

    def round_inputs(self, layer: Layer, values: list[Array]) -> list[int]:
        """Rounds what a 16-bit layer takes from f32 layers, and says which inputs those are."""
        if not (self._is_simulated_in_16_bits(layer) and layer.lowered.outputs):
            return []
        wide = [i for i in self._wide_inputs(layer) if values[i].dtype == np.float32]
        producers = layer.producers
        for index in wide:
            is_constant = (producer := producers[index]) is not None and producer.is_constant
            values[index] = rounded_to_16_bits(
                values[index], self._precision, is_constant=is_constant
            )
        return wide

    def round_blob(self, layer: Layer, array: Array) -> Array:
        """For the weights that a legacy or a Caffe layer holds itself."""
        if array.dtype == np.float32 and self._is_simulated_in_16_bits(layer):
            return rounded_to_16_bits(array, self._precision, is_constant=True)
        return array

    def round_outputs(self, layer: Layer, arrays: Sequence[Array]) -> list[Array]:
        outputs = list(arrays)
        if self._precision == "f32" or (
            self._precision == "declared"
            and len(arrays) == 1
            and layer.lowered.outputs[0].dtype == "f32"
        ):
            return outputs
        for port, array in enumerate(arrays):
            if (dtype := self.running_type(layer, port, array)) in FLOAT16_TYPES:
                is_constant = layer.is_constant
                is_stored = is_constant and not layer.source.inputs
                if not (is_stored and layer.lowered.outputs[port].dtype == dtype):
                    outputs[port] = rounded_to_16_bits(array, dtype, is_constant=is_constant)
        return outputs

    def _is_simulated_in_16_bits(self, layer: Layer) -> bool:
        return self._precision in FLOAT16_TYPES and self.is_narrow(layer)

    def _wide_inputs(self, layer: Layer) -> list[int]:
        """The inputs of a narrow layer that arrive wide, and are rounded on their way in."""
        counts = set(_counting_inputs(layer.lowered))
        return [
            index
            for index, producer in enumerate(layer.producers)
            if producer and index not in counts and not self.is_narrow(producer)
        ]

    def _plan(self, layer: Layer) -> _Plan:
        graph = layer.view.graph
        if graph not in self._plans:
            self._plans[graph] = _Plan(graph)
        return self._plans[graph]


class _Plan:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @cached_property
    def computes_in_16_bits(self) -> bool:
        lowered = self._graph.lowered
        halves = {
            at
            for at, each in enumerate(lowered)
            if any(info.dtype in FLOAT16_TYPES for info in each.outputs) and not _only_moves(each)
        }
        return bool(halves) and not halves.isdisjoint(self._graph.downstream(self._graph.inputs))

    @cached_property
    def spared(self) -> set[int]:
        """The constants of precise layers, to which OpenVINO spreads the mark."""

        def constants(layer: Layer) -> list[Layer]:
            return [each for each in layer.producers if each and each.is_constant]

        marked = (layer for layer in View(self._graph).layers() if layer.source.is_precise)
        fed = [constant for layer in marked for constant in constants(layer)]
        return {layer.position for layer in reach(fed, constants)}

    @cached_property
    def leading(self) -> set[int]:
        """The inputs with their mean and scale, which OpenVINO's CPU plugin keeps out of bf16."""

        def plain_steps(producer: Layer) -> Iterator[Layer]:
            for layer, _ in () if producer.is_constant else producer.consumers():
                others = [each for each in layer.producers if each and each != producer]
                is_arithmetic = all(n.op.name in _PREPROCESSING for n in layer.lowered.nodes)
                is_plain = is_arithmetic or _only_moves(layer.lowered)
                if is_plain and all(each.is_constant for each in others):
                    yield from (layer, *others)

        inputs = map(View(self._graph).layer, self._graph.inputs)
        return {layer.position for layer in reach(inputs, plain_steps)}

    @cached_property
    def counting(self) -> set[int]:
        """The layers whose floats are sizes, scales or indices."""
        graph = self._graph
        found = {at for at, lowered in enumerate(graph.lowered) if _gives_integers(lowered)}
        operands = [
            source.layer
            for at, lowered in enumerate(graph.lowered)
            for index in _counting_inputs(lowered)
            if (source := graph.sources[at][index])
        ]

        def counts(positions: Iterable[int]) -> list[int]:
            fresh = (at for at in positions if at not in found)
            return [at for at in fresh if at not in self._measured or self._is_given(at)]

        return found.union(reach(counts(operands), lambda at: counts(self._float_producers(at))))

    @cached_property
    def _measured(self) -> set[int]:
        """The layers whose floats come from float inputs or from weights."""
        graph = self._graph
        found = set(graph.inputs)
        for at in graph.wiring.order:
            lowered = graph.lowered[at]
            stored = (node.outputs[0] for node in lowered.nodes if isinstance(node.op, Constant))
            has_weights = any(is_float(v.dtype) and not v.info.is_small for v in stored)
            is_dequantized = _gives_integers(lowered) and not lowered.outputs[0].is_small
            if has_weights or is_dequantized or not found.isdisjoint(self._float_producers(at)):
                found.add(at)
        return found

    def _is_given(self, at: int) -> bool:
        """Whether the layer's values are an input's or a constant's, at most rearranged."""
        while _only_moves(self._graph.lowered[at]):
            if not (producers := self._float_producers(at)):
                return True
            at = producers[0]
        return False

    def _float_producers(self, at: int) -> list[int]:
        lowered = self._graph.lowered[at]
        if _reads_only_shape(lowered):
            return []
        fed = zip(self._graph.sources[at], lowered.inputs)
        return [s.layer for s, info in fed if s and (info.dtype is None or is_float(info.dtype))]


def _counting_inputs(lowered: Lowered) -> Iterator[int]:
    """The float inputs that decide a size or become integers."""
    floats = [at for at, info in enumerate(lowered.inputs) if is_float(info.dtype)]
    if not floats or _reads_only_shape(lowered):
        return
    names = {lowered.source.type, *lowered.op_names}
    if "Range" in names or (lowered.outputs and all(is_integer(o.dtype) for o in lowered.outputs)):
        yield from floats
    elif not names.isdisjoint(_RESIZES):
        yield from (slot for slot in floats if slot > 0)
    else:
        converts = (node for node in lowered.nodes if node.op.name == "Convert")
        slots = (node.inputs[0].slot for node in converts if is_integer(node.outputs[0].dtype))
        yield from (slot for slot in slots if slot in floats)


def _gives_integers(lowered: Lowered) -> bool:
    """Whether the layer's floats are whole numbers in another type."""
    if not lowered.nodes or not lowered.outputs:
        return False
    op, inputs, _ = lowered.nodes[-1]
    return op.name == "Range" or (op.name == "Convert" and is_integer(inputs[0].dtype))


def _reads_only_shape(lowered: Lowered) -> bool:
    return len(lowered.inputs) == 1 and any(node.op.name == "ShapeOf" for node in lowered.nodes[:1])


def _only_moves(lowered: Lowered) -> bool:
    ops = [node.op for node in lowered.nodes]
    return bool(ops) and all(
        isinstance(op, Parameter) or op.traits & (Trait.PASSIVE | Trait.MOVES) for op in ops
    )
