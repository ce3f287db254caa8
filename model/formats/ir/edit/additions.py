"""Writes the layers and edges that a fix adds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from ....core.attributes import format_attribute
from ....core.dtypes import ELEMENT_TYPES, Array, dtype_of, is_float, storage_type
from ....core.graph import Layer, View
from ....core.source import Edge
from ....core.tensor import TensorInfo
from ....edit.edits import Apply, Existing, Term
from ....edit.rewiring import Rewiring
from ....ops import Op, all_ops, infer_outputs
from ....problems import IrlensError, Undecided
from ..modern.opsets import FILE_SPELLINGS
from ..syntax.ports import edge_element, join_names, port_element
from .weights_appender import WeightsAppender

_ELTWISE = {"Add": "sum", "Multiply": "mul", "Maximum": "max", "Minimum": "min"}


class End(NamedTuple):
    """Where an edge can start."""

    layer_id: str
    port_id: str
    info: TensorInfo


class Additions:
    def __init__(self, is_legacy: bool, appender: WeightsAppender, rewiring: Rewiring) -> None:
        self.layers: list[tuple[Layer, Element]] = []
        """Each new layer, after the existing layer that it goes before."""
        self.edges: list[tuple[View, Element]] = []
        self._is_legacy = is_legacy
        self._appender = appender
        self._rewiring = rewiring
        self._written: dict[Apply, End] = {}
        self._last_id: dict[View, int] = {}
        self._names: set[str] = set()

    def write(self, term: Term, beside: Layer, float_type: str | None = None) -> End:
        """Adds what `term` needs, before the layer `beside`."""
        if isinstance(term, Existing):
            found = self._rewiring.resolve(term)
            source, info = found.layer.source, found.layer.lowered.outputs[found.port]
            return End(source.id, source.outputs[found.port].id, info)
        if isinstance(term, Apply):
            if term not in self._written:
                self._written[term] = self._apply(term, beside, is_replacement=False)
            return self._written[term]
        dtype = dtype_of(term)
        if is_float(dtype) and is_float(float_type):
            dtype = float_type or dtype
        # The legacy engine has no 64-bit kernels.
        return self.constant(term, "i32" if self._is_legacy and dtype == "i64" else dtype, beside)

    def replace(self, layer: Layer, term: Apply) -> None:
        """The new layer takes over the id, the name and the output port."""
        self._apply(term, layer, is_replacement=True)

    def constant(self, contents: Array, dtype: str, beside: Layer) -> End:
        array = np.asarray(contents).astype(storage_type(dtype))
        place = {"offset": str(self._appender.store(array)), "size": str(array.nbytes)}
        info = TensorInfo.of(array, dtype)
        data = {"element_type": dtype, "shape": format_attribute(array.shape)} | place
        element = self._layer(beside, "Const", 1, {} if self._is_legacy else data, [], info)
        if self._is_legacy:
            SubElement(SubElement(element, "blobs"), "custom", place)
        return End(element.attrib["id"], "0", info)

    def connect(self, view: View, start: End, layer_id: str, port_id: str) -> None:
        edge = Edge(start.layer_id, start.port_id, layer_id, port_id)
        self.edges.append((view, edge_element(edge)))

    def _apply(self, term: Apply, beside: Layer, *, is_replacement: bool) -> End:
        # The oldest version loads on the most releases; only Broadcast-1 lacks a mode that is used.
        versions = [v for v in all_ops()[term.op.lower()] if v.since <= (term.opset or v.since)]
        op = versions[-1 if term.opset or term.op == "Broadcast" else 0](**term.attributes)
        is_attribute = self._is_legacy and term.op in ("Transpose", "Reshape")
        ends: list[End] = []
        for each in term.inputs[: 1 if is_attribute else None]:
            ends.append(self.write(each, beside, ends[0].info.dtype if ends else None))
        rest = [TensorInfo.of(np.asarray(each)) for each in term.inputs[len(ends) :]]
        try:
            info = infer_outputs(op, (*(end.info for end in ends), *rest))[0]
        except Undecided:
            info = TensorInfo(ends[0].info.dtype)
        kind, data = _legacy_form(op, rest) if self._is_legacy else (op.name, op.spelled())
        element = self._layer(beside, kind, op.since, data, [end.info for end in ends], info)
        port = element.findall("output/port")[0]
        if is_replacement:
            old = beside.source.outputs[0]
            element.attrib.update(id=beside.source.id, name=beside.name)
            port.set("id", old.id)
            if old.names:
                port.set("names", join_names(old.names))
            # The legacy engine numbers inputs and outputs in one series.
            for each in element.iterfind("input/port"):
                each.set("id", str(len(ends)) if each.get("id") == old.id else each.attrib["id"])
        for end, each in zip(ends, element.iterfind("input/port")):
            self.connect(beside.view, end, element.attrib["id"], each.attrib["id"])
        return End(element.attrib["id"], port.attrib["id"], info)

    def _layer(
        self,
        beside: Layer,
        kind: str,
        opset: int,
        data: Mapping[str, str],
        inputs: Sequence[TensorInfo],
        output: TensorInfo,
    ) -> Element:
        name = self._free_name(beside, f"{beside.name}/{kind}")
        element = Element("layer", id=self._free_id(beside.view), name=name)
        if self._is_legacy:
            is_own = not inputs or not is_float(output.dtype)
            dtype = output.dtype if is_own else beside.source.precision
            element.attrib.update(precision=ELEMENT_TYPES[dtype or "f32"].precision, type=kind)
        else:
            element.attrib.update(type=FILE_SPELLINGS.get(kind, kind), version=f"opset{opset}")
        if data:
            SubElement(element, "data", dict(data))
        if inputs:
            SubElement(element, "input").extend(self.port(str(n), i) for n, i in enumerate(inputs))
        SubElement(element, "output").append(self.port(str(len(inputs)), output))
        self.layers.append((beside, element))
        return element

    def port(self, port_id: str, info: TensorInfo) -> Element:
        return port_element(port_id, info, is_legacy=self._is_legacy)

    def _free_id(self, view: View) -> str:
        if view not in self._last_id:
            self._last_id[view] = max(int(n) if n.isdecimal() else 0 for n in view.graph.wiring.ids)
        self._last_id[view] += 1
        return str(self._last_id[view])

    def _free_name(self, beside: Layer, wanted: str) -> str:
        self._names = self._names or {layer.name for layer in beside.view.graph.scope.layers}
        name, number = wanted, 1
        while name in self._names:
            name, number = f"{wanted}_{number}", number + 1
        self._names.add(name)
        return name


def _legacy_form(op: Op, constants: Sequence[TensorInfo]) -> tuple[str, dict[str, str]]:
    spelled = op.spelled()
    if op.name == "Transpose":
        return "Permute", {"order": format_attribute(constants[0].ints())}
    if op.name == "MaxPool":
        window = {name: spelled[name] for name in ("kernel", "strides", "pads_begin", "pads_end")}
        return "Pooling", window | {"pool-method": "max", "exclude-pad": "true"}
    if op.name in _ELTWISE:
        return "Eltwise", {"operation": _ELTWISE[op.name]}
    if op.name in ("Clamp", "Concat", "Squeeze", "Unsqueeze"):
        return op.name, spelled
    if op.name == "Reshape":
        return op.name, {"dim": format_attribute(constants[0].ints())}
    raise IrlensError(f"the fix needs a {op.name} layer, which legacy IR lacks; upgrade the model")
