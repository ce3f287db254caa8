"""An amended wiring is the one that a fresh reading gives."""

import random

from irlens.model.core.source import Edge
from irlens.model.core.wiring import Wiring

FACTS = ("position", "shared_ids", "dangling", "links", "cycles", "order", "consumers")


def facts(wiring):
    incoming = [{port: sorted(edges) for port, edges in each.items()} for each in wiring.incoming]
    return [incoming, *(getattr(wiring, name) for name in FACTS)]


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
            at, kinds = pick.randrange(len(edges)), pick.sample(range(5), pick.choice([1, 1, 2]))
            mistyped = edges[at]._replace(**{pick.choice(Edge._fields): other})
            if 0 in kinds:
                ids[pick.randrange(8)] = other
            if 1 in kinds:
                edges[at] = mistyped
            if 2 in kinds:
                edges.insert(at, edges[at])
            if 3 in kinds:
                edges.insert(pick.randrange(len(edges)), mistyped)
            if 4 in kinds:
                del edges[at]
            fresh, found = Wiring(ids, edges), wiring.amended(ids, edges)
            if found:
                amended += 1
                assert facts(found[0]) == facts(fresh)
                assert found[1] >= {at for at in range(8) if wiring.links[at] != fresh.links[at]}
            wiring = found[0] if found else fresh
    assert amended > 1500
