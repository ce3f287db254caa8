"""Reads the layers and edges that a converter wrote without parsing each of them.

A large model repeats a few hundred layers, under other ids, names and offsets. Each is parsed
once, with marks in those places. Whatever is not written in the plainest way is left to the parser.
"""

from __future__ import annotations

import re
from functools import lru_cache

from ....core.source import Blob, Edge, Port, SourceLayer
from . import markup
from .elements import read_layer
from .ports import split_names

_NUMBER = r"(0|[1-9][0-9]{0,17})"
_PLAIN = r'([^"<&\x00-\x1f\ud800-\udfff\ufffe\uffff]*+)'
_EDGE = re.compile(
    f'<edge from-layer="{_NUMBER}" from-port="{_NUMBER}" '
    f'to-layer="{_NUMBER}" to-port="{_NUMBER}" ?/>'
)
_HEAD = re.compile(f'<layer id="{_NUMBER}" name="{_PLAIN}"')
_OFFSET = re.compile(f' offset="{_NUMBER}"')
_NAMES = re.compile(f' names="{_PLAIN}"')
_FUSED = '<attribute name="fused_names" version="0"'
_FUSED_NAMES = re.compile(f'{_FUSED} value="(?!,|[^"]*,,){_PLAIN}" ?/>')
_MARK = "123456789012345678"
_MAX_LENGTH = 4096


def repeated_edge(text: str) -> Edge | None:
    match = _EDGE.fullmatch(text)
    return match and Edge._make(match.groups())


def repeated_layer(text: str) -> SourceLayer | None:
    """For IR v10 and v11."""
    head = _HEAD.match(text)
    if head is None or len(text) > _MAX_LENGTH or _MARK in text:
        return None
    rest = _FUSED_NAMES.sub(f"{_FUSED}/>", text[head.end() :])
    if offset := _OFFSET.search(rest):
        rest = rest[: offset.start(1)] + _MARK + rest[offset.end(1) :]
    if names := _NAMES.search(rest):
        rest = rest[: names.start(1)] + _MARK + rest[names.end(1) :]
    like = _pattern(rest, offset is not None, names is not None)
    if like is None:
        return None
    attributes, outputs, blobs = like.attributes, like.outputs, like.blobs
    if offset:
        attributes = {**attributes, "offset": offset[1]}
        blobs = {"data": Blob(int(offset[1]), *blobs["data"][1:])}
    if names:
        first = outputs[0]
        outputs = (
            Port(first.id, first.declared, split_names(names[1]), first.layout),
            *outputs[1:],
        )
    return SourceLayer(
        id=head[1],
        name=head[2],
        type=like.type,
        version=like.version,
        attributes=attributes,
        inputs=like.inputs,
        outputs=outputs,
        blobs=blobs,
        bodies=like.bodies,
        records=like.records,
        native=like.native,
        is_precise=like.is_precise,
        # An input's open dims are named after it.
        pattern=like if like.inputs or blobs else None,
    )


@lru_cache(maxsize=4096)
def _pattern(rest: str, has_offset: bool, has_names: bool) -> SourceLayer | None:
    """None unless the text is sound, and the marks turn up where they were meant to."""
    element, problem = markup.parse(f'<layer id="0" name=""{rest}')
    if element is None or problem:
        return None
    layer = read_layer(element, is_legacy=False)
    is_sound = not (layer.read_problems or layer.bodies or layer.records)
    offset_fits = bool(layer.blobs) == has_offset == (layer.attributes.get("offset") == _MARK)
    names_fit = not has_names or (bool(layer.outputs) and layer.outputs[0].names == (_MARK,))
    return layer if is_sound and offset_fits and names_fit else None
