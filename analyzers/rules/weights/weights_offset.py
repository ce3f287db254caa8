from collections.abc import Iterator

from ...analyses.blobs import Blobs
from ...analyses.storage import follows
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule

# How many times wider than all other gaps together a gap has to be to stand out.
_FAR = 100
_WIDEST_SCALAR = 8


@rule("weights-offset", "weights", "warning")
def check(context: Context) -> Iterator[Report]:
    """A constant is not where its neighbours leave room for it, so its offset is probably wrong.

    Converters write constants end to end, in the order of the layers. Reported are a scalar that
    has slipped onto its neighbour and, while there is no `.bin` file to tell, one constant far
    after all the others. Gaps that deleted layers leave are no fault.
    """
    blobs = context.blobs
    if blobs.storage.seams and (report := _on_neighbour(blobs) or _far_out(blobs)):
        yield report


def _on_neighbour(blobs: Blobs) -> Report | None:
    (before, after), *others = blobs.storage.seams
    size = after[0] - before[1]
    if others or not 0 < size <= _WIDEST_SCALAR:
        return None
    uses = blobs.uses([before, after])
    later = [use for use in uses if use.range == after]
    earlier = uses[: uses.index(later[0])]
    # The gap's owner comes after the first user of one side, and no later than that of the other.
    pairs = [(use, earlier[0]) for use in earlier[1:]] + [(later[0], use) for use in later[1:2]]
    pairs = [pair for pair in pairs if pair[0].blob.size == size]
    # A deleted layer would have left a gap in the ids too.
    ids = [layer.id for layer in later[0].layer.view.graph.scope.layers]
    if len(pairs) != 1 or ids != [str(number) for number in range(len(ids))]:
        return None
    use, owner = pairs[0]
    message = (
        f"it shares its bytes with '{owner.layer.name}', while nothing uses the {size} bytes at "
        f'offset="{before[1]}" next to them. Check its offset.'
    )
    return Report(use.layer, message, use.part, [Note(owner.layer, "holds them too", owner.part)])


def _far_out(blobs: Blobs) -> Report | None:
    *inner, ((_, before), last) = blobs.storage.seams
    start, size = last[0], last[1] - last[0]
    if blobs.weights.state == "present" or last != blobs.storage.ordered[-1] or start < before:
        return None
    gaps = [(first[1], second[0]) for first, second in inner]
    if len(gaps) == 1 and follows(gaps[0][0] + size, gaps[0][1]):
        advice = f'Check its offset: it would just fill the gap at offset="{gaps[0][0]}".'
    elif sum(abs(high - low) for low, high in gaps) * _FAR <= start - before:
        advice = "Check its offset."
    else:
        return None
    use = blobs.uses([last])[0]
    others = f"the other constants end at byte {before:,}" if before else "nothing precedes it"
    return Report(use.layer, f"its data starts at byte {start:,}, but {others}. {advice}", use.part)
