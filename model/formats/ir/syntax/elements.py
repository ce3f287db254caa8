"""Turns parsed <layer> and <edge> elements into source layers and edges."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from xml.etree.ElementTree import Element

from ....core.dims import UNKNOWN, Dim, Shape
from ....core.dtypes import ELEMENT_TYPES
from ....core.source import Blob, Edge, Port, Record, Scope, SourceLayer
from ....core.tensor import TensorInfo
from ....limits import BODY_DEPTH, MAX_RANK, PORTS, VALUE_LENGTH
from ....problems import AttributeProblem, Part, Problem
from ..modern.dialect import layer_flaws
from ..modern.rt_info import rt_info_flaws
from .ports import EDGE_ATTRIBUTES, split_names

BODY_TAGS = ("body", "then_body", "else_body")

_PRECISIONS: dict[str, str | None] = {
    **{name: name for name in ELEMENT_TYPES},
    **{traits.precision: name for name, traits in ELEMENT_TYPES.items()},
    **dict.fromkeys(("U1", "bin"), "u1"),
    **dict.fromkeys(("UNSPECIFIED", "dynamic", "undefined")),
}
_LEGACY_DATA_TAGS = {
    "fullyconnected": ("fc", "fc_data", "data"),
    "innerproduct": ("fc", "fc_data", "data"),
    "norm": ("lrn", "norm", "norm_data", "data"),
    "lrn": ("lrn", "norm", "norm_data", "data"),
    "crop": ("crop", "crop-data", "data"),
    "batchnormalization": ("batch_norm", "batch_norm_data", "data"),
    "eltwise": ("elementwise", "elementwise_data", "data"),
}
_STRUCTURE_TAGS = frozenset(("input", "output", "blobs", "rt_info", *BODY_TAGS))
_LEADING_INTEGER = re.compile(r"\s*(-?\d{1,18})(\.\.?\d*)?\s*")


def read_edge(attributes: Mapping[str, str]) -> Edge:
    return Edge(*(normalize_id(attributes.get(end, "")) for end in EDGE_ATTRIBUTES))


def read_layer(element: Element, is_legacy: bool, depth: int = 0) -> SourceLayer:
    return _LayerReader(element, is_legacy, depth).read()


def stand_in(attributes: Mapping[str, str]) -> SourceLayer:
    """What is left of a layer whose text is broken."""
    layer_id, name, kind = (attributes.get(key, "") for key in ("id", "name", "type"))
    return SourceLayer(normalize_id(layer_id), name, kind, is_unreadable=True)


def normalize_id(text: str) -> str:
    text = text.strip()
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def element_type(precision: str | None) -> str | None:
    return _PRECISIONS.get(precision or "")


def data_element(layer: Element, is_legacy: bool) -> Element | None:
    """The child that holds a layer's attributes, which legacy IR spells in many ways."""
    if not is_legacy:
        return layer.find("data")
    kind = layer.get("type", "").lower()
    children = {child.tag: child for child in reversed(layer)}
    tags = _LEGACY_DATA_TAGS.get(kind, ("data", f"{kind}_data", kind))
    return next((children[tag] for tag in tags if tag in children and tag != "input"), None)


class _LayerReader:
    def __init__(self, element: Element, is_legacy: bool, depth: int) -> None:
        self.element = element
        self.is_legacy = is_legacy
        self.depth = depth
        self.read_problems: list[Problem] = []
        self.precision = element_type(element.get("precision")) if is_legacy else None

    def read(self) -> SourceLayer:
        element = self.element
        header = dict(element.attrib)
        for name in ("id", "name", "type", *(() if self.is_legacy else ("version",))):
            if name not in header:
                self._note_problem(
                    f"the attribute '{name}' is missing", Part("header", name), "Add it."
                )
        if "id" in header:
            self._number(header, "id", Part("header", "id"))
        data = data_element(element, self.is_legacy)
        layer = SourceLayer(
            normalize_id(header.get("id", "")),
            header.get("name", ""),
            header.get("type", ""),
            header.get("version"),
            self.precision,
            {} if data is None else dict(data.attrib),
        )
        longest = max(map(len, (*header.values(), *layer.attributes.values())), default=0)
        VALUE_LENGTH.enforce(longest, layer.name)
        others: dict[str, Element] = {}
        for child in element:
            others.setdefault(child.tag, child)
        if "input" in others:
            layer.inputs = self._ports(others["input"], "input")
        if "output" in others:
            layer.outputs = self._ports(others["output"], "output")
        if "output_names" in header and layer.inputs:
            first, *rest = layer.inputs
            layer.inputs = (first._replace(names=split_names(header["output_names"])), *rest)
        layer.blobs = self._legacy_blobs(layer) if self.is_legacy else self._constant_blob(layer)
        layer.bodies = {tag: self._body(others[tag]) for tag in BODY_TAGS if tag in others}
        layer.records = {
            "data" if child is data else tag: tuple(Record(e.tag, dict(e.attrib)) for e in child)
            for tag, child in others.items()
            if tag not in _STRUCTURE_TAGS and len(child)
        }
        layer.is_precise = any(map(_is_precise_mark, others.get("rt_info", ())))
        if not self.is_legacy:
            self._check_input_ids(layer.inputs)
            layer.native = (*layer_flaws(layer), *rt_info_flaws(element))
        layer.read_problems = tuple(self.read_problems)
        return layer

    def _check_input_ids(self, ports: tuple[Port, ...]) -> None:
        seen: set[str] = set()
        for port in ports:
            if port.id in seen:
                message = f"two of its input ports have the id {port.id}"
                self._note_problem(message, Part("input", port.id), "Give each an id of its own.")
            seen.add(port.id)

    def _ports(self, group: Element, side: str) -> tuple[Port, ...]:
        PORTS.enforce(len(group), self.element.get("name", ""))
        ports = [self._port(port, side == "output") for port in group if port.tag == "port"]
        if self.is_legacy:
            ports.sort(key=lambda port: (len(port.id), port.id))
        return tuple(ports)

    def _port(self, element: Element, is_output: bool) -> Port:
        attributes = dict(element.attrib)
        port_id = normalize_id(attributes.get("id", ""))
        part = Part("output" if is_output else "input", port_id)
        if not port_id.isdecimal():
            self._number(attributes, "id", part)
        precision = attributes.get("precision")
        if is_output and not self.is_legacy and precision not in _PRECISIONS:
            found = "none" if precision is None else f'"{precision}"'
            self._note_problem(
                f"expected a precision such as FP32 on the port, found {found}", part
            )
        sizes, layout = [], None
        for child in element:
            if child.tag == "dim":
                sizes.append(child.text or "")
            elif child.tag == "rt_info":
                layout = next((e.get("layout") for e in child if e.get("name") == "layout"), None)
        if len(sizes) > MAX_RANK:
            self._note_problem(f"expected at most {MAX_RANK} dims, found {len(sizes):,}", part)
            sizes = []
        try:
            shape = _shape(tuple(sizes), self.is_legacy)
        except ValueError as error:
            shape = None
            expected = "a positive number" if self.is_legacy else "a size or -1"
            self._note_problem(f'expected {expected} in <dim>, found "{str(error)[:40]}"', part)
        declared = TensorInfo(element_type(precision), shape)
        return Port(port_id, declared, split_names(attributes.get("names", "")), layout)

    def _constant_blob(self, layer: SourceLayer) -> dict[str, Blob]:
        if layer.type != "Const":
            return {}
        offset = self._number(layer.attributes, "offset", Part("attribute", "offset"))
        size = self._number(layer.attributes, "size", Part("attribute", "size"))
        if offset is None or size is None:
            return {}
        return {"data": Blob(offset, size, element_type(layer.attributes.get("element_type")))}

    def _legacy_blobs(self, layer: SourceLayer) -> dict[str, Blob]:
        dtype = self.precision
        if layer.type.lower() == "const" and layer.outputs:
            dtype = layer.outputs[0].declared.dtype or dtype
        blobs = {}
        direct = (child for child in self.element if child.tag in ("weights", "biases"))
        for child in (*direct, *self.element.iterfind("blobs/*")):
            part = Part("blob", child.tag)
            attributes = {"offset": "0", "size": "0", **child.attrib}
            offset, size = (self._number(attributes, name, part) for name in ("offset", "size"))
            if offset is not None and size:
                blobs[child.tag] = Blob(offset, size, element_type(child.get("precision")) or dtype)
        return blobs

    def _body(self, element: Element) -> Scope:
        BODY_DEPTH.enforce(self.depth + 1, self.element.get("name", ""))
        layers = element.iterfind("layers/layer")
        return Scope(
            [read_layer(layer, self.is_legacy, self.depth + 1) for layer in layers],
            [read_edge(edge.attrib) for edge in element.iterfind("edges/edge")],
        )

    def _number(self, attributes: Mapping[str, str], name: str, part: Part) -> int | None:
        text = attributes.get(name)
        if text is not None and text.strip().isdecimal() and len(text) < 20:
            return int(text)
        found = "none" if text is None else f'"{text[:40]}"'
        self._note_problem(f"expected a whole number, 0 or more, as '{name}', found {found}", part)
        return None

    def _note_problem(self, message: str, part: Part, advice: str | None = None) -> None:
        self.read_problems.append(AttributeProblem(message, part=part, advice=advice))


@lru_cache(maxsize=4096)
def _shape(sizes: tuple[str, ...], is_legacy: bool) -> Shape | None:
    # Since v10, a port without dims may be a scalar, have any rank, or just not say.
    if not sizes and not is_legacy:
        return None
    dims: list[Dim] = []
    for text in sizes:
        match = _LEADING_INTEGER.fullmatch(text)
        if match is None or int(match[1]) < (1 if is_legacy else -1):
            raise ValueError(text.strip())
        dims.append(UNKNOWN if match[1] == "-1" or ".." in text else int(match[1]))
    return tuple(dims)


def _is_precise_mark(entry: Element) -> bool:
    names = ("precise", "DisablePrecisionConversion")
    return entry.get("name") in names and "version" in entry.attrib
