from collections.abc import Iterator
from functools import partial

from ....model.core.dims import format_shape, same
from ....model.core.graph import Layer
from ....model.edit.edits import Edit
from ....model.ops.movement.reshaping import Reshape
from ....model.text import plural
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import MAX_MARKED, Note, Report, summarized
from ...engine.rule import rule
from .layouts import bypass, has_type, is_output, only_user, shapes
from .measured_cost import with_measured_cost


@rule("redundant-reshape", "reshape", "hint", uses="timings")
@with_measured_cost
def check(context: Context) -> Iterator[Report]:
    """A Reshape gives the shape that its input already has, or only feeds another Reshape.

    Today's OpenVINO drops such layers when it compiles the model. Older engines and some devices
    copy the tensor, and each Reshape is one more place where the batch can be written in.

    A Reshape whose target is computed is left alone: at another input size it may have work to do,
    or be all that tells the engine a dim. So is a Reshape of a constant, which is folded.

    More than five make one finding. The fix removes the layers.
    """
    reports = list(context.local.reports(Reshape, _examine))
    if len(reports) <= MAX_MARKED:
        yield from reports
        return
    layers = [report.layer for report in reports if report.layer]
    apart = _without_neighbours(layers)
    fix = Fix(f"Remove {plural(len(apart), 'Reshape')}", partial(_remove, apart))
    yield summarized(reports[0]._replace(fix=fix), layers[1:])


def _examine(layer: Layer) -> Report | None:
    if not has_type(layer, "reshape") or layer.lowered.is_assumed:
        return None
    data, *target = layer.producers
    if (data and data.is_constant) or not all(each and each.is_constant for each in target):
        return None
    before, after = shapes(layer)
    if len(before) == len(after) and all(map(same, before, after)) and not is_output(layer):
        message, notes = f"its input already has the shape {format_shape(after)}", []
    elif (user := only_user(layer)) and _ignores_shape(user):
        message = f"its result is only reshaped again, by '{user.name}'"
        notes = [Note(user, "gives the same result without it")]
    else:
        return None
    fix = Fix("Remove the Reshape", partial(bypass, [layer]))
    return Report(layer, f"{message}. Remove it.", related=notes, fix=fix)


def _without_neighbours(layers: list[Layer]) -> list[Layer]:
    """Of two Reshapes in a row, each may be needless only because of the other."""
    chosen, neighbours = [], set()
    for layer in layers:
        if layer not in neighbours:
            chosen.append(layer)
            neighbours.update([layer.producers[0], *(user for user, _ in layer.consumers())])
    return chosen


def _remove(layers: list[Layer]) -> list[Edit]:
    return [edit for layer in layers for edit in bypass([layer])]


def _ignores_shape(layer: Layer) -> bool:
    """A 0 in a target copies a dim of the input, and Caffe's `axis` keeps some."""
    node = layer.node(Reshape) if has_type(layer, "reshape") else None
    if node is None or layer.lowered.is_assumed or not node.inputs[1].info.is_constant:
        return False
    is_partial = layer.source.attributes.get("axis", "0") != "0"
    return 0 not in node.inputs[1].info.numbers() and not is_partial
