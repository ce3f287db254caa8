"""An IR file: its version, its layers and where each is written."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ...core.document import Document
from ...core.source import LayerPath, Scope
from ...core.weights import Weights
from ...edit.edits import Edit, Patch
from ...inference.dialect import Dialect
from ...problems import Part
from ...text import Span, Text, TextEdit
from ..format import Format
from .format import LEGACY_IR, LEGACY_VERSIONS, MODERN_IR, MODERN_VERSIONS, UNVERSIONED_IR
from .legacy.dialect import LegacyDialect
from .modern.dialect import ModernDialect, UnversionedDialect
from .syntax import markup
from .syntax.elements import BODY_TAGS
from .syntax.locate import locate_part
from .syntax.pieces import Pieces
from .syntax.scanner import find_root, looks_like_ir, start_tag

# A fix leaves the constants that it removes in the .bin, perhaps at its end.
_MAX_UNUSED_BYTES = 1024


class IrDocument(Document):
    def __init__(self, text: Text, earlier: tuple[Pieces, TextEdit] | None = None) -> None:
        self.text = text
        self._last_outlined: tuple[int, markup.Tag] | None = None
        self._root_span, self.stated_version = find_root(text.content) or (Span(0, 0), None)
        digits = self.stated_version or ""
        self.version = int(digits) if digits.isdecimal() and len(digits) < 9 else None
        self.is_recognized = looks_like_ir(text.content)
        self.is_legacy = self.version in LEGACY_VERSIONS
        self.description = f"IR v{self.version}" if self.version else "IR"
        self._pieces = Pieces(text.content, self.is_legacy, earlier)
        self.scope, self.root = self._pieces.scope, self._pieces.root
        self.problems = self._pieces.problems()
        self.format, self.dialect = self._choose_generation()

    def open_weights(self, path: Path | None) -> Weights:
        return Weights.open(path and path.with_suffix(".bin"))

    def fits(self, weights: Weights) -> bool:
        used = _end_of_blobs(self.scope)
        return used > 0 and 0 <= weights.file_size - used <= max(used // 10, _MAX_UNUSED_BYTES)

    def fused_names(self, position: int) -> list[str]:
        if not self._has_fused_names:
            return []
        entries = self.layer_tag((), position).iterfind("rt_info/attribute[@name='fused_names']")
        return [name.strip() for entry in entries for name in entry.get("value", "").split(",")]

    @cached_property
    def _has_fused_names(self) -> bool:
        return "fused_names" in self.text.content

    @cached_property
    def flawed(self) -> list[int]:
        """The layers outside the bodies that have a `Flaw`."""
        return self._pieces.flawed()

    def edited(self, edit: TextEdit) -> IrDocument:
        return IrDocument(self.text.edited(edit), (self._pieces, edit))

    def locate(self, path: LayerPath, position: int, part: Part) -> Span:
        outer = path[0][0] if path else position
        if self.scope.layers[outer].is_unreadable:
            start = self.layer_span(outer).start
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
        return self._pieces.edge_span(number)

    def locate_header(self, attribute: str = "") -> Span:
        written = re.compile(rf"""(?<=\s){attribute}\s*=\s*(["']).*?\1""")
        match = written.search(self.text.content, *self._root_span) if attribute else None
        return Span(*match.span()) if match else self._root_span

    def layer_at(self, offset: int) -> tuple[LayerPath, int] | None:
        path, position = (), self._pieces.layer_at(offset)
        if position is None:
            return None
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
        from .edit.patching import Patcher

        try:
            return Patcher(self, weights).patch(edits)
        except markup.MarkupError:
            self.ensure_intact("change")
            raise

    def layer_span(self, position: int) -> Span:
        return self._pieces.layer_span(position)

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

    def _choose_generation(self) -> tuple[Format, Dialect]:
        if self.is_legacy:
            return LEGACY_IR, LegacyDialect.read(self.root, self.scope)
        if self.version in MODERN_VERSIONS:
            return MODERN_IR, ModernDialect(self.version)
        return UNVERSIONED_IR, UnversionedDialect()


def _end_of_blobs(scope: Scope) -> int:
    ends = [blob.offset + blob.size for layer in scope.layers for blob in layer.blobs.values()]
    ends += (_end_of_blobs(body) for layer in scope.layers for body in layer.bodies.values())
    return max(ends, default=0)
