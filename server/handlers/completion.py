"""Completion of types, attributes, their values, and ids."""

from __future__ import annotations

from lsprotocol import types

from ...model.text import printable
from ..buffer import Buffer
from ..core import Server

_KINDS = {
    "type": types.CompletionItemKind.Class,
    "attribute": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.EnumMember,
    "layer": types.CompletionItemKind.Reference,
}


def register(server: Server) -> None:
    @server.query(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(['"', "'", " "]))
    def complete(buffer: Buffer, params: types.CompletionParams) -> types.CompletionList | None:
        found = buffer.navigator.complete(buffer.positions.offset(params.position))
        if found is None:
            return None
        replaced = buffer.positions.range(found.span)
        if replaced.start.line != replaced.end.line:
            return None
        takes_snippets = server.supports(
            "text_document", "completion", "completion_item", "snippet_support"
        )
        is_snippet = takes_snippets and found.suffix == '=""'
        suffix = '="$1"' if is_snippet else found.suffix
        items = [
            types.CompletionItem(
                text,
                kind=_KINDS[kind],
                detail=printable(detail) or None,
                sort_text=f"{rank:03}",
                # An id can be found by typing a part of its layer's name.
                filter_text=printable(f"{text} {detail}") if kind == "layer" else None,
                insert_text_format=types.InsertTextFormat.Snippet if is_snippet else None,
                text_edit=types.TextEdit(replaced, text + suffix),
            )
            for rank, (kind, text, detail) in enumerate(found.suggestions)
        ]
        return types.CompletionList(found.is_partial, items)
