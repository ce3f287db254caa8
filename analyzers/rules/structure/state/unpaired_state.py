from collections.abc import Iterator

from .....model.core.graph import Layer
from .....model.core.traversal import reach
from .....model.edit.edits import SetAttribute
from .....model.formats.ir.format import MODERN_IR
from .....model.ops.data.state import Assign6, ReadValue6
from .....model.problems import Part
from ....engine.context import Context
from ....engine.finding import Fix
from ....engine.report import Note, Report
from ....engine.rule import rule
from .variables import Variable, find_variables

_ID = Part("attribute", "variable_id")


@rule("unpaired-state", "structure", "error", formats=[MODERN_IR])
def check(context: Context) -> Iterator[Report]:
    """A variable does not have exactly one ReadValue and one Assign.

    The two are joined only by their `variable_id`. OpenVINO refuses an Assign without a ReadValue
    that an output depends on, with the bare text `map::at`. An Assign of opset3 must also be
    computed from a ReadValue of opset3. With a ReadValue alone, or with two of either, the model
    may compile, but its first inference on the CPU fails; that is a warning.

    If just one Assign and one ReadValue are left over, the fix gives the Assign the other's id.
    """
    for view in context.model.views:
        variables = find_variables(context, view)
        unread = [each for each in variables if not each.reads]
        unwritten = [each for each in variables if not each.writes]
        for variable in unread:
            yield _unread(variable, unwritten[0] if len(unread) == len(unwritten) == 1 else None)
        for variable in unwritten if not unread else ():
            message = (
                f"no Assign writes its variable '{variable.id}', so the first inference fails. "
                "Add one, or put a constant in the place of this layer."
            )
            yield Report(variable.reads[0], message, _ID, severity="warning")
        for variable in variables:
            yield from _repeated(variable)
            if variable.reads:
                yield from filter(None, (_out_of_reach(w, variable) for w in variable.writes))


def _unread(variable: Variable, partner: Variable | None) -> Report:
    write = variable.writes[0]
    problem = f"no ReadValue that an output needs has its variable '{variable.id}'"
    if partner is None:
        return Report(write, f"{problem}. Correct the id, or remove this layer.", _ID)
    read, edit = partner.reads[0], SetAttribute(write, "variable_id", partner.id)
    message = f"{problem}, and nothing writes '{partner.id}' of '{read.name}'. Make the ids equal."
    fix = Fix(f"Write the variable '{partner.id}'", lambda: [edit], "unsafe", "none")
    return Report(write, message, _ID, [Note(read, f"reads '{partner.id}'", _ID)], fix)


def _repeated(variable: Variable) -> Iterator[Report]:
    for layers in (variable.reads, variable.writes):
        for layer in layers[1:]:
            message = (
                f"'{layers[0].name}' has the variable '{variable.id}' too, with which no inference "
                "works. Give each pair of ReadValue and Assign an id of its own."
            )
            yield Report(layer, message, _ID, [Note(layers[0], "has it too", _ID)], None, "warning")


def _out_of_reach(write: Layer, variable: Variable) -> Report | None:
    read = variable.reads[0]
    if write.node(Assign6):
        return None
    if not read.node(ReadValue6) and read in reach(
        [write], lambda each: filter(None, each.producers)
    ):
        return None
    message = (
        f"an Assign of {write.source.version} must be computed from a ReadValue of the same "
        f"version, and '{read.name}' is no such layer. Set version=\"opset6\" on both."
    )
    return Report(write, message, Part("header", "version"), [Note(read, "reads the variable")])
