from collections.abc import Iterator
from functools import partial

from ....model.core.graph import Layer
from ....model.edit.edits import Bypass, DeclareDims, Edit, RemoveAttribute, SetAttribute, SetType
from ....model.formats.ir.format import LEGACY_IR
from ....model.ops.math.linear import MatMul
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule
from .layouts import (
    DENSE_TYPES,
    TO_CHANNELS_FIRST,
    TO_CHANNELS_LAST,
    has_type,
    is_output,
    only_user,
    permutation,
    shapes,
)
from .measured_cost import with_measured_cost

_WINDOW = {
    "kernel": "1,1",
    "strides": "1,1",
    "dilations": "1,1",
    "pads_begin": "0,0",
    "pads_end": "0,0",
}
_OLD_WINDOW = {
    f"{name}-{axis}": value
    for name, value in (("kernel", "1"), ("stride", "1"), ("pad", "0"))
    for axis in "xy"
}


@rule("dense-as-convolution", "reshape", "info", formats=[LEGACY_IR], uses="timings")
@with_measured_cost
def check(context: Context) -> Iterator[Report]:
    """Permute, Reshape, FullyConnected, Reshape and Permute together are a 1x1 convolution.

    This is what a dense layer on a 4-D tensor becomes in legacy IR. The four extra layers copy
    the tensor, and the legacy engine refuses dynamic batching because of them.

    The fix turns the FullyConnected into a Convolution with the very same weights, and removes
    the others. If the last Permute is missing, `scrambled-layout` adds it first.
    """
    for dense in context.model.top.layers(MatMul):
        if others := _surroundings(dense):
            message = (
                "with the Permutes and Reshapes around it, it works on the channels of each pixel. "
                "Make it a 1x1 convolution, which needs none of them."
            )
            window = _OLD_WINDOW if (context.model.document.version or 0) <= 2 else _WINDOW
            fix = Fix(
                "Make it a 1x1 convolution",
                partial(_convert, dense, others, window),
                # A legacy model's outputs are known by the names of their layers.
                "unsafe" if is_output(others[-1]) else "safe",
            )
            notes = [Note(layer, "can go") for layer in others]
            yield Report(dense, message, related=notes, fix=fix)


def _surroundings(dense: Layer) -> list[Layer]:
    if not has_type(dense, *DENSE_TYPES) or len(dense.source.inputs) != 1:
        return []
    rows, unfolded = dense.producers[0], only_user(dense)
    if not (rows and unfolded and has_type(rows, "reshape") and has_type(unfolded, "reshape")):
        return []
    into, back = rows.producers[0], only_user(unfolded)
    if not (into and back and only_user(into) == rows and only_user(rows) == dense):
        return []
    pixels, channels = shapes(rows)[0][:-1], shapes(rows)[0][-1:]
    fits = (
        (permutation(into), permutation(back)) == (TO_CHANNELS_LAST, TO_CHANNELS_FIRST)
        and shapes(rows)[1][1:] == channels
        and shapes(unfolded)[1][:-1] == pixels
    )
    return [into, rows, unfolded, back] if fits else []


def _convert(dense: Layer, others: list[Layer], window: dict[str, str]) -> list[Edit]:
    before, after = shapes(others[0])[0], shapes(others[-1])[1]
    attributes = window | {"output": str(after[1]), "group": "1"}
    return [
        SetType(dense, "Convolution"),
        *(SetAttribute(dense, name, value) for name, value in attributes.items()),
        RemoveAttribute(dense, "out-size"),
        DeclareDims(dense, False, 0, before),
        DeclareDims(dense, True, 0, after),
        *map(Bypass, others),
    ]
