from collections.abc import Iterator
from functools import partial

from ....model.core.attributes import format_attribute
from ....model.core.dims import OpenDim, format_shape
from ....model.core.graph import Layer
from ....model.edit.edits import SetAttribute, SetAxes
from ....model.formats.ir.format import MODERN_IR
from ....model.ops import Op
from ....model.ops.control import If, Loop
from ....model.ops.data.boundary import Parameter
from ....model.ops.data.state import ReadValue6
from ....model.ops.math.reduction import Reduce
from ....model.ops.movement.joining import Broadcast, Tile
from ....model.ops.movement.reshaping import Reshape, Squeeze, Squeeze15, Unsqueeze
from ....model.problems import Part
from ...devices import PROFILES
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report
from ...engine.rule import rule

_REFUSED = "The CPU plugin compiles no tensor of unknown rank."


@rule("cpu-open-rank", "device", "error", formats=[MODERN_IR], spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """The rank of a tensor is not known before the model runs, which the CPU plugin refuses.

    Open dims are fine, but their number must be fixed. The finding is on the layer where the rank
    is lost: an input or a variable of shape `...`, a Squeeze without axes whose input has open
    dims, a target shape or a list of axes of open length, or an If whose branches differ in rank.
    With another `--device`, nothing is reported.

    The fixes name the axes of a Squeeze that are always 1, and give an input the dims of its
    port. They are unsafe, because they are guesses.
    """
    if context.profile is not PROFILES["cpu"]:
        return
    yield from context.local.reports(Parameter, _input)
    yield from context.local.reports(ReadValue6, _variable)
    yield from context.local.reports(Loop, _counter)
    # Without the weights, dims are open that OpenVINO would work out.
    if context.model.weights.state == "present" or not context.blobs.end:
        yield from context.local.reports(Squeeze, _squeeze)
        yield from context.local.reports(If, _branches)
        for kind, examine in _LIST_CHECKS:
            yield from context.local.reports(kind, examine)


def _input(layer: Layer) -> Report | None:
    if layer.lowered.problem or layer.lowered.nodes[0].outputs[0].info.shape is not None:
        return None
    fix = None
    if dims := layer.source.outputs[0].declared.shape:
        edit = SetAttribute(layer, "shape", format_attribute(dims))
        fix = Fix(f"Set the shape to {format_shape(dims)}", lambda: [edit], "unsafe", "none")
    message = f'its shape is "...". {_REFUSED} Write a "?" for each open dim.'
    return Report(layer, message, Part("attribute", "shape"), fix=fix)


def _variable(layer: Layer) -> Report | None:
    op, inputs, _ = layer.lowered.nodes[0]
    assert isinstance(op, ReadValue6)
    # Only a variable that states nothing at all takes after its initial value.
    if op.variable_shape is not None or (inputs and op.variable_type is None):
        return None
    message = f"its variable has no rank. {_REFUSED} Give it a 'variable_shape'."
    return Report(layer, message, Part("attribute", "variable_shape"))


def _counter(layer: Layer) -> Report | None:
    op = layer.lowered.nodes[0].op
    assert isinstance(op, Loop)
    if op.counter is None or not op.body.graph.lowered[op.counter.layer].results:
        return None
    counter = op.body.graph.lowered[op.counter.layer].nodes[0].outputs[0].info
    if counter.static_shape is not None:
        return None
    message = (
        f"expected a fixed shape for its iteration counter, found {format_shape(counter.shape)}. "
        "The CPU plugin needs a scalar or [1]."
    )
    return Report(layer, message)


def _squeeze(layer: Layer) -> Report | None:
    op, (data, *axes), (output,) = layer.lowered.nodes[0]
    if data.info.shape is None or data.info.static_shape is not None:
        return _open_list(layer)
    found = f"its input is {format_shape(data.dims)}"
    if axes and axes[0].info.static_shape != (0,):
        if output.info.shape is None and axes[0].info.is_constant and _may_skip(op):
            message = f"{found}, and it keeps a listed axis that turns out not to be 1. {_REFUSED}"
            advice = "Set allow_axis_skip to false."
            return Report(layer, f"{message} {advice}", Part("attribute", "allow_axis_skip"))
        return _open_list(layer)
    if output.info.shape is None:
        reason = f", so its rank depends on which open dims are 1. {_REFUSED}"
    elif not axes:
        reason = ". The CPU plugin takes a Squeeze of open dims only with axes."
    else:
        return None
    fix = None
    if ones := tuple(axis for axis, dim in enumerate(data.dims) if dim == 1):
        title = f"Remove only the axes that are always 1: {format_attribute(ones)}"
        fix = Fix(title, lambda: [SetAxes(layer, ones)], "unsafe", "none")
    return Report(layer, f"it has no axes and {found}{reason} Name the axes to remove.", fix=fix)


def _may_skip(op: Op) -> bool:
    return isinstance(op, Squeeze15) and op.allow_axis_skip


def _open_list(layer: Layer) -> Report | None:
    """For an op whose rank follows from the length of its second input."""
    _, inputs, outputs = layer.lowered.nodes[0]
    if outputs[0].info.shape is not None or len(inputs) < 2 or not _has_open_length(layer):
        return None
    message = (
        f"its rank depends on the length of its second input, which is open. {_REFUSED} "
        "Give that input a fixed length."
    )
    return Report(layer, message, Part("input", layer.source.inputs[1].id))


def _has_open_length(layer: Layer) -> bool:
    """The port has to say so too: OpenVINO may know a length that irlens does not."""
    shapes = layer.lowered.inputs[1].shape, layer.source.inputs[1].declared.shape
    return all(shape and isinstance(shape[0], OpenDim) for shape in shapes)


def _unsqueeze(layer: Layer) -> Report | None:
    source = layer.producers[1]
    if source is None or source.node(Parameter) is None:
        return _open_list(layer)
    message = f"its axes are an input of the model. {_REFUSED} Make them constant."
    return Report(layer, message, Part("input", layer.source.inputs[1].id))


def _branches(layer: Layer) -> Report | None:
    op, (condition, *_), _ = layer.lowered.nodes[0]
    assert isinstance(op, If)
    if condition.info.is_constant:
        return None
    bodies = op.then_body, op.else_body
    results = ([body.info(each.source).shape for each in body.outputs] for body in bodies)
    for first, second, output in zip(*results, layer.lowered.outputs):
        # OpenVINO takes a scalar and a vector together for a vector.
        is_vector = sorted((len(first or ()), len(second or ()))) == [0, 1]
        if output.shape is None and None not in (first, second) and not is_vector:
            message = (
                f"one branch gives {format_shape(first)} and the other {format_shape(second)}. "
                f"{_REFUSED} Make the ranks equal, or fix the input shapes that decide the branch."
            )
            return Report(layer, message)
    return None


# `context.local` tells its checks apart by identity.
_LIST_CHECKS = [
    (Unsqueeze, _unsqueeze),
    *((kind, partial(_open_list)) for kind in (Reshape, Broadcast, Tile, Reduce)),
]
