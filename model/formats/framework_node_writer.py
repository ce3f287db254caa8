"""What the writers of a fix's new layers share, for ONNX and TensorFlow."""

from __future__ import annotations

from collections.abc import Container, Iterable
from itertools import count

from ..core.graph import Layer
from ..core.tensor import TensorInfo
from ..edit.edits import Apply, Existing
from ..edit.rewiring import source_of
from ..ops import LATEST_OPSET, find_op, infer_outputs
from ..problems import IrlensError, Problem, Undecided


def first_input(layer: Layer) -> Existing:
    if not any(layer.producers[:1]):
        raise IrlensError(f"cannot change {layer.label}, whose input is not connected")
    return source_of(layer, 0)


def infer_term(term: Apply, inputs: Iterable[TensorInfo]) -> TensorInfo:
    """Raises `Undecided` also where the term may fit only once the fix's other edits are made."""
    definition = find_op(term.op, term.opset or LATEST_OPSET)
    if definition is None or not term.attributes.keys() <= definition.fields().keys():
        raise Undecided
    try:
        return infer_outputs(definition(**term.attributes), tuple(inputs))[0]
    except Problem:
        raise Undecided from None


def unused_name(hint: str, taken: Container[str]) -> str:
    names = (f"{hint}_{number}" if number else hint for number in count())
    return next(name for name in names if name not in taken)
