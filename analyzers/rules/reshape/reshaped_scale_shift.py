from collections.abc import Iterator
from functools import partial

from ....model.core.dims import format_shape
from ....model.core.graph import Layer
from ....model.edit.edits import Bypass, DeclareDims, Edit
from ....model.formats.ir.format import LEGACY_IR
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Note, Report
from ...engine.rule import rule
from .layouts import has_type, is_output, keeps_order, only_user, shapes
from .measured_cost import with_measured_cost


@rule("reshaped-scale-shift", "reshape", "info", formats=[LEGACY_IR], uses="timings")
@with_measured_cost
def check(context: Context) -> Iterator[Report]:
    """A `[N,C]` tensor is reshaped to four dims only for a ScaleShift, and then back.

    This is what a batch normalisation after a dense layer becomes in legacy IR. ScaleShift takes
    two dims just as well, and the legacy engine refuses dynamic batching because of the Reshapes.

    The fix removes them, with any Permute among them that only moves axes of size 1.
    """
    for layer in context.model.top.layers():
        if not has_type(layer, "scaleshift") or any(dim != 1 for dim in shapes(layer)[0][2:]):
            continue
        before, after = _chain_before(layer), _chain_after(layer)
        if before and after:
            rows = format_shape(shapes(layer)[0][:2])
            message = (
                f"it turns {rows} into four dims only for '{layer.name}', which takes {rows} as "
                f"well. Remove it together with '{after[-1].name}'."
            )
            fix = Fix(
                "Remove the Reshapes around the ScaleShift",
                partial(_remove, layer, before + after),
                # A legacy model's outputs are known by the names of their layers.
                "unsafe" if is_output(after[-1]) else "safe",
            )
            notes = [Note(other, "can go too") for other in before[1:] + after]
            yield Report(before[0], message, related=notes, fix=fix)


def _chain_before(layer: Layer) -> list[Layer]:
    rows, chain = shapes(layer)[0][:2], [layer]
    while shapes(chain[0])[0] != rows:
        producer = chain[0].producers[0]
        if not (producer and keeps_order(producer) and only_user(producer) == chain[0]):
            return []
        chain.insert(0, producer)
    return chain[:-1]


def _chain_after(layer: Layer) -> list[Layer]:
    rows, chain = shapes(layer)[0][:2], [layer]
    while shapes(chain[-1])[1] != rows:
        user = only_user(chain[-1])
        if not (user and keeps_order(user)):
            return []
        chain.append(user)
    return chain[1:]


def _remove(layer: Layer, others: list[Layer]) -> list[Edit]:
    rows = shapes(layer)[0][:2]
    return [*map(Bypass, others), *(DeclareDims(layer, side, 0, rows) for side in (False, True))]
