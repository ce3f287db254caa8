"""Gives a layer another id or name, together with the text that refers to it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from xml.sax.saxutils import escape, unescape

from ....core.graph import Layer
from ....problems import IrlensError
from ....text import Span, TextEdit
from ..document import IrDocument
from ..syntax.elements import normalize_id
from .tag_editor import QUOTES

_ID = re.compile(r"\s*[0-9]{1,18}\s*")
# Legacy IR names the input that it subtracts means from, and each layer that it has statistics for.
_NAME_MENTIONS = (
    re.compile(r"""reference-layer-name\s*=\s*(["'])(?P<name>.*?)\1"""),
    re.compile(r"<layer>\s*<name>(?P<name>[^<]*)</name>"),
)


def change_id(layer: Layer, own: Span, mentions: Iterable[Span], new: str) -> list[TextEdit]:
    if not _ID.fullmatch(new):
        raise IrlensError(f"expected a whole number, 0 or more, as the id, found '{new}'")
    new, wiring = normalize_id(new), layer.view.graph.wiring
    holder = wiring.position.get(new, layer.position)
    if holder != layer.position:
        raise IrlensError(f"{layer.view.layer(holder).label} has the id {new}; choose a free one")
    # Nothing tells whose the edges of a shared id are, so they stay with the other layer.
    is_own = layer.source.id and layer.source.id not in wiring.shared_ids
    return [TextEdit(*span, new) for span in (own, *(mentions if is_own else ()))]


def change_name(document: IrDocument, layer: Layer, own: Span, new: str) -> list[TextEdit]:
    if not new.strip() or not new.isprintable():
        raise IrlensError(f"expected a name of printable characters, found '{new}'")
    spans = [own]
    if document.is_legacy:
        others = {each.name: each for each in layer.view.layers() if each != layer}
        if new in others:
            raise IrlensError(
                f"{others[new].label} has this name, and legacy IR needs each to be unique"
            )
        if layer.view.owner is None and layer.name not in others:
            spans += _name_mentions(document.text.content, layer.name)
    return [TextEdit(*span, escape(new, QUOTES)) for span in spans]


def _name_mentions(text: str, name: str) -> list[Span]:
    references = {reference: quote for quote, reference in QUOTES.items()}
    matches = (match for pattern in _NAME_MENTIONS for match in pattern.finditer(text))
    return [Span(*m.span("name")) for m in matches if unescape(m["name"], references) == name]
