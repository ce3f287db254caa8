from collections.abc import Iterator

from .....model.core.dims import format_shape
from .....model.core.graph import Layer
from .....model.core.source import Port
from .....model.problems import Part
from ....engine.context import Context
from ....engine.report import Note, Report
from ....engine.rule import rule


@rule("missing-edge", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """No edge leads to one of a layer's inputs.

    Today's OpenVINO refuses the file. The legacy engine turns the port into one more input of
    the network, without a word. In ONNX, the node names a tensor that nothing gives.
    """
    if not context.wiring_is_trusted:
        return
    for view in context.model.views:
        for layer in map(view.layer, sorted(view.graph.miswired)):
            incoming = view.graph.wiring.incoming[layer.position]
            ports = layer.source.inputs
            # An edge to a port that does not exist was meant for the one that is left empty.
            if layer.source.read_problems or incoming.keys() - {port.id for port in ports}:
                continue
            unfed = [port for port in ports if port.id not in incoming]
            if unfed and context.model.format.has_edge_list:
                yield _no_edge(layer, unfed, context.unused_outputs.nearest_for(layer, unfed[0]))
            elif unfed:
                yield _unknown_tensor(layer, unfed[0])


def _unknown_tensor(layer: Layer, port: Port) -> Report:
    name = port.names[0] if port.names else port.id
    message = (
        f"no node, initializer or input of the graph gives the tensor '{name}'. "
        "Correct the name, or add what gives it."
    )
    return Report(layer, message, Part("input", port.id))


def _no_edge(layer: Layer, unfed: list[Port], donor: Layer | None) -> Report:
    port = unfed[0]
    ports = f"port{'s' if len(unfed) > 1 else ''} {', '.join(each.id for each in unfed)}"
    if donor is None:
        return Report(
            layer, f"no edge leads to its input {ports}. Add one.", Part("input", port.id)
        )
    edge = (
        f'<edge from-layer="{donor.source.id}" from-port="{donor.source.outputs[0].id}" '
        f'to-layer="{layer.source.id}" to-port="{port.id}"/>'
    )
    message = f"no edge leads to its input {ports}. If '{donor.name}' should feed it, add {edge}."
    note = Note(donor, f"gives {format_shape(port.declared.shape)}, which nothing uses")
    return Report(layer, message, Part("input", port.id), [note])
