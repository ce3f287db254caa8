"""IR text as a list of pieces, of which an edit reads again only those that it touches."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, cast
from xml.etree.ElementTree import Element

import numpy as np

from ...changes import changed_positions
from ...source import Edge, Scope, SourceLayer, SyntaxProblem
from ...text import Span, TextEdit
from . import markup
from .elements import read_edge, read_layer, stand_in
from .repeats import repeated_edge, repeated_layer
from .scanner import Kind, scan

_MOST_AMENDED = 8

_Item = TypeVar("_Item")


class _Piece(NamedTuple):
    """It holds no absolute position, so that it outlives edits elsewhere."""

    kind: Kind
    length: int
    item: SourceLayer | Edge | str
    problem: SyntaxProblem | None = None


class _Frame(NamedTuple):
    """The document without its layers and edges."""

    text: str
    root: Element | None
    problem: SyntaxProblem | None


class Pieces:
    """Layers and edges are known by their position in `scope`, pieces by their index."""

    def __init__(
        self, content: str, is_legacy: bool, earlier: tuple[Pieces, TextEdit] | None = None
    ) -> None:
        self._content = content
        self._is_legacy = is_legacy
        if earlier is None or earlier[0]._is_legacy != is_legacy:
            found = list(scan(content))
            self._starts = array("q", [start for _, start, _ in found])
            self._pieces = [self._read(kind, content[start:end]) for kind, start, end in found]
            self._assemble(None)
        elif (replaced := self._rescan(*earlier)) is None:
            self._assemble(earlier[0]._frame)
        else:
            self._amend(earlier[0], replaced)

    @property
    def root(self) -> Element | None:
        """The <net> element without its layers and edges, unless that text is broken."""
        return self._frame.root

    def layer_span(self, position: int) -> Span:
        return self._span(self._layer_indices[position])

    def edge_span(self, position: int) -> Span:
        return self._span(self._edge_indices[position])

    def layer_at(self, offset: int) -> int | None:
        index = bisect_right(self._starts, offset) - 1
        if index < 0 or self._pieces[index].kind is not Kind.LAYER:
            return None
        return bisect_left(self._layer_indices, index) if offset <= self._span(index).end else None

    def problems(self) -> list[SyntaxProblem]:
        problems = [
            problem._replace(span=problem.span.shifted(self._starts[index]))
            for index in sorted(self._troubled)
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
        for index in self._frame_indices:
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
        element, problem = markup.parse(text)
        attributes = markup.salvage_attributes(text) if element is None else element.attrib
        if kind is Kind.EDGE:
            return _Piece(kind, len(text), read_edge(attributes), problem)
        layer = stand_in(attributes) if element is None else read_layer(element, self._is_legacy)
        return _Piece(kind, len(text), layer, problem and problem._replace(is_in_layer=True))

    def _rescan(self, old: Pieces, edit: TextEdit) -> list[int] | None:
        """Returns the new pieces, if they are few and only take the place of others."""
        content, growth = self._content, len(edit.replacement) - (edit.end - edit.start)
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
        keys = [(kind, content[start:end]) for kind, start, end in found]
        fresh = [known.get(key) or self._read(*key) for key in keys]

        self._starts, self._pieces = old._starts[:], old._pieces.copy()
        self._starts[first:last] = array("q", [start for _, start, _ in found])
        self._pieces[first:last] = fresh
        np.frombuffer(self._starts, np.int64)[first + len(found) :] += growth

        replaced = [first + at for at in changed_positions(old._pieces[first:last], fresh)]
        is_in_place = (
            len(fresh) == last - first
            and len(replaced) <= _MOST_AMENDED
            and all(
                old._pieces[at].kind is self._pieces[at].kind is not Kind.FRAME for at in replaced
            )
        )
        return replaced if is_in_place else None

    def _assemble(self, earlier: _Frame | None) -> None:
        pieces = self._pieces
        self._layer_indices, self._edge_indices, self._frame_indices = (
            [index for index, piece in enumerate(pieces) if piece.kind is kind]
            for kind in (Kind.LAYER, Kind.EDGE, Kind.FRAME)
        )
        self._troubled = {index for index, piece in enumerate(pieces) if piece.problem}
        layers, edges, frames = (
            cast(list[Any], [pieces[index].item for index in indices])
            for indices in (self._layer_indices, self._edge_indices, self._frame_indices)
        )
        self.scope, frame = Scope(layers, edges), "".join(frames)
        is_same = earlier is not None and earlier.text == frame
        self._frame = earlier if earlier and is_same else _Frame(frame, *markup.parse(frame))

    def _amend(self, old: Pieces, replaced: Sequence[int]) -> None:
        """For the usual edit, which stays inside a layer or an edge."""
        self._layer_indices, self._edge_indices = old._layer_indices, old._edge_indices
        self._frame_indices, self._frame = old._frame_indices, old._frame
        self._troubled = {at for at in (*old._troubled, *replaced) if self._pieces[at].problem}
        layers, edges = old.scope.layers, old.scope.edges
        for index in replaced:
            item = self._pieces[index].item
            if isinstance(item, SourceLayer):
                layers = _with_item(layers, bisect_left(self._layer_indices, index), item)
            elif isinstance(item, Edge):
                edges = _with_item(edges, bisect_left(self._edge_indices, index), item)
        self.scope = Scope(layers, edges)


def _with_item(items: Sequence[_Item], index: int, item: _Item) -> list[_Item]:
    copy = list(items)
    copy[index] = item
    return copy
