from collections.abc import Iterator
from functools import partial

from ....model.core.dims import format_shape
from ....model.core.graph import Layer
from ....model.core.tensor import shapes_conflict
from ....model.edit.edits import DeclareDims
from ....model.edit.resizing import refreshing
from ....model.ops.data.boundary import Parameter
from ....model.problems import Part
from ....model.text import plural
from ...analyses.root_cause import DimsConflict
from ...engine.context import Context
from ...engine.finding import Fix, Severity
from ...engine.report import Note, Report
from ...engine.rule import rule


@rule("stale-dims", "shape", "warning")
def check(context: Context) -> Iterator[Report]:
    """The dims written on ports are not the ones that the layers compute.

    After an edit to an input or a stride, every later port is out of date. They make one
    finding, on the layer where it starts. From v10 on OpenVINO ignores the dims on ports, so
    this is a warning: the model runs, with the computed shapes. The legacy engine believes
    them, so there it is an error.

    The fix writes the computed dims on all of those ports. If the edit was a typo, that erases its
    only trace, so the fix is never applied along with others. Ask for it by itself: as a quick fix
    in the editor, or with `irlens fix --select stale-dims --unsafe`.
    """
    obeys = context.model.document.dialect.obeys_declared_dims
    severity: Severity = "error" if obeys else "warning"
    for region in context.blame.regions:
        if region.proves_failure(obeys):
            continue
        text, note = context.blame.describe_start(region)
        later = [layer for layer in region.layers if layer != region.origin]
        if len(later) > 1:
            text += f"; {plural(len(later), 'later layer')} are out of date too"
        title = f"Refresh the declared dims of {plural(len(region.layers), 'layer')}"
        fix = Fix(title, partial(_refresh, region), "unsafe", "none", may_hide_typo=True)
        advice = "Undo the change if it was a typo, or refresh the dims."
        yield Report(
            region.origin,
            f"{text}. {advice}",
            related=[note],
            fix=None if region.failures else fix,
            severity=severity,
        )
        if region.rival:
            message = (
                f"'{region.origin.name}' declares other dims for its output, and the file does not "
                "tell which of the two is right. Make them agree."
            )
            related = [Note(region.origin, "disagrees")]
            yield Report(region.rival, message, related=related, severity=severity)
    if context.model.format.declares_dims and not obeys:
        for view in context.model.views[1:]:
            yield from filter(None, map(_body_input, view.layers(Parameter)))


def _body_input(layer: Layer) -> Report | None:
    """Its `shape` gives way to what the enclosing layer passes in, so inference never reads it."""
    if layer.lowered.problem or layer.lowered.stale_outputs:
        return None
    stated, given = Parameter.parse(layer.source.attributes).shape, layer.lowered.outputs[0].shape
    if not shapes_conflict(stated, layer.source.outputs[0].declared.shape):
        return None
    message = (
        f"it is given {format_shape(given)}, but its 'shape' is {format_shape(stated)}. Correct it."
    )
    return Report(layer, message, Part("attribute", "shape"))


def _refresh(region: DimsConflict) -> list[DeclareDims]:
    return [edit for layer in region.layers for edit in refreshing(layer, layer.lowered)]
