from collections.abc import Iterator

from .....model.formats.registry import formats_that
from ....engine.context import Context
from ....engine.report import Report
from ....engine.rule import rule


@rule("no-outputs", "structure", "warning", formats=formats_that(lambda each: each.has_known_ops))
def check(context: Context) -> Iterator[Report]:
    """The model has no layers, or no outputs.

    OpenVINO reads such a file as a model that computes nothing.
    """
    graph, document = context.model.graph, context.model.document
    if not document.is_intact:
        return
    if not graph.lowered:
        wanted = (
            "layers in <layers>" if context.model.format.has_edge_list else "nodes in the graph"
        )
        yield Report(None, f"expected {wanted}, found none. Convert the model again.")
    elif not graph.roots and all(layer.outputs for layer in graph.scope.layers):
        if context.model.format.has_edge_list:
            yield Report(None, "expected a Result layer, found none. Add one for each output.")
        else:
            yield Report(None, "expected outputs in the graph, found none. Name at least one.")
