"""What every Caffe layer type defines: its parameter block, and the core ops it stands for."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import normalize_axis
from ....problems import Undecided
from ...ir.legacy.base import LegacyLayer
from ...ir.legacy.values import reshaped


class LayerType(NamedTuple):
    definition: type[LegacyLayer]
    """Legacy IR took its layers from Caffe, so the two are defined alike, and share some."""
    block: str
    """The message that holds its attributes, such as `pooling_param`."""


_WITHOUT_EFFECT = {"engine", "force_nd_im2col", "cudnn_math_override", "conv_algos_override"}
TYPES: dict[str, LayerType] = {}
_Definition = TypeVar("_Definition", bound=type[LegacyLayer])


def caffe_type(*names: str, block: str = "") -> Callable[[_Definition], _Definition]:
    def decorate(definition: _Definition) -> _Definition:
        entry = LayerType(definition, f"{block or names[0].lower()}_param")
        TYPES.update(dict.fromkeys(names, entry))
        return definition

    return decorate


def axis_of(data: Value, axis: int, attribute: str = "axis") -> int:
    return normalize_axis(axis, data.rank, attribute=attribute)


def flattened_from(b: Builder, data: Value, axis: int) -> Value:
    """`data` with the axes from `axis` on merged into one."""
    return data if axis == data.rank - 1 else reshaped(b, data, (*(0,) * axis, -1))


def gathered_rows(b: Builder, data: Value, indices: Value) -> Value:
    """Caffe has only floats, for indices too."""
    return b.op("Gather", data, b.cast(indices, "i32"), b.constant(0))


def require_known_attributes(b: Builder, layer: LegacyLayer) -> None:
    """For the types whose output size forks change with attributes, such as DeepLab's `hole`."""
    known = _WITHOUT_EFFECT | {field.spelling for field in layer.fields().values()}
    if any(name not in known and "." not in name for name in b.layer.attributes):
        raise Undecided
