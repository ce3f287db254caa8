"""One scope of a file that is to be written: a flat graph in which every node is a layer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ....core.dtypes import ELEMENT_TYPES, is_float
from ....core.graph import Layer, Output, View
from ....core.model import Model
from ....core.tensor import TensorInfo
from ....core.traversal import dependencies_first
from ....ops import Op
from ....ops.data.boundary import Parameter, Result, StoredConstant
from ....ops.data.state import Assign, ReadValue
from ....problems import IrlensError
from ..document import IrDocument


@dataclass(eq=False)
class Vertex:
    name: str
    op: Op | None
    """None for a layer that is written as its source states it."""
    inputs: list[VertexOutput]
    outputs: Sequence[TensorInfo]
    origin: Layer | None = None
    element: Element | None = None
    """The source's own text, where it is reused."""
    tensor_names: dict[int, list[str]] = field(default_factory=dict)
    is_helper: bool = False
    """Whether the name is made up, and so has to give way to those of real layers."""


class VertexOutput(NamedTuple):
    vertex: Vertex
    port: int

    @property
    def info(self) -> TensorInfo:
        return self.vertex.outputs[self.port]

    @property
    def names(self) -> list[str]:
        return self.vertex.tensor_names.setdefault(self.port, [])

    def call(self, names: Iterable[str]) -> None:
        self.names.extend([name for name in names if name and name not in self.names])


class Netlist:
    """Layers are added on demand, so what nothing asks for is left out."""

    def __init__(self, model: Model, view: View) -> None:
        self.model = model
        self.view = view
        self.parameters: list[Vertex] = []
        self.results: list[Vertex] = []
        self.sinks: list[Vertex] = []
        self.added: dict[int, list[Vertex]] = {}
        """The nodes of each layer that has been added, by its position."""
        self._tensors: dict[Output, VertexOutput] = {}

    def add_input(self, position: int) -> Vertex:
        self._add(position)
        vertices = self.added[position]
        self.parameters.append(next((v for v in vertices if _is_parameter(v)), vertices[0]))
        return self.parameters[-1]

    def replace(self, output: Output, name: str, op: Op, info: TensorInfo) -> VertexOutput:
        """Has an op without inputs give a tensor. Call it before any user of that is added."""
        self._tensors[output] = VertexOutput(Vertex(name, op, [], [info]), 0)
        return self._tensors[output]

    def add_output(self, output: Output, result: Layer | None = None) -> Vertex:
        """`result` is the source's own Result layer for this output, if it has one."""
        tensor = self.tensor(output)
        name = result.name if result else f"{self.view.layer(output.layer).name}/result"
        vertex = Vertex(name, Result(), [tensor], (), result, is_helper=result is None)
        self.results.append(vertex)
        return vertex

    def add_state_writers(self) -> None:
        """Adds the Assign of each variable that the layers added so far, or it in turn, read."""
        writers: dict[str, list[int]] = {}
        for layer in self.view.layers(Assign):
            for op in (node.op for node in layer.lowered.nodes if isinstance(node.op, Assign)):
                writers.setdefault(op.variable_id, []).append(layer.position)
        while writers:
            ops = (vertex.op for vertices in self.added.values() for vertex in vertices)
            read = [op.variable_id for op in ops if isinstance(op, ReadValue)]
            positions = [position for variable in read for position in writers.pop(variable, ())]
            if not positions:
                break
            for position in positions:
                self._add(position)
                self.sinks += [v for v in self.added[position] if isinstance(v.op, Assign)]

    def tensor(self, output: Output) -> VertexOutput:
        if output not in self._tensors:
            self._add(output.layer)
        return self._tensors[output]

    def vertices(self) -> list[Vertex]:
        """The live nodes, producers first, and inputs and outputs in their order."""
        roots = [*self.parameters, *(t.vertex for r in self.results for t in r.inputs)]
        roots += [*self.sinks, *self.results]
        ordered: dict[Vertex, None] = {}

        def waiting(vertex: Vertex) -> list[Vertex]:
            return [tensor.vertex for tensor in vertex.inputs if tensor.vertex not in ordered]

        for root in roots:
            for vertex in dependencies_first(root, waiting):
                ordered.setdefault(vertex)
        taken = {vertex.name for vertex in ordered if not vertex.is_helper}
        for vertex in (vertex for vertex in ordered if vertex.is_helper):
            stem, number = vertex.name, 0
            while vertex.name in taken:
                number += 1
                vertex.name = f"{stem}_{number}"
            taken.add(vertex.name)
        return list(ordered)

    def _add(self, position: int) -> None:
        def waiting(at: int) -> list[int]:
            sources = self.view.graph.sources[at]
            return [s.layer for s in sources if s and s not in self._tensors]

        for at in dependencies_first(position, waiting):
            self._add_layer(at)

    def _add_layer(self, position: int) -> None:
        if position in self.added:
            return
        layer = self.view.layer(position)
        sources = self.view.graph.sources[position]
        if None in sources:
            raise _unwritable(layer, "one of its inputs is not connected")
        inputs = [self._tensors[source] for source in sources if source]
        write = self._as_nodes if layer.lowered.is_known else self._as_stated
        vertices, outputs = write(layer, inputs)
        self.added[position] = vertices
        for port, tensor in enumerate(outputs):
            if self._tensors.setdefault(Output(position, port), tensor) is tensor:
                # A program feeds an input by its name, before any mean is subtracted.
                named = next((VertexOutput(v, 0) for v in vertices if _is_parameter(v)), tensor)
                named.call(self.model.tensor_names(layer, port))

    def _as_nodes(
        self, layer: Layer, slots: list[VertexOutput]
    ) -> tuple[list[Vertex], list[VertexOutput]]:
        lowered, vertices = layer.lowered, list[Vertex]()
        if problem := lowered.problem or next(iter(layer.source.read_problems), None):
            raise _unwritable(layer, problem.message)
        if lowered.results is None:
            raise _unwritable(layer, self._explain_undecided())
        completed = {value.slot: info for value, info in zip(lowered.results, lowered.outputs)}
        for op, inputs, outputs in lowered.nodes:
            infos = [completed.get(value.slot, value.info) for value in outputs]
            fed = [slots[value.slot] for value in inputs]
            vertices.append(
                Vertex(f"{layer.name}/{op.name}", op, fed, infos, layer, is_helper=True)
            )
            slots += [VertexOutput(vertices[-1], port) for port in range(len(outputs))]
        results = [slots[value.slot] for value in lowered.results]
        givers = [tensor.vertex for tensor in results] or vertices[-1:]
        for vertex in [*filter(_is_parameter, vertices), *givers]:
            if vertex.origin == layer:
                vertex.name, vertex.is_helper = layer.name, False
                break
        return vertices, results

    def _as_stated(
        self, layer: Layer, inputs: list[VertexOutput]
    ) -> tuple[list[Vertex], list[VertexOutput]]:
        """A legacy layer's blobs become further inputs, which is how extensions get them today."""
        element = self._element(layer)
        for name, (offset, size, dtype) in (
            () if element is not None else layer.source.blobs.items()
        ):
            dtype = dtype or "u8"
            shape = (size * 8 // (ELEMENT_TYPES[dtype].bits or 8),)
            op = StoredConstant(element_type=dtype, shape=shape, offset=offset, size=size)
            stored = Vertex(f"{layer.name}/{name}", op, [], [op.infer()], is_helper=True)
            inputs.append(VertexOutput(stored, 0))
        infos = layer.lowered.outputs
        if element is None:
            infos = [info._replace(dtype=_computed_type(info, layer)) for info in infos]
        vertex = Vertex(layer.name, None, inputs, infos, layer, element)
        return [vertex], [VertexOutput(vertex, port) for port in range(len(infos))]

    def _element(self, layer: Layer) -> Element | None:
        document = self.model.document
        if isinstance(document, IrDocument) and not document.is_legacy:
            return document.layer_tag(layer.view.path, layer.position)
        return None

    def _explain_undecided(self) -> str:
        weights = self.model.weights
        if weights.state != "present":
            return weights.explain_absence()
        return "the shapes, constants or number format that it needs are not known"


def _is_parameter(vertex: Vertex) -> bool:
    return isinstance(vertex.op, Parameter)


def _computed_type(info: TensorInfo, layer: Layer) -> str:
    dtype = info.dtype or layer.source.precision
    return "f32" if dtype is None or is_float(dtype) else dtype


def _unwritable(layer: Layer, reason: str) -> IrlensError:
    return IrlensError(f"cannot write {layer.label}: {reason}")
