"""The connections between the layers of one scope. Most edits leave them as they are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from itertools import chain, compress, count
from typing import NamedTuple

from ..inference.changes import Splice, changed_positions, exchanged
from .source import Edge

# Choosing the likeliest edge of a cycle costs a new walk, so further ones are only cut.
_MAX_CYCLES = 8
_MAX_AMENDED = 8


class Link(NamedTuple):
    producer: int
    from_port: str


class Cycle(NamedTuple):
    layers: tuple[int, ...]
    """It is cut before the first, at the edge that runs furthest back in the file."""
    port: str
    """The input to which that edge leads."""


class Wiring:
    """Layers and edges are known by their position in the scope."""

    def __init__(self, ids: Sequence[str], edges: Sequence[Edge]) -> None:
        self.lineage = object()
        """Shared with the wirings that `amended` makes of this one, while no layer moves."""
        self._descent: tuple[object, Splice] = (None, Splice())
        self.ids = ids
        self.edges = edges
        self.position: dict[str, int] = {}
        self.shared_ids: dict[str, list[int]] = {}
        for position, layer_id in enumerate(ids):
            first = self.position.setdefault(layer_id, position)
            if first != position and layer_id:
                self.shared_ids.setdefault(layer_id, [first]).append(position)

        self.incoming: list[dict[str, list[Edge]]] = [{} for _ in ids]
        """For each layer, every edge that names one of its ports as its end, in no fixed order."""
        self._loose = list(filter(self._dangles, edges))
        for edge in edges:
            if edge.to_layer in self.position and edge.to_layer not in self.shared_ids:
                ports = self.incoming[self.position[edge.to_layer]]
                ports.setdefault(edge.to_port, []).append(edge)

        self.links = [self._unambiguous(ports) for ports in self.incoming]
        """For each layer, the one sound edge into each port. These form no cycle."""
        self.cycles: list[Cycle] = []
        self._is_in_file_order = all(
            link.producer < at for at, links in enumerate(self.links) for link in links.values()
        )
        self.order = list(range(len(ids))) if self._is_in_file_order else self._sort()
        self._turns = sorted(range(len(ids)), key=self.order.__getitem__)
        """Each layer's place in `order`."""
        self.consumers: list[list[int]] = [[] for _ in ids]
        for consumer in self.order:
            for producer in {link.producer for link in self.links[consumer].values()}:
                self.consumers[producer].append(consumer)

    def splice_since(self, earlier: Wiring) -> Splice | None:
        """How the layers have moved; None unless this was amended from `earlier`."""
        if self.lineage is earlier.lineage:
            return Splice()
        return self._descent[1] if self._descent[0] is earlier.lineage else None

    def amended(
        self, ids: list[str], edges: Sequence[Edge], splice: Splice
    ) -> tuple[Wiring, set[int]] | None:
        """For few new layers, ids or edges: the wiring, and the layers concerned.

        None where the change is not that simple.
        """
        old_ids, removed, added = splice.applied(self.ids, ""), splice.left, splice.entered
        renamed = {at for at in changed_positions(old_ids, ids) if old_ids[at] != ids[at]}
        renamed.update(added)
        left, entered = exchanged(self.edges, edges)
        is_small = len(renamed) + splice.removed + max(len(left), len(entered)) <= _MAX_AMENDED
        # The order of a fresh reading may differ once an edge runs backwards.
        if self.shared_ids or not (is_small and self._is_in_file_order):
            return None
        old = self._spliced(splice) if splice.growth else self
        bereft = splice.moved(link.producer for at in removed for link in self.links[at].values())
        new = copy(old)
        new.ids, new.edges = ids, edges
        gone, fresh = [self.edges[at] for at in left], [edges[at] for at in entered]
        names = {*(ids[at] for at in renamed), *(self.ids[at] for at in removed)}
        if names := names | {old_ids[at] for at in renamed if at not in added}:
            new.position = dict(zip(ids, count()))
            naming = (at for at, edge in enumerate(edges) if edge[0] in names or edge[2] in names)
            kept = [edges[at] for at in naming if at not in entered]
            gone, fresh = gone + kept, fresh + kept
        if len(new.position) != len(ids):
            return None
        new._loose = [*_without(self._loose, gone), *filter(new._dangles, fresh)]
        ends = (new.position.get(edge.to_layer) for edge in (*gone, *fresh))
        touched = {*renamed, *(end for end in ends if end is not None)}
        new.incoming, new.links = old.incoming.copy(), old.links.copy()
        new.consumers, producers = old.consumers.copy(), set(bereft)
        for at in touched:
            new.incoming[at] = {}
            for edge in (*_without(chain(*old.incoming[at].values()), gone), *fresh):
                if edge.to_layer == ids[at]:
                    new.incoming[at].setdefault(edge.to_port, []).append(edge)
            new.links[at] = new._unambiguous(new.incoming[at])
            before, after = ({link.producer for link in w.links[at].values()} for w in (old, new))
            if any(producer >= at for producer in after):
                return None
            producers |= before ^ after
            for producer in before ^ after:
                new.consumers[producer] = sorted(set(new.consumers[producer]) ^ {at})
        return new, touched | producers

    def _spliced(self, splice: Splice) -> Wiring:
        """With the layers in their new places. Those that were removed or added have no links."""
        new, start, end, growth = copy(self), splice.start, splice.end, splice.growth
        new.lineage, new._descent = object(), (self.lineage, splice)
        new.order = new._turns = list(range(len(self.ids) + growth))
        new.incoming, new.links = splice.applied(self.incoming, {}), splice.applied(self.links, {})
        new.links[end + growth :] = [
            links
            and {
                port: link if link[0] < start else Link(link[0] + growth, link[1])
                for port, link in links.items()
                if not start <= link[0] < end
            }
            for links in self.links[end:]
        ]
        new.consumers = splice.applied(
            [
                *(
                    splice.moved(own) if own and own[-1] >= start else own
                    for own in self.consumers[:end]
                ),
                *([at + growth for at in own] for own in self.consumers[end:]),
            ],
            [],
        )
        return new

    @property
    def dangling(self) -> list[int]:
        """The edges that name a layer which does not exist."""
        loose = set(self._loose)
        return list(compress(count(), map(loose.__contains__, self.edges))) if loose else []

    def _dangles(self, edge: Edge) -> bool:
        return edge.from_layer not in self.position or edge.to_layer not in self.position

    def sweep(self, changed: Iterable[int], update: Callable[[int], bool]) -> None:
        """Updates the changed layers in order, and the consumers of each whose update says so."""
        pending, turns, turn = bytearray(len(self.ids)), self._turns, -1
        for position in changed:
            pending[turns[position]] = True
        while (turn := pending.find(True, turn + 1)) >= 0:
            if update(position := self.order[turn]):
                for consumer in self.consumers[position]:
                    pending[turns[consumer]] = True

    def upstream(self, positions: Iterable[int]) -> set[int]:
        """The given layers and all that they depend on."""
        reached = set(positions)
        for position in reversed(self.order):
            if position in reached:
                reached.update(link.producer for link in self.links[position].values())
        return reached

    def _unambiguous(self, ports: dict[str, list[Edge]]) -> dict[str, Link]:
        links = {}
        for port, edges in ports.items():
            producer, from_port, _, _ = edges[0]
            if len(edges) == 1 and producer in self.position and producer not in self.shared_ids:
                links[port] = Link(self.position[producer], from_port)
        return links

    def _sort(self) -> list[int]:
        while (order := self._walk()) is None:
            pass
        return order

    def _walk(self) -> list[int] | None:
        """Producers first, otherwise in file order. None if a cycle was cut on the way."""
        order: list[int] = []
        done = bytearray(len(self.ids))
        for root in range(len(self.ids)):
            if done[root]:
                continue
            path = {root: iter(list(self.links[root].items()))}
            while path:
                current = next(reversed(path))
                port, link = next(path[current], ("", None))
                if link is None:
                    path.popitem()
                    done[current] = True
                    order.append(current)
                elif link.producer in path and len(self.cycles) < _MAX_CYCLES:
                    consumers = list(path)
                    self._cut(consumers[consumers.index(link.producer) :][::-1])
                    return None
                elif link.producer in path:
                    del self.links[current][port]
                elif not done[link.producer]:
                    path[link.producer] = iter(list(self.links[link.producer].items()))
        return order

    def _cut(self, ring: list[int]) -> None:
        """Opens `ring`, in which each layer feeds the next."""
        start = max(range(len(ring)), key=lambda i: ring[i - 1] - ring[i])
        links = self.links[ring[start]]
        port = next(port for port, link in links.items() if link.producer == ring[start - 1])
        del links[port]
        self.cycles.append(Cycle((*ring[start:], *ring[:start]), port))


def _without(edges: Iterable[Edge], gone: Iterable[Edge]) -> Iterable[Edge]:
    """A file may have one edge twice, and lose it once."""
    return (Counter(edges) - Counter(gone)).elements()
