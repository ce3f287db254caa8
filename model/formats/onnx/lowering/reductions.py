"""Operators that combine the elements along axes: products, reductions and normalisations."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.dims import differ
from ....core.dtypes import is_float
from ....core.graph import Value
from ....ops.checks import expect_rank, expect_shape, normalize_axis
from .call import Call, NoLoweringError, lowers
from .layout import as_matrix

_PLAIN = ("ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum")
_LOGICAL = {"ReduceMax": "ReduceLogicalOr", "ReduceMin": "ReduceLogicalAnd"}


@lowers("MatMul")
def matmul(call: Call, a: Value, b: Value) -> Value:
    return call.op("MatMul", a, b)


@lowers("Gemm")
def gemm(call: Call, a: Value, b: Value, bias: Value | None = None) -> Value:
    for value in (a, b):
        if call.version > 13 and value.rank != 2:
            raise NoLoweringError
        if value.info.shape is not None:
            expect_rank(value.info, 2, "a matrix", value.slot)
    flips = {"transpose_a": bool(call["transA"]), "transpose_b": bool(call["transB"])}
    result = call.scaled(call.op("MatMul", a, b, **flips), call["alpha"])
    return call.op("Add", result, call.scaled(bias, call["beta"])) if bias else result


@lowers("Einsum")
def einsum(call: Call, *inputs: Value) -> Value:
    return call.op("Einsum", *inputs, equation=call["equation"])


@lowers(*_PLAIN, "ReduceSumSquare", "ReduceLogSum")
def reduce(call: Call, x: Value, axes: Value | None = None) -> Value:
    kind = call.b.layer.type
    listed = axes if axes and axes.info.elements() else call["axes"]
    if not listed:
        if call["noop_with_empty_axes"]:
            raise NoLoweringError
        listed = list(range(x.rank))
    if kind == "ReduceSumSquare":
        x = call.op("Multiply", x, x)
    name = kind if kind in _PLAIN else "ReduceSum"
    name = _LOGICAL.get(name, name) if x.dtype == "boolean" else name
    result = call.op(name, x, listed, keep_dims=bool(call["keepdims"]))
    return call.op("Log", result) if kind == "ReduceLogSum" else result


@lowers("ArgMax", "ArgMin")
def arg_extreme(call: Call, x: Value) -> Value:
    if call["select_last_index"]:
        raise NoLoweringError
    indices = _top(call, x, 1, is_largest=call.b.layer.type == "ArgMax")[1]
    return indices if call["keepdims"] else call.op("Squeeze", indices, [call["axis"]])


@lowers("TopK")
def top_k(call: Call, x: Value, k: Value | None = None) -> Sequence[Value]:
    count = call.op("Squeeze", k) if k else call["k"]
    return _top(call, x, count, is_largest=call["largest"] != 0)


def _top(call: Call, x: Value, count: Value | int, *, is_largest: bool) -> Sequence[Value]:
    mode = "max" if is_largest else "min"
    options = {"sort": "value", "index_element_type": "i64", "stable": True}
    return call.ops("TopK", x, count, axis=call["axis"], mode=mode, outputs=2, **options)


@lowers("CumSum")
def cumulative_sum(call: Call, x: Value, axis: Value) -> Value:
    axis = call.op("Squeeze", axis) if axis.info.shape else axis
    flags = {name: bool(call[name]) for name in ("exclusive", "reverse")}
    return call.op("CumSum", x, axis, **flags)


@lowers("Softmax", "LogSoftmax")
def softmax(call: Call, x: Value) -> Value:
    name, axis = call.b.layer.type, call["axis"]
    if call.version < 13 and axis != -1:
        # Until opset 13 it spans all the axes from `axis` on.
        axis = normalize_axis(axis, x.rank, attribute="axis")
        if any(dim != 1 for dim in x.dims[axis + 1 :]):
            flat = call.op(name, as_matrix(call, x, axis), axis=1)
            return call.op("Reshape", flat, call.op("ShapeOf", x))
    return call.op(name, x, axis=axis)


@lowers("BatchNormalization")
def batch_norm(call: Call, x: Value, *statistics: Value) -> Value:
    is_training = call["training_mode"] or len(call.b.layer.outputs) > 1
    if is_training or call["spatial"] == 0 or x.rank < 2:
        raise NoLoweringError
    return call.op("BatchNormInference", x, *statistics, epsilon=call["epsilon"])


@lowers("InstanceNormalization")
def instance_norm(call: Call, x: Value, scale: Value, bias: Value) -> Value:
    for vector, what in ((scale, "a scale"), (bias, "a bias")):
        expect_shape(vector.info, x.dims[1:2], what, vector.slot)
    normal = call.op("MVN", x, list(range(2, x.rank)), eps=call["epsilon"])
    scaled = call.op("Multiply", normal, call.per_channel(scale, x.rank))
    return call.op("Add", scaled, call.per_channel(bias, x.rank))


@lowers("LayerNormalization")
def layer_norm(call: Call, x: Value, scale: Value, bias: Value | None = None) -> Value:
    if len(call.b.layer.outputs) > 1:
        raise NoLoweringError
    normal = call.op("MVN", x, _trailing_axes(call, x), eps=call["epsilon"])
    scaled = call.op("Multiply", normal, scale)
    return call.op("Add", scaled, bias) if bias else scaled


@lowers("RMSNormalization")
def rms_norm(call: Call, x: Value, scale: Value) -> Value:
    axes, wide = _trailing_axes(call, x), call.b.cast(x, "f64" if x.dtype == "f64" else "f32")
    mean = call.op("ReduceMean", call.op("Multiply", wide, wide), axes, keep_dims=True)
    root = call.op("Sqrt", call.op("Add", mean, call.like(call["epsilon"], wide)))
    return call.op("Multiply", call.b.cast(call.op("Divide", wide, root), scale.dtype), scale)


def _trailing_axes(call: Call, x: Value) -> list[int]:
    if call["axis"] == -1:
        return [-1]
    return list(range(normalize_axis(call["axis"], x.rank, attribute="axis"), x.rank))


@lowers("GroupNormalization")
def group_norm(call: Call, x: Value, scale: Value, bias: Value) -> Value:
    # Opset 18 has one scale for each group, not for each channel.
    if call.version < 21 and differ(x.dims[1], scale.dims[0]):
        raise NoLoweringError
    options = {"num_groups": call["num_groups"], "epsilon": call["epsilon"]}
    return call.op("GroupNormalization", x, scale, bias, **options)


@lowers("MeanVarianceNormalization")
def mean_variance_norm(call: Call, x: Value) -> Value:
    return call.op("MVN", x, call["axes"], eps=call["epsilon"] or 1e-9, eps_mode="OUTSIDE_SQRT")


@lowers("LpNormalization")
def lp_norm(call: Call, x: Value) -> Value:
    if call["p"] != 2 or not is_float(x.dtype):
        raise NoLoweringError
    return call.op("NormalizeL2", x, [call["axis"]], eps=1e-37, eps_mode="max")


@lowers("LRN")
def local_response_norm(call: Call, x: Value) -> Value:
    # The two differ in the side on which an even window is longer.
    if call["size"] % 2 == 0:
        raise NoLoweringError
    return call.op("LRN", x, [1], **{key: call[key] for key in ("alpha", "beta", "bias", "size")})
