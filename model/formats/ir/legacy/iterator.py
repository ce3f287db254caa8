"""TensorIterator, whose port map leads straight to the ports of its body's layers."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.graph import Output, Value
from ....core.source import Edge, Port, Record, Scope, SourceLayer
from ....inference.bodies import BodyPlan, analyse_loop, keeping_bodies
from ....inference.builder import Builder
from ....ops import control
from ....problems import PortProblem
from ..syntax.portmap import (
    bad_entry,
    body_of,
    entries,
    find_layer,
    find_output,
    number,
    slicing_of,
)
from .base import LegacyLayer, layer_type


@layer_type("TensorIterator")
class TensorIterator(LegacyLayer):
    def lower(self, b: Builder, *inputs: Value) -> Sequence[Value]:
        body = _Body(b.layer)
        with keeping_bodies(b, {"body": body.scope}):
            plan = BodyPlan("body", body.scope, body.inputs(), body.outputs())
            op = control.TensorIterator(body=analyse_loop(b, plan, [v.info for v in inputs]))
            return b.add(op, *inputs, outputs=len(plan.outputs))


class _Body:
    """A body with a made-up Input before each port that no edge feeds.

    They follow the real layers, whose positions therefore stay those in the file.
    """

    def __init__(self, layer: SourceLayer) -> None:
        self.layer = layer
        self.stated = body_of(layer, "body")
        layers, edges = list(self.stated.layers), list(self.stated.edges)
        self.entrances: dict[tuple[int, str], int] = {}
        """For a layer's position and a port's id, the position of the Input that feeds it."""
        fed = {(edge.to_layer, edge.to_port) for edge in edges}
        for position, inner in enumerate(self.stated.layers):
            if inner.type.lower() == "input":
                self.entrances |= {(position, port.id): position for port in inner.outputs}
            for port in inner.inputs:
                if (inner.id, port.id) not in fed:
                    self.entrances[position, port.id] = len(layers)
                    layers.append(_input_for(inner, port))
                    edges.append(Edge(layers[-1].id, "0", inner.id, port.id))
        self.scope = Scope(layers, edges)

    def inputs(self) -> tuple[control.BodyInput, ...]:
        carried = {
            self._entrance(edge, "to-layer", "to-port"): self._exit(edge, "from-layer", "from-port")
            for edge in entries(self.layer, "back_edges", "edge")
        }
        inputs: dict[int, control.BodyInput] = {}
        for record in entries(self.layer, "port_map", "input"):
            layer = self._entrance(record, "internal_layer_id", "internal_port_id")
            external, slicing = _external(record, self.layer.inputs), _slicing(record)
            back_edge = None if slicing else carried.get(layer)
            inputs[layer] = control.BodyInput(external, layer, slicing, back_edge)
        for (position, port), layer in self.entrances.items():
            if layer not in inputs:
                raise PortProblem(
                    f"expected an edge or an <input> in <port_map> for port {port} of the body's "
                    f"layer '{self.stated.layers[position].name}', found neither"
                )
        return tuple(inputs.values())

    def outputs(self) -> tuple[control.BodyOutput, ...]:
        ports = self.layer.outputs
        outputs = {
            _external(record, ports): control.BodyOutput(
                self._exit(record, "internal_layer_id", "internal_port_id"), _slicing(record)
            )
            for record in entries(self.layer, "port_map", "output")
        }
        for index, port in enumerate(ports):
            if index not in outputs:
                raise PortProblem(
                    f"expected an <output> in <port_map> for port {port.id}, found none"
                )
        return tuple(outputs[index] for index in range(len(ports)))

    def _entrance(self, record: Record, layer: str, port: str) -> int:
        key = find_layer(self.stated, record, layer), str(number(record, port))
        if key not in self.entrances:
            raise bad_entry(record, port, "the id of an input port that no edge feeds")
        return self.entrances[key]

    def _exit(self, record: Record, layer: str, port: str) -> Output:
        position = find_layer(self.stated, record, layer)
        source = find_output(self.stated, position, str(number(record, port)))
        if source is None:
            raise bad_entry(record, port, "the id of an output port")
        return source


def _input_for(layer: SourceLayer, port: Port) -> SourceLayer:
    return SourceLayer(
        f"{layer.id}.{port.id}",
        f"{layer.name}/input{port.id}",
        "Input",
        precision=layer.precision,
        outputs=(Port("0", port.declared),),
    )


def _external(record: Record, ports: Sequence[Port]) -> int:
    ids, wanted = [port.id for port in ports], str(number(record, "external_port_id"))
    if wanted not in ids:
        raise bad_entry(record, "external_port_id", f"one of the ports {', '.join(ids)}")
    return ids.index(wanted)


def _slicing(record: Record) -> control.Slicing | None:
    """An axis of -1 means none. The stride also gives the size of a part."""
    slicing = slicing_of(record)
    if slicing is None or slicing.axis == -1:
        return None
    return slicing._replace(part_size=abs(slicing.stride))
