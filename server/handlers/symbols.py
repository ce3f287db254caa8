"""The outline of a model, the search for layers in all open models, and folding."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from weakref import WeakKeyDictionary

from lsprotocol import types

from ...model.core.graph import Layer, View
from ...model.core.source import LayerPath
from ...model.modules import ModulePath, shown_paths
from ...model.navigation import bodies_of
from ...model.text import Span, plural, printable
from ..buffer import Buffer
from ..core import Server
from ..graph.sections import Entry, Section, sections_of
from ..pacing import paced
from ..protocol import EncodedList, answering

_MAX_MATCHES = 200
# A layer has about five blocks inside it, and VS Code keeps 5,000 in all.
_MAX_LAYERS_FOLDED_INSIDE = 500


def register(server: Server) -> None:
    outlines = WeakKeyDictionary[Buffer, _Outline]()

    @server.query(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    async def outline(buffer: Buffer, params: types.DocumentSymbolParams) -> EncodedList:
        model, navigator = buffer.require_model(), buffer.navigator
        if server.supports(
            "text_document", "document_symbol", "hierarchical_document_symbol_support"
        ):
            kept = outlines.setdefault(buffer, _Outline(server.protocol.encode))
            return await kept.modules(buffer)
        layers = (layer for view in model.views for layer in navigator.written(view))
        paths = await asyncio.to_thread(shown_paths, model)
        symbols = (_information(buffer, layer, paths[layer.outermost.position]) for layer in layers)
        return EncodedList([server.protocol.encode(each) async for each in paced(buffer, symbols)])

    @server.feature(types.WORKSPACE_SYMBOL)
    @answering()
    def search(params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
        words = params.query.lower().split()
        found = (symbol for buffer in server.buffers.values() for symbol in _search(buffer, words))
        return list(islice(found, _MAX_MATCHES))

    @server.query(types.TEXT_DOCUMENT_FOLDING_RANGE)
    async def folding(buffer: Buffer, params: types.FoldingRangeParams) -> EncodedList:
        count = sum(len(view.graph.lowered) for view in buffer.require_model().views)
        blocks = buffer.navigator.blocks(is_detailed=count <= _MAX_LAYERS_FOLDED_INSIDE)
        limit = server.supports("text_document", "folding_range", "range_limit")
        text, by_first_line = buffer.positions.text, dict[int, str]()
        async for start, end in paced(buffer, blocks):
            first, last = text.position(start)[0], text.position(end)[0]
            if first < last:
                by_first_line.setdefault(first, f'{{"startLine": {first}, "endLine": {last}}}')
            if len(by_first_line) == limit:
                break
        return EncodedList(by_first_line[line] for line in sorted(by_first_line))


def symbol_of(buffer: Buffer, layer: Layer) -> types.DocumentSymbol:
    source = layer.source
    whole, name = buffer.navigator.extent(layer), buffer.navigator.name_span(layer)
    # Editors refuse a blank name, and one that lies outside its symbol, as broken text can.
    if not whole.start <= name.start <= name.end <= whole.end:
        name = Span(whole.start, whole.start)
    return types.DocumentSymbol(
        printable(source.name).strip() or f"layer {printable(source.id)}",
        _kind(layer),
        buffer.positions.range(whole),
        buffer.positions.range(name),
        printable(" ".join([source.type, *map(str, layer.lowered.outputs[:1])])),
    )


class _Outline:
    """Editors ask for it after every edit, so each symbol is kept until it changes or moves."""

    def __init__(self, encode: Callable[[object], str]) -> None:
        self._encode = encode
        self._known: dict[tuple[LayerPath, int], tuple[object, str]] = {}

    async def modules(self, buffer: Buffer) -> EncodedList:
        """The model's own layers, in their modules."""
        model, navigator, positions = buffer.require_model(), buffer.navigator, buffer.positions
        layers, symbols = list(navigator.written(model.top)), await self.tree(buffer, [model.top])

        def encode(entry: Entry) -> str:
            if not isinstance(entry, Section):
                return symbols[entry]
            start, end = (navigator.extent(layers[at]) for at in (entry.first, entry.last))
            whole, head = Span(start.start, end.end), Span(start.start, start.start)
            module = types.DocumentSymbol(
                printable(entry.name).strip() or "module",
                types.SymbolKind.Namespace,
                positions.range(whole),
                positions.range(head),
                plural(entry.last - entry.first + 1, "layer"),
            )
            children = EncodedList(map(encode, entry.entries))
            return self._encode(module).removesuffix("}") + f', "children": {children}}}'

        entries = await asyncio.to_thread(sections_of, model, layers)
        return EncodedList(await asyncio.to_thread(list, map(encode, entries)))

    async def tree(self, buffer: Buffer, views: Iterable[View]) -> EncodedList:
        symbols, navigator = EncodedList(), buffer.navigator
        layers = (layer for view in views for layer in navigator.written(view))
        async for layer in paced(buffer, layers):
            symbol = self._symbol(buffer, layer)
            if layer.lowered.bodies and (children := await self.tree(buffer, bodies_of(layer))):
                symbol = symbol.removesuffix("}") + f', "children": {children}}}'
            symbols.append(symbol)
        return symbols

    def _symbol(self, buffer: Buffer, layer: Layer) -> str:
        start, end = buffer.navigator.extent(layer)
        text_hash = hash(buffer.positions.text.content[start:end])
        state = layer.lowered, text_hash, buffer.positions.line_and_column(start)
        place = layer.view.path, layer.position
        known = self._known.get(place)
        if known is None or known[0] != state:
            known = self._known[place] = state, self._encode(symbol_of(buffer, layer))
        return known[1]


def _information(buffer: Buffer, layer: Layer, module: ModulePath = ()) -> types.SymbolInformation:
    symbol, owner = symbol_of(buffer, layer), layer.view.owner
    return types.SymbolInformation(
        location=types.Location(buffer.uri, symbol.range),
        name=symbol.name,
        kind=symbol.kind,
        container_name=printable(owner.name if owner else ".".join(module)) or None,
    )


def _search(buffer: Buffer, words: list[str]) -> Iterator[types.SymbolInformation]:
    for view in buffer.model.views if buffer.model else ():
        for position, source in enumerate(view.graph.scope.layers):
            if all(map(source.name.lower().__contains__, words)):
                yield _information(buffer, view.layer(position))


def _kind(layer: Layer) -> types.SymbolKind:
    source = layer.source
    if source.bodies:
        return types.SymbolKind.Module
    if not source.inputs and layer.is_constant:
        return types.SymbolKind.Constant
    is_boundary = not (source.inputs and source.outputs)
    return types.SymbolKind.Interface if is_boundary else types.SymbolKind.Function
