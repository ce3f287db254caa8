"""Constants, and the ops that read shapes, change them or make tensors from them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ....core.attributes import Ints
from ....core.dtypes import is_float
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import normalize_axis
from ....ops.data.boundary import ForeignConstant
from ....problems import AttributeProblem, Undecided
from ...framework_lowering import expect_unit_axes, like
from ..graph.network import native_of
from ..tensors import check_tensor, element_type, read_tensor, type_name
from .table import attribute, lowers, output_type


@lowers("Const")
def _constant(builder: Builder) -> Sequence[Value]:
    attributes = native_of(builder.layer).node.proto.attr
    if "value" not in attributes:
        raise AttributeProblem(
            "the attribute 'value' is missing", attribute="value", advice="Add it."
        )
    tensor = attributes["value"].tensor
    dtype = element_type(type_name(tensor.dtype))
    if dtype is None:
        raise Undecided
    check_tensor(tensor)
    shape = tuple(dim.size for dim in tensor.tensor_shape.dim)
    fetch = partial(read_tensor, tensor)
    return builder.add(ForeignConstant(element_type=dtype, shape=shape, fetch=fetch))


@lowers("Identity", "IdentityN", "Snapshot", "StopGradient", "PreventGradient", "CheckNumerics")
@lowers("ReadVariableOp", "EnsureShape", "PlaceholderWithDefault")
def _identity(builder: Builder) -> Sequence[Value]:
    if native_of(builder.layer).reads_stored and is_float(dtype := builder.inputs[0].dtype):
        # As a Convert, the reading counts as part of the constant, and not as a layer's work.
        return builder.ops("Convert", *builder.inputs, destination_type=dtype)
    return builder.inputs


@lowers("Print")
def _print(builder: Builder) -> Value:
    return builder.inputs[0]


@lowers("Shape", "ShapeN", "VariableShape")
def _shape(builder: Builder) -> Sequence[Value]:
    dtype = output_type(builder, "i32")
    return [builder.op("ShapeOf", value, output_type=dtype) for value in builder.inputs]


@lowers("Size")
def _size(builder: Builder) -> Value:
    shape = builder.op("ShapeOf", *builder.inputs, output_type=output_type(builder, "i32"))
    return builder.op("ReduceProd", shape, builder.constant([0]))


@lowers("Rank")
def _rank(builder: Builder) -> Value:
    return builder.constant(builder.inputs[0].rank, "i32")


@lowers("Reshape")
def _reshape(builder: Builder) -> Value:
    data, target = builder.inputs
    if target.info.shape == ():
        target = builder.op("Unsqueeze", target, builder.constant([0]))
    return builder.op("Reshape", data, target, special_zero=False)


@lowers("ExpandDims")
def _expand_dims(builder: Builder) -> Value:
    return builder.op("Unsqueeze", *builder.inputs)


@lowers("Squeeze")
def _squeeze(builder: Builder) -> Value:
    (data,) = builder.inputs
    axes = attribute(builder, "squeeze_dims", Ints, ())
    expect_unit_axes(data, [normalize_axis(a, data.rank, attribute="squeeze_dims") for a in axes])
    return builder.op("Squeeze", data, *([builder.constant(axes)] if axes else []))


@lowers("Fill")
def _fill(builder: Builder) -> Value:
    dims, value = builder.inputs
    return builder.op("Broadcast", value, dims)


@lowers("BroadcastTo")
def _broadcast(builder: Builder) -> Value:
    return builder.op("Broadcast", *builder.inputs)


@lowers("ZerosLike", "OnesLike")
def _fill_like(builder: Builder) -> Value:
    (data,) = builder.inputs
    value = like(builder, builder.layer.type == "OnesLike", data)
    return builder.op("Broadcast", value, builder.op("ShapeOf", data))


@lowers("Range")
def _range(builder: Builder) -> Value:
    return builder.op("Range", *builder.inputs, output_type=output_type(builder, "i32"))


@lowers("OneHot")
def _one_hot(builder: Builder) -> Value:
    return builder.op("OneHot", *builder.inputs, opset=1, axis=attribute(builder, "axis", int, -1))


@lowers("RandomUniform")
def _random(builder: Builder) -> Value:
    dtype = output_type(builder)
    low, high = (builder.constant(number, dtype) for number in (0, 1))
    seed, op_seed = (attribute(builder, name, int, 0) for name in ("seed", "seed2"))
    return builder.op(
        "RandomUniform",
        *builder.inputs,
        low,
        high,
        output_type=dtype,
        global_seed=seed,
        op_seed=op_seed,
    )
