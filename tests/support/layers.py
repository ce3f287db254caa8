"""Applies one shape rule, for tests of what it refuses and of open dims."""

from irlens.model.core.tensor import TensorInfo
from irlens.model.ops import LATEST_OPSET, find_op, infer_outputs


def tensor(*dims, dtype="f32"):
    return TensorInfo(dtype, dims)


def ints(*values):
    return TensorInfo("i64", (len(values),), values)


def infer(name, *inputs, opset=LATEST_OPSET, **attributes):
    """The op's first output."""
    return infer_outputs(find_op(name, opset)(**attributes), inputs)[0]
