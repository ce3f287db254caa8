"""Connects Caffe's layer types to the shared analysis."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...core.attributes import check_input_count
from ...core.graph import Value
from ...core.source import SourceLayer
from ...inference.builder import Builder
from ...inference.dialect import Dialect
from ...problems import PortProblem
from .lowering.base import TYPES
from .lowering.catalog import EXTENSION, OLD_SYNTAX, OLD_TYPES, OLDEST_SYNTAX, UNDEFINED_TYPES
from .misspellings import check_attribute_names


@dataclass(frozen=True)
class CaffeDialect(Dialect):
    has_result_layers = False

    def lower(self, builder: Builder) -> Sequence[Value] | None:
        layer = builder.layer
        if layer.type not in TYPES:
            return None
        definition = TYPES[layer.type].definition
        check_attribute_names(layer.attributes, definition)
        try:
            check_input_count(definition.lower, len(builder.inputs), skip=2)
        except PortProblem as problem:
            message = problem.message.replace(" input", " bottom", 1)
            raise PortProblem(message, advice="Check its `bottom` fields.") from None
        results = definition.parse(layer.attributes).lower(builder, *builder.inputs)
        results = [results] if isinstance(results, Value) else results
        if len(results) != len(layer.outputs):
            tops = "1 top" if len(results) == 1 else f"{len(results)} tops"
            message = f"expected {tops}, found {len(layer.outputs)}"
            raise PortProblem(message, advice="Check its `top` fields.")
        return results

    def standard_types(self, layer: SourceLayer) -> Collection[str]:
        is_foreign = layer.type in UNDEFINED_TYPES or layer.version in (OLDEST_SYNTAX, EXTENSION)
        if is_foreign or layer.is_unreadable:
            return ()
        return OLD_TYPES if layer.version == OLD_SYNTAX else [*TYPES, "Python"]
