from collections.abc import Iterator

from ....model.core.graph import Layer
from ....model.problems import TypeProblem
from ...engine.context import Context
from ...engine.report import Note, Report, report_problem
from ...engine.rule import rule


@rule("type-mismatch", "type", "error", spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """A layer gets an element type that it does not take, or inputs of two types.

    OpenVINO converts nothing by itself. If an earlier layer gives another type than its port
    declares, as after an edit of `element_type`, the finding is on that layer.
    """
    victims: dict[Layer, list[Layer]] = {}
    origins: dict[Layer, Layer] = {}
    for layer, problem in context.problems(TypeProblem):
        if (origin := _first_changed(layer, origins)) is None:
            yield report_problem(layer, problem, "Put a Convert before it, or change the input.")
        else:
            victims.setdefault(origin, []).append(layer)
    for origin, layers in victims.items():
        if context.model.format.checks_declared_types and not origin.is_constant:
            continue  # `declared-type` reports it, with a fix.
        given, declared = origin.lowered.outputs[0].dtype, origin.source.outputs[0].declared.dtype
        message = (
            f"its output is {given}, but its port declares {declared}. With that type "
            f"{layers[0].label} fails: {layers[0].lowered.problem}. "
            "Undo the change here, or put a Convert after it."
        )
        notes = [Note(layer, f"fails: {layer.lowered.problem}") for layer in layers]
        yield Report(origin, message, related=notes)


def _first_changed(layer: Layer, origins: dict[Layer, Layer]) -> Layer | None:
    """The earliest layer of an unbroken chain before this one whose types are not as declared.

    `origins` keeps the answer for each layer of the chains that were walked.
    """
    chain = [layer]
    while chain[-1] not in origins:
        changed = next((p for p in chain[-1].producers if p and _is_changed(p)), None)
        if changed is None:
            break
        chain.append(changed)
    origin = origins.get(chain[-1], chain[-1])
    origins.update(dict.fromkeys(chain[1:], origin))
    return None if origin == layer else origin


def _is_changed(layer: Layer) -> bool:
    types = layer.lowered.outputs[0].dtype, layer.source.outputs[0].declared.dtype
    return None not in types and types[0] != types[1]
