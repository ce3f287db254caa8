"""Says which layers a part keeps and what feeds them. Each format writes that in its own way."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ..core.dtypes import ELEMENT_TYPES, Array, storage_type
from ..core.graph import Graph, Output
from ..core.tensor import TensorInfo
from ..core.traversal import reach
from ..ops.data.boundary import Result
from ..ops.data.state import Assign, ReadValue

Supply: TypeAlias = Callable[[Output], TensorInfo | Array | None]
"""What stands in for a tensor: an input of this kind, or a constant. None keeps its layer."""


class Part(NamedTuple):
    layers: frozenset[int]
    """By position. A part without any passes one input through, under the file's header."""
    outputs: Sequence[Output] = ()
    inputs: Mapping[Output, TensorInfo] = {}
    """The tensors that become inputs. They come before those that the part keeps."""
    constants: Mapping[Output, Array] = {}
    """The tensors that become constants, each in the type in which it is stored."""
    takes_recording: bool = False
    """Whether the new inputs must be found in the file that `run --save` writes of the whole."""
    keeps_remarks: bool = True
    """Whether text that no engine reads stays, such as an exporter's stack traces."""

    def results(self, graph: Graph) -> list[tuple[Output, int | None]]:
        """Each output, with the model's own Result for it if the part keeps one."""
        own = _results_by_source(graph, self.layers)
        return [(each, own[each].pop(0) if own.get(each) else None) for each in self.outputs]


def enclose(graph: Graph, roots: Iterable[int], outputs: Sequence[Output], supply: Supply) -> Part:
    """The part with these layers and outputs, and all that they need but are not supplied with."""
    inputs: dict[Output, TensorInfo] = {}
    constants: dict[Output, Array] = {}
    partners = _state_partners(graph)

    def producers(tensors: Iterable[Output | None]) -> Iterator[int]:
        for tensor in filter(None, tensors):
            given = supply(tensor)
            if given is None:
                yield tensor.layer
            elif isinstance(given, TensorInfo):
                inputs[tensor] = given
            else:
                constants[tensor] = given

    def needs(position: int) -> list[int]:
        return [*producers(graph.sources[position]), *partners.get(position, ())]

    layers = set(reach([*roots, *producers(outputs)], needs))
    own = _results_by_source(graph, range(len(graph.lowered)))
    layers.update(own[each].pop(0) for each in outputs if own.get(each))
    return Part(frozenset(layers), outputs, dict(sorted(inputs.items())), constants)


def exits(graph: Graph, layers: Collection[int]) -> list[Output]:
    """The tensors of these layers that other layers take, or that the model gives."""
    results = set(graph.positions_of(Result))
    takers = (at for at in range(len(graph.sources)) if at not in layers or at in results)
    return sorted({s for at in takers for s in graph.sources[at] if s and s.layer in layers})


def as_constant(array: Array, dtype: str | None) -> Array | None:
    """The array as `Part.constants` holds it. None for text, and for types that are packed."""
    if dtype is None or ELEMENT_TYPES[dtype].bits < 8:
        return None
    return array.astype(storage_type(dtype), order="C")


def _results_by_source(graph: Graph, among: Collection[int]) -> dict[Output, list[int]]:
    found: dict[Output, list[int]] = {}
    for position in graph.positions_of(Result):
        for source in filter(None, graph.sources[position][:1] if position in among else ()):
            found.setdefault(source, []).append(position)
    return found


def _state_partners(graph: Graph) -> dict[int, list[int]]:
    """For each layer that reads or writes a variable, all that do. Engines want both or none."""
    users: dict[str, list[int]] = {}
    for position in (*graph.positions_of(ReadValue), *graph.positions_of(Assign)):
        for node in graph.lowered[position].nodes:
            if isinstance(node.op, ReadValue | Assign):
                users.setdefault(node.op.variable_id, []).append(position)
    return {position: positions for positions in users.values() for position in positions}
