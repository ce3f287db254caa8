"""Finds the entries of <rt_info>, on a layer or its ports, for which OpenVINO refuses the file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ....core.dtypes import ELEMENT_TYPES
from ....problems import Part
from .flaws import Flaw
from .layouts import layout_ranks

_TYPES = "|".join((*ELEMENT_TYPES, "dynamic", "undefined"))
_ANY_TYPE = "|".join((_TYPES, *(each.precision for each in ELEMENT_TYPES.values())))
_CONVERSION = rf"(?:[^:;]*|(?:{_ANY_TYPE}):(?:(?:{_ANY_TYPE})(?:,|(?=;)|\Z))*)"
# The entries that OpenVINO knows, with the pattern of the value and its description, if it has one.
_KNOWN: dict[str, tuple[str, str] | None] = {
    "DisablePrecisionConversion": (
        rf"{_CONVERSION}(?:;{_CONVERSION})*",
        "element types such as dynamic:f16",
    ),
    "fused_names": (r"(?:[^,]++,?)*+", "names with single commas between them"),
    "old_api_map_element_type": (f"(?i:{_TYPES})", "an element type such as f16"),
    "old_api_map_order": (r"(?:\s*+\d[^,]*+,?)*+", "a comma-separated list of axes"),
    **dict.fromkeys(
        (
            "decompression",
            "layout",
            "memory_type",
            "precise",
            "preprocessing",
            "primitives_priority",
        )
    ),
}
_UNREADABLE = ("DisableConstantFolding", "nms_selected_indices")


def rt_info_flaws(layer: Element) -> Iterator[Flaw]:
    if (own := layer.find("rt_info")) is not None:
        yield from _flaws(own, "rt_info")
    for side in ("input", "output"):
        for number, port in enumerate(layer.iterfind(f"{side}/port"), 1):
            if (info := port.find("rt_info")) is not None:
                yield from _flaws(info, f"{side}/port[{number}]/rt_info")


def _flaws(info: Element, path: str) -> Iterator[Flaw]:
    seen: dict[str, Element] = {}
    for number, entry in enumerate(info.iterfind("attribute"), 1):
        name = entry.get("name", "")
        # OpenVINO skips every other entry, as one that a later release may have written.
        if entry.get("version") != "0" or not (name in _KNOWN or name in _UNREADABLE):
            continue
        part = Part("attribute", f"{path}/attribute[{number}]")
        if name in _UNREADABLE:
            message = f"OpenVINO cannot read '{name}' from <rt_info>. Remove the entry."
            yield Flaw("rt_info", part, message, fix="")
        elif name in seen:
            is_copy = name == "fused_names" or dict(entry.attrib) == dict(seen[name].attrib)
            message = f"its <rt_info> has '{name}' twice. Remove one."
            yield Flaw("rt_info", part, message, "" if is_copy else None)
        elif message := _bad_value(name, entry):
            yield Flaw("rt_info", part, message)
        seen.setdefault(name, entry)


def _bad_value(name: str, entry: Element) -> str | None:
    if name == "layout":
        layout = entry.get("layout", "")
        try:
            layout_ranks(layout)
        except ValueError as error:
            return (
                f'expected a layout such as [N,C,H,W], found "{layout[:60]}": {error}. Correct it.'
            )
    grammar, value = _KNOWN[name], entry.get("value")
    if grammar and value is not None and not re.fullmatch(grammar[0], value):
        return (
            f"expected {grammar[1]} as the value of '{name}', found \"{value[:60]}\". Correct it."
        )
    return None
