from collections.abc import Iterator

import numpy as np

from .....model.core.dims import OpenDim, Shape, bounds, format_shape
from .....model.core.dtypes import storage_type
from .....model.core.graph import Layer
from .....model.core.traversal import reach
from .....model.edit.edits import Apply, Existing, Feed, Term
from .....model.formats.ir.format import MODERN_IR
from .....model.ops.data.boundary import Parameter
from .....model.ops.data.state import ReadValue6
from .....model.ops.math.unary import Elementwise
from .....model.ops.movement.joining import Concat
from ....engine.context import Context
from ....engine.finding import Fix
from ....engine.report import Report
from ....engine.rule import rule

_KEEPING_AXES = {"Gather", "Convert"}


@rule("uninitialized-state", "structure", "warning", formats=[MODERN_IR])
def check(context: Context) -> Iterator[Report]:
    """A variable with open dims has no initial value, so it starts with a size of 0 in all of them.

    That is right for the axis along which a KV cache grows, but not for its batch. OpenVINO
    compiles the model. The first inference then gives empty outputs, fails or crashes, unless the
    program sets the state before it.

    The fix gives a cache an empty initial value, with the batch of a model input. It is unsafe,
    because the model starts to compute something.
    """
    return context.local.reports(ReadValue6, _examine)


def _examine(read: Layer) -> Report | None:
    op, inputs, _ = read.lowered.nodes[0]
    assert isinstance(op, ReadValue6)
    if inputs or (shape := op.variable_shape) is None:
        return None
    start = tuple(int(bounds(dim)[0]) for dim in shape)
    empty = [axis for axis, dim in enumerate(shape) if isinstance(dim, OpenDim) and not start[axis]]
    users = list(reach([read], _users))
    join = next((user for user in users if user.node(Concat)), None)
    if join:
        empty = [axis for axis in empty if axis != _axis(join)]
    elif len(empty) == 1 and not any(user.node(Elementwise) for user in users):
        return None
    if not empty:
        return None
    message = (
        f"it has no initial value, so its variable starts as {format_shape(start)}, empty along "
        f"axis {empty[0]}. Give it an initial value with the size that the inputs have there."
    )
    initial = _initial_value(start, empty, join, op.variable_type) if join else None
    fix = None
    if initial is not None:
        fix = Fix("Add an initial value", lambda: [Feed(read, 0, initial)], "unsafe", "none")
    return Report(read, message, fix=fix)


def _users(layer: Layer) -> list[Layer]:
    if layer.source.inputs and not layer.lowered.op_names <= _KEEPING_AXES:
        return []
    return [user for user, _ in layer.consumers()]


def _axis(join: Layer) -> int:
    op, _, (output,) = join.lowered.nodes[0]
    assert isinstance(op, Concat)
    return op.axis % len(output.info.shape or [0])


def _initial_value(start: Shape, empty: list[int], join: Layer, dtype: str | None) -> Term | None:
    """Zeros. The sizes come from the model's inputs: the new keys may depend on the cache."""
    known: dict[object, Term] = {}
    for source in join.view.layers(Parameter):
        shape = Apply("ShapeOf", [Existing(source)], opset=3)
        for axis, dim in enumerate(source.lowered.outputs[0].shape or ()):
            known.setdefault(dim, Apply("Gather", [shape, np.array([axis]), np.array(0)]))
    sizes: list[Term] = [np.array([size]) for size in start]
    for axis in empty:
        shapes = (info.shape or () for info in reversed(join.lowered.inputs))
        dims = (shape[axis] for shape in shapes if len(shape) == len(start))
        size = next((known[dim] for dim in dims if dim in known), None)
        if size is None:
            return None
        sizes[axis] = size
    if dtype is None:
        return None
    return Apply(
        "Broadcast", [np.zeros((), storage_type(dtype)), Apply("Concat", sizes, {"axis": 0})]
    )
