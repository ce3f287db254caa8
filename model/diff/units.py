"""Groups layers for a diff: a layer counts together with its constants and its Results."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..core.graph import Layer, Node, View
from ..ops.data.boundary import Result
from .constants import REARRANGING, Stored, as_constant, weights_of

_FAMILIES = {"Squeeze": "Reshape", "Unsqueeze": "Reshape"}
_AROUND_THE_WORK = ("Pad", "Slice", "StridedSlice", "ShapeOf")
_TAKES_BIASES = ("convolution", "convolutionbackpropdata", "matmul")
_COUNTER = re.compile(r"(?<=_)\d+|\d{3,}")


@dataclass(eq=False)
class Unit:
    """A layer together with its constants."""

    layer: Layer
    last: Layer
    """The layer that gives the outputs: `layer`, or the Add of its biases."""
    kind: str
    work: list[Node]
    """The core nodes that say what the layer does to its data."""
    weights: list[Stored]
    producers: list[tuple[Unit, int] | None] = field(default_factory=list)
    """The unit and the output behind each input that is no constant; None for a loose one."""
    consumers: list[tuple[Unit, int]] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    """The ports that are outputs of the scope."""

    @property
    def name(self) -> str:
        """OpenVINO's converters pass a layer's name on to the Add of its biases."""
        name = self.layer.name
        return name if self.last == self.layer else name.removesuffix("/WithoutBiases")

    @property
    def stem(self) -> str:
        """The name without the numbers that differ from one conversion to the next."""
        return _COUNTER.sub("", self.name)


def read_units(view: View, *, in_core_terms: bool) -> list[Unit]:
    """Producers first. `in_core_terms` evens out how formats name and split their layers."""
    graph = view.graph
    ends = {output.layer for output in graph.outputs}
    results, inputs = set(graph.positions_of(Result)), set(graph.inputs)
    units: dict[int, Unit] = {}
    constants: dict[int, Stored] = {}
    for layer in map(view.layer, graph.wiring.order):
        position, sources = layer.position, graph.sources[layer.position]
        given = {
            at: constants[s.layer] for at, s in enumerate(sources) if s and s.layer in constants
        }
        if constant := as_constant(layer, given):
            constants[position] = constant
        if position in results or (constant and position not in ends):
            continue
        work = _work(layer, given)
        kind = family(work[0]) if in_core_terms and work else layer.source.type
        kind = "parameter" if position in inputs else kind.lower()
        weights = [constant._replace(role="data")] if constant else weights_of(layer, given)
        unit = Unit(layer, layer, kind, work, weights)
        fed = [source for port, source in enumerate(sources) if port not in given]
        unit.producers = [(units[s.layer], s.port) if s and s.layer in units else None for s in fed]
        if in_core_terms and (owner := _biased(unit, ends)):
            owner.last = layer
            owner.work += work
            owner.weights.append(weights[0]._replace(role="biases"))
            units[position] = owner
            continue
        units[position] = unit
        for port, source in enumerate(unit.producers):
            if source:
                source[0].consumers.append((unit, port))
    for position, port in graph.outputs:
        if position in units:
            units[position].outputs.append(port)
    return list(dict.fromkeys(units.values()))


def family(node: Node) -> str:
    name = node.op.name
    return _FAMILIES.get(name) or name.replace("GroupConvolution", "Convolution")


def _work(layer: Layer, given: dict[int, Stored]) -> list[Node]:
    if layer.lowered.results is None:
        return []
    flowing = set(range(len(layer.lowered.inputs))) - given.keys()
    nodes = []
    for node in layer.lowered.nodes:
        if any(value.slot in flowing for value in node.inputs):
            flowing.update(value.slot for value in node.outputs)
            nodes.append(node)
    active = (node for node in nodes if not node.op.traits & REARRANGING)
    return [node for node in active if node.op.name not in _AROUND_THE_WORK] or nodes[-1:]


def _biased(unit: Unit, ends: set[int]) -> Unit | None:
    """The convolution or dense layer whose biases this unit adds."""
    if unit.kind != "add" or len(unit.weights) != 1 or len(unit.producers) != 1:
        return None
    owner = unit.producers[0] and unit.producers[0][0]
    if owner is None or owner.kind not in _TAKES_BIASES or len(owner.work) != 1:
        return None
    return owner if len(owner.layer.consumers()) == 1 and owner.layer.position not in ends else None
