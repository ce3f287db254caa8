from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("execution-graph", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """The file is a dump of a compiled model, not a model.

    `benchmark_app -exec_graph_path` and `get_runtime_model` write what a device runs, with fused
    layers and their timings. It looks like IR, but OpenVINO cannot load it.
    """
    if any("execTimeMcs" in layer.attributes for layer in context.model.graph.scope.layers[:4]):
        message = (
            "expected a model, found an execution graph: its layers carry a device's timings "
            "(execTimeMcs). Open the IR that it was compiled from."
        )
        yield Report(None, message)
