"""Lowers IR v10 and v11, in which each layer is one core op."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...core.attributes import Attributed, Ints, check_input_count
from ...core.dims import OpenDim, symbol
from ...core.dtypes import ElementType
from ...core.graph import Value
from ...core.source import SourceLayer
from ...inference.builder import Builder
from ...inference.dialect import Dialect
from ...ops import LATEST_OPSET, Op, all_ops, find_op
from ...ops.data.boundary import Parameter
from ...ops.registry import opset_of
from ...problems import AttributeProblem, Part, Undecided
from .required_values import required_values
from .syntax.bodies import lower_if, lower_iterator, lower_loop

FILE_SPELLINGS = {"Constant": "Const", "Relu": "ReLU", "PRelu": "PReLU", "Softmax": "SoftMax"}
"""How OpenVINO writes the ops that it does not write by their own names."""

# Other types match in any letter case, but these act as what they are only when exact.
_EXACT_TYPES = {"const": "Const", "constant": "Const", "result": "Result", "assign": "Assign"}
_ACCEPTED_IN_OPSET1 = ("mvn", "roipooling", "reorgyolo")
_ONCE_EXPERIMENTAL = ("grucell", "rnncell", "proposal", "experimentaldetectron")


@dataclass(frozen=True)
class ModernDialect(Dialect):
    version: int = 11

    def ignores_spare_outputs(self) -> bool:
        return self.version == 10

    def lower(self, builder: Builder) -> Sequence[Value] | None:
        layer = builder.layer
        definition = definition_of(layer.type, layer.version)
        if definition is None:
            return None
        if (exact := _EXACT_TYPES.get(layer.type.lower(), layer.type)) != layer.type:
            raise AttributeProblem(
                f'expected type="{exact}", found "{layer.type}"',
                part=Part("header", "type"),
                advice="OpenVINO gives this type its meaning only when it is spelled exactly so.",
            )
        if special := _SPECIAL_LOWERINGS.get(definition.name):
            return special(builder)
        op = _parse(definition, tuple(layer.attributes.items()))
        return builder.add(op, *builder.inputs, outputs=max(len(layer.outputs), op.output_count))

    def required_values(self, layer: SourceLayer) -> Collection[str]:
        definition = definition_of(layer.type, layer.version)
        return required_values(layer, definition, always_reads_pads=False)

    def standard_types(self, layer: SourceLayer) -> Collection[str]:
        opset = opset_of(layer.version)
        if opset is None or not 1 <= opset <= LATEST_OPSET:
            return ()
        names = (versions[0].name for versions in all_ops().values())
        return [FILE_SPELLINGS.get(name, name) for name in names]


@dataclass(frozen=True)
class UnversionedDialect(Dialect):
    """For a file whose version is missing or unknown: its layers could mean anything."""

    def lower(self, builder: Builder) -> None:
        return None


@lru_cache(maxsize=4096)
def definition_of(layer_type: str, version: str | None) -> type[Op] | None:
    name, opset = layer_type.lower(), opset_of(version)
    if version in ("experimental", "extension") and name.startswith(_ONCE_EXPERIMENTAL):
        opset = 6
    if opset == 1 and name in _ACCEPTED_IN_OPSET1:
        opset = 2
    if opset is None or opset > LATEST_OPSET:
        return None
    return find_op("Constant" if name == "const" else name, opset)


@lru_cache(maxsize=4096)
def _parse(definition: type[Op], attributes: tuple[tuple[str, str], ...]) -> Op:
    return definition.parse(dict(attributes))


class _ConstAttributes(Attributed):
    element_type: ElementType | None
    shape: Ints


@lru_cache(maxsize=4096)
def _parse_constant(*texts: str | None) -> _ConstAttributes:
    written = zip(_ConstAttributes.fields(), texts)
    return _ConstAttributes.parse({name: text for name, text in written if text is not None})


def _lower_constant(builder: Builder) -> Sequence[Value]:
    layer = builder.layer
    check_input_count(Parameter.infer, len(builder.inputs), skip=1)
    stated = _parse_constant(*map(layer.attributes.get, _ConstAttributes.fields()))
    if any(size < 0 for size in stated.shape):
        raise AttributeProblem("expected a fixed shape, found a negative size", attribute="shape")
    if "data" not in layer.blobs or stated.element_type is None:
        raise Undecided
    blob = layer.blobs["data"]._replace(dtype=stated.element_type)
    return [builder.stored(blob, stated.shape, Part("attribute", "size"), exact=False)]


def _lower_parameter(builder: Builder) -> Sequence[Value]:
    op = Parameter.parse(builder.layer.attributes)
    if supplied := builder.supplied:
        op = op.replace(shape=supplied.shape, element_type=supplied.dtype or op.element_type)
    elif op.shape is not None:
        # Named, an open dim can be followed through the model.
        named = (
            symbol(f"{builder.layer.name}_{axis}", int(dim.low), dim.high)
            if isinstance(dim, OpenDim)
            else dim
            for axis, dim in enumerate(op.shape)
        )
        op = op.replace(shape=tuple(named))
    return builder.add(op, *builder.inputs)


def _lower_assign(builder: Builder) -> Sequence[Value]:
    # Files differ on whether it has an output port.
    layer = builder.layer
    definition = definition_of(layer.type, layer.version)
    assert definition is not None
    return builder.add(definition.parse(layer.attributes), *builder.inputs)[: len(layer.outputs)]


_SPECIAL_LOWERINGS: Mapping[str, Callable[[Builder], Sequence[Value]]] = {
    "Constant": _lower_constant,
    "Parameter": _lower_parameter,
    "Assign": _lower_assign,
    "TensorIterator": lower_iterator,
    "Loop": lower_loop,
    "If": lower_if,
}
