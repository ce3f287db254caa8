"""The attributes that OpenVINO reads as 0 or as no list at all if they are left empty."""

from __future__ import annotations

from ...core.attributes import Attributed
from ...core.source import SourceLayer

_NUMBERS = (int, float, bool, int | None, float | None, bool | None)
_STEPS = ("strides", "dilations")
_PADS = ("pads_begin", "pads_end")


def required_values(
    layer: SourceLayer, definition: type[Attributed] | None, *, always_reads_pads: bool
) -> list[str]:
    fields = definition.fields().values() if definition else ()
    names = [field.spelling for field in fields if field.kind in _NUMBERS]
    if "strides" in layer.attributes:
        is_explicit = layer.attributes.get("auto_pad", "").lower() in ("", "explicit", "notset")
        names += _STEPS + _PADS if is_explicit or always_reads_pads else _STEPS
    return names
