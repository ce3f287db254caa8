from collections.abc import Iterator

from .....model.formats.ir.format import MODERN_IR
from .....model.formats.ir.modern.flaws import find_flaws
from ....engine.context import Context
from ....engine.report import Report
from ....engine.rule import rule


@rule("misread-attribute", "structure", "warning", formats=[MODERN_IR])
def check(context: Context) -> Iterator[Report]:
    """An attribute is malformed or missing, and OpenVINO silently takes another value for it.

    It reads a number up to the first bad character, takes `yes` for false, and takes 0 for a
    missing axis or epsilon. The model loads and computes something else. irlens goes on with the
    value that OpenVINO takes, so whatever fails with it is reported too.
    """
    for layer, flaw in find_flaws(context.model, "misread"):
        yield Report(layer, flaw.message, flaw.part)
