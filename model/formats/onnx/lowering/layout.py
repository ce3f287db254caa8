"""Operators that read shapes or move data."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.dims import ceil_div, differ, format_shape
from ....core.graph import Value
from ....ops.checks import normalize_axes, normalize_axis
from ....problems import ShapeProblem, Undecided
from ...framework_lowering import expect_unit_axes
from .call import Call, NoLoweringError, lowers

_END = 2**63 - 1
_REDUCTIONS = {"none": "none", "add": "sum", "mul": "prod", "max": "max", "min": "min"}


@lowers("Shape")
def shape(call: Call, x: Value) -> Value:
    dims = call.op("ShapeOf", x)
    if not call["start"] and call["end"] is None:
        return dims
    return call.op(
        "Slice", dims, [call["start"]], [_END if call["end"] is None else call["end"]], [1]
    )


@lowers("Size")
def size(call: Call, x: Value) -> Value:
    return call.op("ReduceProd", call.op("ShapeOf", x), [0])


@lowers("Reshape")
def reshape(call: Call, x: Value, target: Value | None = None) -> Value:
    return call.op("Reshape", x, target or call["shape"] or (), special_zero=not call["allowzero"])


@lowers("Flatten")
def flatten(call: Call, x: Value) -> Value:
    axis = call["axis"]
    if axis not in (0, 1) and axis != x.rank:
        axis = normalize_axis(axis, x.rank, attribute="axis")
    return as_matrix(call, x, axis)


def as_matrix(call: Call, x: Value, axis: int) -> Value:
    """`x` with the axes before `axis` merged, and those from it on."""
    if axis < 2:
        return call.op("Reshape", x, [0 if axis else 1, -1], special_zero=True)
    rows = call.op("ReduceProd", call.dims(x, range(axis)), [0], keep_dims=True)
    return call.op("Reshape", x, call.op("Concat", rows, [-1], axis=0))


@lowers("Squeeze")
def squeeze(call: Call, x: Value, axes: Value | None = None) -> Value:
    if call["axes"]:
        axes = call.b.constant(call["axes"])
    if axes and axes.info.is_constant and x.info.shape is not None:
        expect_unit_axes(x, normalize_axes(axes.info, x.rank, 0))
    return call.op("Squeeze", x, axes)


@lowers("Unsqueeze")
def unsqueeze(call: Call, x: Value, axes: Value | None = None) -> Value:
    return call.op("Unsqueeze", x, axes or call["axes"])


@lowers("Transpose")
def transpose(call: Call, x: Value) -> Value:
    return call.op("Transpose", x, call["perm"] or list(reversed(range(x.rank))))


@lowers("Concat")
def concat(call: Call, *inputs: Value) -> Value:
    # ONNX Runtime skips empty inputs, whatever their other dims are.
    filled = [value for value in inputs if 0 not in (value.info.shape or ())]
    axis = 1 if call["axis"] is None else call["axis"]
    return call.op("Concat", *(filled or inputs), axis=axis)


@lowers("Split")
def split(call: Call, x: Value, lengths: Value | None = None) -> Sequence[Value]:
    axis, count = call["axis"] or 0, len(call.operator.node.output)
    if listed := lengths or call["split"]:
        return call.ops("VariadicSplit", x, axis, listed, outputs=count)
    if call["num_outputs"]:
        total = x.dims[normalize_axis(axis, x.rank, attribute="axis")]
        if not isinstance(total, int):
            raise Undecided
        if total % count:
            sizes = [ceil_div(total, count)] * (count - 1) + [-1]
            return call.ops("VariadicSplit", x, axis, sizes, outputs=count)
    return call.ops("Split", x, axis, num_splits=count, outputs=count)


@lowers("Slice")
def slice_(
    call: Call,
    x: Value,
    starts: Value | None = None,
    ends: Value | None = None,
    axes: Value | None = None,
    steps: Value | None = None,
) -> Value:
    if starts is None:
        ones = [1] * len(call["starts"])
        return call.op("Slice", x, call["starts"], call["ends"], ones, call["axes"])
    return call.op("Slice", x, starts, ends, steps or [1] * len(starts.info.elements()), axes)


@lowers("Gather")
def gather(call: Call, x: Value, indices: Value) -> Value:
    if indices.info.is_constant and x.info.shape is not None:
        length = x.dims[normalize_axis(call["axis"], x.rank, attribute="axis")]
        for index in indices.info.ints():
            # The core op gives zeros there; ONNX Runtime fails.
            if isinstance(length, int) and not -length <= index < length:
                raise ShapeProblem(
                    f"expected an index within axis {call['axis']} of {format_shape(x.dims)}, "
                    f"found {index}",
                    input=1,
                )
    return call.op("Gather", x, indices, call["axis"])


@lowers("GatherElements")
def gather_elements(call: Call, x: Value, indices: Value) -> Value:
    # Only ONNX lets the indices be shorter than the data on the other axes.
    axis = normalize_axis(call["axis"], x.rank, attribute="axis")
    if any(differ(a, b) for at, (a, b) in enumerate(zip(x.dims, indices.dims)) if at != axis):
        raise NoLoweringError
    return call.op("GatherElements", x, indices, axis=axis)


@lowers("GatherND")
def gather_nd(call: Call, x: Value, indices: Value) -> Value:
    return call.op("GatherND", x, indices, batch_dims=call["batch_dims"] or 0)


@lowers("ScatterND")
def scatter_nd(call: Call, *inputs: Value) -> Value:
    return call.op("ScatterNDUpdate", *inputs, reduction=_reduction(call))


@lowers("ScatterElements", "Scatter")
def scatter_elements(call: Call, *inputs: Value) -> Value:
    return call.op("ScatterElementsUpdate", *inputs, call["axis"], reduction=_reduction(call))


def _reduction(call: Call) -> str:
    name = call["reduction"] or "none"
    if name not in _REDUCTIONS:
        raise NoLoweringError
    return _REDUCTIONS[name]


@lowers("Expand")
def expand(call: Call, x: Value, target: Value) -> Value:
    return call.op("Broadcast", x, target, mode="bidirectional")


@lowers("Tile")
def tile(call: Call, x: Value, *repeats: Value) -> Value:
    if call.version < 6:
        raise NoLoweringError
    return call.op("Tile", x, *repeats)


@lowers("Pad")
def pad(
    call: Call,
    x: Value,
    pads: Value | None = None,
    filler: Value | None = None,
    axes: Value | None = None,
) -> Value:
    mode = call["mode"]
    if mode not in ("constant", "edge", "reflect"):
        raise NoLoweringError
    if pads is None:
        pads = call.b.constant(call["pads"] or call["paddings"] or ())
        filler = call.like(call["value"], x)
    listed = normalize_axes(axes.info, x.rank, axes.slot) if axes else range(x.rank)
    if (count := len(pads.info.elements())) != 2 * len(listed):
        raise ShapeProblem(f"expected {2 * len(listed)} pads, two for each axis, found {count}")
    sides = call.ops("Split", pads, 0, num_splits=2, outputs=2)
    if axes:
        sides = [call.op("ScatterUpdate", [0] * x.rank, listed, side, 0) for side in sides]
    if filler and filler.info.shape:
        filler = call.op("Squeeze", filler)
    return call.op("Pad", x, *sides, filler if mode == "constant" else None, pad_mode=mode)


@lowers("DepthToSpace", "SpaceToDepth")
def blocks(call: Call, x: Value) -> Value:
    mode = "depth_first" if call["mode"] == "CRD" else "blocks_first"
    return call.op(call.b.layer.type, x, block_size=call["blocksize"], mode=mode)
