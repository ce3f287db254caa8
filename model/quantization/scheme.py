"""How a format spells quantization. This is the spelling of the core ops, and so of IR."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.dtypes import ELEMENT_TYPES, Array, is_float, is_integer
from ..core.graph import Layer
from ..core.model import Model
from ..core.weights import Weights
from ..edit.edits import Bypass, Edit, Feed, Term
from ..ops.math.quantization import FakeQuantize
from ..ops.traits import Trait
from .constants import is_stored, known_slots, required_input, size_of, stored_input
from .levels import MAX_LEVELS, Codes, Grid, integer_limits
from .neighbours import origins, value_uses
from .parts import MIN_WEIGHTS, Bias, Rounding, Use, WeightQuantizer

# Fewer levels are a network's own activation function, and no approximation of floats.
_MIN_LEVELS = 4
_MAX_DECODERS = 4


class Unfolded(NamedTuple):
    """A model in which every quantizer stands apart from the layers that compute."""

    model: Model
    origins: Mapping[str, str]
    """For the key of a layer that is new, that of the layer which it was part of."""
    fold: Callable[[Model], Model]
    """Gives an edited `model` the original's form, wherever it is still quantized."""


class Scheme:
    """`file` holds the model's weights."""

    def unfolded(self, model: Model) -> Unfolded:
        return Unfolded(model, {}, lambda edited: edited)

    def rounding_at(self, layer: Layer, file: Weights) -> Rounding | None:
        """None also for a FakeQuantize that scales its values besides rounding them."""
        if (limits := fake_limits(layer, file)) is None:
            return None
        grid, first, last = limits
        decoders, ends = _decoders(layer, (first, last), file)
        is_plain = all(
            (end.size == 1 or end.shape == limit.shape) and (np.abs(end - limit) <= grid.step).all()
            for end, limit in zip(ends, (grid.low, grid.high))
        )
        if not (is_plain and (grid.low <= grid.high).all()):
            return None

        def regrid(new: Grid) -> list[Edit]:
            feeds = (Feed(layer, at, end) for at, end in enumerate(new[:2] * 2, 1))
            return [*feeds, *map(Bypass, decoders)]

        return Rounding(layer, decoders, grid, regrid)

    def weights_at(self, layer: Layer, file: Weights) -> WeightQuantizer | None:
        """The weights that this layer scales or rounds. Reads only their ranges."""
        if size_of(layer) < MIN_WEIGHTS or not layer.source.inputs:
            return None
        if layer.active_ops == {"Multiply"} and len(layer.producers) == 2:
            return _decompressed(layer, 0, file) or _decompressed(layer, 1, file)
        if not is_stored(layer.producers[0]):
            return None
        if rounding := self.rounding_at(layer, file):
            return _rounded(rounding, file)
        limits = fake_limits(layer, file)
        return limits and weights_from(layer, partial(_rescaled, layer, *limits, file), None)

    def bias_at(self, use: Use, file: Weights) -> Bias | None:
        is_real = is_float(use[0].lowered.inputs[use[1]].dtype)
        values = (
            stored_input(*use, file) if is_real and is_stored(use[0].producers[use[1]]) else None
        )
        return None if values is None else Bias(use, values)

    def grid_before(self, use: Use, file: Weights) -> Grid | None:
        """The levels on which the values of an input lie."""
        for layer in origins(*use):
            head: Layer | None = layer
            for _ in range(_MAX_DECODERS + 1):
                if head and (rounding := self.rounding_at(head, file)):
                    if layer in rounding.ends:
                        return rounding.grid
                    break
                head = next(iter(head.producers), None) if head else None
        return None

    def grid_after(self, layer: Layer, file: Weights) -> tuple[Layer, Grid] | None:
        """The layer that rounds all that this one gives, and its levels."""
        uses = value_uses(layer)
        rounding = self.rounding_at(uses[0][0], file) if len(uses) == 1 else None
        return (rounding.head, rounding.grid) if rounding and rounding.grid else None


def weights_from(
    layer: Layer, read: Callable[[], Codes], rewrite: Callable[[Codes], list[Edit]] | None
) -> WeightQuantizer | None:
    """Those that `layer` gives as floats, after any change of their shape and their type."""
    while len(uses := layer.consumers()) == 1 and uses[0][1] == 0:
        after = uses[0][0]
        if not (after.does_only(Trait.RESHAPES) and size_of(after) == size_of(layer)):
            break
        layer = after
    info, uses = layer.lowered.outputs[0], value_uses(layer)
    if not (uses and info.static_shape and is_float(info.dtype)):
        return None

    def restore(values: Term) -> list[Edit]:
        return [Feed(*use, values) for use in layer.consumers()]

    return WeightQuantizer(uses, info.static_shape, read, rewrite, restore)


def fake_limits(layer: Layer, file: Weights) -> tuple[Grid, Array, Array] | None:
    """The input range of a FakeQuantize, and both ends of its output range."""
    node = layer.node(FakeQuantize)
    if node is None or not isinstance(node.op, FakeQuantize):
        return None
    if not _MIN_LEVELS <= node.op.levels <= MAX_LEVELS:
        return None
    slots = known_slots(layer, file, first_input=1)
    if node.op.auto_broadcast == "pdpd" or any(v.slot not in slots for v in node.inputs[1:]):
        return None
    limits = (slots[value.slot].astype(np.float32) for value in node.inputs[1:])
    low, high, first, last = np.broadcast_arrays(*limits)
    return Grid(low, high, node.op.levels), first, last


def _decoders(
    layer: Layer, ends: tuple[Array, Array], file: Weights
) -> tuple[list[Layer], tuple[Array, Array]]:
    """The layers that a QuantizeLinear and a DequantizeLinear have become after the FakeQuantize,
    and what they make of the ends of its range.
    """
    chain, decoded = list[Layer](), ends
    while len(chain) < _MAX_DECODERS and len(uses := layer.consumers()) == 1 and not uses[0][1]:
        layer, ops = uses[0][0], uses[0][0].active_ops
        if not (layer.lowered.outputs and (chain or is_integer(layer.lowered.outputs[0].dtype))):
            break
        chain.append(layer)
        if not ops:
            continue
        is_step = ops in ({"Subtract"}, {"Multiply"}) and len(layer.producers) == 2
        if not is_step or (operand := stored_input(layer, 1, file)) is None:
            break
        operand = operand.reshape(()) if operand.size == 1 else operand
        if ops == {"Multiply"}:
            return chain, (decoded[0] * operand, decoded[1] * operand)
        decoded = (decoded[0] - operand, decoded[1] - operand)
    return [], ends


def _decompressed(layer: Layer, index: int, file: Weights) -> WeightQuantizer | None:
    """For a Multiply whose input `index` may be narrow constants, perhaps less a zero point."""
    data = layer.producers[index]
    shift = data if data and data.active_ops == {"Subtract"} and len(data.producers) == 2 else None
    holder, at = (shift, 0) if shift else (layer, index)
    if (stored := holder.producers[at]) is None or not stored.is_constant:
        return None
    while stored.source.inputs and (before := stored.producers[0]):
        holder, at, stored = stored, 0, before
    dtype = stored.lowered.nodes[0].outputs[0].dtype or "f32"
    is_narrow = dtype == "nf4" or (is_integer(dtype) and 2 <= ELEMENT_TYPES[dtype].bits <= 8)
    operands = [layer.producers[1 - index], *(shift.producers[1:] if shift else ())]
    if not (is_narrow and size_of(stored) == size_of(layer) and all(map(is_stored, operands))):
        return None

    def read() -> Codes:
        zero = required_input(shift, 1, file) if shift else np.zeros(())
        codes = required_input(holder, at, file)
        scale = required_input(layer, 1 - index, file).astype(np.float32)
        limits = None if dtype == "nf4" else integer_limits(dtype)
        return Codes(codes, scale, zero.astype(np.float32), limits)

    def rewrite(new: Codes) -> list[Edit]:
        return [Feed(holder, at, new.codes), Feed(layer, 1 - index, new.scale)]

    return weights_from(layer, read, rewrite if dtype in ("i8", "u8") else None)


def _rounded(rounding: Rounding, file: Weights) -> WeightQuantizer | None:
    """For weights that are stored as floats, and rounded when the model is loaded."""
    grid, head, regrid = rounding.grid, rounding.head, rounding.regrid
    if grid is None or len(rounding.ends) != 1:
        return None
    steps = grid.levels - 1

    def read() -> Codes:
        codes = grid.nearest(required_input(head, 0, file)).clip(0, steps)
        return Codes(codes, grid.step, np.rint(grid.zero * 1024) / 1024, (0, steps))

    def rewrite(new: Codes) -> list[Edit]:
        assert regrid is not None
        low, high = (np.asarray((end - new.zero) * new.scale, np.float32) for end in (0, steps))
        return [Feed(head, 0, new.values()), *regrid(Grid(low, high, grid.levels))]

    return weights_from(rounding.ends[0], read, regrid and rewrite)


def _rescaled(layer: Layer, grid: Grid, first: Array, last: Array, file: Weights) -> Codes:
    """For whole numbers that a FakeQuantize maps to the weights' range, as POT wrote them."""
    codes = grid.nearest(required_input(layer, 0, file).astype(np.float32))
    real = Grid(first, last, grid.levels)
    return Codes(codes.clip(0, grid.levels - 1), real.step, real.zero, (0, grid.levels - 1))
