"""Inputs, outputs and constants."""

from __future__ import annotations

import math

from onnx import TensorProto, helper

from ....core.dims import format_shape
from ....core.dtypes import byte_size
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.data.boundary import ForeignConstant
from ....problems import BlobProblem, Part, ShapeProblem, TypeProblem, Undecided
from ..natives import GraphInput, GraphOutput
from ..tensors import Stored
from .call import Call, NoLoweringError, lowers

_INLINE_VALUES = {
    "value_int": "i64",
    "value_ints": "i64",
    "value_float": "f32",
    "value_floats": "f32",
}


def lower_input(b: Builder, native: GraphInput) -> Value:
    if not native.has_type:
        advice = "ONNX Runtime refuses the model. Declare one."
        raise TypeProblem("expected an element type, found none", advice=advice)
    declared = b.layer.outputs[0].declared
    info = b.supplied or declared
    value = b.op("Parameter", shape=info.shape, element_type=info.dtype or declared.dtype)
    if native.scan_axis is not None:
        return b.op("Squeeze", value, b.constant([native.scan_axis]))
    # Bodies take their axes and shapes from constants of the scope around them.
    return Value(value.slot, value.info._replace(values=info.values))


def lower_output(b: Builder, native: GraphOutput) -> list[Value]:
    b.ops("Result", *b.inputs)
    if native.scan_axis is None:
        return []
    return [b.op("Unsqueeze", *b.inputs, b.constant([native.scan_axis]))]


def lower_stored(b: Builder, stored: Stored) -> Value:
    tensor, dtype, shape = stored.tensor, stored.info.dtype, tuple(stored.tensor.dims)
    if min(shape, default=0) < 0:
        raise ShapeProblem(f"expected no negative size, found {format_shape(shape)}")
    if dtype is None:
        raise Undecided
    if isinstance(tensor, TensorProto) and not tensor.data_location and dtype != "string":
        needed = byte_size(dtype, math.prod(shape))
        if tensor.HasField("raw_data") and (size := len(tensor.raw_data)) != needed:
            raise BlobProblem(
                f"expected {needed:,} bytes for {stored.info}, found {size:,}", part=Part()
            )
        listed = len(getattr(tensor, helper.tensor_dtype_to_field(tensor.data_type)))
        count = min(math.prod(shape), needed)
        if not tensor.HasField("raw_data") and listed != count:
            raise BlobProblem(
                f"expected {count:,} stored numbers for {stored.info}, found {listed:,}",
                part=Part(),
            )
    return b.add(ForeignConstant(element_type=dtype, shape=shape, fetch=stored.fetch))[0]


@lowers("Constant")
def constant(call: Call) -> Value:
    if call.operator.value:
        return lower_stored(call.b, call.operator.value)
    for name, dtype in _INLINE_VALUES.items():
        if call[name] is not None:
            return call.b.constant(call[name], dtype)
    raise NoLoweringError


@lowers("ConstantOfShape")
def constant_of_shape(call: Call, shape: Value) -> Value:
    stored = call.operator.value
    if stored is None:
        return call.op("Broadcast", call.b.constant(0, "f32"), shape)
    contents = stored.fetch(1)
    if contents is None or contents.size != 1 or not stored.info.is_small:
        raise NoLoweringError
    filler = call.b.constant(contents.reshape(()), stored.info.dtype or "f32")
    return call.op("Broadcast", filler, shape)


@lowers("Range")
def range_(call: Call, start: Value, limit: Value, delta: Value) -> Value:
    if start.dtype is None:
        raise Undecided
    # ONNX Runtime also takes vectors of one element.
    scalars = (call.op("Squeeze", v) if v.info.shape else v for v in (start, limit, delta))
    return call.op("Range", *scalars, output_type=start.dtype)
