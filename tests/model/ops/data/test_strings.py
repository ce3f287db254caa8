import numpy as np
import pytest
from openvino import opset16 as ops

from irlens.model.problems import TypeProblem
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino


def test_packing_and_unpacking_match_openvino():
    begins, ends = np.array([[0, 3], [6, 6]], np.int32), np.array([[3, 5], [6, 10]], np.int32)
    symbols = np.frombuffer("añob €".encode() + b"z", np.uint8).copy()
    assert_like_openvino(
        lambda *parts: ops.string_tensor_unpack(ops.string_tensor_pack(*parts)),
        *(begins, ends, symbols),
    )


def test_only_strings_unpack():
    with pytest.raises(TypeProblem):
        infer("StringTensorUnpack", tensor(2))
