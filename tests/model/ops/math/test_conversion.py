import itertools

import numpy as np
import openvino as ov
import pytest
from openvino import opset16 as ops

from irlens.model import load
from irlens.model.core.dtypes import ELEMENT_TYPES
from irlens.model.ops.onnx_kernel import converted
from irlens.model.problems import TypeProblem
from irlens.runtime import simulate
from support.layers import infer, tensor
from support.oracles.openvino import assert_like_openvino, random, save_ir
from support.oracles.reference import evaluate_openvino

NUMBERS = np.float32([0, 0.3, -0.6, 1, 1.7, 2, 3, -2.6, 5.2, -7, 9, 17, 63, 100, -100, 127])
PROMOTED = [
    "boolean",
    "u1",
    "u4",
    "i4",
    "u8",
    "i8",
    "u16",
    "i32",
    "u32",
    "i64",
    "u64",
    "f8e4m3",
    "f8e5m2",
    "f16",
    "bf16",
    "f32",
]


@pytest.mark.parametrize("dtype", [name for name in ELEMENT_TYPES if name not in ("string", "nf4")])
def test_round_trip(dtype, tmp_path):
    data = np.abs(NUMBERS) if dtype in ("u32", "u64") else NUMBERS
    path = save_ir(lambda x: ops.convert(ops.convert(x, dtype), "f32"), data, folder=tmp_path)
    actual = simulate(load(path), {"x0": data}).outputs
    np.testing.assert_array_equal(actual, evaluate_openvino(path, [data]))


def test_nf4_which_only_the_cpu_plugin_converts_to():
    assert_like_openvino(lambda x: ops.convert(ops.convert(x, "nf4"), "f32"), random(32))


def test_the_other_conversions():
    whole = np.arange(3, dtype=np.int32)
    assert_like_openvino(ops.convert_like, 5 * random(4), whole)
    assert_like_openvino(lambda a, b: ops.convert_promote_types(a, b, True), random(4), whole)


@pytest.mark.parametrize("unsafe", [False, True])
@pytest.mark.parametrize("shape", [(), (2,)])
def test_promotes_as_openvino_does(unsafe, shape):
    for a, b in itertools.product(PROMOTED, repeat=2):
        left, right = (
            ops.parameter(shape, getattr(ov.Type, a)),
            ops.parameter([2], getattr(ov.Type, b)),
        )
        inputs = tensor(*shape, dtype=a), tensor(2, dtype=b)
        attributes = {"promote_unsafe": unsafe, "pytorch_scalar_promotion": True}
        try:
            node = ops.convert_promote_types(left, right, **attributes)
        except RuntimeError:
            with pytest.raises(TypeProblem):
                infer("ConvertPromoteTypes", *inputs, **attributes)
        else:
            expected = node.get_output_element_type(0).get_type_name()
            assert infer("ConvertPromoteTypes", *inputs, **attributes).dtype == expected, (a, b)


def test_large_tensors_round_to_float16_as_numpy_does():
    # Every sign and exponent, with ties and their neighbours.
    ties = np.arange(2**20, dtype=np.uint32) << 12
    wide = np.concatenate([ties, ties + 1, ties - 1]).view(np.float32)
    with np.errstate(all="ignore"):
        expected = wide.astype(np.float16)
    np.testing.assert_array_equal(converted(wide, np.float16), expected)
    np.testing.assert_array_equal(converted(expected, np.float32), expected.astype(np.float32))
