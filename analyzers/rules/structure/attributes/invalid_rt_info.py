from collections.abc import Iterator

from .....model.core.dims import format_shape
from .....model.core.graph import Layer
from .....model.edit.edits import RemoveAttribute
from .....model.formats.ir.format import MODERN_IR
from .....model.formats.ir.modern.bodies import is_counter
from .....model.formats.ir.modern.flaws import Flaw, find_flaws
from .....model.formats.ir.modern.layouts import layout_ranks
from .....model.problems import Part
from ....engine.context import Context
from ....engine.finding import Fix
from ....engine.report import Report
from ....engine.rule import rule


@rule("invalid-rt-info", "structure", "error", formats=[MODERN_IR], spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """An entry of `<rt_info>` is repeated or malformed, or a layout does not fit its tensor.

    OpenVINO refuses to read such an entry. It refuses to compile a model whose input or output
    has a layout with the wrong number of axes. In IR v10 it reads no `<rt_info>`, so there this
    is a warning.

    The fix removes a copy of an entry, or one that no release can read.
    """
    model = context.model
    reports = [_unreadable(*found) for found in find_flaws(model, "rt_info")]
    inputs = (view.layer(at) for view in model.views for at in view.graph.inputs)
    ends = [(layer, 0) for layer in inputs if not is_counter(layer)]
    ends += ((model.top.layer(at), port) for at, port in model.graph.outputs)
    reports += filter(None, (_misfit(*end) for end in dict.fromkeys(ends)))
    severity = "warning" if model.document.version == 10 else None
    return (report._replace(severity=severity) for report in reports)


def _unreadable(layer: Layer, flaw: Flaw) -> Report:
    fix = Fix("Remove the entry", lambda: [RemoveAttribute(layer, flaw.part.name)])
    return Report(layer, flaw.message, flaw.part, fix=fix if flaw.fix == "" else None)


def _misfit(layer: Layer, index: int) -> Report | None:
    port, shape = layer.source.outputs[index], layer.lowered.outputs[index].shape
    if port.layout is None or shape is None or layer.lowered.results is None:
        return None
    try:
        if layout_ranks(port.layout).admits(len(shape)):
            return None
    except ValueError:
        return None
    message = (
        f"expected a layout with {len(shape)} axes for {format_shape(shape)}, found "
        f'"{port.layout[:60]}". Correct the layout or the shape.'
    )
    return Report(layer, message, Part("output", port.id))
