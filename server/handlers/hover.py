"""Describes a layer, with its shapes, weights and last values, and an attribute or an edge."""

from __future__ import annotations

import math
from collections.abc import Iterator

from lsprotocol import types

from ...model.core.attributes import REQUIRED, describe, format_attribute, input_names
from ...model.core.dims import format_shape
from ...model.core.graph import Layer
from ...model.core.tensor import TensorInfo
from ...model.navigation import Attribute, Connection, End
from ..buffer import Buffer
from ..core import Server
from ..markdown import as_plain_text, code
from .hover_pairs import describe_pairs
from .hover_quantizers import describe_quantizers
from .hover_time import describe_time
from .hover_values import MAX_PORTS_SHOWN, describe_run, describe_weights, few_values


def register(server: Server) -> None:
    @server.query(types.TEXT_DOCUMENT_HOVER)
    def hover(buffer: Buffer, params: types.HoverParams) -> types.Hover | None:
        navigator, offset = buffer.navigator, buffer.positions.offset(params.position)
        layer, sections = navigator.layer_at(offset), []
        if attribute := navigator.attribute_at(offset):
            sections.append(_describe_attribute(attribute))
        elif edge := navigator.connection_at(offset):
            sections.append(_describe_edge(buffer, edge, has_values=layer is None))
        if layer:
            sections.append(_describe_layer(buffer, layer))
            sections += describe_quantizers(buffer, layer)
            sections += describe_time(buffer, layer)
            sections += describe_pairs(buffer, layer)
            # Last, since they would push what a run has shown out of sight.
            if weights := "\n\n".join(describe_weights(navigator.model.weights, layer)):
                sections.append(weights)
        text, kind = "\n\n---\n\n".join(sections), types.MarkupKind.Markdown
        if kind not in (server.supports("text_document", "hover", "content_format") or ())[:1]:
            text, kind = as_plain_text(text), types.MarkupKind.PlainText
        return types.Hover(types.MarkupContent(kind, text)) if sections else None


def _describe_attribute(attribute: Attribute) -> str:
    spelling, kind, default = attribute.field
    if default is REQUIRED:
        need = "Required."
    elif default in (None, (), ""):
        need = "Optional."
    else:
        need = f"Default: {code(format_attribute(default))}."
    return f"Attribute **{code(spelling)}** of {code(attribute.owner)}: {describe(kind)}. {need}"


def _describe_edge(buffer: Buffer, edge: Connection, *, has_values: bool) -> str:
    sections = [f"{_end(edge.producer, is_output=True)} → {_end(edge.consumer, is_output=False)}"]
    if edge.producer and (port := edge.producer.port) is not None:
        layer, model = edge.producer.layer, buffer.require_model()
        sections.append(_tensor(layer.lowered.outputs[port]))
        if has_values and layer.is_constant:
            sections += describe_weights(model.weights, layer)
        elif has_values:
            sections += describe_run(buffer, layer, slice(port, port + 1))
    return "\n\n".join(sections)


def _end(end: End | None, *, is_output: bool) -> str:
    if end is None:
        return "(no such layer)"
    layer, port = end
    if port is None:
        role = "no such port"
    else:
        role = _output_name(layer, port) if is_output else _input_name(layer, port)
    return f"**{code(layer.name or layer.source.id)}** ({code(layer.source.type)}, {role})"


def _describe_layer(buffer: Buffer, layer: Layer) -> str:
    source = layer.source
    version = f" ({code(source.version)})" if source.version else ""
    sections = [f"**{code(source.name or source.id)}**: {code(source.type)}{version}"]
    if source.is_unreadable:
        return f"{sections[0]}\n\nIts text is broken, so nothing more is known."
    if not layer.lowered.is_known:
        sections.append("irlens has no definition of this type, and trusts its declared outputs.")
    # A few inputs with long names fill the box in which an editor shows this.
    if not layer.is_constant:
        sections += describe_run(buffer, layer, slice(MAX_PORTS_SHOWN))
    sections.append("\n".join(_ports(layer)))
    return "\n\n".join(sections)


def _ports(layer: Layer) -> Iterator[str]:
    lowered = layer.lowered
    for index, info in enumerate(lowered.inputs[:MAX_PORTS_SHOWN]):
        producer = layer.producers[index]
        origin = f"from {code(producer.name)}" if producer else "(not connected)"
        yield f"- {_input_name(layer, index)}: {_tensor(info)} {origin}"
    if len(lowered.inputs) > MAX_PORTS_SHOWN:
        yield f"- and {len(lowered.inputs) - MAX_PORTS_SHOWN} more inputs"
    for index, info in enumerate(lowered.outputs[:MAX_PORTS_SHOWN]):
        note = " (assumed, from the declared dims)" if lowered.is_assumed else ""
        if index in lowered.stale_outputs:
            declared = layer.source.outputs[index].declared.shape
            note = f" (declared as {code(format_shape(declared))})"
        yield f"- **{_output_name(layer, index)}**: {_tensor(info)}{note}"


def _output_name(layer: Layer, index: int) -> str:
    return f"output {index}" if len(layer.lowered.outputs) > 1 else "output"


def _input_name(layer: Layer, index: int) -> str:
    nodes, count = layer.lowered.nodes, len(layer.lowered.inputs)
    if len(nodes) == 1 and len(nodes[0].inputs) == count:
        names, _, most = input_names(type(nodes[0].op).infer, 1)
        if most != math.inf:
            return names[index].replace("_", " ")
    return "input" if count == 1 else f"input {index}"


def _tensor(info: TensorInfo) -> str:
    values = few_values(info)
    return f"{code(str(info))} = {code(values)}" if values else code(str(info))
