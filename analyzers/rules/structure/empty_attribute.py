from collections.abc import Iterator

from ....model.core.source import SourceLayer
from ....model.formats.ir.legacy.base import all_layer_types
from ....model.formats.ir.modern import definition_of
from ....model.problems import Part
from ...engine.context import Context
from ...engine.rule import Report, rule

_NUMBERS = (int, float, bool, int | None, float | None, bool | None)
_STEPS = ("strides", "dilations")
_PADS = ("pads_begin", "pads_end")


@rule("empty-attribute", "structure", "warning")
def check(context: Context) -> Iterator[Report]:
    """An attribute that takes a number, or one for each axis of a window, is empty.

    Converters write a value or leave the attribute out, so the value was probably lost in an
    edit. irlens goes on with the default. Lists that may well have no items are not reported.
    """
    if context.ir is None:
        return
    for layer in context.suspects.layers():
        lowered = layer.lowered
        if lowered.is_known and not lowered.problem and not layer.source.read_problems:
            for name in _emptied(layer.source, context.ir.is_legacy):
                message = f"expected a value in '{name}', found none. Write the one you mean."
                yield Report(layer, message, Part("attribute", name))


def _emptied(layer: SourceLayer, is_legacy: bool) -> list[str]:
    if is_legacy:
        _, definition = all_layer_types().get(layer.type.lower(), (None, None))
    else:
        definition = definition_of(layer.type, layer.version)
    fields = definition.fields().values() if definition else ()
    names = [field.spelling for field in fields if field.kind in _NUMBERS]
    if "strides" in layer.attributes:
        is_explicit = layer.attributes.get("auto_pad", "").lower() in ("", "explicit", "notset")
        names += _STEPS + _PADS if is_explicit or is_legacy else _STEPS
    return [name for name in names if layer.attributes.get(name) == ""]
