from collections.abc import Iterator

from .....model.problems import Part
from ....engine.context import Context
from ....engine.report import Note, Report
from ....engine.rule import rule


@rule("extra-edge", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """Several edges lead to one input port.

    An output may feed many inputs, but an input takes exactly one edge.
    """
    if not context.wiring_is_trusted:
        return
    for view in context.model.views:
        edges, locate = view.graph.scope.edges, context.model.document.locate_edge
        for layer in map(view.layer, sorted(view.graph.miswired)):
            incoming = view.graph.wiring.incoming[layer.position]
            for port in layer.source.inputs:
                if len(incoming.get(port.id, ())) < 2:
                    continue
                numbers = view.graph.scope.edges_into(layer.position, port.id)
                if not context.model.format.has_edge_list:
                    message = (
                        f"expected one node to give its input '{port.names[0]}', found "
                        f"{len(numbers)}. Rename the output of all but the right one."
                    )
                    yield Report(layer, message, Part("input", port.id))
                else:
                    origins = " and ".join(edges[number].from_layer for number in numbers)
                    message = (
                        f"expected one edge into its input port {port.id}, found {len(numbers)}, "
                        f"from the layers {origins}. Remove all but the right one."
                    )
                    others = [
                        Note(None, "another edge into it", locate(view.path, n)) for n in numbers
                    ]
                    yield Report(layer, message, locate(view.path, numbers[-1]), others[:-1])
