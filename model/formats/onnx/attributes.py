"""A node's attributes: as values for lowering, and as text for people and for edits."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto, defs, helper

from ...problems import AttributeProblem
from .natives import Operator
from .tensors import Stored, as_text

_MAX_SHOWN = 8
_KIND_NAMES = {kind: name for name, kind in AttributeProto.AttributeType.items()}


def value_of(attribute: AttributeProto) -> Any:
    """Lists are tuples, and text is `str`."""
    if attribute.ref_attr_name or not attribute.type:
        return None
    value = helper.get_attribute_value(attribute)
    if isinstance(value, list):
        return tuple(as_text(item) if isinstance(item, bytes) else item for item in value)
    return as_text(value) if isinstance(value, bytes) else value


def spell(attribute: AttributeProto) -> str:
    value = value_of(attribute)
    return ",".join(map(_spell, value)) if isinstance(value, tuple) else _spell(value)


def _spell(value: Any) -> str:
    if isinstance(value, TensorProto):
        stored = Stored(value, None)
        contents = stored.fetch(_MAX_SHOWN) if stored.info.is_small else None
        if contents is None or contents.size > _MAX_SHOWN:
            return str(stored.info)
        return ",".join(map(str, contents.flat))
    if isinstance(value, float):
        return str(np.float32(value))
    return str(value) if isinstance(value, int | str) else "..."


def kind_of(attribute: defs.OpSchema.Attribute) -> int:
    """The `AttributeProto` type that a schema asks for."""
    return attribute.type.value  # pyright: ignore[reportAttributeAccessIssue]


def read_attributes(operator: Operator, schema: defs.OpSchema) -> dict[str, Any]:
    """Every attribute that the schema has, with its default or None where it is not given."""
    given = {attribute.name: attribute for attribute in operator.node.attribute}
    values = {}
    for name, expected in schema.attributes.items():
        attribute = given.get(name)
        if attribute is None and expected.required:
            raise AttributeProblem(
                f"the attribute '{name}' is missing", attribute=name, advice="Add it."
            )
        if attribute is not None and attribute.type != kind_of(expected):
            wanted, found = map(_KIND_NAMES.get, (kind_of(expected), attribute.type))
            raise AttributeProblem(f"expected {wanted} in '{name}', found {found}", attribute=name)
        values[name] = value_of(expected.default_value if attribute is None else attribute)
    return values
