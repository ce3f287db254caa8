from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.edit.edits import Edit, Feed, RemoveAttribute
from ....model.formats.ir.modern import UnversionedDialect
from ....model.problems import AttributeProblem, MovedAttributeProblem, Problem
from ...engine.context import Context
from ...engine.finding import Fix
from ...engine.rule import Report, report_problem, rule

_ADVICE = "Correct it."


@rule("invalid-attribute", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """An attribute, an id or a dim is missing, malformed or out of range.

    OpenVINO refuses some of these. Others it reads up to the first bad character, or replaces
    with a default, so that the model loads and computes something else.

    An ONNX node may have only the attributes of its opset. ONNX Runtime refuses any other, and
    OpenVINO ignores it. Where a later opset made the attribute an input, as with `axes`, the fix
    moves it there. It is unsafe, because OpenVINO's results change to what was meant.
    """
    if isinstance(context.model.document.dialect, UnversionedDialect):
        return
    for layer in context.suspects.layers():
        if layer.source.read_problems:
            yield report_problem(layer, layer.source.read_problems[0], _ADVICE)
    for layer, problem in context.problems(AttributeProblem):
        yield report_problem(layer, problem, _ADVICE)._replace(fix=_move_to_inputs(layer, problem))


def _move_to_inputs(layer: Layer, problem: Problem) -> Fix | None:
    if not isinstance(problem, MovedAttributeProblem):
        return None
    # Only ONNX has the problem, and checking other formats should not load its reader.
    from ....model.formats.onnx.natives import FUNCTION_BODY

    if any(body == FUNCTION_BODY for _, body in layer.view.path):
        return None
    edits: list[Edit] = []
    for name, (index, value) in problem.inputs.items():
        edits += (RemoveAttribute(layer, name), Feed(layer, index, value))
    names = " and ".join(f"'{name}'" for name in problem.inputs)
    title = f"Give {names} as {'an input' if len(problem.inputs) == 1 else 'inputs'}"
    return Fix(title, lambda: edits, "unsafe")
