"""The shapes of the operators that ONNX Runtime defines, mostly in the domain com.microsoft.

Its optimiser and its quantiser write them. They stay opaque: only ONNX Runtime computes them.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnx import NodeProto, helper

from ....core.dims import UNKNOWN, Shape, ceil_div, differ, format_shape
from ....core.tensor import TensorInfo
from ....ops.checks import (
    broadcast_shapes,
    expect_dim,
    expect_rank,
    expect_rank_from,
    normalize_axis,
)
from ....problems import AttributeProblem, Problem, ShapeProblem, Undecided
from ..engines.onnxruntime import find_own_operator
from ..natives import Operator, find_schema
from ..validation.operands import Operands, Rules, head_size
from ..validation.types import parameter_at, signature
from .opaque import Opaque

_STANDARD_OPSET = 17
SHAPE_RULES = Rules[Sequence[Shape | None]]()
_shapes = SHAPE_RULES.register


class Contrib(Opaque):
    def infer(self, *inputs: TensorInfo) -> list[TensorInfo]:
        proto = NodeProto.FromString(self.node)
        node = Operands(proto, inputs)
        shapes = {}
        with node.judging():
            shapes = dict(enumerate(SHAPE_RULES[proto.op_type](node)))
        wanted = (index for index, name in enumerate(proto.output) if name)
        return [TensorInfo(self._dtype(node, index), shapes.get(index)) for index in wanted]

    def _dtype(self, node: Operands, output: int) -> str | None:
        own = find_own_operator(Operator(node.proto, 0, {node.proto.domain: self.version}))
        assert own is not None
        inputs, outputs = signature(own.schema)
        parameter = parameter_at(outputs, output)
        if node.proto.op_type == "QGemm":
            return node[8].dtype if 8 in node.given else "f32"
        if len(parameter.dtypes) == 1:
            return parameter.dtypes[0]
        alike = (at for at in node.given if parameter_at(inputs, at).type == parameter.type)
        return next(filter(None, (node[at].dtype for at in alike)), None)


def _like(node: Operands, op_type: str, *shapes: Shape) -> Shape:
    """What a standard operator gives for these shapes, with this node's attributes."""
    schema = find_schema(op_type, _STANDARD_OPSET)
    assert schema is not None
    twin = helper.make_node(op_type, [f"x{at}" for at in range(len(shapes))], ["y"])
    twin.attribute.extend(each for each in node.proto.attribute if each.name in schema.attributes)
    op = Opaque(node=twin.SerializeToString(), version=_STANDARD_OPSET)
    try:
        return op.infer(*(TensorInfo("f32", shape) for shape in shapes))[0].dims
    except Problem as problem:
        found, reason = " and ".join(map(format_shape, shapes)), problem.message.partition(": ")[2]
        raise ShapeProblem(f"expected what a {op_type} takes, found {found}: {reason}") from None


@_shapes("Gelu", "QuickGelu", "DequantizeLinear", "QuantizeLinear")
def _elementwise(node: Operands) -> list[Shape]:
    return [node[0].dims]


@_shapes("BiasGelu", "FastGelu")
def _biased(node: Operands) -> list[Shape]:
    node.expect(1, expect_rank_from(node[0], 1, "data")[-1:], "a bias")
    return [node[0].dims]


@_shapes("LayerNormalization", "SimplifiedLayerNormalization")
def _normalization(node: Operands) -> list[Shape]:
    normalize_axis(node.attributes.get("axis", -1), node[0].rank, attribute="axis")
    for shape in filter(None, (node[1].shape, node[2].shape)):
        broadcast_shapes(node[0].dims, shape)
    return [node[0].dims]


@_shapes("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def _skip_normalization(node: Operands) -> list[Shape | None]:
    dims = expect_rank(node[0], (2, 3), "data", 0)
    if node[1].shape is not None:
        skip = expect_rank(node[1], (2, 3), "a skip connection", 1)
        node.expect(1, (*skip[:-2], *dims[-2:]), "a skip connection")
        broadcast_shapes(dims, skip)
    for index in (2, 3, 4):
        node.expect(index, dims[-1:], "a vector")
    return [dims, None, None, dims]


@_shapes("EmbedLayerNormalization")
def _embedding(node: Operands) -> list[Shape]:
    ids, table = expect_rank(node[0], 2, "ids", 0), expect_rank(node[2], 2, "embeddings", 2)
    for index in (3, 4):
        node.expect(index, (UNKNOWN, table[1]), "embeddings")
    for index in (5, 6):
        node.expect(index, table[1:], "a vector")
    return [(*ids, table[1]), ids[:1], (*ids, table[1])]


@_shapes("MatMulNBits", "MatMulBnb4")
def _packed_matmul(node: Operands) -> list[Shape]:
    depth, width = node.count("K"), node.count("N")
    *rows, features = expect_rank_from(node[0], 1, "data")
    expect_dim(features, depth, "features, as 'K' says", 0)
    if node.proto.op_type == "MatMulNBits":
        _check_packed_weights(node, depth, width)
    return [(*rows, width)]


def _check_packed_weights(node: Operands, depth: int, width: int) -> None:
    size, bits = node.count("block_size"), node.count("bits", 4)
    if bits not in (2, 4, 8):
        raise AttributeProblem(f"expected 2, 4 or 8 in 'bits', found {bits}", attribute="bits")
    if size < 16 or size.bit_count() != 1:
        message = f"expected a power of two from 16 on in 'block_size', found {size}"
        raise AttributeProblem(message, attribute="block_size")
    blocks = ceil_div(depth, size)
    node.expect(5, (width,), "a bias")
    # A provider may keep the weights in a layout of its own, or outside the model.
    if not node.attributes.get("weight_prepacked") and 0 not in (node[1].shape or ()):
        node.expect(1, (width, blocks, size * bits // 8), "packed weights")
        node.expect_size(2, width * blocks, "scales, one for each block")
        points = ceil_div(blocks * bits, 8) if node[3].dtype == "u8" else blocks
        if node[3].dtype:
            node.expect_size(3, width * points, "zero points")


@_shapes("GatherBlockQuantized")
def _packed_gather(node: Operands) -> list[Shape]:
    dims = list(node[0].dims)
    axis = normalize_axis(node.attributes.get("gather_axis", 0), len(dims), attribute="gather_axis")
    if node[0].dtype is None:
        raise Undecided
    if node[0].dtype == "u8":
        dims[-1] *= 8 // node.count("bits", 4)
    return [(*dims[:axis], *node[1].dims, *dims[axis + 1 :])]


@_shapes("DynamicQuantizeMatMul", "MatMulIntegerToFloat")
def _matmul(node: Operands) -> list[Shape]:
    return [_like(node, "MatMul", node[0].dims, node[1].dims)]


@_shapes("FusedMatMul")
def _fused_matmul(node: Operands) -> list[Shape]:
    operands = []
    for dims, side in ((node[0].dims, "A"), (node[1].dims, "B")):
        if node.attributes.get(f"transBatch{side}") and len(dims) > 2:
            dims = (*dims[1:-1], dims[0], dims[-1])
        is_flipped = node.attributes.get(f"trans{side}") and len(dims) > 1
        operands.append((*dims[:-2], *reversed(dims[-2:])) if is_flipped else dims)
    return [_like(node, "MatMul", *operands)]


@_shapes("FusedGemm", "QGemm")
def _gemm(node: Operands) -> list[Shape]:
    second = 3 if node.proto.op_type == "QGemm" else 1
    a, b = (expect_rank(node[index], 2, "a matrix", index) for index in (0, second))
    rows, depth = reversed(a) if node.attributes.get("transA") else a
    inner, columns = reversed(b) if node.attributes.get("transB") else b
    expect_dim(inner, depth, "rows in the second matrix", second)
    return [(rows, columns)]


@_shapes("FusedConv")
def _fused_conv(node: Operands) -> list[Shape]:
    return [_like(node, "Conv", node[0].dims, node[1].dims)]


@_shapes("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax")
def _quantized_elementwise(node: Operands) -> list[Shape]:
    node.expect_single(1, 2, 3, 4)
    if "axis" in node.attributes:
        normalize_axis(node.attributes["axis"], node[0].rank, attribute="axis")
    return [node[0].dims]


@_shapes("QLinearAdd", "QLinearMul")
def _quantized_binary(node: Operands) -> list[Shape]:
    node.expect_single(1, 2, 4, 5, 6, 7)
    return [broadcast_shapes(node[0].dims, (), (), node[3].dims)]


@_shapes("QLinearWhere")
def _quantized_where(node: Operands) -> list[Shape]:
    return [broadcast_shapes(node[0].dims, node[1].dims, (), (), node[4].dims)]


@_shapes("QLinearConcat")
def _quantized_concat(node: Operands) -> list[Shape]:
    return [_like(node, "Concat", *(node[at].dims for at in range(2, len(node.proto.input), 3)))]


@_shapes("QLinearAveragePool", "QLinearGlobalAveragePool")
def _quantized_pool(node: Operands) -> list[Shape]:
    node.expect_single(1, 2, 3, 4)
    dims, op_type = expect_rank_from(node[0], 3, "data"), node.proto.op_type.removeprefix("QLinear")
    if not node.attributes.get("channels_last"):
        return [_like(node, op_type, dims)]
    batch, channels, *sizes = _like(node, op_type, (dims[0], dims[-1], *dims[1:-1]))
    return [(batch, *sizes, channels)]


@_shapes("RotaryEmbedding")
def _rotary(node: Operands) -> list[Shape]:
    return [expect_rank(node[0], (3, 4), "data", 0)]


@_shapes("Attention", "QAttention")
def _attention(node: Operands) -> list[Shape]:
    batch, length, features = expect_rank(node[0], 3, "data", 0)
    rows, columns = expect_rank(node[1], 2, "weights", 1)
    expect_dim(rows, features, "rows of weights, one for each feature", 1)
    node.expect(2, (columns,), "a bias")
    heads, sizes = node.count("num_heads"), node.attributes.get("qkv_hidden_sizes")
    if sizes and (len(sizes) != 3 or differ(sum(sizes), columns)):
        message = f"expected 3 sizes that add up to {columns}, found {format_shape(sizes)}"
        raise ShapeProblem(message, attribute="qkv_hidden_sizes")
    values = sizes[2] if sizes else head_size(columns, 3 * heads, 1) * heads
    return [(batch, length, values), (2, batch, heads, UNKNOWN, head_size(values, heads, 1))]


@_shapes("MultiHeadAttention")
def _multi_head_attention(node: Operands) -> list[Shape]:
    heads, query = node.count("num_heads"), expect_rank(node[0], (3, 5), "a query", 0)
    if len(query) == 5:
        return [(*query[:2], query[2] * query[4])]
    node.expect_rank(3, 1, "a bias")
    size = value_size = head_size(query[2], heads, 0)
    if 1 in node.given and len(key := expect_rank(node[1], (3, 4, 5), "a key", 1)) == 3:
        node.expect(1, (query[0], UNKNOWN, query[2]), "a key")
        node.expect(2, (query[0], key[1], UNKNOWN), "a value")
    if 2 in node.given:
        value = expect_rank(node[2], (3, 4), "a value", 2)
        value_size = value[3] if len(value) == 4 else head_size(value[2], heads, 2)
    caches = [(query[0], heads, UNKNOWN, each) for each in (size, value_size)]
    for index, cache in zip((6, 7), caches):
        node.expect(index, (UNKNOWN, *cache[1:]), "a cache")
    return [(*query[:2], heads * value_size), *caches]


@_shapes("GroupQueryAttention")
def _group_query_attention(node: Operands) -> list[Shape]:
    heads, shared = node.count("num_heads"), node.count("kv_num_heads")
    if heads % shared:
        message = f"expected a 'kv_num_heads' that divides the {heads} heads, found {shared}"
        raise AttributeProblem(message, attribute="kv_num_heads")
    batch, length, features = expect_rank(node[0], 3, "a query", 0)
    size = head_size(features, heads if 1 in node.given else heads + 2 * shared, 0)
    for index, what in ((1, "a key"), (2, "a value")):
        node.expect(index, (batch, UNKNOWN, shared * size), what)
    # A cache may be a buffer of fixed length, and a quantized one may pack its last axis.
    cache = (batch, shared, UNKNOWN, UNKNOWN if node.attributes.get("kv_cache_bit_width") else size)
    for index in (3, 4):
        node.expect(index, cache, "a cache")
    return [(batch, length, heads * size), cache, cache]
