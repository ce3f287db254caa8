from collections.abc import Iterator

from ....model.problems import InternalProblem
from ...engine.context import Context
from ...engine.report import Report, summarized
from ...engine.rule import rule


@rule("internal-error", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """A bug in irlens stopped one rule, or the analysis of one layer.

    It says nothing about the model, and the other findings stand. It is an error so that a model
    which was checked only in part does not pass. Please report it, and ignore this rule meanwhile.
    """
    if failures := list(context.problems(InternalProblem)):
        (layer, problem), *others = failures
        yield summarized(Report(layer, problem.message), [other for other, _ in others])
