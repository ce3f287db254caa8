from collections.abc import Iterator

from ...analyses.blobs import BlobUse
from ...engine.context import Context
from ...engine.report import Note, Report
from ...engine.rule import rule


@rule("weights-overlap", "weights", "warning")
def check(context: Context) -> Iterator[Report]:
    """A constant's bytes are partly those of another, so its offset is probably wrong.

    Converters give equal constants one range and all others separate ranges. No engine checks
    this: the model loads and computes with the wrong numbers. If those are a shape or an axis
    with which a layer fails, it is an error.
    """
    for use, victim in context.blobs.overlaps:
        # A size that does not fit the shape has its own finding.
        if use.layer.lowered.problem:
            continue
        misled = context.blame.misled.get(use.layer, [])
        failing = [layer for layer in misled if layer.lowered.problem]
        harm = f", and with those numbers {failing[0].label} fails" if failing else ""
        message = (
            f"its data, bytes {_describe(use)}, overlaps that of '{victim.layer.name}'{harm}. "
            "Check its offset and size."
        )
        notes = [Note(victim.layer, f"holds bytes {_describe(victim)}", victim.part)]
        notes += [Note(layer, "gets the wrong numbers") for layer in misled]
        is_fatal = not all(map(context.is_dead, failing))
        yield Report(use.layer, message, use.part, notes, severity="error" if is_fatal else None)


def _describe(use: BlobUse) -> str:
    return f"{use.blob.offset:,} to {use.end:,}"
