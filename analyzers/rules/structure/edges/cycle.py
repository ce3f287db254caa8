from collections.abc import Iterator

from ....engine.context import Context
from ....engine.report import Note, Report
from ....engine.rule import rule

_MAX_NAMES = 6


@rule("cycle", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """A layer depends on its own output.

    The finding is on the edge of the cycle that runs furthest back in the file. A real
    recurrence needs a Loop, a TensorIterator, or ReadValue with Assign.
    """
    verb = "Point this edge at" if context.model.format.has_edge_list else "Take this input from"
    advice = f"{verb} an earlier layer."
    for view in context.model.views:
        for cycle in view.graph.wiring.cycles:
            layers = [view.layer(position) for position in cycle.layers]
            names = [f"'{layer.name}'" for layer in (*layers, layers[0])]
            if len(names) > _MAX_NAMES:
                names[3:-2] = ["..."]
            message = f"it depends on its own output: {' -> '.join(names)}. {advice}"
            edge = view.graph.scope.edges_into(cycle.layers[0], cycle.port)[0]
            span = context.model.document.locate_edge(view.path, edge)
            yield Report(layers[0], message, span, [Note(layers[-1], "closes the cycle")])
