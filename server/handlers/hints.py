"""Inlay hints: each layer's outputs and time, and the names behind the ids of edges."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

from lsprotocol import types

from ...model.navigation import Navigator, holds
from ...model.text import Span, printable
from ...runtime.formatting import format_error, format_ms
from ..buffer import Buffer
from ..core import Server
from ..pacing import paced
from ..protocol import EncodedList
from .hover_values import few_values

# Some editors ask for the whole file after every edit.
_MAX_OF_A_KIND = 1000
_MAX_OUTPUTS = 4
_MAX_NAME_LENGTH = 48


def register(server: Server) -> None:
    @server.query(types.TEXT_DOCUMENT_INLAY_HINT)
    async def hints(buffer: Buffer, params: types.InlayHintParams) -> EncodedList:
        span, navigator = buffer.positions.span(params.range), buffer.navigator
        kinds = {
            types.InlayHintKind.Type: _outputs,
            types.InlayHintKind.Parameter: _names,
            None: partial(_times, buffer),
        }
        found = (
            types.InlayHint(
                buffer.positions.position(at), printable(label), kind, padding_left=True
            )
            for kind, find in kinds.items()
            for at, label in islice(find(navigator, span), _MAX_OF_A_KIND)
        )
        return EncodedList([server.protocol.encode(hint) async for hint in paced(buffer, found)])


def _outputs(navigator: Navigator, span: Span) -> Iterator[tuple[int, str]]:
    for layer in navigator.layers_in(span):
        outputs, at = layer.lowered.outputs, navigator.shape_anchor(layer)
        values = few_values(outputs[0]) if len(outputs) == 1 else ""
        parts = [f"= {values}"] if values else []
        if at is None:
            at = navigator.model.locate(layer).end
        elif any(info.shape is not None for info in outputs):
            shapes = ", ".join(map(str, outputs[:_MAX_OUTPUTS]))
            more = ", …" if len(outputs) > _MAX_OUTPUTS else ""
            note = " (assumed)" if layer.lowered.is_assumed else ""
            parts.insert(0, f"→ {shapes}{more}{note}")
        if parts and holds(span, at):
            yield at, " ".join(parts)


def _times(buffer: Buffer, navigator: Navigator, span: Span) -> Iterator[tuple[int, str]]:
    evidence, model = buffer.last_profile, navigator.model
    for layer in navigator.layers_in(span) if evidence else ():
        time = evidence and evidence.result.by_key.get(layer.key)
        if evidence and time and time.own and not evidence.is_outdated(layer, model):
            at = navigator.shape_anchor(layer) or model.locate(layer).end
            if holds(span, at):
                yield (
                    at,
                    f"{format_ms(time.ms)} ms ({format_error(evidence.result.share(time.ms))})",
                )


def _names(navigator: Navigator, span: Span) -> Iterator[tuple[int, str]]:
    for mention in navigator.numbered_in(span):
        if name := mention.layer.name:
            # Long names share their beginnings.
            label = name if len(name) <= _MAX_NAME_LENGTH else f"…{name[-_MAX_NAME_LENGTH:]}"
            yield mention.span.end, label
