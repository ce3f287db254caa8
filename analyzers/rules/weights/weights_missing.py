from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("weights-missing", "weights", "warning")
def check(context: Context) -> Iterator[Report]:
    """The `.bin` or `.caffemodel` file is not beside the model, or cannot be read.

    The structure is checked all the same. Shapes that depend on constants are taken from the
    declared dims, and hover calls them assumed. The model cannot be run.
    """
    blobs = context.blobs
    # A text that is not saved, or is an old version of a file, has no folder to look in.
    if context.model.path and blobs.weights.state in ("missing", "unreadable") and blobs.wanted:
        found = "is missing" if blobs.weights.state == "missing" else "cannot be read"
        message = (
            f"expected {blobs.wanted} in {blobs.file_name}, which {found}. "
            "Put a readable copy beside the model to check the constants and to run it."
        )
        yield Report(None, message)
