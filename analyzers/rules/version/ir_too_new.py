from collections.abc import Iterator

from ....model.formats.ir.format import IR
from ...config.releases import FIRST_FOR_IR
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("ir-too-new", "version", "error", formats=IR)
def check(context: Context) -> Iterator[Report]:
    """The file's IR version is newer than the release named by `--release` can read.

    IR v10 came with 2020.1, and v11 with 2022.1. The two have the same syntax, so a v11 file with
    static shapes and old enough ops can be marked as v10. That is left to you, because it changes
    how the model's inputs and outputs are named and typed.
    """
    ir, release = context.model.document, context.release
    first = FIRST_FOR_IR.get(ir.version or 0)
    if release and first and release < first:
        newest = max(version for version, since in FIRST_FOR_IR.items() if since <= release)
        message = (
            f"this is IR v{ir.version}, and OpenVINO {release} reads up to v{newest}. "
            f"Use {first} or later, or convert the model again with {release}."
        )
        yield Report(None, message, ir.locate_header("version"))
