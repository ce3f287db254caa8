from collections.abc import Iterator
from functools import partial

from ....model.core.model import Model
from ....model.edit.edits import Edit
from ....model.edit.resizing import with_refreshing
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule


@rule("head-channels", "head", "error", spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """A detector's head has channels that do not fit its classes and anchors.

    A YOLO head needs anchors x (4 + 1 + classes) channels. DetectionOutput needs one score for
    each class and prior, and four offsets for each prior. The usual cause is a model retrained
    for other classes and converted with the stock settings. OpenVINO loads such a RegionYolo
    without a word. Where there is no RegionYolo, the Reshape that parts the anchors shows it.

    The fix sets the class count that fits, and refreshes the dims after the layer. It is unsafe:
    the anchors, or the layer before, may be what is wrong.
    """
    for layer, (problem, edit) in context.blame.misfits.items():
        count, fix = problem.classes, None
        if count is None:
            advice = "No class count fits: check the anchors, and the layers that feed it."
        else:
            classes = "1 class" if count == 1 else f"{count} classes"
            advice = f"That fits {classes}."
            if edit:
                edits = partial(_with_fresh_dims, context.model, edit)
                fix = Fix(f"Set it to {classes}", edits, "unsafe", "none")
        index = problem.input or 0
        producer = layer.producers[index]
        related = [Note(producer, f"gives {layer.lowered.inputs[index]}")] if producer else []
        yield Report(layer, f"{problem.message}. {advice}", problem.part, related, fix)


def _with_fresh_dims(model: Model, edit: Edit) -> list[Edit]:
    view = edit.layer.view
    later = sorted(view.graph.downstream([edit.layer.position]))
    return with_refreshing(model, [edit], map(view.layer, later))
