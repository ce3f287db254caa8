"""Finds the parts of a layer in its element."""

from __future__ import annotations

from typing import cast

from ....problems import Part
from ....text import Span
from .elements import data_element, normalize_id
from .markup import Tag


def locate_part(layer: Tag, part: Part, is_legacy: bool) -> Span:
    if part.kind == "header" and part.name in layer.attribute_spans:
        return layer.attribute_spans[part.name][0]
    if part.kind == "attribute" and (entry := rt_info_entry(layer, part.name)) is not None:
        return entry.span
    if part.kind == "attribute" and (data := data_tag(layer, is_legacy)) is not None:
        return data.attribute_spans[part.name][0] if part.name in data.attrib else data.head
    if part.kind in ("input", "output"):
        port = port_tag(layer, part.kind, part.name)
        return layer.head if port is None else port.span
    if part.kind == "blob":
        blobs = cast(list[Tag], [*layer.iterfind("blobs/*"), *layer])
        return next((blob.head for blob in blobs if blob.tag == part.name), layer.head)
    return layer.head


def data_tag(layer: Tag, is_legacy: bool) -> Tag | None:
    return cast(Tag | None, data_element(layer, is_legacy))


def rt_info_entry(layer: Tag, name: str) -> Tag | None:
    """A runtime attribute is named by its path in the layer: `rt_info/attribute[2]`."""
    return layer.child(name) if "/" in name else None


def port_tag(layer: Tag, side: str, port_id: str) -> Tag | None:
    ports = layer.children(f"{side}/port")
    return next((port for port in ports if normalize_id(port.get("id", "")) == port_id), None)
