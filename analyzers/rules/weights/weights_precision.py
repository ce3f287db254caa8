from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("weights-precision", "weights", "error")
def check(context: Context) -> Iterator[Report]:
    """The `.bin` file belongs to the same model in another precision.

    Models often come as FP32 and FP16 folders with equal file names. An FP16 model loads an FP32
    `.bin` without complaint, and gives nonsense. Both the file's size and its contents must
    point to the other precision.
    """
    blobs = context.blobs
    if blobs.weights.state == "present" and blobs.other_precision:
        named, held = (dtype.replace("f", "FP") for dtype in blobs.other_precision)
        message = (
            f"expected {blobs.end:,} bytes of {named} weights in "
            f"{blobs.file_name}, found {blobs.weights.size:,} bytes of {held}. "
            "Use the .bin that was written with this .xml."
        )
        yield Report(None, message)
