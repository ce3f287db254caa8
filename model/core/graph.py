"""The analysed model: each source layer with the core nodes that it stands for and their shapes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from ..inference.changes import Splice, changed_positions
from ..ops import Op
from ..ops.data.boundary import Constant, Parameter, Result
from ..ops.traits import Trait
from ..problems import Problem
from .dims import Shape
from .source import LayerPath, Scope, SourceLayer
from .tensor import TensorInfo
from .wiring import Wiring

VARYING_SOURCES = ("Parameter", "ReadValue")


class Value(NamedTuple):
    """A tensor inside one layer. The layer's inputs take the first slots, then node outputs."""

    slot: int
    info: TensorInfo

    @property
    def dtype(self) -> str | None:
        return self.info.dtype

    @property
    def dims(self) -> Shape:
        return self.info.dims

    @property
    def rank(self) -> int:
        return self.info.rank


class Node(NamedTuple):
    op: Op
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]


@dataclass(slots=True, eq=False)
class Lowered:
    """A pure function of a source layer and its inputs, and so reusable after an edit."""

    source: SourceLayer
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    nodes: tuple[Node, ...] = ()
    results: tuple[Value, ...] | None = None
    """The value behind each output; None if the layer is opaque, faulty or undecided."""
    bodies: Mapping[str, Graph] = field(default_factory=dict)
    problem: Problem | None = None
    is_known: bool = True
    """Whether irlens has a definition of the layer's type."""
    is_assumed: bool = False
    """Whether some output dims are the declared ones, for want of inferred ones."""
    stale_inputs: tuple[int, ...] = ()
    stale_outputs: tuple[int, ...] = ()
    """The ports whose declared dims contradict the inferred ones."""

    def for_twin(self, source: SourceLayer) -> Lowered:
        """For a layer with the same `pattern`, blobs and inputs."""
        return Lowered(source, *_ALL_BUT_SOURCE(self))

    @property
    def op_names(self) -> set[str]:
        return {node.op.name for node in self.nodes}

    def varying_nodes(self, slots: set[int]) -> list[Node]:
        """Those whose results depend on the contents of `slots`, of an input or of a variable.

        The slots of those results are added to `slots`.
        """
        found = []
        for node in self.nodes:
            is_fed = node.op.name != "ShapeOf" and any(value.slot in slots for value in node.inputs)
            if is_fed or node.op.name in VARYING_SOURCES:
                found.append(node)
                slots.update(value.slot for value in node.outputs)
        return found

    def varying_outputs(self, slots: set[int]) -> list[int]:
        """The ports that those nodes give. All of a layer that is not understood may vary."""
        if self.results is None:
            return list(range(len(self.outputs) if slots else 0))
        self.varying_nodes(varying := set(slots))
        return [port for port, value in enumerate(self.results) if value.slot in varying]


_ALL_BUT_SOURCE = attrgetter(*(each.name for each in fields(Lowered)[1:]))


class Output(NamedTuple):
    """An output of a layer: the layer's position in its scope, and the output's in the layer."""

    layer: int
    port: int


class GraphEdit(NamedTuple):
    splice: Splice
    changed: Sequence[int]
    """The layers that were lowered anew, by their new positions."""


@dataclass(eq=False)
class Graph:
    """One scope. Its lists run parallel to `scope.layers`."""

    scope: Scope
    wiring: Wiring
    lowered: Sequence[Lowered]
    sources: Sequence[tuple[Output | None, ...]]
    """What feeds each input; None where the edge is missing or unsound."""
    miswired: frozenset[int]
    """The layers with an input that nothing feeds, or an edge to a port that they lack."""
    has_result_layers: bool
    """False where, as in legacy IR, every output without a consumer is a model output."""
    _edit: tuple[object, GraphEdit | None] = field(default=(None, None), init=False)

    def positions_of(self, kind: type[Op]) -> list[int]:
        """The layers that lower to a node of this kind, in file order."""
        return sorted(self.set_of(kind))

    def set_of(self, kind: type[Op], among: set[int] | None = None) -> set[int]:
        """As `positions_of`, in no order, and quick for a few layers to choose `among`."""
        found = (positions for op, positions in self._by_op.items() if issubclass(op, kind))
        return set[int]().union(*(each if among is None else each & among for each in found))

    @cached_property
    def inputs(self) -> list[int]:
        """Without an output port, a Parameter is only a faulty layer."""
        return [at for at in self.positions_of(Parameter) if self.lowered[at].outputs]

    @cached_property
    def outputs(self) -> list[Output]:
        if self.has_result_layers:
            fed = (source for at in self.positions_of(Result) for source in self.sources[at])
            return [source for source in fed if source]
        consumed = {source for sources in self.sources for source in sources}
        return [
            Output(position, port)
            for position, lowered in enumerate(self.lowered)
            for port in range(len(lowered.outputs))
            if (position, port) not in consumed
        ]

    @cached_property
    def roots(self) -> list[int]:
        """The layers whose work is observable: outputs, and those that write state."""
        sinks = (ps for op, ps in self._by_op.items() if op.is_sink)
        return sorted({output.layer for output in self.outputs}.union(*sinks))

    def downstream(self, positions: Iterable[int]) -> set[int]:
        """The given layers and all that depend on them."""
        reached = set(positions)
        for position in self.wiring.order if reached else ():
            if any(source and source.layer in reached for source in self.sources[position]):
                reached.add(position)
        return reached

    @property
    def owners(self) -> list[int]:
        """The layers that have bodies."""
        return sorted(self._by_op.get(Op, ()))

    def edit_since(self, previous: Graph) -> GraphEdit | None:
        """None unless a small edit made this graph of `previous`."""
        if (splice := self.wiring.splice_since(previous.wiring)) is None:
            return None
        if (known := self._edit)[0] is not previous.lowered:
            changed = changed_positions(splice.aligned(previous.lowered), self.lowered)
            known = self._edit = previous.lowered, GraphEdit(splice, changed)
        return known[1]

    def take_index_from(self, previous: Graph, changed: Sequence[int]) -> None:
        """After a small edit, nothing has to look at every layer."""
        if (splice := self.wiring.splice_since(previous.wiring)) is None:
            return
        self._edit = previous.lowered, GraphEdit(splice, changed)
        if "_by_op" not in vars(previous):
            return
        old = previous._by_op
        if splice.growth:
            old = {kind: set(splice.moved(positions)) for kind, positions in old.items()}
        before = splice.aligned(previous.lowered)
        flipped: dict[type[Op], set[int]] = defaultdict(set)
        for position in changed:
            for kind in _kinds(before[position]) ^ _kinds(self.lowered[position]):
                flipped[kind].add(position)
        self._by_op = old | {kind: old.get(kind, set()) ^ flipped[kind] for kind in flipped}

    @cached_property
    def _by_op(self) -> dict[type[Op], set[int]]:
        found: dict[type[Op], set[int]] = defaultdict(set)
        for position, lowered in enumerate(self.lowered):
            for kind in _kinds(lowered):
                found[kind].add(position)
        return dict(found)


def _kinds(lowered: Lowered | None) -> set[type[Op]]:
    """`Op` itself marks a layer with bodies, which a faulty one may have without any node."""
    if lowered is None:
        return set()
    kinds = {type(node.op) for node in lowered.nodes}
    return kinds | {Op} if lowered.bodies else kinds


class View(NamedTuple):
    """A graph together with the way to it. Bodies are reused, so they cannot know that."""

    graph: Graph
    owner: Layer | None = None
    body: str = ""

    @property
    def path(self) -> LayerPath:
        if self.owner is None:
            return ()
        return (*self.owner.view.path, (self.owner.position, self.body))

    def layer(self, position: int) -> Layer:
        return Layer(self, position)

    def layers(self, kind: type[Op] | None = None) -> Iterator[Layer]:
        """The layers of this scope in file order, or only those with a node of this kind."""
        graph = self.graph
        return map(self.layer, graph.positions_of(kind) if kind else range(len(graph.lowered)))

    def walk(self) -> Iterator[View]:
        """This scope and every body inside it."""
        yield self
        for position in self.graph.owners:
            for name, body in self.graph.lowered[position].bodies.items():
                yield from View(body, self.layer(position), name).walk()


class Layer(NamedTuple):
    """A handle on one layer, from which its neighbours can be reached."""

    view: View
    position: int

    @property
    def lowered(self) -> Lowered:
        return self.view.graph.lowered[self.position]

    @property
    def source(self) -> SourceLayer:
        return self.lowered.source

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def key(self) -> str:
        """Identifies the layer across edits and processes. Names cannot: real files repeat them."""
        owner = self.view.owner
        return f"{owner.key}/{self.view.body}/{self.source.id}" if owner else self.source.id

    @property
    def outermost(self) -> Layer:
        """The layer of the model's own scope that is this one, or holds it in a body."""
        owner = self.view.owner
        return self if owner is None else owner.outermost

    @property
    def label(self) -> str:
        """How messages refer to the layer."""
        source = self.source
        name = f"'{source.name}'" if source.name else f"with id {source.id or '?'}"
        return f"{source.type or 'layer'} {name}"

    @property
    def active_ops(self) -> set[str]:
        """The names of its ops, but for those that only supply or convert values."""
        return {node.op.name for node in self.lowered.nodes if node.op.traits != Trait.PASSIVE}

    def does(self, traits: Trait) -> bool:
        """Whether one of its ops has one of the traits."""
        return any(node.op.traits & traits for node in self.lowered.nodes)

    def does_only(self, traits: Trait, *also: str) -> bool:
        """Whether it is understood, and each active op has one of the traits or names."""
        allowed, lowered = traits | Trait.PASSIVE, self.lowered
        return lowered.results is not None and all(
            node.op.traits & allowed or node.op.name in also for node in lowered.nodes
        )

    @property
    def is_constant(self) -> bool:
        """Whether the layer only supplies stored data, perhaps converted to another type."""
        ops = [node.op for node in self.lowered.nodes]
        if not ops or not all(isinstance(op, Constant) or op.name == "Convert" for op in ops):
            return False
        return all(p is not None and not p.source.inputs and p.is_constant for p in self.producers)

    @property
    def producers(self) -> list[Layer | None]:
        """The layer that feeds each input."""
        return [s and self.view.layer(s.layer) for s in self.view.graph.sources[self.position]]

    def consumers(self, port: int | None = None) -> list[tuple[Layer, int]]:
        """Each layer and input that this layer feeds, or that one of its outputs feeds."""
        graph = self.view.graph
        return [
            (self.view.layer(consumer), index)
            for consumer in graph.wiring.consumers[self.position]
            for index, source in enumerate(graph.sources[consumer])
            if source and source.layer == self.position and port in (None, source.port)
        ]

    def node(self, kind: type[Op]) -> Node | None:
        """The first of the layer's nodes that is of this kind."""
        return next((node for node in self.lowered.nodes if isinstance(node.op, kind)), None)
