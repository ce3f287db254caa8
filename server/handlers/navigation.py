"""Definition, references, rename, and the call hierarchy, in which producers call consumers."""

from __future__ import annotations

from collections.abc import Iterable

from lsprotocol import types

from ...model.core.graph import Layer
from ..buffer import Buffer
from ..core import Server
from .symbols import symbol_of


def register(server: Server) -> None:
    server.query(types.TEXT_DOCUMENT_DEFINITION)(_definition)
    server.query(types.TEXT_DOCUMENT_REFERENCES)(_references)
    server.query(types.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY)(_prepare_hierarchy)
    server.query(types.CALL_HIERARCHY_INCOMING_CALLS)(_producers)
    server.query(types.CALL_HIERARCHY_OUTGOING_CALLS)(_consumers)
    server.query(types.TEXT_DOCUMENT_PREPARE_RENAME)(_prepare_rename)

    @server.query(types.TEXT_DOCUMENT_RENAME)
    def rename(buffer: Buffer, params: types.RenameParams) -> types.WorkspaceEdit:
        edits = buffer.navigator.rename(buffer.positions.offset(params.position), params.new_name)
        return server.workspace_edit(buffer, edits)


def _definition(buffer: Buffer, params: types.DefinitionParams) -> list[types.Location] | None:
    navigator = buffer.navigator
    mention = navigator.mention_at(buffer.positions.offset(params.position))
    if mention is None:
        return None
    _, layer, part = mention
    span = navigator.model.locate(layer, part) if part else navigator.name_span(layer)
    return [buffer.location(span)]


def _references(buffer: Buffer, params: types.ReferenceParams) -> list[types.Location] | None:
    layer, navigator = _subject(buffer, params.position), buffer.navigator
    if layer is None:
        return None
    own = [navigator.name_span(layer)] if params.context.include_declaration else []
    return [buffer.location(span) for span in (*own, *navigator.mentions(layer))]


def _prepare_rename(
    buffer: Buffer, params: types.PrepareRenameParams
) -> types.PrepareRenamePlaceholder:
    span, current = buffer.navigator.renamed_at(buffer.positions.offset(params.position))
    return types.PrepareRenamePlaceholder(buffer.positions.range(span), current)


def _prepare_hierarchy(
    buffer: Buffer, params: types.CallHierarchyPrepareParams
) -> list[types.CallHierarchyItem] | None:
    return _items(buffer, [_subject(buffer, params.position)]) or None


def _producers(
    buffer: Buffer, params: types.CallHierarchyIncomingCallsParams
) -> list[types.CallHierarchyIncomingCall]:
    layer = buffer.require_model().find(str(params.item.data))
    items = _items(buffer, layer.producers if layer else ())
    return [types.CallHierarchyIncomingCall(item, [item.selection_range]) for item in items]


def _consumers(
    buffer: Buffer, params: types.CallHierarchyOutgoingCallsParams
) -> list[types.CallHierarchyOutgoingCall]:
    layer = buffer.require_model().find(str(params.item.data))
    items = _items(buffer, (consumer for consumer, _ in layer.consumers()) if layer else ())
    return [types.CallHierarchyOutgoingCall(item, [params.item.selection_range]) for item in items]


def _subject(buffer: Buffer, position: types.Position) -> Layer | None:
    """The layer that the text at the cursor names, or else the one that it is part of."""
    offset = buffer.positions.offset(position)
    mention = buffer.navigator.mention_at(offset)
    return mention.layer if mention else buffer.navigator.layer_at(offset)


def _items(buffer: Buffer, layers: Iterable[Layer | None]) -> list[types.CallHierarchyItem]:
    symbols = {layer.key: symbol_of(buffer, layer) for layer in layers if layer}
    return [
        types.CallHierarchyItem(
            s.name, s.kind, buffer.uri, s.range, s.selection_range, detail=s.detail, data=key
        )
        for key, s in symbols.items()
    ]
