"""Completion for IR. It works on the raw text, which is seldom valid while one types."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count, islice
from typing import cast

from ....core.attributes import REQUIRED, describe
from ....core.dtypes import ELEMENT_TYPES
from ....core.graph import Graph
from ....core.source import SourceLayer
from ....navigation import Completion, Suggestion, holds
from ....ops.registry import opset_of
from ....text import Span
from ..document import IrDocument
from ..syntax.elements import read_layer
from ..syntax.markup import MarkupError, Tag, outline
from ..syntax.places import PORT_ATTRIBUTES, body_for, names_output
from ..syntax.ports import EDGE_ATTRIBUTES
from . import vocabulary
from .cursor import StartTag, Written, layer_before, tag_at

_MAX_LAYERS = 100
_PORT_MAP = ("external_port_id", "internal_layer_id", "axis", "start", "end", "stride", "part_size")
_LAYER_OF_PORT = {port: layer for layer, port in PORT_ATTRIBUTES.items()}


def complete(
    document: IrDocument, top: Graph, outer: Span | None, offset: int
) -> Completion | None:
    """`outer` is the top-level layer that holds `offset`, if one does."""
    # The tag that starts at the cursor is the next one, not the one being typed.
    tag = tag_at(document.text.content, offset - 1) if offset else None
    if tag is None or offset <= tag.span.start + 1 + len(tag.name):
        return None
    typing = _Typing(document, top, outer, tag)
    written = tag.attribute_at(offset)
    if written is None:
        is_inside = offset < tag.span.end or document.text.content[tag.span.end - 1] != ">"
        is_apart = document.text.content[offset - 1].isspace()
        return typing.names(Span(offset, offset), None) if is_inside and is_apart else None
    name = Span(written.span.start, written.span.start + len(written.name))
    if holds(name, offset):
        return typing.names(name, written)
    if written.value and holds(written.value, offset):
        return typing.values(written, written.value, offset)
    return None


class _Typing:
    def __init__(self, document: IrDocument, top: Graph, outer: Span | None, tag: StartTag) -> None:
        self.document = document
        self.text = document.text.content
        self.top = top
        self.outer = outer
        self.tag = tag
        layer = layer_before(self.text, tag.span.start)
        is_data = layer and vocabulary.is_data(document, tag, layer)
        self.fields = vocabulary.data_fields(document, layer) if layer and is_data else {}

    def names(self, span: Span, typed: Written | None) -> Completion:
        taken = {each.name for each in self.tag.attributes if each is not typed}
        fields = sorted(self.fields.values(), key=lambda field: field.default is not REQUIRED)
        details = dict.fromkeys(self._structural_names(), "") | {
            field.spelling: ("required: " if field.default is REQUIRED else "")
            + describe(field.kind)
            for field in fields
        }
        found = [Suggestion("attribute", *each) for each in details.items() if each[0] not in taken]
        return Completion(span, found, suffix="" if typed and typed.span != span else '=""')

    def values(self, written: Written, span: Span, offset: int) -> Completion:
        name, suffix = written.name, written.missing_quote
        if name in self.fields:
            # Of a list, only the item at the cursor is replaced.
            start = max(self.text.rfind(",", span.start, offset) + 1, span.start)
            end = self.text.find(",", offset, span.end)
            found = _plain(vocabulary.choices(self.fields[name].kind))
            return Completion(Span(start, span.end if end < 0 else end), found, suffix=suffix)
        if name in PORT_ATTRIBUTES:
            found = self._layers(name, self.text[span.start : offset].strip().lower())
            return Completion(span, found, is_partial=True, suffix=suffix)
        return Completion(span, self._header_values(name), suffix=suffix)

    def _structural_names(self) -> Sequence[str]:
        is_legacy = self.document.is_legacy
        port_map = (*_PORT_MAP, "internal_port_id" if is_legacy else "purpose")
        names: Mapping[str, Sequence[str]] = {
            "layer": ("id", "name", "type", "precision" if is_legacy else "version"),
            "edge": EDGE_ATTRIBUTES,
            "port": ("id", "precision") if is_legacy else ("id", "precision", "names"),
        }
        if self.tag.name in ("input", "output") and self._parent()[1].endswith("port_map"):
            return port_map
        return names.get(self.tag.name, ())

    def _header_values(self, name: str) -> list[Suggestion]:
        match self.tag.name, name:
            case "layer", "type":
                return self._types()
            case "layer", "version":
                return _plain(vocabulary.opsets(self.tag.text("type")))
            case "layer", "id":
                taken = {layer.id for layer in self._scope()} - {self.tag.id("id")}
                free = next(id_ for id_ in map(str, count(len(taken))) if id_ not in taken)
                return [Suggestion("value", free, "a free id")]
            case _, "precision":
                return _plain(dict.fromkeys(each.precision for each in ELEMENT_TYPES.values()))
            case "input", "purpose":
                return _plain(["current_iteration"])
            case "output", "purpose":
                return _plain(["execution_condition"])
        return self._ports(_LAYER_OF_PORT[name]) if name in _LAYER_OF_PORT else []

    def _types(self) -> list[Suggestion]:
        """Those that the layer's opset lacks come last."""
        opset = opset_of(self.tag.text("version"))
        types = vocabulary.layer_types(self.document.is_legacy).items()
        ordered = sorted(types, key=lambda each: bool(opset and (each[1] or 0) > opset))
        return [Suggestion("type", name, f"since opset{n}" if n else "") for name, n in ordered]

    def _layers(self, attribute: str, typed: str) -> list[Suggestion]:
        """Those whose id starts with `typed` or whose name holds it; unconnected ones first."""
        layers, is_top = self._scope(), self.outer is None
        waiting = sorted(self.top.miswired) if is_top and attribute == "to-layer" else ()
        is_output = names_output(self.tag, attribute)
        is_number = typed.isdecimal()
        matching = (
            layer
            for layer in chain((layers[position] for position in waiting), layers)
            if (layer.id.startswith(typed) if is_number else typed in layer.name.lower())
            # The ends of back edges and port maps are Results and Parameters.
            and (not is_top or (layer.outputs if is_output else layer.inputs))
        )
        found = {layer.id: layer for layer in islice(matching, _MAX_LAYERS) if layer.id}
        return [
            Suggestion("layer", id_, f"{each.name} ({each.type})") for id_, each in found.items()
        ]

    def _ports(self, attribute: str) -> list[Suggestion]:
        wanted = self.tag.id(attribute)
        layer = next((layer for layer in self._scope() if layer.id == wanted), None)
        if layer is None:
            return []
        ports = layer.outputs if names_output(self.tag, attribute) else layer.inputs
        return [Suggestion("value", port.id, str(port.declared)) for port in ports]

    def _scope(self) -> Sequence[SourceLayer]:
        """The layers that ids in the tag refer to."""
        if self.outer is None or self.outer.start == self.tag.span.start:
            return self.document.scope.layers
        owner, group = self._parent()
        bodies = {} if owner is None else read_layer(owner, self.document.is_legacy).bodies
        body = body_for(group)
        return bodies[body].layers if body and body in bodies else ()

    def _parent(self) -> tuple[Tag | None, str]:
        """The layer around the tag, and the name of the child of it that holds the tag."""
        if self.outer is None:
            return None, ""
        start, end = self.tag.span
        is_opening = self.tag.name == "layer" and not self.text.endswith("/>", start, end)
        # With the half-typed tag blanked out, the rest is whole again.
        blank = ("<layer>" if is_opening else "").ljust(end - start)
        text = self.text[self.outer.start : start] + blank + self.text[end : self.outer.end]
        try:
            layers = cast(Iterable[Tag], outline(text).iter("layer"))
        except MarkupError:
            return None, ""
        at = start - self.outer.start
        around = [
            (layer, child.tag)
            for layer in layers
            for child in layer.children("*")
            if child.span.start < at < child.span.end
        ]
        return around[-1] if around else (None, "")


def _plain(values: Iterable[str]) -> list[Suggestion]:
    return [Suggestion("value", value) for value in values]
