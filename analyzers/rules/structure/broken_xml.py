from collections.abc import Iterator

from ...engine.context import Context
from ...engine.rule import Report, report_syntax, rule


@rule("broken-xml", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """The text is not well-formed, so OpenVINO cannot read the file at all.

    The rest of the file is still analysed. A layer with broken text is left out, and the layers
    after it are checked with the dims that they declare.
    """
    for problem in context.model.document.problems:
        if context.ir and not problem.is_tolerated:
            yield report_syntax(context.model, problem, problem.message)
