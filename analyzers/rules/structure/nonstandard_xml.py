import re
from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report, report_syntax
from ...engine.rule import rule

_UNDEFINED_ENTITY = re.compile(r"Entity '(.*)' not defined")


@rule("nonstandard-xml", "structure", "warning")
def check(context: Context) -> Iterator[Report]:
    """OpenVINO reads this text, but it is not valid XML.

    OpenVINO's parser lets through a bare `&` or `<` in a value, a repeated attribute (the first
    one counts), `--` inside a comment, control characters and text outside `<net>`. Most other
    tools, such as Python's XML modules, refuse the whole file. OpenVINO also leaves an entity
    such as `&name;` as it stands, even one that the file declares.
    """
    for problem in context.model.document.problems:
        if problem.is_tolerated:
            yield report_syntax(context.model, problem, _explain(problem.message))


def _explain(reason: str) -> str:
    if entity := _UNDEFINED_ENTITY.match(reason):
        return (
            f"OpenVINO does not expand &{entity[1]}; here, while other tools expand it or refuse "
            "the file. Write the text out, or the & as &amp;."
        )
    return (
        f"this is not valid XML ({reason}). OpenVINO reads it, but other tools refuse the file; "
        "correct or remove it."
    )
