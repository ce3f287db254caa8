from collections.abc import Iterator

from .....model.core.graph import Layer
from .....model.edit.edits import SetType
from .....model.formats.ir.format import MODERN_IR
from .....model.formats.ir.modern.flaws import find_flaws
from ....engine.context import Context
from ....engine.finding import Fix
from ....engine.report import Report
from ....engine.rule import rule


@rule("lost-output", "structure", "warning", formats=[MODERN_IR])
def check(context: Context) -> Iterator[Report]:
    """A layer ends a path, but its type is not exactly `Result` or `Assign`.

    OpenVINO builds only what leads to a layer of one of those two types, in that letter case. It
    skips this one without a word, so the model lacks an output, or never writes a variable.

    The fix takes the suggested spelling. It is unsafe, because the model gains an output.
    """
    for layer, flaw in find_flaws(context.model, "lost_sink"):
        if not layer.view.graph.wiring.consumers[layer.position]:
            yield Report(layer, flaw.message, flaw.part, fix=_retype(layer, flaw.fix))


def _retype(layer: Layer, meant: str | None) -> Fix | None:
    if meant is None:
        return None
    return Fix(f"Change the type to {meant}", lambda: [SetType(layer, meant)], "unsafe", "none")
