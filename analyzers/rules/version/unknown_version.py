from collections.abc import Iterator

from ....model.formats.ir.format import UNVERSIONED_IR
from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("unknown-version", "version", "error", formats=[UNVERSIONED_IR])
def check(context: Context) -> Iterator[Report]:
    """The file does not state an IR version that irlens knows: 2 to 7, 10 or 11.

    The version decides what the layers mean, so they are not checked. Files without one are
    usually drawings that a tool wrote for a viewer, which no engine can load.
    """
    ir = context.model.document
    if ir.stated_version is None and not ir.is_intact:
        return
    found = "none" if ir.stated_version is None else f'"{ir.stated_version[:20]}"'
    message = (
        f"expected an IR version (2 to 7, 10 or 11) on <net>, found {found}. "
        "Correct it; if this file is only a drawing of a graph, open the real model instead."
    )
    yield Report(None, message, ir.locate_header("version"))
