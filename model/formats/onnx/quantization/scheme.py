"""Reads and rewrites the QDQ form, and MatMulNBits. `unfolding.py` brings the other forms to it."""

from __future__ import annotations

from typing import cast

import numpy as np

from ....core.dtypes import Array, is_integer, storage_type
from ....core.graph import Layer
from ....core.model import Model
from ....core.weights import Weights
from ....edit.edits import Apply, Edit, Feed, Replace, Term
from ....edit.rewiring import source_of
from ....quantization.constants import is_stored, required_input, size_of, stored_input
from ....quantization.levels import INT32_MAX, MAX_LEVELS, Codes, Grid, integer_limits
from ....quantization.parts import MIN_WEIGHTS, Bias, Rounding, Use, WeightQuantizer
from ....quantization.scheme import Scheme, Unfolded, weights_from

QUANTIZE, DEQUANTIZE, DYNAMIC = "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"
# NumPy has no narrower integers to write.
_WRITABLE = ("i8", "u8", "i16", "u16")


class OnnxScheme(Scheme):
    def unfolded(self, model: Model) -> Unfolded:
        from .unfolding import unfold

        return unfold(model) or super().unfolded(model)

    def rounding_at(self, layer: Layer, file: Weights) -> Rounding | None:
        kind = layer.source.type
        if kind not in (QUANTIZE, DYNAMIC) or not layer.lowered.outputs:
            return None
        decoders = list(dict.fromkeys(user for user, _ in layer.consumers()))
        is_decoded = all(d.source.type == DEQUANTIZE and d.producers[0] == layer for d in decoders)
        if not (decoders and is_decoded):
            return None
        if kind == DYNAMIC:
            return Rounding(layer, decoders, None, None)
        dtype = layer.lowered.outputs[0].dtype or "u8"
        grid, *decoded = (_grid(each, 1, dtype, file) for each in (layer, *decoders))
        if grid is None or not all(each and each.equals(grid) for each in decoded):
            return None

        def regrid(new: Grid) -> list[Edit]:
            shape = layer.lowered.inputs[1].static_shape or ()
            zero = np.asarray(np.rint(new.zero) + integer_limits(dtype)[0], storage_type(dtype))
            operands = (new.step.reshape(shape), zero.reshape(shape))
            return [Feed(d, at, x) for d in (layer, *decoders) for at, x in enumerate(operands, 1)]

        return Rounding(layer, decoders, grid, regrid if dtype in _WRITABLE else None)

    def weights_at(self, layer: Layer, file: Weights) -> WeightQuantizer | None:
        if layer.source.type == "MatMulNBits":
            return _packed(layer, file)
        if layer.source.type != DEQUANTIZE:
            return super().weights_at(layer, file)
        dtype = layer.lowered.inputs[0].dtype or "f32" if layer.source.inputs else "f32"
        is_narrow = is_integer(dtype) and dtype != "i32" and size_of(layer) >= MIN_WEIGHTS
        if not (is_narrow and all(map(is_stored, layer.producers))):
            return None

        def rewrite(new: Codes) -> list[Edit]:
            scale = new.scale.reshape(layer.lowered.inputs[1].static_shape or ())
            return [Feed(layer, 0, new.codes), Feed(layer, 1, scale)]

        is_writable = dtype in _WRITABLE and not _block_size(layer)
        return weights_from(layer, lambda: _codes(layer, file), rewrite if is_writable else None)

    def bias_at(self, use: Use, file: Weights) -> Bias | None:
        layer = use[0].producers[use[1]]
        if layer is None or layer.source.type != DEQUANTIZE or not layer.source.inputs:
            return super().bias_at(use, file)
        if layer.lowered.inputs[0].dtype != "i32" or not all(map(is_stored, layer.producers)):
            return None
        stored = _codes(layer, file)

        def rewrite(values: Array, step: Array) -> list[Edit]:
            step = np.asarray(step, np.float32).reshape(layer.lowered.inputs[1].static_shape or ())
            codes = np.rint(values / step.astype(np.float64)).clip(-INT32_MAX, INT32_MAX)
            return [Feed(layer, 0, codes.astype(np.int32)), Feed(layer, 1, step)]

        return Bias(use, stored.values(), stored.scale, rewrite)

    def grid_before(self, use: Use, file: Weights) -> Grid | None:
        layer, index = use
        if layer.source.type != "QLinearConcat":
            return super().grid_before(use, file)
        # The output's scale and zero point come first, and then those of each input follow it.
        is_data = index % 3 == 2 and index + 2 < len(layer.source.inputs)
        return _grid(layer, index + 1, layer.lowered.inputs[index].dtype, file) if is_data else None

    def grid_after(self, layer: Layer, file: Weights) -> tuple[Layer, Grid] | None:
        if layer.source.type != "QLinearConcat":
            return super().grid_after(layer, file)
        outputs = layer.lowered.outputs
        grid = _grid(layer, 0, outputs[0].dtype, file) if outputs else None
        return (layer, grid) if grid else None


def input_number(layer: Layer, index: int) -> int | None:
    """Where the layer has the node's input `index`, since optional inputs leave gaps."""
    ids = [port.id for port in layer.source.inputs]
    return ids.index(str(index)) if str(index) in ids else None


def _block_size(layer: Layer) -> int:
    return int(layer.source.attributes.get("block_size", 0))


def _operands(layer: Layer, first: int, file: Weights) -> tuple[Array, Array] | None:
    """The scale at the input `first` and the zero point after it, shaped to fit the data."""
    count = len(layer.source.inputs)
    scale = stored_input(layer, first, file) if first < count else None
    zero = stored_input(layer, first + 1, file) if first + 1 < count else np.zeros(())
    if scale is None or zero is None or zero.size not in (1, scale.size):
        return None
    shape, axis = layer.lowered.inputs[0].shape, int(layer.source.attributes.get("axis", 1))
    if scale.size > 1 and not (shape and -len(shape) <= axis < len(shape)):
        return None

    def spread(values: Array) -> Array:
        values = values.astype(np.float32)
        if values.size == 1 or shape is None:
            return values.reshape(())
        if size := _block_size(layer):
            return values.take(np.arange(cast(int, shape[axis])) // size, axis)
        return values.reshape([-1 if at == axis % len(shape) else 1 for at in range(len(shape))])

    return spread(scale), spread(zero)


def _grid(layer: Layer, first: int, dtype: str | None, file: Weights) -> Grid | None:
    is_even = dtype and is_integer(dtype) and not _block_size(layer)
    if not (dtype and is_even and (operands := _operands(layer, first, file))):
        return None
    (scale, zero), (low, high) = operands, integer_limits(dtype)
    least, most = (np.asarray((end - zero) * scale) for end in (low, high))
    return (
        Grid(least, most, high - low + 1)
        if high - low < MAX_LEVELS and (scale >= 0).all()
        else None
    )


def _codes(layer: Layer, file: Weights) -> Codes:
    codes, operands = required_input(layer, 0, file), _operands(layer, 1, file)
    scale, zero = operands or (required_input(layer, 1, file), np.zeros(()))
    return Codes(codes, scale, zero, integer_limits(layer.lowered.inputs[0].dtype or "u8"))


def _packed(layer: Layer, file: Weights) -> WeightQuantizer | None:
    """The weights of a MatMulNBits, which has a row of blocks for each output."""
    is_reordered = (
        input_number(layer, 4) or layer.source.attributes.get("weight_prepacked", "0") != "0"
    )
    if is_reordered or layer.lowered.problem or not all(map(is_stored, layer.producers[1:])):
        return None
    attributes = layer.source.attributes
    depth, width, bits = int(attributes["K"]), int(attributes["N"]), int(attributes.get("bits", 4))
    blocks = -(-depth // _block_size(layer))

    def unpacked(index: int) -> Array:
        packed = required_input(layer, index, file).reshape(width, -1, 1)
        return (packed >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)).reshape(width, -1)

    def read() -> Codes:
        zero = np.array(2 ** (bits - 1))
        if at := input_number(layer, 3):
            is_packed = layer.lowered.inputs[at].dtype == "u8"
            zero = unpacked(at)[:, :blocks] if is_packed else required_input(layer, at, file)
            zero = zero.reshape(width, blocks, 1)
        scale = required_input(layer, 2, file).reshape(width, blocks, 1).astype(np.float32)
        codes = unpacked(1).reshape(width, blocks, -1)
        return Codes(codes, scale, zero.astype(np.float32), (0, 2**bits - 1))

    def restore(values: Term) -> list[Edit]:
        term = Apply("MatMul", [source_of(layer, 0), values])
        if at := input_number(layer, 5):
            term = Apply("Add", [term, source_of(layer, at)])
        return [Replace(layer, term)]

    def unpack(values: Array) -> Array:
        return values.reshape(width, -1)[:, :depth].T

    return WeightQuantizer(
        [(layer, 1)], (depth, width), read, None, restore, unpack, input_number(layer, 5)
    )
