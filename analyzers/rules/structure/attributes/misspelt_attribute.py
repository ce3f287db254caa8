from collections.abc import Iterator

from .....model.core.graph import Layer
from .....model.edit.edits import RemoveAttribute, SetAttribute
from .....model.formats.ir.format import MODERN_IR
from .....model.formats.ir.modern.flaws import find_flaws
from ....engine.context import Context
from ....engine.finding import Fix
from ....engine.report import Report
from ....engine.rule import rule


@rule("misspelt-attribute", "structure", "warning", formats=[MODERN_IR])
def check(context: Context) -> Iterator[Report]:
    """An attribute's name is a near miss of one that the layer lacks: `stride` for `strides`.

    OpenVINO ignores names that it does not know, and takes the default. Other unknown names are
    not reported, since converters write many that nothing reads.

    The fix renames the attribute. It is unsafe, because the results change to what was meant.
    """
    for layer, flaw in find_flaws(context.model, "misspelt"):
        yield Report(layer, flaw.message, flaw.part, fix=_rename(layer, flaw.part.name, flaw.fix))


def _rename(layer: Layer, name: str, meant: str | None) -> Fix:
    assert meant
    edits = [
        RemoveAttribute(layer, name),
        SetAttribute(layer, meant, layer.source.attributes[name]),
    ]
    return Fix(f"Rename '{name}' to '{meant}'", lambda: edits, "unsafe", "none")
