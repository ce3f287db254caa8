from collections.abc import Iterator

from ..context import Context
from ..rule import Report, report_syntax, rule


@rule("nonstandard-xml", "structure", "warning")
def check(context: Context) -> Iterator[Report]:
    """OpenVINO reads this text, but it is not valid XML.

    OpenVINO's parser lets through a bare `&` or `<` in a value, a repeated attribute (the first
    one counts), `--` inside a comment, control characters and text outside `<net>`. Most other
    tools, such as Python's XML modules, refuse the whole file.
    """
    for problem in context.model.document.problems:
        if problem.is_tolerated:
            message = (
                f"this is not valid XML ({problem.message}). OpenVINO reads it, but other tools "
                "refuse the file; correct or remove it."
            )
            yield report_syntax(context.model, problem, message)
