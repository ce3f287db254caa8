"""Reads a layer's weights as its core ops take them, which is alike in every format."""

from __future__ import annotations

from typing import NamedTuple

from ....model.core.dtypes import Array
from ....model.core.graph import Layer, Value
from ....model.ops import find_op
from ....model.ops.data.boundary import StoredConstant
from ....model.ops.folding import as_outputs
from ....model.ops.traits import Trait
from ....model.problems import IrlensError
from ...backends.simulator.runner import Simulator
from ..sides import Side


class Operand(NamedTuple):
    layer: Layer
    op: str
    array: Array
    slot: int | str | None
    """The input or the blob that holds it; None if it is stored in another order."""
    stored_shape: tuple[int, ...]

    @property
    def is_weighted(self) -> bool:
        definition = find_op(self.op)
        return bool(definition and definition.traits & Trait.WEIGHTED)

    def stored(self, array: Array) -> Array:
        return array.reshape(self.stored_shape)


def operands(side: Side, layer: Layer) -> list[Operand]:
    assert side.model is not None
    executor, found = Simulator(side.model.weights, "f32"), list[Operand]()
    sources = layer.view.graph.sources[layer.position]
    fixed = {slot: s for slot, s in enumerate(sources) if s and s not in side.tensors}
    try:
        arrays = executor.infer(layer.view, side.inputs, list(fixed.values()))
        known = dict(zip(fixed, arrays))
        for op, inputs, outputs in layer.lowered.nodes:
            if all(value.slot in known for value in inputs):
                results = as_outputs(op.run(executor, *(known[value.slot] for value in inputs)))
                known |= {value.slot: result for value, result in zip(outputs, results)}
            elif op.traits & (Trait.WEIGHTED | Trait.AFFINE) or op.name == "PRelu":
                for value in (each for each in inputs if each.slot in known):
                    array, (slot, origin) = known[value.slot], _origin(layer, value)
                    shape = known[origin].shape
                    found.append(Operand(layer, op.name, array.astype("float32"), slot, shape))
    except IrlensError:
        return []
    return found


def _origin(layer: Layer, value: Value) -> tuple[int | str | None, int]:
    """Where a constant comes from, and the slot in which the layer first has it."""
    for op, inputs, outputs in reversed(layer.lowered.nodes):
        if value.slot in (output.slot for output in outputs):
            if isinstance(op, StoredConstant):
                blobs = layer.source.blobs.items()
                return next((name for name, b in blobs if b.offset == op.offset), None), value.slot
            if not (inputs and op.traits & (Trait.RESHAPES | Trait.PASSIVE)):
                return None, value.slot
            value = inputs[0]
    return value.slot, value.slot
