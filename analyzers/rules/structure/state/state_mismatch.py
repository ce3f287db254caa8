from collections.abc import Iterator
from functools import lru_cache

from .....model.core.graph import Layer
from .....model.core.tensor import TensorInfo, shapes_conflict
from .....model.formats.ir.format import MODERN_IR
from .....model.ops.data.state import Assign6, ReadValue6
from ....engine.context import Context
from ....engine.report import Note, Report
from ....engine.rule import rule
from .variables import find_variables


@rule("state-mismatch", "structure", "error", formats=[MODERN_IR])
def check(context: Context) -> Iterator[Report]:
    """An Assign stores a tensor of another type or shape than its variable has.

    The ReadValue states the two, in `variable_type` and `variable_shape`. A variable that grows,
    such as a KV cache, needs an open dim there.
    """
    for view in context.model.views:
        for variable in find_variables(context, view):
            if len(variable.reads) == 1 and variable.reads[0].node(ReadValue6):
                yield from filter(None, (_misfit(variable.reads[0], w) for w in variable.writes))


def _misfit(read: Layer, write: Layer) -> Report | None:
    held, given = read.lowered.nodes[0].outputs[0].info, write.lowered.inputs[0]
    if not _conflict(held, given) or not write.node(Assign6):
        return None
    message = (
        f"expected {held}, as '{read.name}' states for the variable, found {given}. "
        "Correct the variable, or what feeds this layer."
    )
    return Report(write, message, related=[Note(read, f"reads {held}")])


# Symbolic dims are slow to compare, and all the caches of a decoder have the same.
@lru_cache(maxsize=256)
def _conflict(held: TensorInfo, given: TensorInfo) -> bool:
    is_other_type = None not in (held.dtype, given.dtype) and held.dtype != given.dtype
    return is_other_type or shapes_conflict(held.shape, given.shape)
