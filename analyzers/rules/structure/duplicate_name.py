from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.formats.ir.format import LEGACY_IR
from ....model.problems import Part
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule


@rule("duplicate-name", "structure", "error", formats=[LEGACY_IR])
def check(context: Context) -> Iterator[Report]:
    """Two layers of a legacy IR have the same name.

    Up to v7 a tensor is known by its layer's name, and the engine refuses a file in which two
    tensors have one name. From v10 on, names may repeat.
    """
    owners: dict[tuple[str, ...], Layer] = {}
    for layer in context.model.top.layers():
        if not layer.name or not layer.source.outputs:
            continue
        first = owners.setdefault(context.model.tensor_names(layer, 0), layer)
        if first != layer and first.source.id != layer.source.id:
            message = f"the layer with id {first.source.id} has this name too. Rename one of them."
            note = Note(first, "is first named here", Part("header", "name"))
            yield Report(layer, message, Part("header", "name"), [note])
