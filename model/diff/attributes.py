"""Compares two layers' attributes by what they mean rather than by how they are spelled."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias

from ..core.attributes import format_attribute
from ..core.dtypes import is_float
from ..core.graph import Layer, Node
from ..core.tensor import TensorInfo
from ..ops import Op
from ..ops.data.boundary import Constant, InlineConstant, Result
from ..ops.nn.convolution import Convolution
from ..ops.nn.pooling import Pooling
from ..ops.nn.windows import Window
from .units import Unit, family

Changed: TypeAlias = dict[str, tuple[str | None, str | None]]
"""The value in each of the two layers, by name. None where it is not set."""

_SYNONYMS = {"true": "1", "false": "0", "?": "-1"}
_METADATA = ("offset", "size")
_FORMALITIES = ("transpose_b", "special_zero", "auto_broadcast")
_MAX_SHOWN = 16


def normalized(value: str) -> Hashable:
    items = value.strip().strip("[]").lower().removesuffix(",").split(",")
    return tuple(_number(_SYNONYMS.get(item.strip(), item.strip())) for item in items)


def changed_attributes(one: Layer, other: Layer, *, is_same_version: bool) -> Changed:
    """Within a format. What only one layer states counts if it changes what is computed."""
    stated = _changed(_stated(one), _stated(other))
    in_both = {name: values for name, values in stated.items() if None not in values}
    if not stated or one.lowered.results is None or other.lowered.results is None:
        return stated
    if computes_alike(one, other):
        return in_both if is_same_version else {}
    core = _changed(*(_core_attributes(layer, one, other) for layer in (one, other)))
    # The core's words are used where they tell more than both files state, and in fewer entries.
    if len(core) >= len(stated):
        return stated or core
    return core if len(core) > len(in_both) else in_both or stated


def changed_work(one: Unit, other: Unit) -> Changed:
    """Across formats, in the core's words. What only one format can say is left out."""
    if not (one.work and other.work):
        return {}
    # Biases are compared as weights.
    steps = [[family(n) for n in u.work if n.op.name != "Add"] for u in (one, other)]
    if steps[0] != steps[1]:
        return {"operations": (",".join(steps[0]), ",".join(steps[1]))}
    changed: Changed = {}
    for nodes in zip(one.work, other.work):
        found = _changed(*map(_meaning, nodes))
        changed = {name: both for name, both in found.items() if None not in both} | changed
    return changed


def _meaning(node: Node) -> dict[str, str]:
    op, shape = node.op, node.inputs[0].info.shape
    meaning = {name: value for name, value in op.spelled().items() if name not in _FORMALITIES}
    if shape and isinstance(axis := getattr(op, "axis", None), int):
        meaning["axis"] = str(axis % len(shape))
    if family(node) != "Reshape":
        for port, value in enumerate(node.inputs):
            if value.info.is_constant and not is_float(value.dtype):
                meaning[f"input {port}"] = format_attribute(value.info.values)
    sizes = TensorInfo(None, shape and shape[2:]).static_shape
    filters = node.inputs[-1].info.static_shape
    if sizes and isinstance(op, Pooling):
        meaning |= _geometry(op.windows(sizes, op.kernel, op.rounding_type), sizes)
    elif sizes and filters and isinstance(op, Convolution):
        meaning |= _geometry(op.windows(sizes, filters[-len(sizes) :]), sizes)
    if {*meaning.get("pads_begin", ""), *meaning.get("pads_end", "")} <= {"0", ","}:
        meaning.pop("exclude-pad", None)
    return meaning


def _geometry(windows: Sequence[Window], sizes: Sequence[int]) -> dict[str, str]:
    """Automatic padding and rounding up, as the pads that they come to."""
    axes = {
        "strides": [window.stride for window in windows],
        "dilations": [window.dilation for window in windows],
        "pads_begin": [window.before for window in windows],
        "pads_end": [max(w.reach - w.before - size, 0) for w, size in zip(windows, sizes)],
    }
    settled = {"auto_pad": "explicit", "rounding_type": "floor"}
    return settled | {name: format_attribute(tuple(values)) for name, values in axes.items()}


def computes_alike(one: Layer, other: Layer) -> bool:
    mine, theirs = ([_identity(op) for op in _ops(layer)] for layer in (one, other))
    return bool(mine) and mine == theirs


def _identity(op: Op) -> Hashable:
    return op if isinstance(op, InlineConstant) else (type(op), *op.spelled().items())


def _ops(layer: Layer) -> list[Op]:
    """Without stored constants and the Converts that come with their precision."""
    ops = [node.op for node in layer.lowered.nodes]
    kept = [op for op in ops if isinstance(op, InlineConstant) or not isinstance(op, Constant)]
    return [op for op in kept if op.name != "Convert"] or kept


def _core_attributes(layer: Layer, *both: Layer) -> dict[str, str]:
    """The attributes of the layer's core ops, of those types that both layers have."""
    shared = set.intersection(*({op.name for op in _ops(each)} for each in both)) - {"Constant"}
    ops = [op for op in reversed(_ops(layer)) if op.name in shared]
    attributes = {name: value for op in ops for name, value in op.spelled().items()}
    own = [op.compute().ravel() for op in _ops(layer) if isinstance(op, InlineConstant)]
    if all(any(isinstance(op, InlineConstant) for op in _ops(each)) for each in both):
        numbers = (number for array in own for number in array[:_MAX_SHOWN].tolist())
        attributes["constants"] = format_attribute(tuple(numbers))
    return attributes


def _stated(layer: Layer) -> dict[str, str]:
    source = layer.source
    attributes = {
        name: value
        for name, value in source.attributes.items()
        if not (name.startswith("_") or (source.blobs and name in _METADATA))
    }
    for tag, records in source.records.items():
        lines = (
            " ".join([record.tag, *sorted(_entry(layer, *i) for i in record.attributes.items())])
            for record in records
        )
        if tag != "rt_info":
            attributes[tag] = "; ".join(sorted(lines))
    return attributes


def _entry(layer: Layer, name: str, value: str) -> str:
    """An attribute of a port map or a back edge, with what an id stands for in its place."""
    if name == "external_port_id":
        ports = [port.id for port in (*layer.source.inputs, *layer.source.outputs)]
        value = str(ports.index(value)) if value in ports else value
    elif name in ("internal_layer_id", "from-layer", "to-layer"):
        for graph in layer.lowered.bodies.values():
            if (position := graph.wiring.position.get(value)) is not None:
                source = position in graph.positions_of(Result) and graph.sources[position][0]
                return f"{name}={graph.scope.layers[source.layer if source else position].name}"
    elif name in ("internal_port_id", "from-port", "to-port"):
        return ""
    return f"{name}={value}"


def _changed(one: Mapping[str, str], other: Mapping[str, str]) -> Changed:
    return {
        name: (one.get(name), other.get(name))
        for name in {**one, **other}
        if one.get(name) != other.get(name)
        and normalized(one.get(name, "")) != normalized(other.get(name, ""))
    }


def _number(text: str) -> str:
    """Floats are kept to the digits of f32, which converters print in many lengths."""
    try:
        number = float(text)
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() and abs(number) < 2**63 else f"{number:.6g}"
