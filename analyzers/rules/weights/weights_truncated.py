from collections.abc import Iterator

from ....model.text import plural
from ...analyses.storage import follows
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule


@rule("weights-truncated", "weights", "error", spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """Constants lie past the end of the `.bin` file.

    Either the file was cut short, by a download or a full disk, or an offset is wrong. OpenVINO
    says "Incorrect weights in bin file!" and names no layer. The finding is on the first of them.
    """
    blobs = context.blobs
    if not blobs.past_end or blobs.other_precision:
        return
    size = blobs.weights.size
    first, *others = sorted(blobs.past_end, key=lambda use: context.is_dead(use.layer))
    if first.layer.lowered.problem and not others:
        return
    ends = {end for _, end in blobs.storage.ordered}
    start = first.blob.offset
    is_misplaced = not others and (size in ends or not follows(max(ends, default=0), start))
    advice = "Correct its offset or size." if is_misplaced else "Copy or download the file again."
    more = f", with those of {plural(len(others), 'more constant')}" if others else ""
    message = (
        f"its data ends at byte {first.end:,}, past the end of {blobs.file_name}{more}: expected "
        f"{blobs.end:,} bytes, found {size:,}. {advice}"
    )
    notes = [Note(use.layer, "lies past the end too", use.part) for use in others]
    yield Report(first.layer, message, first.part, notes)
