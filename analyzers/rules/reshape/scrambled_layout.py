import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ....model.core.dims import format_shape
from ....model.core.graph import Layer
from ....model.edit.edits import Apply, Edit, Feed, Replace
from ....model.edit.rewiring import source_of
from ....model.formats.ir.format import IR
from ....model.ops.math.linear import MatMul
from ....model.ops.movement.reshaping import Reshape
from ....model.ops.nn.convolution import Filtering
from ....model.ops.nn.pooling import Pooling
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule
from .layouts import comes_from, goes_to, has_type

Dims = tuple[int, ...]


@rule("scrambled-layout", "reshape", "warning", formats=IR)
def check(context: Context) -> Iterator[Report]:
    """A Reshape moves the channels to another axis, which only a Transpose can do.

    A Reshape keeps the order of the numbers. From `[6,10,3]` to `[1,3,6,10]` the sizes fit, but
    each "channel" then holds a third of the rows of all three colours. The model runs, and its
    outputs are off by what looks like lost precision. The converters that wrote IR v2 to v5 made
    this mistake for TensorFlow's ExpandDims and Tensordot.

    The fix adds the missing Transpose (Permute). It is unsafe, since it changes the outputs, and
    a model that was trained with the scrambled order needs it. `irlens compare` with the source
    model settles the question.
    """
    return context.local.reports(Reshape, _examine)


def _examine(layer: Layer) -> Report | None:
    if not has_type(layer, "reshape"):
        return None
    before = layer.lowered.inputs[0].static_shape or ()
    after = layer.lowered.outputs[0].static_shape or ()
    if _moves_channels(before, after):
        witness = _channels_first_witness(layer, before, after)
        edits = partial(_transpose_after, layer, after)
    elif _moves_channels(after, before) and comes_from(layer, Filtering):
        dense = goes_to(layer, MatMul)
        witness = dense and Note(dense, "takes the last axis for the channels")
        edits = partial(_transpose_before, layer, len(before))
    else:
        return None
    kind = "Permute" if layer.source.version is None else "Transpose"
    message = (
        f"it reshapes {format_shape(before)} to {format_shape(after)}, which moves the channels "
        f"without reordering the numbers, and so scrambles them. Add the missing {kind}."
    )
    fix = Fix(f"Add the missing {kind}", edits, "unsafe")
    return witness and Report(layer, message, related=[witness], fix=fix)


def _moves_channels(last: Dims, first: Dims) -> bool:
    """Whether one shape ends in the channels of an image, and no split of axes explains that."""
    if len(last) < 2 or len(first) not in (4, 5) or not 1 < first[1] == last[-1]:
        return False
    tails = [math.prod(first[axis:]) for axis in range(2, len(first))]
    return tails[0] > 1 and first[1] not in tails


def _channels_first_witness(layer: Layer, before: Dims, after: Dims) -> Note | None:
    if dense := comes_from(layer, MatMul):
        return Note(dense, "puts the channels on the last axis")
    pixels = [[dim for dim in dims if dim != 1] for dims in (before[:-1], (after[0], *after[2:]))]
    if pixels[0] != pixels[1] or comes_from(layer, Filtering):
        return None
    user = goes_to(layer, Filtering, Pooling)
    return user and Note(user, "takes axis 1 for the channels")


def _transpose_after(layer: Layer, shape: Dims) -> list[Edit]:
    target = np.array([-1, *shape[2:], shape[1]], np.int64)
    image = Apply("Reshape", [source_of(layer, 0), target], {"special_zero": False})
    order = np.array([0, len(shape) - 1, *range(1, len(shape) - 1)], np.int64)
    return [Replace(layer, Apply("Transpose", [image, order]))]


def _transpose_before(layer: Layer, rank: int) -> list[Edit]:
    order = np.array([0, *range(2, rank), 1], np.int64)
    return [Feed(layer, 0, Apply("Transpose", [source_of(layer, 0), order]))]
