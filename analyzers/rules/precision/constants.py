"""The constants that f16 cannot hold: epsilons that become 0, and masks that overflow."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.graph import Layer
from ....model.core.model import Model
from ....model.core.weights import Weights
from ....model.ops.data.boundary import Constant, StoredConstant
from ....model.ops.traits import Trait
from ....runtime.numerics.precision import PrecisionPlan, name_set
from ...analyses.blobs import constant_behind

# Half of f16's smallest subnormal number, and the first number that it rounds to Inf.
_VANISHING, _OVERFLOWING = 2.0**-25, 65520.0
_MAX_READ = 1 << 14
_MAX_STEPS = 4
_GUARDS = ("Add", "Maximum", "Clamp")
_MASKING = ("Add", "Multiply", "Select", "ScaledDotProductAttention")
# An infinite bound, threshold or padding does the same work as a large one.
_BOUNDING = name_set(
    "Clamp Minimum Maximum Pad FakeQuantize Equal NotEqual Less LessEqual Greater "
    "GreaterEqual NonMaxSuppression Result ShapeOf"
)


class ConstantUse(NamedTuple):
    """A constant as an input of a layer."""

    layer: Layer
    input: int
    constant: Layer
    value: float
    """Its value of the largest magnitude."""
    path: tuple[Layer, ...] = ()
    """For an epsilon, the layers after `layer`, up to the one that it keeps from zero."""

    @property
    def is_mask(self) -> bool:
        """Only a large negative number that is added, chosen or scaled by 0 and 1 is one."""
        return self.value < 0 and core_name(self.layer) in _MASKING


def lost_epsilons(model: Model) -> Iterator[ConstantUse]:
    precision_plan = PrecisionPlan("f16")
    for constant, value in _peaks(model):
        if 0 < value <= _VANISHING:
            for use in uses_of(constant, value):
                path = _way_to_division(use.layer) if core_name(use.layer) in _GUARDS else ()
                if path and any(map(precision_plan.is_narrow, (constant, use.layer, *path))):
                    yield use._replace(path=path)


def overflowing_constants(model: Model) -> Iterator[ConstantUse]:
    precision_plan = PrecisionPlan("f16")
    for constant, value in _peaks(model):
        if abs(value) >= _OVERFLOWING:
            for use in uses_of(constant, value):
                layer = use.layer
                is_read = core_name(layer) not in _BOUNDING and layer.lowered.nodes
                if (
                    is_read
                    and precision_plan.is_narrow(layer)
                    and precision_plan.is_rounded(layer, use.input)
                ):
                    yield use


def uses_of(constant: Layer, value: float) -> Iterator[ConstantUse]:
    for layer, index in constant.consumers():
        if layer.is_constant:
            yield from (use._replace(constant=constant) for use in uses_of(layer, value))
        else:
            yield ConstantUse(layer, index, constant, value)


def contents_of(model: Model, layer: Layer) -> Array | None:
    """All the values of a constant layer, in f32."""
    if (constant := constant_behind(layer)) is None:
        return None
    values = constant.read(model.weights, math.prod(constant.shape))
    return None if values is None else values.astype(np.float32).reshape(constant.shape)


def core_name(layer: Layer) -> str:
    """The op that gives the layer's result."""
    return layer.lowered.nodes[-1].op.name if layer.lowered.nodes else ""


def _peaks(model: Model) -> Iterator[tuple[Layer, float]]:
    for layer in model.layers(Constant):
        op = layer.lowered.nodes[0].op
        if isinstance(op, Constant) and op.element_type == "f32" and not layer.source.inputs:
            # A framework's constant holds on to its file, so it is not kept in the cache.
            read = _peak if isinstance(op, StoredConstant) else _peak.__wrapped__
            peak = read(op, model.weights)
            if peak and not _VANISHING < abs(peak) < _OVERFLOWING and layer.is_constant:
                yield layer, peak


@lru_cache(maxsize=1 << 15)
def _peak(op: Constant, weights: Weights) -> float:
    """Of the finite values. Of a large constant only the start is read; a run sees the rest."""
    values = op.read(weights, min(math.prod(op.shape), _MAX_READ))
    if values is None or not (finite := values[np.isfinite(values)]).size:
        return 0.0
    return float(finite[np.abs(finite).argmax()])


def _way_to_division(layer: Layer, steps: int = _MAX_STEPS) -> tuple[Layer, ...]:
    for consumer, index in layer.consumers() if steps else ():
        if _fails_at_zero(consumer, index):
            return (consumer,)
        is_passing = consumer.does_only(Trait.MOVES | Trait.REPEATS, "Sqrt", "Power")
        if is_passing and not index and (rest := _way_to_division(consumer, steps - 1)):
            return (consumer, *rest)
    return ()


def _fails_at_zero(layer: Layer, index: int) -> bool:
    """Whether the layer divides by this input, or by its root, or takes its logarithm."""
    slots = {index}
    for op, inputs, outputs in layer.lowered.nodes:
        taken = [at for at, value in enumerate(inputs) if value.slot in slots]
        if (op.name == "Divide" and 1 in taken) or (op.name == "Log" and taken):
            return True
        if op.name == "Power" and 0 in taken and inputs[1].info.is_constant:
            return min(inputs[1].info.numbers(), default=0) < 0
        if op.name == "Sqrt" and taken:
            slots.add(outputs[0].slot)
    return False
