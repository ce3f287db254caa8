"""An amended wiring is the one that a fresh reading gives."""

import random

from irlens.model.core.source import Edge
from irlens.model.core.wiring import Wiring
from irlens.model.inference.changes import Splice

FACTS = ("position", "shared_ids", "dangling", "links", "cycles", "order", "consumers")


def facts(wiring):
    incoming = [{port: sorted(edges) for port, edges in each.items()} for each in wiring.incoming]
    return [incoming, *(getattr(wiring, name) for name in FACTS)]


def feeders(wiring):
    return [{port: wiring.ids[link.producer] for port, link in own.items()} for own in wiring.links]


def test_random_typos_in_ids_and_edges():
    pick, amended = random.Random(0), 0
    for _ in range(1000):
        ids = list(map(str, range(8)))
        edges = [
            Edge(str(pick.randrange(to)), "2", str(to), port) for to in range(1, 8) for port in "01"
        ]
        wiring = Wiring(ids, edges)
        for _ in range(4):
            ids, edges, other = list(ids), list(edges), str(pick.randrange(11))
            at, kinds = pick.randrange(len(edges)), pick.sample(range(7), pick.choice([1, 1, 2]))
            mistyped = edges[at]._replace(**{pick.choice(Edge._fields): other})
            if 0 in kinds:
                ids[pick.randrange(len(ids))] = other
            if 1 in kinds:
                edges[at] = mistyped
            if 2 in kinds:
                edges.insert(at, edges[at])
            if 3 in kinds:
                edges.insert(pick.randrange(len(edges)), mistyped)
            if 4 in kinds:
                del edges[at]
            splice, place = Splice(), pick.randrange(len(ids))
            if 5 in kinds:
                ids.insert(place, other)
                splice = Splice(place, 0, 1)
            elif 6 in kinds:
                del ids[place]
                splice = Splice(place, 1, 0)
            fresh, found = Wiring(ids, edges), wiring.amended(ids, edges, splice)
            if found:
                amended += 1
                assert facts(found[0]) == facts(fresh)
                before = splice.applied(feeders(wiring), None)
                assert found[1] >= {
                    at for at, own in enumerate(feeders(fresh)) if own != before[at]
                }
            wiring = found[0] if found else fresh
    assert amended > 1500
