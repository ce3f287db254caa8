"""Which op a layer's type and version stand for."""

from __future__ import annotations

from functools import lru_cache

from ....ops import LATEST_OPSET, Op, find_op
from ....ops.registry import opset_of

FILE_SPELLINGS = {"Constant": "Const", "Relu": "ReLU", "PRelu": "PReLU", "Softmax": "SoftMax"}
"""How OpenVINO writes the ops that it does not write by their own names."""

_ACCEPTED_IN_OPSET1 = ("MVN", "ROIPooling", "ReorgYolo")
_ONCE_EXPERIMENTAL = ("grucell", "rnncell", "proposal", "experimentaldetectron")
_DROPPED = {
    "Reverse": range(2, LATEST_OPSET + 1),
    "Xor": range(2, LATEST_OPSET + 1),
    "RNNCell": range(2, 3),
    "ShuffleChannels": range(2, 3),
}
# The newest opset is unfinished: it has only these of the older ops.
_CARRIED_INTO_LATEST = ("Parameter", "Convert", "ShapeOf")


@lru_cache(maxsize=4096)
def definition_of(layer_type: str, version: str | None) -> type[Op] | None:
    """None unless that very opset has the type."""
    opset = opset_of(version)
    if version in ("experimental", "extension") and layer_type.lower().startswith(
        _ONCE_EXPERIMENTAL
    ):
        opset = 6
    if opset == 1 and layer_type in _ACCEPTED_IN_OPSET1:
        opset = 2
    if opset is None or opset > LATEST_OPSET:
        return None
    op = newest_definition(layer_type, opset)
    if op is None or opset in _DROPPED.get(op.name, ()):
        return None
    is_left_out = op.since < opset == LATEST_OPSET and op.name not in _CARRIED_INTO_LATEST
    return None if is_left_out else op


def newest_definition(layer_type: str, opset: int = LATEST_OPSET) -> type[Op] | None:
    """The newest version up to `opset`, whether or not that opset lists it."""
    return find_op("Constant" if layer_type.lower() == "const" else layer_type, opset)
