"""The `.mapping` file beside an IR, in which the converter noted the framework's names."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element

from ...core.model import Model
from ...names import NameMapping
from ...problems import IrlensError
from ..loading import read_text
from .syntax.markup import parse


def read_mapping(model: Model) -> NameMapping | None:
    """A file that is damaged, or another model's, stops nothing: other evidence may do."""
    path = model.path and model.path.with_suffix(".mapping")
    if not (path and path.is_file()):
        return None
    try:
        entries = _read_entries(path)
    except IrlensError as error:
        return NameMapping(note=f"{path} was not used: {str(error).rstrip('.')}.")
    mapping, layers, unused = NameMapping(), {layer.name for layer in model.layers()}, 0
    for entry in entries:
        source, target = entry.find("framework[@name]"), entry.find("IR[@name]")
        if source is None or target is None:
            unused += 1
        else:
            ports = mapping.by_layer.setdefault(target.attrib["name"], {})
            ports.setdefault(_port(target), []).append(_framework_name(source))
    if unused:
        mapping.note = (
            f"Of the {len(entries)} <map> elements in {path}, {unused} could not be used: "
            "expected a <framework> and an <IR> in each, both with a name."
        )
    elif entries and layers.isdisjoint(mapping.by_layer):
        mapping.note = f"{path} was not used: it names no layer of this model."
    return mapping


def _read_entries(path: Path) -> list[Element]:
    text = read_text(path)[0]
    root, problem = parse(text)
    if root is None:
        assert problem is not None
        line = text.count("\n", 0, problem.span.start) + 1
        raise IrlensError(f"in line {line}, {problem.message}")
    entries = root.findall("map")
    if not entries and (len(root) or root.tag != "mapping"):
        raise IrlensError(f"expected <map> elements in <{root.tag}>, found none")
    return entries


def _framework_name(source: Element) -> str:
    """The port is a number, or the tensor's name. Caffe's is shared by the layers run in place."""
    node, port = source.attrib["name"], _port(source)
    if port.startswith(f"{node}:"):
        return port
    # ONNX exporters name tensors by number too, so a longer one is not taken for a port.
    return f"{node}:{port}" if port.isdecimal() and len(port) == 1 and port != node else node


def _port(element: Element) -> str:
    return element.get("out_port_id") or element.get("output_port_id") or "0"
