"""Deletes layers from IR text. Unlike a cut, it writes none anew, which could mend a fault."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import count
from xml.etree.ElementTree import tostring

from ....core.document import Document
from ....core.graph import Output
from ....core.source import Edge
from ....text import TextEdit, apply_edits
from ..document import IrDocument
from ..syntax.ports import edge_element

_RESULT = (
    '<layer id="{0}" name="excerpt/{0}" type="Result" version="opset1">'
    '<input><port id="0"/></input></layer>'
)
_PARAMETER = (
    '<layer id="{0}" name="excerpt/{0}" type="Parameter" version="opset1">'
    '<data shape="1" element_type="f32"/>'
    '<output><port id="0" precision="FP32"><dim>1</dim></port></output></layer>'
)


def excerpt_ir(document: Document, kept: Collection[int], exits: Sequence[Output]) -> str:
    assert isinstance(document, IrDocument)
    layers, edges = document.scope.layers, document.scope.edges
    gone = {layer.id for layer in layers} - {layers[at].id for at in kept}
    spans = [document.layer_span(at) for at in range(len(layers)) if at not in kept]
    spans += (
        document.locate_edge((), at)
        for at, edge in enumerate(edges)
        if edge.from_layer in gone or edge.to_layer in gone
    )
    ids = _unused_ids({layer.id for layer in layers})
    ends = [(layers[at].id, layers[at].outputs[port].id) for at, port in exits]
    new_layers, new_edges = [], []
    if not kept:
        ends = [(next(ids), "0")]
        new_layers.append(_PARAMETER.format(ends[0][0]))
    for end, result in zip(ends, ids):
        new_layers.append(_RESULT.format(result))
        new_edges.append(tostring(edge_element(Edge(*end, result, "0")), "unicode"))
    edits = [TextEdit(*span, "") for span in spans]
    after_layers = document.layer_span(len(layers) - 1).end
    edits.append(TextEdit(after_layers, after_layers, "".join(new_layers)))
    if edges:
        after_edges = document.locate_edge((), len(edges) - 1).end
        edits.append(TextEdit(after_edges, after_edges, "".join(new_edges)))
    return apply_edits(document.text.content, edits)


def _unused_ids(taken: Collection[str]) -> Iterator[str]:
    return (text for text in map(str, count(len(taken))) if text not in taken)
