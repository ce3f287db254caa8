"""Connects the legacy layer types to the shared analysis."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from ....core.attributes import check_input_count
from ....core.dims import Shape
from ....core.graph import Value
from ....core.source import Scope, SourceLayer
from ....inference.builder import Builder
from ....inference.dialect import Dialect
from ..required_values import required_values
from ..syntax.elements import element_type
from .base import all_layer_types, declared_shape
from .boundary import Input, PreProcess
from .values import reshaped


@dataclass(frozen=True)
class LegacyDialect(Dialect):
    has_result_layers = False
    obeys_declared_dims = True

    precision: str | None = None
    """The element type of the layers that name none."""
    pre_process: PreProcess | None = None

    @staticmethod
    def read(root: Element | None, scope: Scope) -> LegacyDialect:
        """`root` is <net> without its layers and edges, or None while that text is broken."""
        if root is None:
            return LegacyDialect()
        return LegacyDialect(element_type(root.get("precision")), PreProcess.read(root, scope))

    def lower(self, builder: Builder) -> Sequence[Value] | None:
        layer = builder.layer = self._with_precision(builder.layer)
        found = all_layer_types().get(layer.type.lower())
        if found is None:
            return None
        definition = found[1]
        check_input_count(definition.lower, len(builder.inputs), skip=2)
        results = definition.parse(layer.attributes).lower(builder, *builder.inputs)
        results = [results] if isinstance(results, Value) else results
        means = self.pre_process if definition is Input and not builder.supplied else None
        if means and means.layer_name == layer.name:
            return [means.apply(builder, results[0])]
        return [_as_declared(builder, port, value) for port, value in enumerate(results)]

    def required_values(self, layer: SourceLayer) -> Collection[str]:
        _, definition = all_layer_types().get(layer.type.lower(), (None, None))
        return required_values(layer, definition, always_reads_pads=True)

    def standard_types(self, layer: SourceLayer) -> Collection[str]:
        return [name for name, _ in all_layer_types().values()]

    def tensor_names(self, layer: SourceLayer, port: int) -> tuple[str, ...]:
        return (f"{layer.name}.{port}" if len(layer.outputs) > 1 else layer.name,)

    def contradicts(self, declared: Shape | None, inferred: Shape | None) -> bool:
        return super().contradicts(declared, inferred) and not _are_scalars(declared, inferred)

    def _with_precision(self, layer: SourceLayer) -> SourceLayer:
        if layer.precision or not self.precision:
            return layer
        blobs = {
            name: blob._replace(dtype=blob.dtype or self.precision)
            for name, blob in layer.blobs.items()
        }
        return replace(layer, precision=self.precision, blobs=blobs)


def _as_declared(b: Builder, port: int, value: Value) -> Value:
    """The layers that follow were written for the declared spelling of a scalar."""
    declared = declared_shape(b, port)
    if declared is None or b.supplied or not _are_scalars(declared, value.info.shape):
        return value
    return reshaped(b, value, declared)


def _are_scalars(one: Shape | None, other: Shape | None) -> bool:
    """Converters wrote a scalar now without dims, now as [1]."""
    return one in ((), (1,)) and other in ((), (1,))
