from collections.abc import Iterator

from .....model.formats.ir.modern import UnversionedDialect
from ....engine.context import Context
from ....engine.rule import Report, rule


@rule("no-outputs", "structure", "warning")
def check(context: Context) -> Iterator[Report]:
    """The model has no layers, or no outputs.

    OpenVINO reads such a file as a model that computes nothing.
    """
    graph, document = context.model.graph, context.model.document
    if not document.is_intact or isinstance(document.dialect, UnversionedDialect):
        return
    if not graph.lowered:
        wanted = "layers in <layers>" if context.ir else "nodes in the graph"
        yield Report(None, f"expected {wanted}, found none. Convert the model again.")
    elif not graph.roots and all(layer.outputs for layer in graph.scope.layers):
        if context.ir:
            yield Report(None, "expected a Result layer, found none. Add one for each output.")
        else:
            yield Report(None, "expected outputs in the graph, found none. Name at least one.")
