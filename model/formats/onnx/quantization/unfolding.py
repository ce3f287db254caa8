"""Spells integer operators out as DequantizeLinear, a float operator and QuantizeLinear, and back.

Only in that form can one quantizer be turned off, or one layer be left in float.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from ....core.dtypes import Array
from ....core.graph import Layer
from ....core.model import Model
from ....problems import IrlensError
from ....quantization.constants import is_stored, required_input
from ....quantization.neighbours import keeps_levels
from ....quantization.scheme import Unfolded
from ..document import OnnxDocument
from ..natives import Operator, imported_opsets
from .scheme import DEQUANTIZE, QUANTIZE

_CONTRIB = "com.microsoft"
# Before this opset, only ONNX Runtime's own DequantizeLinear takes a scale for each channel.
_PER_AXIS_OPSET = 13
_UNARY = ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool")
_OWN_ATTRIBUTES = ("channels_last", "opset")


class _Slot(NamedTuple):
    """An input of a node, which is known by its first output."""

    node: str
    input: int


class _Unit:
    """Some nodes of the original, and those that stand for them."""

    def __init__(self, model: Model, layers: Sequence[Layer]) -> None:
        self.layers, self._model = layers, model
        self.originals = {layer.key: cast(Operator, layer.source.native).node for layer in layers}
        self.result = layers[-1].key
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, Array] = {}
        self.slots: dict[_Slot, _Slot] = {}
        """For an input of an original node, the new input that has what it had."""

    def take(self, *indices: int, of: int = 0) -> list[_Slot | str]:
        return [_Slot(self.layers[of].key, index) for index in indices]

    def name_at(self, slot: _Slot) -> str:
        names = self.originals[slot.node].input
        return names[slot.input] if slot.input < len(names) else ""

    def add(self, op_type: str, inputs: Sequence[_Slot | str], **attributes: Any) -> str:
        """Gives the name of the new node's result."""
        name = f"{self.result}/unfolded_{len(self.nodes)}"
        names = [self.name_at(each) if isinstance(each, _Slot) else each for each in inputs]
        while not names[-1]:
            names.pop()
        node = helper.make_node(op_type, names, [name], name, **attributes)
        self.nodes.append(node)
        for index, each in enumerate(inputs):
            if isinstance(each, _Slot):
                self.slots[each] = _Slot(name, index)
        return name

    def dequantize(self, inputs: Sequence[_Slot | str], axis: int | None = None) -> str:
        scale = inputs[1]
        if axis is None or self.value(scale).size == 1:
            return self.add(DEQUANTIZE, inputs)
        is_old = cast(Operator, self.layers[0].source.native).opsets.get("", 0) < _PER_AXIS_OPSET
        return self.add(DEQUANTIZE, inputs, axis=axis, domain=_CONTRIB if is_old else None)

    def compute(self, op_type: str, inputs: Sequence[_Slot | str], **more: Any) -> str:
        """The float operator, with the name and the attributes of the first original."""
        name, original = self.add(op_type, inputs, **more), self.originals[self.layers[0].key]
        self.nodes[-1].name = original.name
        self.nodes[-1].attribute.extend(
            a for a in original.attribute if a.name not in _OWN_ATTRIBUTES
        )
        return name

    def bias(self, index: int, *scales: int) -> list[str]:
        """Nothing if it is left out. Its step is the product of two scales."""
        (slot,) = self.take(index)
        if not self.name_at(cast(_Slot, slot)):
            return []
        first, second = map(self.value, self.take(*scales))
        step = first.reshape(()) * (second.reshape(()) if second.size == 1 else second)
        self.constants[name := f"{self.result}/bias_scale"] = np.asarray(step, np.float32)
        return [self.dequantize([slot, name], 0)]

    def value(self, given: _Slot | str) -> Array:
        if isinstance(given, str):
            return self.constants[given]
        layer = next(each for each in self.layers if each.key == given.node)
        index = [port.id for port in layer.source.inputs].index(str(given.input))
        return required_input(layer, index, self._model.weights)

    def finish(self) -> None:
        """The last node gives the original's result."""
        last = self.nodes[-1].output[0]
        self.nodes[-1].output[0] = self.result
        renamed = {
            old: new._replace(node=self.result)
            for old, new in self.slots.items()
            if new.node == last
        }
        self.slots |= renamed


def unfold(model: Model) -> Unfolded | None:
    """None if the model has no integer operator."""
    units: list[_Unit] = []
    ranges: dict[str, Sequence[str]] = {}
    for layer in map(model.top.layer, model.graph.wiring.order):
        if not (isinstance(layer.source.native, Operator) and layer.source.outputs):
            continue
        if unit := _unit_at(model, layer, ranges):
            units.append(unit)
        last = unit.nodes[-1] if unit else layer.source.native.node
        if last.op_type == QUANTIZE and (unit or layer.lowered.inputs[1].shape in ((), (1,))):
            ranges[layer.key] = last.input[1:]
    if not units:
        return None
    proto = _copy(model)
    _exchange(proto, ((unit.originals, unit.nodes) for unit in units))
    constants = (item for unit in units for item in unit.constants.items())
    proto.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in constants)
    needs_contrib = any(node.domain for unit in units for node in unit.nodes)
    if needs_contrib and _CONTRIB not in imported_opsets(proto.opset_import):
        proto.opset_import.add(domain=_CONTRIB, version=1)
    origins = {n.output[0]: unit.layers[0].key for unit in units for n in unit.nodes}
    return Unfolded(_model_of(proto, model), origins, partial(_fold, units))


def _unit_at(model: Model, layer: Layer, ranges: dict[str, Sequence[str]]) -> _Unit | None:
    """`ranges` has the scale and the zero point of each tensor of integers so far."""
    kind, layers = layer.source.type, [layer]
    spell: Callable[[_Unit], object] | None = _SPELLINGS.get(kind)
    if layer.source.attributes.get("channels_last", "0") != "0" or None in layer.producers:
        return None
    if kind in ("MatMulInteger", "ConvInteger") and (tail := _scaling_after(layer)):
        layers, spell = [layer, *tail], _integer_product
    elif kind == "Gather" and (decoder := _table_decoder(layer)):
        layers, spell = [layer, decoder], _table
    elif keeps_levels(layer) and (known := ranges.get(layer.source.inputs[0].names[0])):
        spell = partial(_move, known) if len(layer.source.outputs) == 1 else None
    if spell is None:
        return None
    unit = _Unit(model, layers)
    try:
        spell(unit)
    except (IrlensError, ValueError):
        # Its scales are computed, or its inputs are not those of the operator.
        return None
    unit.finish()
    return unit


def _convolution(unit: _Unit) -> None:
    operands = [unit.dequantize(unit.take(0, 1, 2)), unit.dequantize(unit.take(3, 4, 5), 0)]
    result = unit.compute("Conv", [*operands, *unit.bias(8, 1, 4)])
    unit.add(QUANTIZE, [result, *unit.take(6, 7)])


def _binary(op_type: str, unit: _Unit) -> None:
    axis = len(unit.layers[0].lowered.inputs[3].shape or "..") - 1 if op_type == "MatMul" else None
    operands = [unit.dequantize(unit.take(0, 1, 2)), unit.dequantize(unit.take(3, 4, 5), axis)]
    unit.add(QUANTIZE, [unit.compute(op_type, operands), *unit.take(6, 7)])


def _gemm(unit: _Unit) -> None:
    attributes = unit.layers[0].source.attributes
    axis = 1 if attributes.get("transB", "0") == "0" else 0
    operands = [unit.dequantize(unit.take(0, 1, 2)), unit.dequantize(unit.take(3, 4, 5), axis)]
    # QGemm adds its bias before it scales by alpha.
    beta = float(attributes.get("alpha", 1))
    result = unit.compute("Gemm", [*operands, *unit.bias(6, 1, 4)], beta=beta)
    if unit.name_at(_Slot(unit.result, 7)):
        unit.add(QUANTIZE, [result, *unit.take(7, 8)])


def _unary(op_type: str, unit: _Unit) -> None:
    result = unit.compute(op_type, [unit.dequantize(unit.take(0, 1, 2))])
    unit.add(QUANTIZE, [result, *unit.take(3, 4)])


def _concat(unit: _Unit) -> None:
    starts = range(2, len(unit.originals[unit.result].input), 3)
    parts = [unit.dequantize(unit.take(at, at + 1, at + 2)) for at in starts]
    unit.add(QUANTIZE, [unit.compute("Concat", parts), *unit.take(0, 1)])


def _move(known: Sequence[str], unit: _Unit) -> None:
    """A Reshape, a MaxPool or the like on integers."""
    node = unit.originals[unit.result]
    data = unit.dequantize([*unit.take(0), *known])
    unit.add(
        QUANTIZE,
        [unit.compute(node.op_type, [data, *unit.take(*range(1, len(node.input)))]), *known],
    )


def _scaling_after(layer: Layer) -> list[Layer]:
    """The Cast, the product of both scales and the Mul by it, as dynamic quantization has them."""
    cast_layer = _only_user(layer, "Cast")
    scaling = cast_layer and _only_user(cast_layer, "Mul")
    scales = scaling and scaling.producers[1]
    if not (cast_layer and scaling and scales and _only_user(scales, "Mul")):
        return []
    is_usual = scales.source.type == "Mul" and scales.producers[0] == layer.producers[0]
    is_usual = is_usual and all(map(is_stored, (layer.producers[1], scales.producers[1])))
    return [cast_layer, scales, scaling] if is_usual else []


def _integer_product(unit: _Unit) -> None:
    op_type = unit.layers[0].source.type.removesuffix("Integer")
    data_scale, scale = unit.take(0, 1, of=2)
    axis = 0 if op_type == "Conv" else len(unit.layers[0].lowered.inputs[1].shape or "..") - 1
    data = unit.dequantize([*unit.take(0), data_scale, *unit.take(2)])
    unit.compute(op_type, [data, unit.dequantize([*unit.take(1), scale, *unit.take(3)], axis)])


def _table_decoder(layer: Layer) -> Layer | None:
    decoder = _only_user(layer, DEQUANTIZE)
    is_plain = decoder and decoder.lowered.inputs[1].static_shape in ((), (1,))
    return decoder if is_plain and is_stored(layer.producers[0]) else None


def _table(unit: _Unit) -> None:
    """An embedding whose rows are dequantized after they are looked up."""
    table = unit.dequantize([*unit.take(0), *unit.take(1, 2, of=1)])
    unit.compute("Gather", [table, *unit.take(1)])


_SPELLINGS: dict[str, Callable[[_Unit], object]] = {
    "QLinearConv": _convolution,
    "QGemm": _gemm,
    "QLinearConcat": _concat,
    **{f"QLinear{name}": partial(_binary, name) for name in ("MatMul", "Add", "Mul")},
    **{f"QLinear{name}": partial(_unary, name) for name in _UNARY},
}


def _only_user(layer: Layer, op_type: str) -> Layer | None:
    uses = layer.consumers()
    return uses[0][0] if len(uses) == 1 and uses[0][0].source.type == op_type else None


def _fold(units: Sequence[_Unit], edited: Model) -> Model:
    proto = _copy(edited)
    nodes = {node.output[0]: node for node in proto.graph.node if node.output}
    intact = [unit for unit in units if _is_intact(unit, nodes)]
    exchanges = []
    for unit in intact:
        originals = {
            key: NodeProto.FromString(n.SerializeToString()) for key, n in unit.originals.items()
        }
        for old, new in unit.slots.items():
            names, now = originals[old.node].input, nodes[new.node].input
            if new.input < len(now):
                names.extend([""] * (old.input + 1 - len(names)))
                names[old.input] = now[new.input]
        exchanges.append(([node.output[0] for node in unit.nodes], list(originals.values())))
    _exchange(proto, exchanges)
    return _model_of(proto, edited)


def _is_intact(unit: _Unit, nodes: dict[str, NodeProto]) -> bool:
    """Whether its nodes are all there, and feed each other as they did."""
    inner = {node.output[0] for node in unit.nodes}

    def outline(node: NodeProto) -> tuple[str, list[tuple[int, str]]]:
        return node.op_type, [(at, name) for at, name in enumerate(node.input) if name in inner]

    return all(
        n.output[0] in nodes and outline(nodes[n.output[0]]) == outline(n) for n in unit.nodes
    )


def _exchange(
    proto: ModelProto, exchanges: Iterable[tuple[Iterable[str], Sequence[NodeProto]]]
) -> None:
    """Puts nodes where the last of some others stood, and drops what only those others had."""
    graph, heirs = proto.graph, dict[str, Sequence[NodeProto]]()
    for keys, nodes in exchanges:
        heirs |= dict.fromkeys(keys, ()) | {nodes[-1].output[0]: nodes}
    before = Counter(name for node in graph.node for name in node.input)
    ordered = [new for old in graph.node for new in heirs.get("".join(old.output[:1]), [old])]
    kept = [NodeProto.FromString(node.SerializeToString()) for node in ordered]
    del graph.node[:]
    graph.node.extend(kept)
    named = {name for node in kept for name in (*node.input, *node.output)}
    gone = (before.keys() | heirs.keys()) - named - {value.name for value in graph.input}
    for values in (graph.initializer, graph.value_info):
        for index in reversed([at for at, value in enumerate(values) if value.name in gone]):
            del values[index]


def _copy(model: Model) -> ModelProto:
    return ModelProto.FromString(model.document.contents or b"")


def _model_of(proto: ModelProto, like: Model) -> Model:
    return Model(like.path, OnnxDocument(proto.SerializeToString(), like.path), like.weights)
