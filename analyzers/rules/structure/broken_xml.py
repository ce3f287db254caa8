from collections.abc import Iterator

from ....model.formats.ir.format import IR
from ...engine.context import Context
from ...engine.report import Report, report_syntax
from ...engine.rule import rule


@rule("broken-xml", "structure", "error", formats=IR)
def check(context: Context) -> Iterator[Report]:
    """The text is not well-formed, so OpenVINO cannot read the file at all.

    The rest of the file is still analysed. A layer with broken text is left out, and the layers
    after it are checked with the dims that they declare.
    """
    for problem in context.model.document.problems:
        if not problem.is_tolerated:
            yield report_syntax(context.model, problem, problem.message)
