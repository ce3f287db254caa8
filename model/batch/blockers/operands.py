"""Constants and initial states that were made for one sample, and meet the whole batch."""

from __future__ import annotations

from collections.abc import Mapping

from ...core.attributes import input_names
from ...core.dims import Dim, format_shape
from ...core.dtypes import is_integer
from ...core.graph import Layer
from ...core.tensor import TensorInfo
from ...edit.edits import Apply, Edit, Feed, Term
from ...edit.rewiring import source_of
from ...ops.math.linear import MatMul
from ...ops.math.unary import Elementwise
from ...ops.movement.indexing import with_dim
from ...ops.movement.joining import Concat
from ...ops.nn.recurrent import Recurrence
from ..steps import FAILS, BatchFix, Blocker, NodeContext, size_list, try_infer
from ..tensors import Batched

_STATES = ("hidden", "cell", "lengths")


def lacking_axes(context: NodeContext) -> dict[int, int]:
    """The node's inputs that need the batch, each with the axis for it."""
    op, inputs = context.node.op, context.inputs
    info, place = next(each for each in inputs if each.place)
    assert place is not None
    if isinstance(op, Recurrence):
        names, _, _ = input_names(type(op).infer, 1)
        wanted = {index: 0 for index, name in enumerate(names) if name in _STATES}
    elif isinstance(op, Concat | Elementwise | MatMul):
        from_end = info.rank - place.axis
        is_matrix_axis = isinstance(op, MatMul) and from_end <= 2
        wanted = {} if is_matrix_axis else {i: e.info.rank - from_end for i, e in enumerate(inputs)}
    else:
        wanted = {}
    (now,) = context.now([info.dims[place.axis]])
    return {
        index: axis
        for index, axis in wanted.items()
        if inputs[index].place is None and axis >= 0 and inputs[index].info.dims[axis] == now
    }


def tiled(context: NodeContext, axes: Mapping[int, int]) -> tuple[list[Batched], Blocker] | None:
    """The node's inputs with the batch on these axes; None if they are not the layer's own."""
    inputs = context.inputs
    data = next(each for each in inputs if each.place)
    assert data.place is not None and data.extent is not None
    own: dict[int, int] = {}
    for index, axis in axes.items():
        info = inputs[index].info.with_shape(with_dim(inputs[index].info.dims, axis, data.extent))
        inputs[index] = Batched(info, data.place._replace(axis=axis))
        if (found := _trace(context, context.node.inputs[index].slot, info, data.extent)) is None:
            return None
        own[found[0]] = found[1]
    shapes = ", ".join(format_shape(context.values[index].info.shape) for index in own)
    made = "one sample" if context.present == 1 else f"{context.present} samples"
    subject = f"its input {shapes} is" if len(own) == 1 else f"its inputs {shapes} are"
    text = f"{subject} made for {made} but must match {context.shown}, {FAILS}"
    ranks = {index: context.values[index].info.rank for index in own}

    def edits(layer: Layer, count: Term) -> list[Edit]:
        def tile(index: int) -> Term:
            repeats = with_dim((1,) * ranks[index], own[index], context.batch)
            return Apply(
                "Tile", [source_of(layer, index), size_list(repeats, context.batch, count)]
            )

        return [Feed(layer, index, tile(index)) for index in own]

    title = f"Repeat the {'constant' if len(own) == 1 else 'constants'} for each sample"
    can_tile = context.present == 1 and data.place.outer == 1
    # Whole numbers beside the data are often the number of the sample itself.
    may_count = isinstance(context.node.op, Concat) and is_integer(data.info.dtype)
    fix = BatchFix(title, edits, not may_count, adds_layers=True) if can_tile else None
    return inputs, Blocker("constant", text, fix, tuple(own))


def _trace(
    context: NodeContext, slot: int, wanted: TensorInfo, extent: Dim
) -> tuple[int, int] | None:
    """The input of the layer, and its axis, that becomes `wanted` when it has the batch."""
    makers = {value.slot: node for node in context.lowered.nodes for value in node.outputs}
    chain = []
    while slot in makers and makers[slot].inputs:
        chain.append(makers[slot])
        slot = makers[slot].inputs[0].slot
    if slot in makers:
        return None
    given = context.values[slot].info
    for axis in range(given.rank):
        info = given.with_shape(with_dim(given.dims, axis, extent))
        for node in reversed(chain):
            results = try_infer(node.op, [info, *(value.info for value in node.inputs[1:])])
            info = results[0] if isinstance(results, tuple) else TensorInfo()
        if info.shape == wanted.shape:
            return slot, axis
    return None
