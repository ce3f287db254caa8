"""Small steps that many lowerings share. Legacy layers mix element types; core ops do not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from ....core.dims import Dim, OpenDim, format_shape
from ....core.dtypes import is_float, is_integer
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops import LATEST_OPSET, find_op
from ....problems import BlobProblem, ShapeProblem
from .base import blob, blob_length

_Size = TypeVar("_Size", bound=Dim)


def floats(b: Builder, value: Value) -> Value:
    return b.cast(value, "f32")


def integers(b: Builder, value: Value) -> Value:
    """Old converters stored shapes, axes and indices as floats."""
    return value if is_integer(value.dtype) else b.cast(value, "i64")


def unified(b: Builder, values: Sequence[Value]) -> list[Value]:
    """The values in one element type that arithmetic can be done in."""
    types = {value.dtype for value in values}
    dtype = "f32" if not types <= {"i32", "i64"} else "i64" if "i64" in types else "i32"
    return [b.cast(value, dtype) for value in values]


def output_type(b: Builder, port: int = 0) -> str:
    """The element type that the layer declares for an output, with f32 for every float."""
    outputs = b.layer.outputs
    dtype = (outputs[port].declared.dtype if port < len(outputs) else None) or b.layer.precision
    return "f32" if dtype is None or is_float(dtype) else dtype


def add_spelled(
    b: Builder, name: str, attributes: Mapping[str, str], *inputs: Value, opset: int = LATEST_OPSET
) -> tuple[Value, ...]:
    """Adds an op with its attributes as text, for a layer that spells them as the op does."""
    definition = find_op(name, opset)
    assert definition is not None, f"opset{opset} has no {name}"
    return b.add(definition.parse(attributes), *inputs)


def with_number(b: Builder, op: str, value: Value, number: float) -> Value:
    return b.op(op, value, b.constant(number, value.dtype or "f32"))


def scaled(b: Builder, value: Value, factor: float) -> Value:
    return value if factor == 1 else with_number(b, "Multiply", floats(b, value), factor)


def reshaped(b: Builder, value: Value, target: Sequence[Dim]) -> Value:
    """A zero in `target` copies that dim. No node is added if the shape is already right."""
    if value.info.shape == tuple(target):
        return value
    sizes = [-1 if isinstance(dim, OpenDim) else dim for dim in target]
    return b.op("Reshape", value, b.constant(sizes), special_zero=True)


def sliced(b: Builder, value: Value, ranges: Mapping[int, tuple[int, int]]) -> Value:
    """`ranges` holds the start and the stop for each axis that is cut."""
    starts, stops = zip(*ranges.values())
    return b.op("Slice", value, *map(b.constant, (starts, stops, [1] * len(ranges), list(ranges))))


def filled(b: Builder, number: float, shape: Sequence[Dim], dtype: str = "f32") -> Value:
    """A tensor of one number, which takes no memory until the model runs."""
    return b.op("Broadcast", b.constant(number, dtype), b.constant(shape))


def with_rank(b: Builder, value: Value, rank: int) -> Value:
    """`value` with axes of length 1 added at the end, if it has fewer than `rank`."""
    added = range(value.rank, rank)
    return b.op("Unsqueeze", value, b.constant(added)) if added else value


def sizes_of(b: Builder, value: Value, axes: Sequence[int]) -> Value:
    """Some dims of a tensor: a constant where they are fixed, else read when the model runs."""
    dims = [value.dims[axis] for axis in axes]
    if not any(isinstance(dim, OpenDim) for dim in dims):
        return b.constant(dims)
    return sizes_when_run(b, value, axes)


def sizes_when_run(b: Builder, value: Value, axes: Sequence[int]) -> Value:
    """Some dims of a tensor, which stay right for an input of another batch or length."""
    return b.op("Gather", b.op("ShapeOf", value), b.constant(axes), b.constant(0))


def channel_shape(data: Value, channels: _Size) -> tuple[_Size | int, ...]:
    """The shape that spreads one number per channel over `data`."""
    return (1, channels, *(1,) * (data.rank - 2)) if data.rank > 1 else (channels,)


def channel_count(data: Value) -> Dim:
    return data.dims[min(data.rank - 1, 1)] if data.rank else 1


def channel_blob(
    b: Builder, name: str, data: Value, *, may_be_shared: bool = False, is_flat: bool = False
) -> Value:
    """A blob with a number for each channel of `data`, shaped to broadcast unless `is_flat`."""
    channels, length = channel_count(data), blob_length(b, name)
    if length and (isinstance(channels, OpenDim) or (may_be_shared and length == 1)):
        channels = length
    try:
        return floats(b, blob(b, name, (channels,) if is_flat else channel_shape(data, channels)))
    except BlobProblem as problem:
        if length is None:
            raise
        message = (
            f"expected {channels} values in <{name}>, one for each channel of "
            f"{format_shape(data.dims)}, found {length:,}"
        )
        stated = b.layer.inputs[0].declared.shape or ()
        if data.slot == 0 and stated[1:2] == (length,):
            raise ShapeProblem(message, input=0) from None
        problem.message = message
        raise
