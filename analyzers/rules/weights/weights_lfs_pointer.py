from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("weights-lfs-pointer", "weights", "error")
def check(context: Context) -> Iterator[Report]:
    """The `.bin` file is a Git LFS pointer: three lines of text in the place of the weights.

    A clone made without Git LFS, or a ZIP of the repository, leaves these behind.
    """
    blobs = context.blobs
    if blobs.weights.state == "lfs-pointer" and blobs.wanted:
        message = (
            f"expected {blobs.wanted} in "
            f"{blobs.file_name}, found a Git LFS pointer. Run `git lfs pull`."
        )
        yield Report(None, message)
