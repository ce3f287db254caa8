"""The XML text of ports and edges."""

from __future__ import annotations

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

from ....core.dims import Dim, OpenDim
from ....core.dtypes import ELEMENT_TYPES
from ....core.source import Edge
from ....core.tensor import TensorInfo

EDGE_ATTRIBUTES = ("from-layer", "from-port", "to-layer", "to-port")
"""In the order of the fields of an `Edge`."""

_NAME_SEPARATOR = re.compile(r"(?<!\\),")


def split_names(text: str) -> tuple[str, ...]:
    if not text:
        return ()
    return tuple(name.replace("\\,", ",") for name in _NAME_SEPARATOR.split(text) if name)


def join_names(names: Iterable[str]) -> str:
    return ",".join(name.replace(",", "\\,") for name in names)


def dim_text(dim: Dim) -> str:
    return "-1" if isinstance(dim, OpenDim) else str(dim)


def port_element(port_id: str, info: TensorInfo, *, is_legacy: bool = False) -> Element:
    port = Element("port", id=port_id)
    if not is_legacy:
        port.set("precision", ELEMENT_TYPES[info.dtype].precision if info.dtype else "UNSPECIFIED")
    for dim in info.shape or ():
        SubElement(port, "dim").text = dim_text(dim)
    return port


def edge_element(edge: Edge) -> Element:
    return Element("edge", dict(zip(EDGE_ATTRIBUTES, edge)))
