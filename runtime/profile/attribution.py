"""Tells which of the user's layers each of an engine's nodes computes.

An engine names only some: a fused node usually keeps the name of its last layer, and so does the
last of the nodes that a layer is split into. The rest follows from their places in the two graphs.
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable, Sequence

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.core.traversal import reach
from ...model.ops.data.boundary import Result
from ...model.ops.data.state import ReadValue
from ...model.ops.traits import Trait
from ..backends.timer import EngineNode
from ..compare.sides import data_tensors

_PRODUCT = re.compile("Conv(?!ert)|Deconv|MatMul|Gemm|FullyConnected|Attention|MLP|Projection")
_MOVERS = frozenset(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Permute"))


def is_product(node: EngineNode) -> bool:
    return bool(_PRODUCT.search(node.type))


class Attribution:
    def __init__(self, model: Model, nodes: Sequence[EngineNode]) -> None:
        graph = self._graph = model.graph
        self._model, self._nodes = model, nodes
        varying = graph.downstream([*graph.inputs, *graph.positions_of(ReadValue)])
        live = reach(graph.roots, lambda at: [s.layer for s in graph.sources[at] if s])
        self._varying = varying.intersection(live) - set(graph.positions_of(Result))
        self._data = {tensor.layer for tensor in data_tensors(model)} & self._varying
        self._held = [[at for at in node.layers if at in self._varying] for node in nodes]
        self._home = {at: place for place, held in enumerate(self._held) for at in held}
        """The node of each layer that has been placed."""
        self._takers: list[list[int]] = [[] for _ in nodes]
        for place, node in enumerate(nodes):
            for source in node.sources:
                self._takers[source].append(place)
        self._undo_sinking()
        self._ahead = self._named_ahead()
        self._owners = dict(self._find_owners())
        """For each node without a name, the named layer whose work it may be a part of."""
        self._place_lost_layers()
        for place, owner in self._owners.items():
            self._held[place] = self._held[place] or [owner]

    def layers(self, place: int) -> list[Layer]:
        """Those of a node, with the one that does most of the work first."""
        layers = map(self._model.top.layer, dict.fromkeys(self._held[place]))
        return sorted(layers, key=lambda each: (not _is_heavy(each), _only_moves(each)))

    def neighbour(self, place: int) -> Layer | None:
        """The layer that an added node prepares a tensor for; or else the one that gave that."""
        for step in (self._takers.__getitem__, lambda at: self._nodes[at].sources):
            for near in reach(step(place), step):
                if self._nodes[near].role == "work" and (layers := self.layers(near)):
                    return layers[0]
        return None

    def is_mover(self, place: int) -> bool:
        """No change to a model spares the reorders of its inputs and outputs."""
        node = self._nodes[place]
        if node.role != "reorder":
            return node.type in _MOVERS
        is_first = any(at in self._graph.inputs for each in node.sources for at in self._held[each])
        later = reach(self._takers[place], self._takers.__getitem__)
        return not is_first and any(self._nodes[each].role == "work" for each in later)

    def removed(self) -> list[Layer]:
        """The layers that depend on an input, and that no node runs."""
        ran = {
            at for held, node in zip(self._held, self._nodes) if node.role == "work" for at in held
        }
        return [*map(self._model.top.layer, sorted(self._varying - ran - set(self._graph.inputs)))]

    def _undo_sinking(self) -> None:
        """An engine moves a Transpose behind the next layers, and it takes the last one's name."""
        layer_at = self._model.top.layer

        def lost_producers(at: int) -> list[int]:
            fed = (source.layer for source in self._graph.sources[at] if source)
            return [each for each in fed if each in self._data and each not in self._home]

        for place, (node, held) in enumerate(zip(self._nodes, self._held)):
            if node.type != "Transpose" or not held or not node.sources:
                continue
            if any(layer_at(at).does(Trait.MOVES) or _is_heavy(layer_at(at)) for at in held):
                continue
            earlier = reach(held, lost_producers)
            moved = next((at for at in earlier if layer_at(at).does(Trait.TRANSPOSES)), None)
            if moved is not None and self._nodes[source := node.sources[0]].role == "work":
                self._held[source] += held
                self._home |= dict.fromkeys(held, source) | {moved: place}
                self._held[place] = [moved]

    def _named_ahead(self) -> dict[int, set[int]]:
        """For each layer, the first named ones on its ways to the outputs."""
        ahead: dict[int, set[int]] = {}
        for at in filter(self._data.__contains__, reversed(self._graph.wiring.order)):
            users = filter(self._data.__contains__, self._graph.wiring.consumers[at])
            ahead[at] = {
                e for user in users for e in ([user] if user in self._home else ahead.get(user, ()))
            }
        return ahead

    def _find_owners(self) -> Iterable[tuple[int, int]]:
        behind: list[set[int]] = []
        for place, node in enumerate(self._nodes):
            before = {at for source in node.sources for at in behind[source]}
            behind.append(set(self._held[place]) or before)
            if node.role == "work" and not self._held[place]:
                following = {each for at in before for each in self._ahead.get(at, ())}
                if (owner := self._first_downstream(place, following)) is not None:
                    yield place, owner

    def _first_downstream(self, place: int, wanted: set[int]) -> int | None:
        """The first of the `wanted` layers that a later node has; else the first of any."""
        last = max((self._home[at] for at in wanted), default=place)
        pending, seen, first = list(self._takers[place]), set[int](), None
        heapq.heapify(pending)
        while pending and (first is None or pending[0] <= last):
            if (near := heapq.heappop(pending)) in seen:
                continue
            seen.add(near)
            held = self._held[near]
            if (found := next((at for at in held if at in wanted), None)) is not None:
                return found
            first = held[0] if first is None and held else first
            for taker in self._takers[near]:
                heapq.heappush(pending, taker)
        return first

    def _place_lost_layers(self) -> None:
        parts: dict[int, list[int]] = {}
        for place, owner in self._owners.items():
            parts.setdefault(owner, []).append(place)
        lost = [at for at in self._graph.wiring.order if at in self._data and at not in self._home]
        for layer in (self._model.top.layer(at) for at in lost if at not in self._graph.inputs):
            ahead = sorted(self._ahead[layer.position], key=self._home.__getitem__)
            unnamed = [place for at in ahead for place in parts.get(at, ())]
            place = self._find_node(layer, unnamed, [self._home[at] for at in ahead])
            if place is not None:
                self._held[place].append(layer.position)
                self._home[layer.position] = place
        rank = {at: index for index, at in enumerate(self._graph.wiring.order)}
        for held in self._held:
            held.sort(key=rank.__getitem__)

    def _find_node(self, layer: Layer, unnamed: list[int], after: list[int]) -> int | None:
        """None for a layer that was dropped. `after` has the nodes of the next named layers."""
        nodes, producers = self._nodes, filter(None, layer.producers)
        before = sorted(self._home[p.position] for p in producers if p.position in self._home)
        if _is_heavy(layer):
            feeding = (source for place in after for source in nodes[place].sources)
            for place in (*unnamed, *after, *feeding):
                has_one = any(map(_is_heavy, map(self._model.top.layer, self._held[place])))
                if nodes[place].role == "work" and is_product(nodes[place]) and not has_one:
                    return place
        kinds = {name.lower() for name in (layer.source.type, *layer.active_ops)}
        for place in (*unnamed, *(taker for source in before for taker in self._takers[source])):
            is_free = nodes[place].role == "work" and not self._held[place]
            if is_free and nodes[place].type.lower() in kinds:
                return place
        if _only_moves(layer):
            return next((place for place in after if place in before), None)
        # It went into the node that takes its result. If several do, or if it is an activation that
        # a product can apply as it writes, it went into the one before.
        running, own = (
            [
                place
                for place in places
                if nodes[place].role == "work" and nodes[place].type != "ReadValue"
            ]
            for places in ((*unnamed, *after), reversed(before))
        )
        is_activation = layer.does(Trait.RECTIFIES) and bool(own) and is_product(nodes[own[0]])
        if own and (is_activation or own[0] in unnamed or len(set(after)) > 1):
            return own[0]
        return next(iter([*running, *own]), None)


def _is_heavy(layer: Layer) -> bool:
    return layer.does(Trait.WEIGHTED) or bool(_PRODUCT.search(layer.source.type))


def _only_moves(layer: Layer) -> bool:
    return layer.does_only(Trait.MOVES)
