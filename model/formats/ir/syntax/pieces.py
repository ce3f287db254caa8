"""IR text as a list of pieces, of which an edit reads again only those that it touches."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar, cast
from xml.etree.ElementTree import Element

import numpy as np

from ....core.source import Edge, Scope, SourceLayer, SyntaxProblem
from ....inference.changes import changed_positions
from ....text import Span, TextEdit
from . import markup
from .elements import read_edge, read_layer, stand_in
from .repeats import repeated_edge, repeated_layer
from .scanner import Kind, misspelling, scan

_Item = TypeVar("_Item")


class _Piece(NamedTuple):
    """It holds no absolute position, so that it outlives edits elsewhere."""

    kind: Kind
    length: int
    item: SourceLayer | Edge | str
    problem: SyntaxProblem | None = None


class _Frame(NamedTuple):
    """The document without its layers and edges."""

    root: Element | None
    problem: SyntaxProblem | None


class _OfKind(Generic[_Item]):
    """The pieces of one kind: the index of each, and what was read in it."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self.indices: list[int] = []
        self.items: list[_Item] = []

    def spliced(self, gone: range, fresh: Sequence[_Piece]) -> _OfKind[_Item]:
        """`items` stays the same list unless one of them has changed."""
        new = _OfKind[_Item](self._kind)
        own = [at for at, piece in enumerate(fresh) if piece.kind is self._kind]
        new.indices = _spliced_indices(self.indices, gone, own, len(fresh))
        low, high = (bisect_left(self.indices, end) for end in (gone.start, gone.stop))
        items = cast(list[_Item], [fresh[at].item for at in own])
        is_same = len(items) == high - low and not changed_positions(self.items[low:high], items)
        new.items = self.items if is_same else [*self.items[:low], *items, *self.items[high:]]
        return new


class Pieces:
    """Layers and edges are known by their position in `scope`, pieces by their index."""

    def __init__(
        self, content: str, is_legacy: bool, earlier: tuple[Pieces, TextEdit] | None = None
    ) -> None:
        self._content = content
        self._is_legacy = is_legacy
        self._starts = array("q")
        self._pieces: list[_Piece] = []
        self._troubled: list[int] = []
        self._flawed: list[int] = []
        self._layers: _OfKind[SourceLayer] = _OfKind(Kind.LAYER)
        self._edges: _OfKind[Edge] = _OfKind(Kind.EDGE)
        self._between: _OfKind[str] = _OfKind(Kind.FRAME)
        if earlier and earlier[0]._is_legacy == is_legacy:
            old, edit = earlier
            self._splice(old, *self._rescan(old, edit), edit.growth)
        else:
            old = None
            found = [(at, self._read(kind, content[at:end])) for kind, at, end in scan(content)]
            self._splice(self, range(0), found, 0)
        self.scope = Scope(self._layers.items, self._edges.items)
        if old and old._between.items is self._between.items:
            self._frame = old._frame
        else:
            self._frame = _Frame(*markup.parse("".join(self._between.items)))

    @property
    def root(self) -> Element | None:
        """The <net> element without its layers and edges, unless that text is broken."""
        return self._frame.root

    def flawed(self) -> list[int]:
        """The layers that have a `Flaw`."""
        return [bisect_left(self._layers.indices, index) for index in self._flawed]

    def layer_span(self, position: int) -> Span:
        return self._span(self._layers.indices[position])

    def edge_span(self, position: int) -> Span:
        return self._span(self._edges.indices[position])

    def layer_at(self, offset: int) -> int | None:
        index = bisect_right(self._starts, offset) - 1
        if index < 0 or self._pieces[index].kind is not Kind.LAYER:
            return None
        return bisect_left(self._layers.indices, index) if offset <= self._span(index).end else None

    def problems(self) -> list[SyntaxProblem]:
        problems = [
            problem._replace(span=problem.span.shifted(self._starts[index]))
            for index in self._troubled
            if (problem := self._pieces[index].problem)
        ]
        # Text that stops inside a layer also leaves <layers> and <net> open: once is enough.
        is_cut_short = bool(self._pieces and self._pieces[-1].problem)
        if (problem := self._frame.problem) and not is_cut_short:
            problems.append(problem._replace(span=self._from_frame(problem.span)))
        return problems

    def _span(self, index: int) -> Span:
        return Span(0, self._pieces[index].length).shifted(self._starts[index])

    def _from_frame(self, span: Span) -> Span:
        for index in self._between.indices:
            length = self._pieces[index].length
            if span.start < length:
                return Span(span.start, min(span.end, length)).shifted(self._starts[index])
            span = span.shifted(-length)
        return Span(len(self._content), len(self._content))

    def _read(self, kind: Kind, text: str) -> _Piece:
        if kind is Kind.FRAME:
            return _Piece(kind, len(text), text)
        if kind is Kind.EDGE and (edge := repeated_edge(text)):
            return _Piece(kind, len(text), edge)
        if kind is Kind.LAYER and not self._is_legacy and (layer := repeated_layer(text)):
            return _Piece(kind, len(text), layer)
        if kind is Kind.LAYER and (found := misspelling(text)):
            message = f'expected "<layer " at the start of a layer, found "{found}". Correct it.'
            element, problem = None, SyntaxProblem(Span(0, len(found)), message)
        else:
            element, problem = markup.parse(text)
        attributes = markup.salvage_attributes(text) if element is None else element.attrib
        if kind is Kind.EDGE:
            return _Piece(kind, len(text), read_edge(attributes), problem)
        layer = stand_in(attributes) if element is None else read_layer(element, self._is_legacy)
        return _Piece(kind, len(text), layer, problem and problem._replace(is_in_layer=True))

    def _rescan(self, old: Pieces, edit: TextEdit) -> tuple[range, list[tuple[int, _Piece]]]:
        """The old pieces that are gone, and those in their place, each with its start."""
        content, growth = self._content, edit.growth
        # An unclosed layer ends where the next piece begins, so start one piece early.
        first = max(bisect_right(old._starts, edit.start) - 2, 0)
        last, found = len(old._pieces), []
        for kind, start, end in scan(content, old._starts[first] if first else 0):
            if start >= edit.end + growth and kind is not Kind.FRAME:
                at = bisect_left(old._starts, start - growth)
                if start - growth in old._starts[at : at + 1] and old._pieces[at].kind is kind:
                    last = at
                    break
            found.append((kind, start, end))
        known = {
            (old._pieces[at].kind, old._content[slice(*old._span(at))]): old._pieces[at]
            for at in range(first, last)
        }
        texts = ((start, (kind, content[start:end])) for kind, start, end in found)
        return range(first, last), [(at, known.get(key) or self._read(*key)) for at, key in texts]

    def _splice(
        self, old: Pieces, gone: range, found: Sequence[tuple[int, _Piece]], growth: int
    ) -> None:
        fresh, place = [piece for _, piece in found], slice(gone.start, gone.stop)
        self._starts, self._pieces = old._starts[:], old._pieces.copy()
        self._starts[place] = array("q", [start for start, _ in found])
        self._pieces[place] = fresh
        np.frombuffer(self._starts, np.int64)[gone.start + len(fresh) :] += growth
        troubled = [at for at, piece in enumerate(fresh) if piece.problem]
        self._troubled = _spliced_indices(old._troubled, gone, troubled, len(fresh))
        flawed = [at for at, piece in enumerate(fresh) if getattr(piece.item, "native", None)]
        self._flawed = _spliced_indices(old._flawed, gone, flawed, len(fresh))
        self._layers = old._layers.spliced(gone, fresh)
        self._edges = old._edges.spliced(gone, fresh)
        self._between = old._between.spliced(gone, fresh)


def _spliced_indices(indices: list[int], gone: range, own: Sequence[int], count: int) -> list[int]:
    """`count` pieces have replaced those that are gone. `own` says which of them belong here."""
    low, high = (bisect_left(indices, end) for end in (gone.start, gone.stop))
    shift = count - len(gone)
    if not shift and indices[low:high] == [gone.start + at for at in own]:
        return indices
    later = [index + shift for index in indices[high:]] if shift else indices[high:]
    return [*indices[:low], *(gone.start + at for at in own), *later]
