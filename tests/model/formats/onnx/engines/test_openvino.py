"""`unconvertible-op` against OpenVINO's own converter."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from irlens.analyzers import check
from irlens.model import load
from support.formats.onnx_cases import collect_cases
from support.formats.onnx_models import parse, saved
from support.oracles.openvino import CORE

IMAGE, SIX = "float[1,1,4,4] x", "float[2,2,2,2,2,2] x"
NBITS = "y = com.microsoft.MatMulNBits<K=32, N=4, bits=4, block_size=32>(x, b, s)"
CONSTANTS = {
    "pads": np.array([0, 0, 0, 1, 0, 0, 0, 1]),
    "zero": np.array(0),
    "one": np.ones(1, np.float32),
    "plane": np.ones((1, 4, 4), np.float32),
    "s": np.ones(4, np.float32),
    "no": np.array(False),
}
# The inputs, the nodes, the opset, and the layer that OpenVINO cannot convert.
CASES = [
    (IMAGE, 'y = Pad<mode="wrap">(x, pads)', 19, "y"),
    (IMAGE, 'y = Pad<mode="edge">(x, pads)', 19, None),
    (SIX, "y = Conv(x, x)", 17, "y"),
    (SIX, "y = ConvTranspose(x, x)", 17, "y"),
    (SIX, "y = MaxPool<kernel_shape=[1,1,1,1]>(x)", 17, "y"),
    (SIX, "y = AveragePool<kernel_shape=[1,1,1,1]>(x)", 17, "y"),
    (SIX, "y = LpPool<kernel_shape=[1,1,1,1]>(x)", 17, "y"),
    ("float[2,2,2,2,2] x", "y = Conv(x, x)", 17, None),
    (IMAGE, "y = BatchNormalization<spatial=0>(x, plane, plane, plane, plane)", 7, "y"),
    (IMAGE, "y = BatchNormalization(x, one, one, one, one)", 7, None),
    (IMAGE, 'y = Dropout(x, "", no)', 17, None),
    ("seq(float[2]) x", "y = SequenceAt(x, zero)", 17, "y"),
    ("seq(float[2]) x", "y = SequenceLength(x)", 17, "y"),
    ("seq(float[2]) x", "y = ConcatFromSequence<axis=0>(x)", 17, "y"),
    (f"seq(float[2]) q, {IMAGE}", "e = SequenceInsert(q, x) y = SequenceAt(e, zero)", 17, None),
    ("seq(float[2]) x", "e = SequenceErase(x) y = SequenceAt(e, zero)", 17, "e"),
    (IMAGE, "y = SequenceConstruct(x, x)", 17, "y"),
    (IMAGE, "y = SplitToSequence(x)", 17, "y"),
    (IMAGE, "e = SequenceConstruct(x, x) y = SequenceErase(e)", 17, "y"),
    (IMAGE, "e = SequenceEmpty() y = SequenceInsert(e, x)", 17, "y"),
    (IMAGE, "e = SplitToSequence(x) y = SequenceAt(e, zero)", 17, None),
    ("complex64[2] x", "y = Identity(x)", 17, "x"),
    ("float[1,32] x, uint8[4,1,16] b", NBITS, 17, "y"),
]


def is_converted(path):
    try:
        CORE.read_model(path)
    except RuntimeError:
        return False
    return True


def blamed(path):
    return [each.layer for each in check(load(path), select=["unconvertible-op"])]


@pytest.mark.parametrize(("inputs", "nodes", "opset", "layer"), CASES)
def test_a_use_is_blamed_if_openvino_refuses_it(inputs, nodes, opset, layer, tmp_path):
    model = parse(f"g ({inputs}) => (y) {{ {nodes} }}", opset, ["com.microsoft"], **CONSTANTS)
    path = saved(model, tmp_path)
    assert is_converted(path) == (layer is None)
    assert blamed(path) == ([layer] if layer else [])


@pytest.mark.parametrize("is_initializer", [True, False])
def test_a_sparse_tensor_converts_only_in_a_constant_node(is_initializer, tmp_path):
    values = numpy_helper.from_array(np.ones(1, np.float32), "c")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([1])), [4])
    model = parse("g (float[4] x) => (float[4] y) { y = Add(x, c) }")
    if is_initializer:
        model.graph.sparse_initializer.append(sparse)
    else:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["c"], sparse_value=sparse))
    path = saved(model, tmp_path)
    assert is_converted(path) != is_initializer
    assert blamed(path) == (["c"] if is_initializer else [])


@pytest.mark.slow
def test_the_operator_tests_that_openvino_refuses_are_foretold(tmp_path):
    missed, false, refused = [], [], 0
    for case in (each for each in collect_cases() if "expanded" not in each.name):
        path = saved(onnx.load_from_string(case.model), tmp_path)
        refused += (verdict := not is_converted(path))
        if bool(blamed(path)) != verdict:
            (missed if verdict else false).append(case.name)
    print(f"{refused} refused, missed: {missed}")
    assert false == []
    assert len(missed) <= refused / 100
