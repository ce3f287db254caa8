from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.edit.edits import Edit, Feed, RemoveAttribute
from ....model.formats.registry import formats_that
from ....model.problems import AttributeProblem, MovedAttributeProblem, Problem
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.report import Report, report_problem
from ...engine.rule import rule

_ADVICE = "Correct it."


@rule(
    "invalid-attribute", "structure", "error", formats=formats_that(lambda each: each.has_known_ops)
)
def check(context: Context) -> Iterator[Report]:
    """An attribute, an id or a dim is missing, malformed or out of range.

    OpenVINO refuses some of these. Others it reads up to the first bad character, or replaces
    with a default, so that the model loads and computes something else.

    An ONNX node may have only the attributes of its opset. ONNX Runtime refuses any other, and
    OpenVINO ignores it. Where a later opset made the attribute an input, as with `axes`, the fix
    moves it there. It is unsafe, because OpenVINO's results change to what was meant.
    """
    for layer in context.suspects.layers():
        if layer.source.read_problems:
            yield report_problem(layer, layer.source.read_problems[0], _ADVICE)
    for layer, problem in context.problems(AttributeProblem):
        yield report_problem(layer, problem, _ADVICE)._replace(
            fix=_move_to_inputs(context, layer, problem)
        )


def _move_to_inputs(context: Context, layer: Layer, problem: Problem) -> Fix | None:
    if not isinstance(problem, MovedAttributeProblem):
        return None
    if any(body in context.model.document.dialect.shared_bodies for _, body in layer.view.path):
        return None
    edits: list[Edit] = []
    for name, (index, value) in problem.inputs.items():
        edits += (RemoveAttribute(layer, name), Feed(layer, index, value))
    names = " and ".join(f"'{name}'" for name in problem.inputs)
    title = f"Give {names} as {'an input' if len(problem.inputs) == 1 else 'inputs'}"
    return Fix(title, lambda: edits, "unsafe")
