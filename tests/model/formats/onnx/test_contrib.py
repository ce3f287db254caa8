"""The operators that ONNX Runtime defines get the types and shapes that it computes."""

import numpy as np
import pytest

from irlens.analyzers import check
from irlens.model.core.dims import format_shape
from irlens.model.core.dtypes import dtype_of
from irlens.model.formats.onnx.lowering.contrib import SHAPE_RULES
from support.formats.onnx_models import loaded, run_plainly


def f(*shape):
    return np.full(shape, 0.5, np.float32)


def u(*shape):
    return np.ones(shape, np.uint8)


def i(*shape):
    return np.zeros(shape, np.int32)


S, Z = f(), u()
PACKED = "K=48, N=5, bits=4, block_size=32"
# An operator, its attributes, its inputs, and which outputs to ask for.
CASES = [
    ("Gelu", "", [f(2, 3)], "y"),
    ("QuickGelu", "", [f(2, 3)], "y"),
    ("BiasGelu", "", [f(2, 3), f(3)], "y"),
    ("FastGelu", "", [f(2, 3), f(3)], "y"),
    ("QuantizeLinear", "", [f(2, 3), S, Z], "y"),
    ("DequantizeLinear", "", [u(2, 3), S, Z], "y"),
    ("LayerNormalization", "", [f(2, 3), f(3), f(3)], "y"),
    ("SimplifiedLayerNormalization", "", [f(2, 3), f(3)], "y"),
    ("SkipLayerNormalization", "", [f(2, 3, 4), f(1, 3, 4), f(4), f(4)], 'y, "", "", z'),
    ("SkipSimplifiedLayerNormalization", "", [f(2, 3, 4), f(3, 4), f(4)], 'y, "", "", z'),
    ("EmbedLayerNormalization", "", [i(2, 3), None, f(9, 4), f(7, 4), None, f(4), f(4)], "y, z"),
    ("MatMulNBits", PACKED, [f(2, 3, 48), u(5, 2, 16), f(10), u(5)], "y"),
    ("MatMulNBits", PACKED, [f(2, 48), u(5, 2, 16), f(5, 2), f(5, 2), None, f(5)], "y"),
    ("MatMulBnb4", "K=32, N=2, block_size=32, quant_type=1", [f(3, 32), u(32), f(2)], "y"),
    ("GatherBlockQuantized", "bits=4, block_size=16", [u(6, 16), i(2, 3), f(6, 2)], "y"),
    ("DynamicQuantizeMatMul", "", [f(2, 3, 4), u(4, 5), S], "y"),
    ("MatMulIntegerToFloat", "", [u(2, 3, 4), u(4, 5), S, S], "y"),
    ("FusedMatMul", "transB=1", [f(2, 3, 4), f(5, 4)], "y"),
    ("FusedMatMul", "transBatchA=1, transA=1", [f(4, 2, 3), f(2, 4, 5)], "y"),
    ("FusedGemm", 'activation="Relu", transB=1', [f(2, 3), f(4, 3), f(4)], "y"),
    ("QGemm", "transA=1", [u(3, 2), S, Z, u(3, 4), S, Z], "y"),
    ("QGemm", "", [u(2, 3), S, Z, u(3, 4), S, Z, None, S, Z], "y"),
    ("FusedConv", 'activation="Relu", strides=[2, 2]', [f(1, 2, 7, 7), f(3, 2, 3, 3)], "y"),
    ("QLinearSigmoid", "", [u(2, 3), S, Z, S, Z], "y"),
    ("QLinearLeakyRelu", "", [u(2, 3), S, Z, S, Z], "y"),
    ("QLinearSoftmax", "axis=1, opset=13", [u(2, 3), S, Z, S, Z], "y"),
    ("QLinearAdd", "", [u(2, 1), S, Z, u(3), S, Z, S, Z], "y"),
    ("QLinearMul", "", [u(2, 1), S, Z, u(3), S, Z, S, Z], "y"),
    ("QLinearWhere", "", [np.ones((4, 1, 1), bool), u(2, 1), S, Z, u(3), S, Z, S, Z], "y"),
    ("QLinearConcat", "axis=1", [S, Z, u(2, 3), S, Z, u(2, 4), S, Z], "y"),
    ("QLinearAveragePool", "kernel_shape=[2, 2]", [u(1, 2, 4, 5), S, Z, S, Z], "y"),
    ("QLinearGlobalAveragePool", "channels_last=1", [u(1, 4, 5, 2), S, Z, S, Z], "y"),
    ("RotaryEmbedding", "", [f(1, 2, 3, 4), np.zeros(1, np.int64), f(8, 2), f(8, 2)], "y"),
    ("Attention", "num_heads=2, qkv_hidden_sizes=[4, 4, 6]", [f(2, 3, 5), f(5, 14), f(14)], "y"),
    ("Attention", "num_heads=2", [f(1, 3, 4), f(4, 12), f(12), None, f(2, 1, 2, 5, 2)], "y, z"),
    ("QAttention", "num_heads=2", [u(2, 3, 4), u(4, 12), f(12), S, S], "y"),
    ("MultiHeadAttention", "num_heads=2", [f(2, 3, 4), f(2, 5, 4), f(2, 5, 6)], "y"),
    ("MultiHeadAttention", "num_heads=2", [f(2, 3, 4), f(2, 2, 5, 2), f(2, 2, 5, 2)], "y"),
    (
        "MultiHeadAttention",
        "num_heads=2",
        [*[f(2, 3, 4)] * 3, None, None, None, f(2, 2, 5, 2), f(2, 2, 5, 2)],
        "y, z, w",
    ),
    (
        "GroupQueryAttention",
        "num_heads=4, kv_num_heads=2",
        [f(1, 1, 32), f(1, 1, 16), f(1, 1, 16), f(1, 2, 5, 8), f(1, 2, 5, 8), i(1) + 5, i() + 6],
        "y, z, w",
    ),
    (
        "GroupQueryAttention",
        "num_heads=4, kv_num_heads=2",
        [f(1, 3, 64), None, None, f(1, 2, 0, 8), f(1, 2, 0, 8), i(1) + 2, i() + 3],
        "y, z, w",
    ),
]
OF_DEFAULT_DOMAIN = ("LayerNormalization", "SimplifiedLayerNormalization")


def model_of(folder, op_type, attributes, arrays, outputs):
    inputs = {f"x{at}": np.asarray(a) for at, a in enumerate(arrays) if a is not None}
    names = ", ".join(f"x{at}" if f"x{at}" in inputs else '""' for at in range(len(arrays)))
    domain = "" if op_type in OF_DEFAULT_DOMAIN else "com.microsoft."
    node = f"{outputs} = {domain}{op_type}{f'<{attributes}>' if attributes else ''}({names})"
    results = ", ".join(name for name in outputs.split(", ") if name != '""')
    return loaded(folder, f"g () => ({results}) {{ {node} }}", 13, ["com.microsoft"], **inputs)


def errors(model):
    return [each for each in check(model) if each.severity == "error"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_types_and_shapes_are_those_of_a_run(case, tmp_path):
    model = model_of(tmp_path, *case)
    assert errors(model) == []
    for (at, port), array in zip(model.graph.outputs, run_plainly(model.path, {}), strict=True):
        info = model.graph.lowered[at].outputs[port]
        expected = list(map(str, array.shape))
        if port and "Attention" in case[0]:
            expected[-2] = "?"  # How long a cache is, only a run tells.
        assert (info.dtype, format_shape(info.shape)) == (
            dtype_of(array),
            f"[{','.join(expected)}]",
        )


def test_every_rule_has_a_case():
    assert {case[0] for case in CASES} == SHAPE_RULES.keys()


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (("MatMulNBits", PACKED, [f(2, 32), u(5, 2, 16), f(10)], "y"), "48 features"),
        (("MatMulNBits", PACKED, [f(2, 48), u(5, 2, 16), f(5)], "y"), "10 scales"),
        (("MatMulNBits", "K=48, N=5", [f(2, 48), u(5, 2, 16), f(10)], "y"), "'block_size'"),
        (("MultiHeadAttention", "num_heads=3", [f(2, 3, 4)] * 3, "y"), "into 3 heads"),
        (("QLinearAdd", "", [u(2), S, Z, u(3), S, Z, S, Z], "y"), "broadcast"),
        (("BiasGelu", "", [f(2, 3), u(3)], "y"), "found u8"),
        (("MatMulNbits", PACKED, [f(2, 48), u(5, 2, 16), f(10)], "y"), "mean 'MatMulNBits'"),
    ],
)
def test_what_onnx_runtime_refuses_is_an_error(case, words, tmp_path):
    model = model_of(tmp_path, *case)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run_plainly(model.path, {})
    (finding,) = errors(model)
    assert finding.layer == "y"
    assert words in finding.message
