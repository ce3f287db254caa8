from collections.abc import Iterator, Sequence

from .....model.core.graph import Layer, View
from .....model.core.source import Port
from .....model.text import Span, plural
from ....engine.context import Context
from ....engine.report import MAX_RELATED, Note, Report, summarized
from ....engine.rule import rule

_ADVICE = "Correct the port or remove the edge."


@rule("dangling-edge", "structure", "error")
def check(context: Context) -> Iterator[Report]:
    """An edge names a layer or a port that does not exist.

    This is what is left when a layer is deleted by hand, or an id is mistyped. From v10 on,
    OpenVINO ignores an edge that only leads *to* a missing layer, so that one is a warning.
    In a TensorFlow graph, the edge is a node's `input`.
    """
    if context.wiring_is_trusted:
        for view in context.model.views:
            yield from (_missing_layers if context.model.format.has_edge_list else _missing_nodes)(
                context, view
            )
            yield from _missing_ports(context, view)


def _missing_layers(context: Context, view: View) -> Iterator[Report]:
    wiring, edges = view.graph.wiring, view.graph.scope.edges
    by_id: dict[str, list[int]] = {}
    for number in wiring.dangling:
        edge = edges[number]
        missing = edge.to_layer if edge.from_layer in wiring.position else edge.from_layer
        by_id.setdefault(missing, []).append(number)

    for missing, numbers in by_id.items():
        outgoing = [number for number in numbers if edges[number].from_layer == missing]
        number = (outgoing or numbers)[0]
        edge, span = edges[number], _span(context, view, number)
        position = wiring.position.get(edge.to_layer if outgoing else edge.from_layer)
        layer = None if position is None else view.layer(position)
        if not missing:
            attribute = "from-layer" if outgoing else "to-layer"
            yield Report(layer, f"this edge has no {attribute}. Add it.", span)
        elif outgoing and layer and len(numbers) > 1:
            message = (
                f"its input comes from the layer with id {missing}, which does not exist. "
                "Put that layer back, or connect this one to another."
            )
            spans = (_span(context, view, n) for n in numbers[:MAX_RELATED])
            notes = [Note(None, f"this edge names {missing}", span) for span in spans]
            yield Report(layer, message, related=notes)
        else:
            is_ignored = view.graph.has_result_layers and (not outgoing or layer is None)
            message = (
                f"this edge {'comes from' if outgoing else 'leads to'} the layer with id "
                f"{missing}, which does not exist. Correct the id or remove the edge."
            )
            yield Report(layer, message, span, severity="warning" if is_ignored else None)


def _missing_nodes(context: Context, view: View) -> Iterator[Report]:
    """A framework's node names its inputs itself, so the missing end is always the producer."""
    wiring, edges = view.graph.wiring, view.graph.scope.edges
    by_name: dict[str, list[int]] = {}
    for number in wiring.dangling:
        by_name.setdefault(edges[number].from_layer, []).append(number)
    for missing, numbers in by_name.items():
        first, *others = (view.layer(wiring.position[edges[n].to_layer]) for n in numbers)
        message = f"its input '{missing}' is the name of no node. Correct it, or add that node."
        yield summarized(Report(first, message, _span(context, view, numbers[0])), others)


def _missing_ports(context: Context, view: View) -> Iterator[Report]:
    wiring = view.graph.wiring
    reported: set[tuple[Layer, str]] = set()
    for layer in map(view.layer, sorted(view.graph.miswired)):
        for port in sorted(wiring.incoming[layer.position]):
            if all(own.id != port for own in layer.source.inputs):
                has = _listed("input", layer.source.inputs)
                message = f"this edge names its input port {port or '(none)'}, but it has {has}."
                yield Report(layer, f"{message} {_ADVICE}", _span_into(context, layer, port))
        for end, link in sorted(wiring.links[layer.position].items()):
            producer, port = view.layer(link.producer), link.from_port
            outputs = producer.source.outputs
            if any(own.id == port for own in outputs) or (producer, port) in reported:
                continue
            reported.add((producer, port))
            span, has = _span_into(context, layer, end), _listed("output", outputs)
            if not context.model.format.has_edge_list:
                message = (
                    f"its input names output {port} of '{producer.name}', which has "
                    f"{plural(len(outputs), 'output')}, counted from 0. Correct the number."
                )
                yield Report(layer, message, span)
            elif _is_edge_wrong(producer, port):
                message = (
                    f"this edge comes from port {port or '(none)'} of '{producer.name}', which has "
                    f"{has}. {_ADVICE}"
                )
                yield Report(layer, message, span, [Note(producer, f"has {has}")])
            else:
                message = f"this edge names its output port {port or '(none)'}, but it has {has}."
                note = Note(layer, "is left without this input")
                yield Report(producer, f"{message} {_ADVICE}", span, [note])


def _is_edge_wrong(producer: Layer, port: str) -> bool:
    """Else the port's own id was changed: several edges agree on the old one, or it is far out."""
    source, wiring = producer.source, producer.view.graph.wiring
    # Old converters kept two ids for the weights and the biases.
    usual = {str(number) for number in range(len(source.inputs) + len(source.outputs) + 2)}
    links = (
        link for at in wiring.consumers[producer.position] for link in wiring.links[at].values()
    )
    is_alone = sum(link == (producer.position, port) for link in links) == 1
    return is_alone and all(own.id in usual for own in source.outputs)


def _listed(side: str, ports: Sequence[Port]) -> str:
    ids = ", ".join(port.id for port in ports)
    return f"only the {side} port{'s' if len(ports) > 1 else ''} {ids}" if ports else f"no {side}"


def _span(context: Context, view: View, number: int) -> Span:
    return context.model.document.locate_edge(view.path, number)


def _span_into(context: Context, layer: Layer, port: str) -> Span:
    return _span(context, layer.view, layer.view.graph.scope.edges_into(layer.position, port)[0])
