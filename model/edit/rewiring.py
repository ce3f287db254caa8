"""Works out which layers a set of edits leaves unused, and what then feeds each input."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..core.graph import Layer
from ..ops.data.boundary import Parameter
from .edits import Apply, Bypass, Edit, Existing, Feed, Replace, Term

Input = tuple[Layer, int]


class Rewiring:
    def __init__(self, edits: Sequence[Edit]) -> None:
        self.bypassed = {edit.layer for edit in edits if isinstance(edit, Bypass)}
        self.replaced = {edit.layer: edit.term for edit in edits if isinstance(edit, Replace)}
        self.feeds: dict[Input, Term] = {
            (edit.layer, edit.input): edit.term for edit in edits if isinstance(edit, Feed)
        }
        """Every input that gets another source."""
        for layer in self.bypassed:
            for use in layer.consumers():
                self.feeds.setdefault(use, Existing(layer))
        gone = self.bypassed | self.replaced.keys()
        self.feeds = {use: term for use, term in self.feeds.items() if use[0] not in gone}
        self.removed = self.bypassed | self._orphans(gone)

    def resolve(self, term: Existing) -> Existing:
        """The output that takes the place of one of a bypassed layer."""
        while term.layer in self.bypassed:
            term = source_of(term.layer, 0)
        return term

    def _orphans(self, gone: set[Layer]) -> set[Layer]:
        """The layers that have lost their last consumer. In legacy IR they would be outputs."""
        terms = (*self.feeds.values(), *self.replaced.values())
        kept = {self.resolve(used).layer for term in terms for used in _existing(term)}
        # A bypassed layer without consumers hands its role as an output to its producer.
        kept |= {self.resolve(Existing(end)).layer for end in self.bypassed if not end.consumers()}
        pending = [producer for layer in gone for producer in layer.producers]
        pending += [layer.producers[at] for layer, at in self.feeds if at < len(layer.producers)]
        orphans: set[Layer] = set()
        while pending:
            layer = pending.pop()
            if layer is None or layer in orphans or layer in kept or layer.node(Parameter):
                continue
            uses = layer.consumers()
            if all(use in self.feeds or use[0] in gone or use[0] in orphans for use in uses):
                orphans.add(layer)
                pending += layer.producers
        return orphans


def source_of(layer: Layer, index: int) -> Existing:
    """What feeds a connected input now."""
    source = layer.view.graph.sources[layer.position][index]
    assert source is not None
    return Existing(layer.view.layer(source.layer), source.port)


def _existing(term: Term) -> Iterator[Existing]:
    if isinstance(term, Existing):
        yield term
    elif isinstance(term, Apply):
        for each in term.inputs:
            yield from _existing(each)
