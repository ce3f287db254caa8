"""Lowers IR v10 and v11, in which each layer is one core op."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from ....core.attributes import Attributed, Ints, check_input_count, malformed
from ....core.dims import OpenDim, symbol
from ....core.dtypes import ElementType
from ....core.graph import Value
from ....core.source import SourceLayer
from ....inference.builder import Builder
from ....inference.dialect import Dialect
from ....ops import all_ops
from ....ops.data.boundary import Constant, Parameter
from ....ops.registry import opset_of
from ....problems import AttributeProblem, Part, Undecided
from ..required_values import required_values
from ..spelling import respell
from .attributes import parse_attributes, parse_op, read_attributes
from .bodies import lower_if, lower_iterator, lower_loop
from .flaws import Flaw
from .inputs import check_inputs
from .opsets import FILE_SPELLINGS, definition_of

# Other types match in any letter case, but OpenVINO builds only what leads to one of these.
_SINKS = ("Result", "Assign")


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
        if definition is Constant and layer.type != "Const":
            raise AttributeProblem(
                f'expected type="Const", found "{layer.type}"',
                part=Part("header", "type"),
                advice="OpenVINO gives this type its meaning only when it is spelled exactly so.",
            )
        if is_lost_sink(layer):
            raise Undecided
        results = _SPECIAL_LOWERINGS.get(definition.name, _lower_op)(builder)
        check_inputs(definition, builder.inputs)
        return results

    def required_values(self, layer: SourceLayer) -> Collection[str]:
        # An empty number is refused, and an empty boolean is a flaw.
        return required_values(layer, None, always_reads_pads=False)

    def standard_types(self, layer: SourceLayer) -> Collection[str]:
        if opset_of(layer.version) is None:
            return ()
        names = (versions[0].name for versions in all_ops().values())
        return [FILE_SPELLINGS.get(name, name) for name in names]


@dataclass(frozen=True)
class UnversionedDialect(Dialect):
    """For a file whose version is missing or unknown: its layers could mean anything."""

    def lower(self, builder: Builder) -> None:
        return None


class _ConstAttributes(Attributed):
    element_type: ElementType | None
    shape: Ints


def is_lost_sink(layer: SourceLayer) -> bool:
    """Whether the layer looks like a Result or an Assign, but OpenVINO does not take it for one."""
    is_like_one = (layer.inputs and not layer.outputs) or layer.type.title() in _SINKS
    return bool(is_like_one) and layer.type not in _SINKS


def layer_flaws(layer: SourceLayer) -> tuple[Flaw, ...]:
    if is_lost_sink(layer) and "execTimeMcs" not in layer.attributes:
        meant = respell(layer.type, _SINKS)
        advice = f"did you mean '{meant}'?" if meant else "make it a Result, or remove it."
        message = f"it is no Result or Assign and feeds nothing, so OpenVINO skips it; {advice}"
        return (Flaw("lost_sink", Part("header", "type"), message, meant),)
    definition = definition_of(layer.type, layer.version)
    if definition is Constant:
        return read_attributes("Constant", _ConstAttributes, _const_attributes(layer)).flaws
    if definition is None:
        return ()
    return read_attributes(definition.name, definition, tuple(layer.attributes.items())).flaws


def _const_attributes(layer: SourceLayer) -> tuple[tuple[str, str], ...]:
    """Without the offset and the size, so that constants share their readings."""
    return tuple(item for item in layer.attributes.items() if item[0] not in ("offset", "size"))


def _lower_constant(builder: Builder) -> Sequence[Value]:
    layer = builder.layer
    check_input_count(Parameter.infer, len(builder.inputs), skip=1)
    stated = parse_attributes("Constant", _ConstAttributes, _const_attributes(layer))
    if any(size < 0 for size in stated.shape):
        raise AttributeProblem("expected a fixed shape, found a negative size", attribute="shape")
    if stated.element_type is None:
        raise malformed("element_type", layer.attributes["element_type"], ElementType)
    if "data" not in layer.blobs:
        raise Undecided
    blob = layer.blobs["data"]._replace(dtype=stated.element_type)
    return [builder.stored(blob, stated.shape, Part("attribute", "size"), exact=False)]


def _lower_parameter(builder: Builder) -> Sequence[Value]:
    op = parse_op(Parameter, builder.layer)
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


def _lower_op(builder: Builder) -> Sequence[Value]:
    layer = builder.layer
    definition = definition_of(layer.type, layer.version)
    assert definition is not None
    op = parse_op(definition, layer)
    return builder.add(op, *builder.inputs, outputs=max(len(layer.outputs), op.output_count))


def _lower_assign(builder: Builder) -> Sequence[Value]:
    # Files differ on whether it has an output port.
    return _lower_op(builder)[: len(builder.layer.outputs)]


_SPECIAL_LOWERINGS: Mapping[str, Callable[[Builder], Sequence[Value]]] = {
    "Constant": _lower_constant,
    "Parameter": _lower_parameter,
    "Assign": _lower_assign,
    "TensorIterator": lower_iterator,
    "Loop": lower_loop,
    "If": lower_if,
}
