"""Lowers a scope and propagates shapes through it, redoing only what an edit has changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ..core.dims import differ, is_anonymous
from ..core.graph import Graph, Lowered, Output, Value
from ..core.source import Port, Scope, SourceLayer
from ..core.tensor import TensorInfo
from ..core.weights import Weights
from ..core.wiring import Wiring
from ..problems import InternalProblem, PortProblem, Problem, ShapeProblem, Undecided, explain_bug
from .builder import Builder
from .changes import Splice, changed_positions
from .dialect import Dialect


@dataclass(frozen=True)
class Inference:
    dialect: Dialect
    weights: Weights
    _bodies: dict[object, Graph] = field(default_factory=dict, compare=False, repr=False)

    def graph(
        self,
        scope: Scope,
        supplied: Mapping[str, TensorInfo] | None = None,
        previous: Graph | None = None,
    ) -> Graph:
        """`previous` is a graph that an equal `Inference` made of an earlier text."""
        layers = scope.layers
        reusable: dict[int, Lowered] = {}
        repeated: dict[object, Lowered] = {}
        if previous and (small := _amended(previous, scope)):
            wiring, changed, splice = small
            lowered = cast(list[Lowered], splice.applied(previous.lowered, None))
            sources, miswired = (
                _moved(previous.sources, splice),
                set(splice.moved(previous.miswired)),
            )
        else:
            ids = [layer.id for layer in layers]
            wiring, miswired = Wiring(ids, scope.edges), set[int]()
            lowered = cast(list[Lowered], [None] * len(ids))
            sources = cast(list[tuple[Output | None, ...]], [()] * len(ids))
            changed = range(len(ids))
            if previous:
                reusable = {id(old.source): old for old in previous.lowered}
        ports, updated = _PortFinder(layers, wiring), list[int]()

        def arriving(source: Output | None, port: Port) -> TensorInfo:
            if source is None:
                return port.declared
            info = lowered[source.layer].outputs[source.port]
            return info if info.shape is not None else _completed(info, port.declared)

        def update(position: int) -> bool:
            layer, old = layers[position], lowered[position]
            fed = sources[position] = ports.sources(position)
            if None in fed or len(wiring.incoming[position]) != len(fed):
                miswired.add(position)
            else:
                miswired.discard(position)
            inputs = tuple(map(arriving, fed, layer.inputs))
            new = reusable.get(id(layer))
            if new is None or new.inputs != inputs:
                given = supplied.get(layer.id) if supplied else None
                new = (
                    self._lower_once(layer, inputs, repeated)
                    if layer.pattern
                    else self.lower(layer, inputs, given)
                )
            lowered[position] = new
            updated.append(position)
            return old is None or old.source is not layer or old.outputs != new.outputs

        wiring.sweep(changed, update)
        graph = Graph(
            scope, wiring, lowered, sources, frozenset(miswired), self.dialect.has_result_layers
        )
        if previous:
            graph.take_index_from(previous, updated)
        return graph

    def _lower_once(
        self, layer: SourceLayer, inputs: tuple[TensorInfo, ...], repeated: dict[object, Lowered]
    ) -> Lowered:
        key = (id(layer.pattern), inputs, *layer.blobs.values())
        if (like := repeated.get(key)) is None:
            like = repeated[key] = self.lower(layer, inputs)
        return like if like.source is layer else like.for_twin(layer)

    def lower(
        self, layer: SourceLayer, inputs: tuple[TensorInfo, ...], supplied: TensorInfo | None = None
    ) -> Lowered:
        declared = tuple(port.declared for port in layer.outputs)
        lowered = Lowered(layer, inputs, declared, is_assumed=True)
        if layer.is_unreadable:
            return lowered
        lowered.stale_inputs = tuple(
            index
            for index, (port, info) in enumerate(zip(layer.inputs, inputs))
            if self.dialect.contradicts(port.declared.shape, info.shape)
        )
        builder = Builder(layer, inputs, self.weights, self._body, supplied)
        try:
            # A number that overflows its type is the model's doing, and no cause for a warning.
            with np.errstate(all="ignore"):
                results = self.dialect.lower(builder)
            lowered.is_known = results is not None
            if results is not None:
                self._accept(lowered, builder, results)
        except Undecided:
            pass
        except Problem as problem:
            lowered.problem = problem.with_traceback(None)
        except (ArithmeticError, LookupError, ValueError) as error:
            # Half-typed numbers reach corners that no shape rule words a message for.
            lowered.problem = ShapeProblem(f"its attributes and inputs give no shape ({error})")
        except Exception as error:
            lowered.problem = InternalProblem(explain_bug(error, "the analysis of this layer"))
        lowered.nodes, lowered.bodies = tuple(builder.nodes), builder.bodies
        return lowered

    def _body(self, scope: Scope, supplied: Mapping[str, TensorInfo]) -> Graph:
        """A layer may try its body twice, which would double the work at each level of nesting."""
        key = (id(scope), *supplied.items())
        if key not in self._bodies:
            self._bodies[key] = self.graph(scope, supplied)
        return self._bodies[key]

    def _accept(self, lowered: Lowered, builder: Builder, results: Sequence[Value]) -> None:
        declared = lowered.outputs
        spare = declared[len(results) :]
        if (spare and not self.dialect.ignores_spare_outputs()) or (results and not declared):
            ports = "port" if len(results) == 1 else "ports"
            raise PortProblem(f"expected {len(results)} output {ports}, found {len(declared)}")
        lowered.results = tuple(results[: len(declared)])
        inferred = [value.info for value in lowered.results]
        lowered.stale_outputs = tuple(
            index
            for index, (stated, info) in enumerate(zip(declared, inferred))
            if self.dialect.contradicts(stated.shape, info.shape)
        )
        lowered.outputs = (*map(_completed, inferred, declared), *spare)
        lowered.is_assumed = builder.is_assumed or any(
            output.shape != info.shape for output, info in zip(lowered.outputs, inferred)
        )


def _amended(previous: Graph, scope: Scope) -> tuple[Wiring, Iterable[int], Splice] | None:
    """The wiring after a small edit, and the layers that it concerns; None after a larger one."""
    wiring, splice = previous.wiring, Splice.between(previous.scope.layers, scope.layers)
    changed = changed_positions(splice.aligned(previous.scope.layers), scope.layers)
    has_same_ids = not splice.growth and all(
        wiring.ids[at] == scope.layers[at].id for at in changed
    )
    if has_same_ids and (wiring.edges is scope.edges or wiring.edges == scope.edges):
        return wiring, changed, splice
    ids = splice.applied(wiring.ids, "")
    for position in changed:
        ids[position] = scope.layers[position].id
    amended = wiring.amended(ids, scope.edges, splice)
    return amended and (amended[0], amended[1].union(changed), splice)


def _moved(
    sources: Sequence[tuple[Output | None, ...]], splice: Splice
) -> list[tuple[Output | None, ...]]:
    """Every edge runs forwards. What a removed layer fed is looked up again afterwards."""
    result, (start, _, _), growth = splice.applied(sources, ()), splice, splice.growth
    if growth:
        result[splice.end + growth :] = [
            own and tuple([Output(s[0] + growth, s[1]) if s and s[0] >= start else s for s in own])
            for own in sources[splice.end :]
        ]
    return result


class _PortFinder:
    def __init__(self, layers: Sequence[SourceLayer], wiring: Wiring) -> None:
        self._layers = layers
        self._links = wiring.links
        self._outputs: dict[int, dict[str, Output]] = {}

    def sources(self, position: int) -> tuple[Output | None, ...]:
        """The output that feeds each input of a layer."""
        links = self._links[position]
        sources: list[Output | None] = []
        for port in self._layers[position].inputs:
            link = links.get(port.id)
            sources.append(link and self._output(link.producer, link.from_port))
        return tuple(sources)

    def _output(self, producer: int, port_id: str) -> Output | None:
        ports = self._layers[producer].outputs
        if len(ports) == 1:
            return Output(producer, 0) if ports[0].id == port_id else None
        if producer not in self._outputs:
            self._outputs[producer] = {port.id: Output(producer, n) for n, port in enumerate(ports)}
        return self._outputs[producer].get(port_id)


def _completed(inferred: TensorInfo, declared: TensorInfo) -> TensorInfo:
    """`inferred`, with what it leaves open taken from `declared`."""
    shape, stated = inferred.shape, declared.shape
    if shape is None:
        shape = stated
    elif stated is not None and shape != stated and len(shape) == len(stated):
        shape = tuple(
            said if is_anonymous(dim) and isinstance(said, int) and not differ(dim, said) else dim
            for dim, said in zip(shape, stated)
        )
    return TensorInfo(inferred.dtype or declared.dtype, shape, inferred.values)
