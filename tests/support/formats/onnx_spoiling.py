"""Spoils small ONNX models at random, and asks ONNX Runtime whether it still takes them."""

import numpy as np
import onnx
import onnxruntime
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from irlens.model.formats.onnx.element_types import CODES

from .onnx_models import parse, random

SPOILERS = []
_TYPES = [CODES[name] for name in ("f32", "f16", "f64", "i64", "i32", "i8", "u8", "boolean")]
_OPS = """Relu Sigmoid Sqrt Abs Neg Not Gelu Mish HardSwish Softmax Add Mul Div Pow And Equal Less
    MatMul Gemm Conv MaxPool Concat Reshape Transpose Flatten Gather Cast Shape ReduceSum Squeeze
    Unsqueeze Where Upsample LayerNormalization Identity Expand Tile"""


def ints(*numbers):
    return np.array(numbers, np.int64)


def networks():
    """Healthy models of the kinds that exporters, optimisers and quantisers write."""
    ms, scale, zero = ["com.microsoft"], np.float32(0.1), np.uint8(128)
    yield parse(
        """cnn (float[1,3,8,8] x) => (float[1,5] y) {
            c = Conv<kernel_shape=[3,3], pads=[1,1,1,1], strides=[1,1]>(x, w, b)
            n = BatchNormalization<epsilon=0.001>(c, b, b, b, v)
            r = Relu(n)
            p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
            d = Conv<group=4, auto_pad="SAME_UPPER">(p, dw)
            s = Add(d, p)
            g = GlobalAveragePool(s)
            f = Flatten<axis=1>(g)
            l = Gemm<transB=1>(f, fc, fb)
            y = Softmax<axis=-1>(l) }""",
        13,
        w=random(4, 3, 3, 3), b=random(4), v=np.ones(4, np.float32), dw=random(4, 1, 3, 3),
        fc=random(5, 4), fb=random(5),
    )  # fmt: skip
    yield parse(
        """encoder (int64[1,6] ids, bool[1,1,1,6] mask) => (float[1,8] y) {
            e = Gather<axis=0>(table, ids)
            n = LayerNormalization<axis=-1>(e, g, g)
            q = MatMul(n, w)
            h = Reshape(q, heads)
            a = Transpose<perm=[0,2,1,3]>(h)
            k = Transpose<perm=[0,2,3,1]>(h)
            s = MatMul(a, k)
            low = Constant<value=float {-100}>()
            m = Where(mask, s, low)
            p = Softmax<axis=3>(m)
            o = MatMul(p, a)
            t = Transpose<perm=[0,2,1,3]>(o)
            dims = Shape(e)
            j = Reshape(t, dims)
            u = Gelu(j)
            y = ReduceMean<keepdims=0>(u, one) }""",
        20,
        table=random(10, 8), g=random(8), w=random(8, 8), heads=ints(1, 6, 2, 4), one=ints(1),
    )  # fmt: skip
    yield parse(
        """detector (uint8[1,4,4,3] image) => (float[1,3] best, int64[1,3] where) {
            f = Cast<to=1>(image)
            x = Transpose<perm=[0,3,1,2]>(f)
            p = Pad<mode="reflect">(x, pads)
            a = AveragePool<kernel_shape=[3,3]>(p)
            u = Resize<mode="nearest">(a, "", scales)
            t = ConvTranspose<strides=[2,2]>(a, w)
            c = Concat<axis=1>(u, t)
            l, r = Split<axis=1>(c, parts)
            s = Slice(l, zero, one, one)
            m = Mul(s, r)
            k = Clip(m, low, high)
            v = Reshape(k, flat)
            best, where = TopK<axis=1>(v, three) }""",
        17,
        pads=ints(0, 0, 1, 1, 0, 0, 1, 1), scales=np.float32([1, 1, 2, 2]), w=random(3, 2, 2, 2),
        parts=ints(2, 3), zero=ints(0), one=ints(1), three=ints(3), flat=ints(1, -1),
        low=np.float32(0), high=np.float32(6),
    )  # fmt: skip
    yield parse(
        """speech (float[5,1,4] x, bool flag) => (float[1,3] y) {
            all, last = LSTM<hidden_size=3>(x, w, r)
            h = Squeeze<axes=[0]>(last)
            z = If(flag) <
                then_branch = yes () => (float[1,3] a) { a = Tanh(h) },
                else_branch = no () => (float[1,3] b) { e = Exp(h) b = Sub(e, h) }>
            n = ReduceL2<axes=[1]>(z)
            y = Div(z, n) }""",
        11,
        w=random(1, 12, 4), r=random(1, 12, 3),
    )  # fmt: skip
    yield parse(
        """half (float[2,4] x) => (float[2,3] y) {
            h = Cast<to=10>(x)
            m = MatMul(h, w)
            a = Add(m, b)
            r = LeakyRelu<alpha=0.1>(a)
            u = Unsqueeze(r, one)
            s = ReduceSum<keepdims=0>(u, one)
            y = Cast<to=1>(s) }""",
        18,
        w=random(4, 3).astype(np.float16), b=random(3).astype(np.float16), one=ints(1),
    )  # fmt: skip
    yield parse(
        """quantized (float[1,2,4,4] x) => (float[1,2,1,1] y) {
            q = QuantizeLinear(x, s, z)
            c = QLinearConv<pads=[1,1,1,1]>(q, s, z, w, s, z, s, z)
            a = com.microsoft.QLinearAdd(c, s, z, q, s, z, s, z)
            t = com.microsoft.QLinearSigmoid(a, s, z, s, z)
            g = com.microsoft.QLinearGlobalAveragePool<channels_last=0>(t, s, z, s, z)
            y = DequantizeLinear(g, s, z) }""",
        13, ms, s=scale, z=zero, w=np.ones((2, 2, 3, 3), np.uint8),
    )  # fmt: skip
    yield parse(
        """optimized (float[1,3,32] x) => (float[1,3,8] y) {
            q = com.microsoft.MatMulNBits<K=32, N=8, bits=4, block_size=16>(x, packed, scales)
            a = com.microsoft.MultiHeadAttention<num_heads=2>(q, q, q)
            n = com.microsoft.SkipLayerNormalization<epsilon=0.001>(a, q, g, g)
            t = com.microsoft.Attention<num_heads=2>(n, qkv, bias)
            u = com.microsoft.BiasGelu(t, g)
            y = Add(u, n) }""",
        17, ms, packed=np.ones((8, 2, 8), np.uint8), scales=random(8, 2), g=random(8),
        qkv=random(8, 24), bias=random(24),
    )  # fmt: skip


def spoiled(healthy, rng, folder):
    """Writes the model with one random change. Returns the path and the name of the change."""
    while True:
        model = onnx.shape_inference.infer_shapes(healthy) if rng.random() < 0.5 else healthy
        model = onnx.ModelProto.FromString(model.SerializeToString())
        for index, node in enumerate(model.graph.node):
            node.name = f"{node.op_type}_{index}"
        before, spoil = model.SerializeToString(), rng.choice(SPOILERS)
        try:
            spoil(model, rng, folder)
        except (IndexError, ValueError):  # It has nothing of the kind, or text for numbers.
            continue
        if (contents := model.SerializeToString()) != before:
            (path := folder / "spoiled.onnx").write_bytes(contents)
            return path, spoil.__name__


def run_as_declared(path, given):
    """Raises unless ONNX Runtime runs the model. Inputs are `given`, or ones, made to fit it."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(path, options)
    graph = onnx.load(path, load_external_data=False).graph
    feeds, wanted = {}, {each.name for each in session.get_inputs()}
    for value in (value for value in graph.input if value.name in wanted):
        tensor = value.type.tensor_type
        shape = [dim.dim_value for dim in tensor.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        with np.errstate(all="ignore"):
            feeds[value.name] = np.resize(given.get(value.name, 1), shape).astype(dtype)
    session.run(None, feeds)


def _spoiler(function):
    SPOILERS.append(function)
    return function


def _graphs(graph):
    yield graph
    for attribute in (a for node in graph.node for a in node.attribute if a.HasField("g")):
        yield from _graphs(attribute.g)


def _nodes(model):
    return [node for graph in _graphs(model.graph) for node in graph.node]


def _attribute(model, rng, *kinds):
    found = [(n, a) for n in _nodes(model) for a in n.attribute if not kinds or a.type in kinds]
    return rng.choice(found)


def _change_tensor(model, rng, change, dtype=None):
    tensor = rng.choice([t for t in model.graph.initializer if dtype in (None, t.data_type)])
    with np.errstate(all="ignore"):
        tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), tensor.name))


def _other_shape(shape, rng):
    shape = list(shape)
    if not shape or rng.random() < 0.2:
        return [*shape, 2]
    axis = rng.randrange(len(shape))
    shape[axis : axis + 1] = rng.choice([[], [shape[axis] + 1], [shape[axis] * 2], [1]])
    return shape


@_spoiler
def ir_version(model, rng, _):
    model.ir_version = rng.randrange(4, 20)


@_spoiler
def opset(model, rng, _):
    rng.choice(model.opset_import).version = rng.randrange(7, 33)


@_spoiler
def lost_import(model, rng, _):
    model.opset_import.remove(rng.choice(model.opset_import))


@_spoiler
def repeated_name(model, rng, _):
    rng.choice(_nodes(model)).name = rng.choice(_nodes(model)).name


@_spoiler
def other_operator(model, rng, _):
    rng.choice(_nodes(model)).op_type = rng.choice(_OPS.split())


@_spoiler
def misspelt_operator(model, rng, _):
    node = rng.choice(_nodes(model))
    node.op_type = rng.choice([node.op_type[:-1], node.op_type.lower(), f"{node.op_type}V2"])


@_spoiler
def other_domain(model, rng, _):
    rng.choice(_nodes(model)).domain = rng.choice(["", "ai.onnx", "com.microsoft", "custom"])


@_spoiler
def added_attribute(model, rng, _):
    values = {"axis": 0, "axes": [0], "alpha": 0.5, "keepdims": 0, "pads": [0] * 4, "mode": "edge"}
    node, (name, value) = rng.choice(_nodes(model)), rng.choice(list(values.items()))
    if name not in (each.name for each in node.attribute):
        node.attribute.append(helper.make_attribute(name, value))


@_spoiler
def lost_attribute(model, rng, _):
    node, attribute = _attribute(model, rng)
    node.attribute.remove(attribute)


@_spoiler
def misspelt_attribute(model, rng, _):
    _attribute(model, rng)[1].name += "s"


@_spoiler
def attribute_kind(model, rng, _):
    attribute = _attribute(model, rng)[1]
    attribute.CopyFrom(helper.make_attribute(attribute.name, rng.choice([1, 1.0, "1", [1]])))


@_spoiler
def attribute_value(model, rng, _):
    kinds = (AttributeProto.INT, AttributeProto.INTS, AttributeProto.STRING)
    attribute = _attribute(model, rng, *kinds)[1]
    if attribute.type == AttributeProto.INT:
        attribute.i += rng.choice([-5, -1, 1, 2, 6])
    elif attribute.type == AttributeProto.STRING:
        attribute.s = rng.choice([attribute.s.swapcase(), attribute.s[:-1]])
    elif rng.random() < 0.3:
        attribute.ints.pop()
    else:
        attribute.ints[rng.choice(range(len(attribute.ints)))] += rng.choice([-2, -1, 1, 3])


@_spoiler
def input_type(model, rng, _):
    rng.choice(model.graph.input).type.tensor_type.elem_type = rng.choice([0, *_TYPES])


@_spoiler
def input_shape(model, rng, _):
    shape = rng.choice(model.graph.input).type.tensor_type.shape
    sizes = _other_shape([dim.dim_value for dim in shape.dim], rng)
    del shape.dim[:]
    shape.dim.extend(onnx.TensorShapeProto.Dimension(dim_value=size) for size in sizes)


@_spoiler
def declared_type(model, rng, _):
    declared = [value for g in _graphs(model.graph) for value in (*g.value_info, *g.output)]
    rng.choice(declared).type.tensor_type.elem_type = rng.choice(_TYPES)


@_spoiler
def declared_shape(model, rng, _):
    value = rng.choice([*model.graph.value_info, *model.graph.output])
    rng.choice(value.type.tensor_type.shape.dim).dim_value += 1


@_spoiler
def declared_weights(model, rng, _):
    tensor = rng.choice(model.graph.initializer)
    kinds = [(rng.choice(_TYPES), tensor.dims), (tensor.data_type, _other_shape(tensor.dims, rng))]
    value = helper.make_tensor_value_info(tensor.name, *rng.choice(kinds))
    rng.choice([model.graph.input, model.graph.value_info]).append(value)


@_spoiler
def weights_type(model, rng, _):
    dtype = helper.tensor_dtype_to_np_dtype(rng.choice(_TYPES))
    _change_tensor(model, rng, lambda array: array.astype(dtype))


@_spoiler
def weights_shape(model, rng, _):
    _change_tensor(model, rng, lambda array: np.resize(array, _other_shape(array.shape, rng)))


@_spoiler
def constant_value(model, rng, _):
    def change(array):
        array = array.copy()
        array.flat[rng.choice(range(array.size))] += rng.choice([-3, -1, 1, 4])
        return array

    _change_tensor(model, rng, change, TensorProto.INT64)


@_spoiler
def short_weights(model, rng, _):
    tensor = rng.choice(model.graph.initializer)
    if tensor.data_type == TensorProto.FLOAT and rng.random() < 0.5:
        tensor.float_data[:] = numpy_helper.to_array(tensor).ravel()[1:]
        tensor.ClearField("raw_data")
    else:
        tensor.raw_data = tensor.raw_data[:-1]


@_spoiler
def external_data(model, rng, folder):
    tensor = rng.choice([each for each in model.graph.initializer if each.raw_data])
    size = len(tensor.raw_data)
    (folder / "weights.data").write_bytes(tensor.raw_data + bytes(rng.choice([0, 64])))
    entries = {"location": "weights.data", "offset": 0, "length": size}
    changes = [{}, {"length": size * 2}, {"length": size - 1}, {"offset": 128}, {"location": "no"}]
    for key, value in (entries | rng.choice(changes)).items():
        tensor.external_data.add(key=key, value=str(value))
    tensor.data_location = TensorProto.EXTERNAL
    tensor.ClearField("raw_data")


@_spoiler
def lost_node_or_weights(model, rng, _):
    items = rng.choice([model.graph.node, model.graph.initializer])
    items.remove(rng.choice(items))


@_spoiler
def other_input(model, rng, _):
    node = rng.choice(_nodes(model))
    names = [name for each in model.graph.node for name in each.input]
    node.input[rng.choice(range(len(node.input)))] = rng.choice([*names, "", "nothing"])


@_spoiler
def input_count(model, rng, _):
    node = rng.choice(_nodes(model))
    node.input[:] = rng.choice([node.input[:-1], [*node.input, node.input[0]], node.input[::-1]])


@_spoiler
def other_output(model, rng, _):
    node = rng.choice(_nodes(model))
    taken = rng.choice(model.graph.node).output[0]
    node.output[:] = rng.choice([[*node.output, "extra"], [taken, *node.output[1:]]])


@_spoiler
def node_order(model, rng, _):
    order = {node.name: rng.random() for node in model.graph.node}
    model.graph.node.sort(key=lambda node: order[node.name])
