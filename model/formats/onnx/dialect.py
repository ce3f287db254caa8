"""Connects ONNX's operators to the shared analysis."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from onnx import defs

from ...core.dims import Shape
from ...core.graph import Layer, Value
from ...core.source import SourceLayer
from ...core.tensor import TensorInfo
from ...inference.bodies import keeping_bodies
from ...inference.builder import Builder
from ...inference.dialect import Dialect, Unconvertible
from ...ops import infer_outputs
from ...problems import AttributeProblem, Problem, TypeProblem, Undecided
from .attributes import read_attributes
from .engines.onnxruntime import find_own_operator, installed
from .engines.openvino import find_obstacle, find_obstacle_in_use
from .lowering import LOWERINGS
from .lowering.boundary import lower_input, lower_output, lower_stored
from .lowering.call import Call
from .lowering.contrib import SHAPE_RULES, Contrib
from .lowering.control import lower_function
from .lowering.opaque import Opaque, anonymous
from .natives import FUNCTION_BODY, GraphInput, GraphOutput, Operator
from .tensors import Stored, as_text
from .validation.nodes import check_node
from .validation.requirements import check_requirements

_LAXER_IN_CORE = ("DepthToSpace", "SpaceToDepth", "Dropout", "Split", "Unsqueeze")
"""ONNX's inference is asked too, since their core ops take more than ONNX allows."""


@dataclass(frozen=True)
class OnnxDialect(Dialect):
    shared_bodies = (FUNCTION_BODY,)

    def lower(self, builder: Builder) -> Sequence[Value] | None:
        layer = builder.layer
        native = layer.native
        if isinstance(native, GraphInput):
            return [lower_input(builder, native)]
        if isinstance(native, GraphOutput):
            return lower_output(builder, native)
        if isinstance(native, Stored):
            return [lower_stored(builder, native)]
        assert isinstance(native, Operator)
        with keeping_bodies(builder, layer.bodies):
            if FUNCTION_BODY in layer.bodies:
                return lower_function(builder)
            if schema := native.schema:
                return _lower_operator(builder, native, schema)
            return _lower_contrib(builder, native)

    def unconvertible(self, layer: SourceLayer) -> Unconvertible | None:
        is_operator = isinstance(layer.native, Operator) and FUNCTION_BODY not in layer.bodies
        return find_obstacle(cast(Operator, layer.native)) if is_operator else None

    def unconvertible_use(self, layer: Layer) -> Unconvertible | None:
        return find_obstacle_in_use(layer)

    def stated_module(self, layer: SourceLayer) -> str | None:
        entries = layer.native.node.metadata_props if isinstance(layer.native, Operator) else ()
        listed = next((e.value for e in entries if e.key == "pkg.torch.onnx.name_scopes"), "")
        # It lists the modules from the outermost in, and then the node's own name.
        scopes = re.findall(r"'([^']*)'", as_text(listed))
        return scopes[-2] if len(scopes) > 1 else None

    def tensor_names(self, layer: SourceLayer, port: int) -> tuple[str, ...]:
        names, native = layer.outputs[port].names, layer.native
        return (
            (*names, native.origin) if isinstance(native, GraphInput) and native.origin else names
        )

    def contradicts(self, declared: Shape | None, inferred: Shape | None) -> bool:
        # Exporters write an empty shape also where they do not know the rank.
        return declared != () and super().contradicts(declared, inferred)


def _lower_operator(b: Builder, operator: Operator, schema: defs.OpSchema) -> Sequence[Value]:
    check_node(operator, schema, b.inputs[0].dtype if b.inputs else None)
    call = Call(b, operator, schema)
    check_requirements(operator, [value.info for value in b.inputs])
    lowering = None if operator.domain else LOWERINGS.get(b.layer.type)
    try:
        results = lowering and lowering(call, *call.inputs)
    except Undecided:
        return _opaque(b, operator)
    except (TypeProblem, AttributeProblem) as problem:
        # Core ops take fewer types and modes than ONNX's, so ONNX has to agree.
        try:
            return _opaque(b, operator)
        except Problem:
            raise problem from None
    if b.layer.type in _LAXER_IN_CORE and not operator.domain:
        with suppress(Undecided):
            infer_outputs(Opaque.of(operator), tuple(value.info for value in b.inputs))
    results = [results] if isinstance(results, Value) else results
    wanted = [int(port.id) for port in b.layer.outputs]
    if results is None or max(wanted, default=0) >= len(results):
        return _opaque(b, operator)
    return _completed(b, operator, [results[index] for index in wanted])


def _lower_contrib(b: Builder, operator: Operator) -> Sequence[Value] | None:
    own = find_own_operator(operator)
    if own is None or b.layer.bodies:
        return None
    # These operators gain inputs and attributes from release to release.
    if installed():
        check_node(operator, own.schema, None, takes_any_attribute=not own.is_strict)
        read_attributes(operator, own.schema)
    if b.layer.type not in SHAPE_RULES:
        return None
    op = Contrib(node=anonymous(operator.node), version=operator.version)
    return b.add(op, *b.inputs, outputs=len(b.layer.outputs))


def _opaque(b: Builder, operator: Operator) -> Sequence[Value]:
    if b.layer.bodies:
        raise Undecided
    return b.add(Opaque.of(operator), *b.inputs, outputs=len(b.layer.outputs))


def _completed(b: Builder, operator: Operator, results: list[Value]) -> list[Value]:
    """ONNX may know a type or a rank where a core op knows nothing."""
    if b.layer.bodies or all(value.dtype and value.info.shape is not None for value in results):
        return results
    try:
        infos = Opaque.of(operator).infer(*(value.info for value in b.inputs))
    except (Problem, Undecided):
        return results
    return [
        Value(slot, TensorInfo(dtype or info.dtype, info.shape if shape is None else shape, values))
        for (slot, (dtype, shape, values)), info in zip(results, infos)
    ]
