"""The ONNX objects behind each source layer, kept as its `native`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from onnx import NodeProto, OperatorSetIdProto, defs

from .tensors import Stored, as_text

FUNCTION_BODY = "function"
ORIGIN_PREFIX = "Cut from the layer "
"""Starts the `doc_string` of an input that a cut has made."""
CAPTURE = "^"
"""Starts the id of a port that brings a tensor of an outer scope to a layer's bodies.

Every other port's id is its index in the node, in which optional ones may leave gaps.
"""


class GraphInput(NamedTuple):
    scan_axis: int | None = None
    """In the body of a Scan: the axis along which it receives one element at a time."""
    code: int = 0
    """ONNX's number for the element type, which may be one that irlens has no name for."""
    has_type: bool = True
    """False for an input of the model that is not said to be anything."""
    origin: str = ""
    """In a cut: the name under which a recording of the whole model holds the tensor."""


class GraphOutput(NamedTuple):
    scan_axis: int | None = None
    """In the body of a Loop or a Scan: the new axis along which all iterations are stacked."""


class Operator(NamedTuple):
    node: NodeProto
    position: int
    """Among the nodes of its graph."""
    opsets: Mapping[str, int]
    """The version of each domain that is imported where the node stands."""
    value: Stored | None = None
    """The tensor of a Constant or a ConstantOfShape."""

    @property
    def domain(self) -> str:
        return domain_name(self.node.domain)

    @property
    def version(self) -> int:
        """Within the range that ONNX's C++ takes."""
        return max(min(self.opsets.get(self.domain, 0), 2**16), 0)

    @property
    def schema(self) -> defs.OpSchema | None:
        return find_schema(as_text(self.node.op_type), self.version, self.domain)


def domain_name(written: str) -> str:
    return "" if written == "ai.onnx" else as_text(written)


def imported_opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_name(opset.domain): opset.version for opset in imports}


@lru_cache(maxsize=1024)
def find_schema(op_type: str, version: int, domain: str = "") -> defs.OpSchema | None:
    try:
        return defs.get_schema(op_type, version, domain)
    except defs.SchemaError:
        return None


def stored_tensor(native: object) -> Stored | None:
    if isinstance(native, Operator):
        return native.value
    return native if isinstance(native, Stored) else None
