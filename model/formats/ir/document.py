"""An IR file as a list of pieces, of which an edit reads again only those that it touches."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from xml.etree.ElementTree import Element

import numpy as np

from ...changes import changed_positions
from ...dialect import Dialect
from ...document import Document
from ...edits import Edit, Patch
from ...problems import Part
from ...source import Edge, LayerPath, Scope, SourceLayer, SyntaxProblem
from ...text import Span, Text, TextEdit
from ...weights import Weights
from ..legacy.dialect import LegacyDialect
from . import markup
from .elements import BODY_TAGS, read_edge, read_layer, stand_in
from .locate import locate_part
from .modern import ModernDialect, UnversionedDialect
from .repeats import repeated_edge, repeated_layer
from .scanner import Kind, find_root, looks_like_ir, scan, start_tag

LEGACY_VERSIONS = range(2, 8)
MODERN_VERSIONS = (10, 11)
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


class IrDocument(Document):
    def __init__(self, text: Text, earlier: tuple[IrDocument, TextEdit] | None = None) -> None:
        self.text = text
        self._last_outlined: tuple[int, markup.Tag] | None = None
        self._root_span, self.stated_version = find_root(text.content) or (Span(0, 0), None)
        digits = self.stated_version or ""
        self.version = int(digits) if digits.isdecimal() and len(digits) < 9 else None
        self.is_recognized = looks_like_ir(text.content)
        self.is_legacy = self.version in LEGACY_VERSIONS
        self.description = f"IR v{self.version}" if self.version else "IR"

        replaced = None
        if earlier and earlier[0].is_legacy == self.is_legacy:
            self._starts, self._pieces, replaced = self._rescan(*earlier)
        else:
            found, content = list(scan(text.content)), text.content
            self._starts = array("q", [start for _, start, _ in found])
            self._pieces = [self._read(kind, content[start:end]) for kind, start, end in found]
        if earlier and replaced is not None:
            self._amend(earlier[0], replaced)
        else:
            self._assemble(earlier[0]._frame if earlier else None)
        self.root = self._frame.root
        self.dialect = self._choose_dialect()
        self.problems = self._collect_problems()

    def open_weights(self, path: Path | None) -> Weights:
        return Weights.open(path and path.with_suffix(".bin"))

    def edited(self, edit: TextEdit) -> IrDocument:
        return IrDocument(self.text.edited(edit), (self, edit))

    def locate(self, path: LayerPath, position: int, part: Part) -> Span:
        outer = path[0][0] if path else position
        if self.scope.layers[outer].is_unreadable:
            start = self._starts[self._layer_pieces[outer]]
            return Span(start, start + len("<layer"))
        # Most findings mark the start tag, which needs no parsing.
        if (
            not path
            and part.kind == "layer"
            and (head := start_tag(self.text.content, self.layer_span(position)))
        ):
            return head
        return locate_part(self.layer_tag(path, position), part, self.is_legacy)

    def locate_edge(self, path: LayerPath, number: int) -> Span:
        if path:
            return self._body_tag(path).children("edges/edge")[number].span
        return self._piece_span(self._edge_pieces[number])

    def locate_header(self, attribute: str = "") -> Span:
        written = re.compile(rf"""(?<=\s){attribute}\s*=\s*(["']).*?\1""")
        match = written.search(self.text.content, *self._root_span) if attribute else None
        return Span(*match.span()) if match else self._root_span

    def layer_at(self, offset: int) -> tuple[LayerPath, int] | None:
        index = bisect_right(self._starts, offset) - 1
        if index < 0 or self._pieces[index].kind is not Kind.LAYER:
            return None
        if offset > self._piece_span(index).end:
            return None
        path, position = (), bisect_left(self._layer_pieces, index)
        tag = self.layer_tag(path, position) if self.scope.layers[position].bodies else None
        while tag is not None:
            inner = (
                ((*path, (position, name)), at, layer)
                for name in BODY_TAGS
                for at, layer in enumerate(tag.children(f"{name}/layers/layer"))
                if layer.span.start <= offset <= layer.span.end
            )
            path, position, tag = next(inner, (path, position, None))
        return path, position

    def patch(self, edits: Sequence[Edit], weights: Weights) -> Patch:
        from .patching import Patcher

        try:
            return Patcher(self, weights).patch(edits)
        except markup.MarkupError:
            self.ensure_intact("change")
            raise

    def layer_span(self, position: int) -> Span:
        return self._piece_span(self._layer_pieces[position])

    def layer_tag(self, path: LayerPath, position: int) -> markup.Tag:
        """The element of a readable layer. For one that lowering made up, that of its owner."""
        if not path:
            # All the findings in a body ask for the same layer, which may be most of the file.
            if (last := self._last_outlined) is None or last[0] != position:
                tag = markup.outline(self.text.content, *self.layer_span(position))
                last = self._last_outlined = position, tag
            return last[1]
        layers = self._body_tag(path).children("layers/layer")
        return (
            layers[position] if position < len(layers) else self.layer_tag(path[:-1], path[-1][0])
        )

    def _body_tag(self, path: LayerPath) -> markup.Tag:
        position, name = path[-1]
        return self.layer_tag(path[:-1], position).children(name)[0]

    def _piece_span(self, index: int) -> Span:
        return Span(0, self._pieces[index].length).shifted(self._starts[index])

    def _assemble(self, earlier: _Frame | None) -> None:
        pieces = self._pieces
        self._layer_pieces, self._edge_pieces = self._indices(Kind.LAYER), self._indices(Kind.EDGE)
        self._frame_pieces = self._indices(Kind.FRAME)
        self._troubled = {index for index, piece in enumerate(pieces) if piece.problem}
        layers, edges, frames = (
            cast(list[Any], [pieces[index].item for index in indices])
            for indices in (self._layer_pieces, self._edge_pieces, self._frame_pieces)
        )
        self.scope, frame = Scope(layers, edges), "".join(frames)
        is_same = earlier is not None and earlier.text == frame
        self._frame = earlier if earlier and is_same else _Frame(frame, *markup.parse(frame))

    def _amend(self, old: IrDocument, replaced: Sequence[int]) -> None:
        """For the usual edit, which stays inside a layer or an edge."""
        self._layer_pieces, self._edge_pieces = old._layer_pieces, old._edge_pieces
        self._frame_pieces, self._frame = old._frame_pieces, old._frame
        self._troubled = {at for at in (*old._troubled, *replaced) if self._pieces[at].problem}
        layers, edges = old.scope.layers, old.scope.edges
        for index in replaced:
            item = self._pieces[index].item
            if isinstance(item, SourceLayer):
                layers = _with_item(layers, bisect_left(self._layer_pieces, index), item)
            elif isinstance(item, Edge):
                edges = _with_item(edges, bisect_left(self._edge_pieces, index), item)
        self.scope = Scope(layers, edges)

    def _indices(self, kind: Kind) -> list[int]:
        return [index for index, piece in enumerate(self._pieces) if piece.kind is kind]

    def _rescan(
        self, old: IrDocument, edit: TextEdit
    ) -> tuple[array[int], list[_Piece], list[int] | None]:
        """The last item lists the new pieces, if they are few and only take the place of others."""
        content, growth = self.text.content, len(edit.replacement) - (edit.end - edit.start)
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
            (old._pieces[at].kind, old.text.content[slice(*old._piece_span(at))]): old._pieces[at]
            for at in range(first, last)
        }
        keys = [(kind, content[start:end]) for kind, start, end in found]
        fresh = [known.get(key) or self._read(*key) for key in keys]
        starts, pieces = old._starts[:], old._pieces.copy()
        starts[first:last], pieces[first:last] = (
            array("q", [start - growth for _, start, _ in found]),
            fresh,
        )
        moved = np.frombuffer(starts, np.int64)[first:]
        moved += growth
        replaced = [first + at for at in changed_positions(old._pieces[first:last], fresh)]
        is_in_place = (
            len(fresh) == last - first
            and len(replaced) <= _MOST_AMENDED
            and all(old._pieces[at].kind is pieces[at].kind is not Kind.FRAME for at in replaced)
        )
        return starts, pieces, replaced if is_in_place else None

    def _read(self, kind: Kind, text: str) -> _Piece:
        if kind is Kind.FRAME:
            return _Piece(kind, len(text), text)
        if kind is Kind.EDGE and (edge := repeated_edge(text)):
            return _Piece(kind, len(text), edge)
        if kind is Kind.LAYER and not self.is_legacy and (layer := repeated_layer(text)):
            return _Piece(kind, len(text), layer)
        element, problem = markup.parse(text)
        attributes = markup.salvage_attributes(text) if element is None else element.attrib
        if kind is Kind.EDGE:
            return _Piece(kind, len(text), read_edge(attributes), problem)
        layer = stand_in(attributes) if element is None else read_layer(element, self.is_legacy)
        return _Piece(kind, len(text), layer, problem and problem._replace(is_in_layer=True))

    def _choose_dialect(self) -> Dialect:
        if self.is_legacy:
            return LegacyDialect.read(self.root, self.scope)
        if self.version in MODERN_VERSIONS:
            return ModernDialect(self.version)
        return UnversionedDialect()

    def _collect_problems(self) -> list[SyntaxProblem]:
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

    def _from_frame(self, span: Span) -> Span:
        for index in self._frame_pieces:
            length = self._pieces[index].length
            if span.start < length:
                return Span(span.start, min(span.end, length)).shifted(self._starts[index])
            span = span.shifted(-length)
        return Span(len(self.text.content), len(self.text.content))


def _with_item(items: Sequence[_Item], index: int, item: _Item) -> list[_Item]:
    copy = list(items)
    copy[index] = item
    return copy
