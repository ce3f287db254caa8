"""What ONNX asks of a node only in prose, so that its inference passes what a kernel refuses."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.dims import UNKNOWN, Dim, Shape, differ, format_shape, less
from ....core.dtypes import is_float
from ....core.tensor import TensorInfo
from ....ops.checks import expect_dim, expect_rank, expect_rank_from, normalize_axis
from ....problems import AttributeProblem, PortProblem, ShapeProblem
from ..natives import Operator
from .operands import Operands, Rules, head_size

_REFUSAL = "ONNX Runtime refuses the model."
_RULES = Rules[None]()
_requires = _RULES.register
_FIRST_WITH_FLOORED_FLOATS = 28


def check_requirements(operator: Operator, inputs: Sequence[TensorInfo]) -> None:
    kind = operator.node.op_type
    if not operator.domain and (rule := _RULES.get(kind)):
        with (node := Operands(operator.node, inputs)).judging():
            if kind != "Mod" or operator.version < _FIRST_WITH_FLOORED_FLOATS:
                rule(node)


def _refuse(message: str, attribute: str, advice: str = "Correct it.") -> AttributeProblem:
    return AttributeProblem(message, attribute=attribute, advice=f"{_REFUSAL} {advice}")


def _expect_one_of(node: Operands, name: str, allowed: Sequence[int]) -> None:
    if (found := node.attributes.get(name, allowed[0])) not in allowed:
        raise _refuse(f"expected {' or '.join(map(str, allowed))} in '{name}', found {found}", name)


def _expect_broadcast(node: Operands, index: int, target: Shape, what: str) -> None:
    shape = node[index].shape or ()
    pairs = zip(reversed(shape), reversed(target))
    if len(shape) > len(target) or any(differ(a, 1) and differ(a, b) for a, b in pairs):
        raise ShapeProblem(
            f"expected {what} that broadcasts to {format_shape(target)}, "
            f"found {format_shape(shape)}",
            input=index,
        )


def _check_padding(node: Operands) -> None:
    if min(pads := node.attributes.get("pads") or (0,)) < 0:
        raise _refuse(f"expected no negative pads, found {format_shape(pads)}", "pads")
    if (
        "pads" in node.attributes
        and (mode := node.attributes.get("auto_pad") or "NOTSET") != "NOTSET"
    ):
        message = f"expected 'pads' or auto_pad={mode}, found both"
        raise _refuse(message, "pads", "Remove one of them.")


@_requires("Conv", "ConvInteger")
def _convolution(node: Operands) -> None:
    _check_padding(node)


@_requires("ConvTranspose")
def _transposed_convolution(node: Operands) -> None:
    _check_padding(node)
    channels = expect_rank_from(node[0], 3, "data")[1]
    node.expect(1, (channels, *[UNKNOWN] * (node[0].rank - 1)), "weights")


@_requires("QLinearConv")
def _quantized_convolution(node: Operands) -> None:
    _check_padding(node)
    node.expect_single(1, 2, 6, 7)
    filters, per_group, *_ = expect_rank(node[3], node[0].rank, "weights", 3)
    expect_dim(node[0].dims[1], per_group * node.count("group", 1), "channels", 0)
    node.expect(8, (filters,), "a bias")
    for index in (4, 5):
        _expect_broadcast(node, index, (filters,), "a scale or a zero point")


@_requires("Gemm")
def _gemm(node: Operands) -> None:
    if node[0].rank == node[1].rank == 2:
        rows = node[0].dims[1 if node.attributes.get("transA") else 0]
        columns = node[1].dims[0 if node.attributes.get("transB") else 1]
        _expect_broadcast(node, 2, (rows, columns), "a bias")


@_requires("Split")
def _split(node: Operands) -> None:
    count = len(node.proto.output)
    if (found := node.attributes.get("num_outputs", count)) != count:
        raise _refuse(
            f"expected its {count} outputs in 'num_outputs', found {found}", "num_outputs"
        )


@_requires("QLinearMatMul")
def _quantized_matmul(node: Operands) -> None:
    node.expect_single(6, 7)
    for data, axis in ((0, -2), (3, -1)):
        for index in (data + 1, data + 2):
            if len(node[index].shape or ()) == 1 and node[data].rank > 1:
                _expect_broadcast(node, index, (node[data].dims[axis],), "a scale or a zero point")


@_requires("QuantizeLinear", "DequantizeLinear")
def _quantization(node: Operands) -> None:
    scale = node[1].dims
    if node.attributes.get("block_size"):
        return
    if not any(differ(dim, 1) for dim in scale):
        if node[1].static_shape is not None:
            node.expect_single(2)
        return
    axis = normalize_axis(node.attributes.get("axis", 1), node[0].rank, attribute="axis")
    for index in (1, 2):
        node.expect(index, (node[0].dims[axis],), f"a number for each index of axis {axis},")


@_requires("MaxPool", "AveragePool", "LpPool")
def _pool(node: Operands) -> None:
    kernel, pads = node.attributes["kernel_shape"], node.attributes.get("pads") or ()
    if len(pads) == 2 * len(kernel) and any(p >= k > 0 for p, k in zip(pads, kernel * 2)):
        found = f"found {format_shape(pads)}"
        raise _refuse(f"expected pads below the kernel's {format_shape(kernel)}, {found}", "pads")


@_requires("Resize")
def _resize(node: Operands) -> None:
    if node.attributes.get("antialias") and node.attributes.get("mode", "nearest") == "nearest":
        raise _refuse("expected the mode linear or cubic with 'antialias', found nearest", "mode")
    count = len(node.attributes.get("axes") or node[0].dims)
    # Up to opset 10 the scales come second, where later opsets have the region.
    for index in (2, 3) if len(node.proto.input) > 2 else ():
        if not _may_be_empty(node[index]):
            node.expect_size(index, count, "scales or sizes, one for each axis")


def _may_be_empty(info: TensorInfo) -> bool:
    return info.shape is None or not all(differ(dim, 0) for dim in info.shape)


@_requires("Clip")
def _clip(node: Operands) -> None:
    node.expect_single(1, 2, what="a limit")
    for index in (1, 2):
        node.expect_rank(index, (0, 1), "a limit")


@_requires("Pad")
def _pad(node: Operands) -> None:
    if node.attributes.get("mode", "constant") == "constant":
        node.expect_single(2, what="the value")


@_requires("Trilu", "CumSum", "CumProd")
def _with_number(node: Operands) -> None:
    node.expect_single(1, what="its second input")
    for name in ("exclusive", "reverse"):
        _expect_one_of(node, name, (0, 1))


@_requires(
    *("Reshape", "Slice", "Squeeze", "Tile", "TopK", "ReduceL1", "ReduceL2", "ReduceLogSum"),
    *("ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"),
    "ReduceSumSquare",
)
def _with_lists(node: Operands) -> None:
    # Tile had two numbers there until opset 6.
    is_old_tile = node.proto.op_type == "Tile" and len(node.given) > 2
    for index in () if is_old_tile else node.given[1:]:
        # A declared scalar may be an exporter's way to leave the rank open.
        if node[index].shape or node[index].values is not None:
            node.expect_rank(index, 1, "a list")


@_requires("Mod")
def _modulo(node: Operands) -> None:
    if is_float(dtype := node[0].dtype) and not node.attributes.get("fmod"):
        message = f"expected fmod=1 for {dtype} before opset {_FIRST_WITH_FLOORED_FLOATS}, found 0"
        raise _refuse(message, "fmod", "Set it, if the result should have the dividend's sign.")


@_requires("LpNormalization")
def _lp_normalization(node: Operands) -> None:
    _expect_one_of(node, "p", (1, 2))


@_requires("LayerNormalization", "RMSNormalization")
def _normalization(node: Operands) -> None:
    _expect_broadcast(node, 1, node[0].dims, "a scale")
    _expect_broadcast(node, 2, node[0].dims, "a bias")


@_requires("LSTM", "GRU", "RNN")
def _recurrent(node: Operands) -> None:
    if "hidden_size" not in node.attributes:
        raise _refuse("the attribute 'hidden_size' is missing", "hidden_size", "Add it.")
    batch = expect_rank(node[0], 3, "data", 0)[0 if node.attributes.get("layout") else 1]
    node.expect(4, (batch,), "sequence lengths")


@_requires("ReverseSequence")
def _reverse_sequence(node: Operands) -> None:
    axis = normalize_axis(
        node.attributes.get("batch_axis", 1), node[0].rank, attribute="batch_axis"
    )
    node.expect(1, (node[0].dims[axis],), "sequence lengths")


@_requires("NonMaxSuppression")
def _suppression(node: Operands) -> None:
    _expect_one_of(node, "center_point_box", (0, 1))
    node.expect(0, (UNKNOWN, UNKNOWN, 4), "boxes")
    batch, boxes, _ = node[0].dims
    node.expect(1, (batch, UNKNOWN, boxes), "scores")


@_requires("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss")
def _loss(node: Operands) -> None:
    batch, classes, *others = expect_rank_from(node[0], 2, "scores")
    node.expect(1, (batch, *others), "labels")
    node.expect_rank(2, 1, "weights")
    if not isinstance(classes, int):
        return
    for label in node[1].ints():
        if not -classes <= label < classes and label != node.attributes.get("ignore_index"):
            raise ShapeProblem(f"expected labels of {classes} classes, found {label}", input=1)


@_requires("RotaryEmbedding")
def _rotary(node: Operands) -> None:
    batch, _, length, size = _as_heads(node, 0, "num_heads", "data")
    half = (node.attributes.get("rotary_embedding_dim") or size) // 2
    node.expect(3, (batch, length), "positions")
    for index in (1, 2):
        node.expect(index, (UNKNOWN, half) if 3 in node.given else (batch, length, half), "a cache")
    node.expect(2, node[1].dims, "a cache")


@_requires("Attention")
def _attention(node: Operands) -> None:
    if (4 in node.given) != (5 in node.given):
        raise PortProblem("expected both past_key and past_value or neither, found one")
    batch, heads, length, size = _as_heads(node, 0, "q_num_heads", "a query")
    for index, what in ((1, "a key"), (2, "a value")):
        node.expect_rank(index, node[0].rank, what)
    key, value = (_as_heads(node, index, "kv_num_heads", "a key") for index in (1, 2))
    expect_dim(key[0], batch, "samples in the key", 1)
    expect_dim(key[3], size, "features in each head of the key", 1)
    for found, expected, what in zip(value, key, ("samples", "heads", "positions")):
        expect_dim(found, expected, f"{what} in the value", 2)
    if isinstance(heads, int) and isinstance(key[1], int) and key[1] and heads % key[1]:
        raise ShapeProblem(f"expected key heads that divide {heads}, found {key[1]}", input=1)
    node.expect(4, (batch, key[1], UNKNOWN, size), "past keys")
    past = node[4].dims[2] if 4 in node.given else 0
    node.expect(5, (batch, key[1], past, value[3]), "past values")
    node.expect(6, (batch,), "lengths")
    # A mask that is too short is padded.
    _expect_broadcast(node, 3, (batch, heads, length, UNKNOWN), "a mask")
    if (mask := node[3].shape) and less(total := past + key[2], mask[-1]) and differ(mask[-1], 1):
        raise ShapeProblem(f"expected a mask for {total} positions, found {mask[-1]}", input=3)


def _as_heads(node: Operands, index: int, attribute: str, what: str) -> tuple[Dim, ...]:
    """The input's batch, heads, positions and features of one head."""
    dims = expect_rank(node[index], (3, 4), what, index)
    if len(dims) == 4:
        return dims
    heads = node.count(attribute)
    return dims[0], heads, dims[1], head_size(dims[2], heads, index)
