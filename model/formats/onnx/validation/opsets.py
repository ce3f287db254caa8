"""Which opsets have an operator, and whether a model can name another version unchanged."""

from __future__ import annotations

from functools import cache, lru_cache

from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import ModelProto, TensorProto, TypeProto, defs

from ....core.model import Model
from ..element_types import DTYPES
from ..engines.onnxruntime import find_own_operator
from ..natives import FUNCTION_BODY, Operator, find_schema
from ..tensors import as_text, messages
from .types import schema_of, signature

# This version has every element type of `DTYPES`, the last being 2-bit integers.
_IR_WITH_KNOWN_TYPES = 13
_LATE_TYPES = (TensorProto.UINT2, TensorProto.FLOAT8E8M0)


def newest_opset(domain: str) -> int:
    """That the onnx package knows; 0 for a domain that it does not define."""
    return defs.C.schema_version_map().get(domain, (0, 0))[1]  # pyright: ignore


@cache
def opsets_having(domain: str, name: str) -> list[int]:
    schemas = ((at, find_schema(name, at, domain)) for at in range(1, newest_opset(domain) + 1))
    return [at for at, schema in schemas if schema and not schema.deprecated]


def is_absent(operator: Operator) -> bool:
    """Whether ONNX has the operator, but not in the opset that the node's model names."""
    schema = operator.schema
    if (schema and not schema.deprecated) or find_own_operator(operator):
        return False
    name = as_text(operator.node.op_type)
    return bool(schema or opsets_having(operator.domain, name))


def keeps_meaning(model: Model, domain: str, opset: int) -> bool:
    """Whether every node of the domain is valid in that opset, and means there what it does now.

    A node whose operator its own opset lacks has no meaning to keep.
    """
    for layer in model.layers():
        operator = layer.source.native
        # A function names opsets of its own, which have to agree with the model's.
        if FUNCTION_BODY in layer.source.bodies:
            return False
        if not isinstance(operator, Operator) or operator.domain != domain:
            continue
        moved = operator._replace(opsets={**operator.opsets, domain: opset})
        old, new = schema_of(operator), schema_of(moved)
        if new is None or new.deprecated or operator.version > newest_opset(domain):
            return False
        if old and not _is_same_operator(old, new):
            return False
        given = {info.dtype for info in (*layer.lowered.inputs, *layer.lowered.outputs)}
        if old and (given & _all_types(old)) - _all_types(new):
            return False
    return True


def fits_ir_version(model: ModelProto, version: int) -> bool:
    """Whether the file holds no field and no element type that a later version may have added."""
    known = set(DTYPES) - set(() if version >= _IR_WITH_KNOWN_TYPES else _LATE_TYPES)
    for message in messages(model):
        code = message.data_type if isinstance(message, TensorProto) else None
        code = message.elem_type if isinstance(message, TypeProto.Tensor) else code
        if len(UnknownFieldSet(message)) or (code and code not in known):
            return False
    return True


@lru_cache(maxsize=1024)
def _is_same_operator(old: defs.OpSchema, new: defs.OpSchema) -> bool:
    """Many versions only add element types, and keep the text that defines the operator."""
    return old.since_version == new.since_version or (
        bool(old.doc) and _definition(old) == _definition(new)
    )


def _definition(schema: defs.OpSchema) -> object:
    attributes = {
        name: (each.type, each.required, each.description, each.default_value)
        for name, each in schema.attributes.items()
    }
    ports = [(each.name, each.option) for each in (*schema.inputs, *schema.outputs)]
    return (schema.doc or "").split(), attributes, ports


def _all_types(schema: defs.OpSchema) -> set[str]:
    return {dtype for side in signature(schema) for each in side for dtype in each.dtypes}
