from collections.abc import Iterator

from ....model.formats.ir.format import LEGACY_IR
from ...config.releases import LAST_FOR_LEGACY_IR
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("legacy-version", "version", "warning", formats=[LEGACY_IR])
def check(context: Context) -> Iterator[Report]:
    """The file is IR v2 to v7, which today's OpenVINO no longer opens.

    OpenVINO 2020.4 is the last release that reads it as installed. Later ones say only that they
    are "unable to read the model". `irlens upgrade MODEL -o NEW.xml` writes an IR v11 with the
    same weights and names, and checks that its outputs are the same.

    With `--release` this is an error from 2021.1 on, and no finding for earlier releases.
    """
    ir, release = context.model.document, context.release
    if release and release <= LAST_FOR_LEGACY_IR:
        return
    reads = "has read only v10 and later since 2021"
    if release:
        reads = f"{release} reads only v10 and later"
    message = (
        f"this is IR v{ir.version}, and OpenVINO {reads}. `irlens upgrade` converts it to v11."
    )
    yield Report(None, message, ir.locate_header("version"), severity="error" if release else None)
