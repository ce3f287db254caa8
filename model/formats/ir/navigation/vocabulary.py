"""The types, attributes and values that may be written in IR, taken from the op definitions."""

from __future__ import annotations

from typing import Any, Literal, get_args, get_origin

from ....core.attributes import REQUIRED, Attributed, Field, Ints, describe
from ....core.dtypes import ELEMENT_TYPES, ElementType
from ....ops import LATEST_OPSET, all_ops
from ....ops.data.boundary import StoredConstant
from ..document import IrDocument
from ..legacy.base import all_layer_types
from ..legacy.extensions import Forerunner
from ..legacy.window import SCALAR_NAMES, Padding
from ..modern.opsets import FILE_SPELLINGS, definition_of, newest_definition
from .cursor import StartTag

_FIRST_VERSION_WITH_LISTS = 3


def layer_types(is_legacy: bool) -> dict[str, int | None]:
    """Each type, with the opset that brought it."""
    if is_legacy:
        return dict.fromkeys(sorted(name for name, _ in all_layer_types().values()))
    firsts = (versions[0] for versions in all_ops().values())
    return {FILE_SPELLINGS.get(op.name, op.name): op.since for op in firsts}


def opsets(layer_type: str) -> list[str]:
    """The opsets in which a version of the type starts, the newest first."""
    newest = newest_definition(layer_type)
    numbers = [op.since for op in all_ops()[newest.name.lower()]] if newest else None
    return [f"opset{number}" for number in reversed(numbers or range(1, LATEST_OPSET + 1))]


def data_fields(document: IrDocument, layer: StartTag) -> dict[str, Field]:
    """The attributes that the layer's <data> may have, by their spelling."""
    kind = layer.text("type").lower()
    if not document.is_legacy:
        version = layer.text("version")
        return _fields(
            definition_of(layer.text("type"), version) if version else newest_definition(kind)
        )
    _, definition = all_layer_types().get(kind, (None, None))
    if definition is Forerunner:
        return _fields(newest_definition(kind))
    has_window = definition and (kind == "pooling" or kind.endswith("convolution"))
    return (_window(document, kind) if has_window else {}) | _fields(definition)


def is_data(document: IrDocument, tag: StartTag, layer: StartTag) -> bool:
    """Legacy IR has many names for the element: `data`, `pooling_data`, `fc` and more."""
    names = (layer.text("type").lower(), "fc", "lrn", "norm")
    is_old_name = tag.name.endswith(("_data", "-data")) or tag.name in names
    return tag.name == "data" or (document.is_legacy and is_old_name and tag.name != "input")


def choices(kind: Any) -> list[str]:
    """All the values of an attribute of this type, if they can be listed."""
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    if kind is bool:
        return ["true", "false"]
    if kind is ElementType:
        return list(ELEMENT_TYPES)
    return [choice for inner in get_args(kind) for choice in choices(inner)]


def _fields(definition: type[Attributed] | None) -> dict[str, Field]:
    if definition is None:
        return {}
    fields = definition.fields()
    if issubclass(StoredConstant, definition):
        element_type = Field("element_type", ElementType, REQUIRED)
        fields = StoredConstant.fields() | {"element_type": element_type}
    return {field.spelling: field for field in fields.values() if describe(field.kind)}


def _window(document: IrDocument, kind: str) -> dict[str, Field]:
    has_lists = (document.version or 0) >= _FIRST_VERSION_WITH_LISTS
    fields = [
        Field(name, Ints if has_lists else int, REQUIRED if listed == "kernel" else None)
        for listed, scalars in SCALAR_NAMES.items()
        if (listed, kind) != ("dilations", "pooling")
        for name in ([listed] if has_lists else scalars)
    ]
    return {field.spelling: field for field in fields} | _fields(Padding)
