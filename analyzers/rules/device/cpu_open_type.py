from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.edit.edits import SetAttribute
from ....model.formats.ir.format import MODERN_IR
from ....model.formats.ir.modern.bodies import is_counter
from ....model.ops.data.boundary import Parameter
from ....model.ops.data.state import ReadValue6
from ....model.ops.math.conversion import Convert
from ....model.problems import Part
from ...devices import PROFILES
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report
from ...engine.rule import rule


@rule("cpu-open-type", "device", "error", formats=[MODERN_IR], spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """An input, a variable or a Convert leaves its element type open, as `dynamic`.

    The CPU plugin cannot allocate such a tensor. If it has open dims too, that may show only when
    the model runs, so it is a warning. With another `--device`, nothing is reported.

    The fix takes the type that the layer's port declares. It is unsafe, because it is a guess.
    """
    if context.profile is PROFILES["cpu"]:
        yield from context.local.reports(Parameter, _input)
        yield from context.local.reports(ReadValue6, _variable)
        yield from context.local.reports(Convert, _convert)
        # Every other input of a body takes the type that it is given.
        for view in context.model.views[1:]:
            yield from filter(None, map(_input, filter(is_counter, view.layers(Parameter))))


def _input(layer: Layer) -> Report | None:
    return _examine(layer, "element_type")


def _variable(layer: Layer) -> Report | None:
    # A variable that states nothing at all takes after its initial value.
    return _examine(layer, "variable_type") if "variable_shape" in layer.source.attributes else None


def _convert(layer: Layer) -> Report | None:
    return _examine(layer, "destination_type")


def _examine(layer: Layer, attribute: str) -> Report | None:
    lowered = layer.lowered
    if getattr(lowered.nodes[0].op, attribute, "") is not None or not lowered.results:
        return None
    fix = None
    if dtype := layer.source.outputs[0].declared.dtype:
        edit = SetAttribute(layer, attribute, dtype)
        fix = Fix(f"Set the type to {dtype}", lambda: [edit], "unsafe", "none")
    message = f"its element type is open, but the CPU plugin needs one. Set '{attribute}'."
    is_certain = lowered.outputs[0].static_shape is not None and layer.consumers()
    severity = None if is_certain else "warning"
    return Report(layer, message, Part("attribute", attribute), fix=fix, severity=severity)
