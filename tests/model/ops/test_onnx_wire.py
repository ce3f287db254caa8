import numpy as np
from onnx import helper

from irlens.model.ops.onnx_wire import ELEMENT_CODES, one_node_model


def test_the_bytes_are_those_that_onnx_writes():
    attributes = {"a": -3, "b": 0.5, "c": "é" * 100, "d": (1, 2**40), "e": (1.5,), "f": ("x", "y")}
    kinds = [name for name in ELEMENT_CODES if name != "?"]
    graph = helper.make_graph(
        [helper.make_node("Op", ["", *kinds], ["y", "z"], **attributes)],
        "Op",
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(np.dtype(k)), None)
            for k in kinds
        ],
        [*map(helper.make_empty_tensor_value_info, "yz")],
    )
    expected = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    found = one_node_model("Op", [None, *zip(kinds, kinds)], ["y", "z"], attributes)
    assert found == expected.SerializeToString()
