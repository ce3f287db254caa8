from collections.abc import Iterator

from .....model.problems import PortProblem
from ....engine.context import Context
from ....engine.report import Report, report_problem
from ....engine.rule import rule


@rule("port-count", "structure", "error", spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """A layer has more or fewer ports than its type takes.

    This often follows a change of `type` or `version`: the versions of one op, such as
    Interpolate, may take different inputs.
    """
    for layer, problem in context.problems(PortProblem):
        yield report_problem(layer, problem, "Check its type and version, or its ports and edges.")
