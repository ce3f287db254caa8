"""Holds the element types of a node against its schema, and against ONNX Runtime's kernels."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from onnx import TensorProto, defs

from ....core.graph import Lowered
from ..element_types import CODES, DTYPES
from ..engines.onnxruntime import find_own_operator, installed, kernels, releases
from ..natives import CAPTURE, FUNCTION_BODY, Operator, domain_name

_SPELLINGS = {dtype: TensorProto.DataType.Name(code).lower() for code, dtype in DTYPES.items()}
_MAX_LISTED = 8


class Parameter(NamedTuple):
    name: str
    type: str
    """The type parameter, such as "T", or the one type that it takes."""
    dtypes: tuple[str, ...]
    is_shared: bool
    """Whether it must have the type of the others with the same `type`."""


class Signature(NamedTuple):
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]


class Operand(NamedTuple):
    parameter: Parameter
    dtype: str
    input: int | None
    """Among the layer's inputs; None for an output."""


class TypeFault(NamedTuple):
    message: str
    operand: Operand
    expected: tuple[str, ...]


class _Use(NamedTuple):
    """All that the verdicts depend on, which most nodes share with many others."""

    schema: defs.OpSchema
    opset: int
    inputs: tuple[tuple[str, str | None], ...]
    """The id and the element type of each port."""
    outputs: tuple[tuple[str, str | None], ...]


def schema_of(operator: Operator) -> defs.OpSchema | None:
    """ONNX's, or else ONNX Runtime's, unless a newer release may have changed that."""
    own = None if operator.schema or not installed() else find_own_operator(operator)
    return own.schema if own else operator.schema


@lru_cache(maxsize=1024)
def signature(schema: defs.OpSchema) -> Signature:
    """Reading a schema's fields copies them, which is too slow to do for every node."""

    def read(formal: defs.OpSchema.FormalParameter) -> Parameter:
        types = formal.types
        dtypes = tuple(dtype for dtype in CODES if f"tensor({_SPELLINGS[dtype]})" in types)
        return Parameter(formal.name, formal.type_str, dtypes, formal.is_homogeneous)

    return Signature(tuple(map(read, schema.inputs)), tuple(map(read, schema.outputs)))


def parameter_at(parameters: tuple[Parameter, ...], index: int) -> Parameter:
    """The last one may stand for a list."""
    return parameters[min(index, len(parameters) - 1)]


def find_type_fault(lowered: Lowered) -> TypeFault | None:
    """The first input or output of a type that the operator does not take there."""
    return (use := _use_of(lowered)) and _type_fault(use)


def find_missing_kernel(lowered: Lowered) -> str | None:
    """Why ONNX Runtime cannot run a valid node on the CPU, as a clause followed by advice."""
    return (use := _use_of(lowered)) and _missing_kernel(use)


def _use_of(lowered: Lowered) -> _Use | None:
    source, operator = lowered.source, lowered.source.native
    if not isinstance(operator, Operator) or FUNCTION_BODY in source.bodies:
        return None
    if lowered.problem or not (schema := schema_of(operator)):
        return None
    inputs = [(port.id, info.dtype) for port, info in zip(source.inputs, lowered.inputs)]
    outputs = [(port.id, each.dtype) for port, each in zip(source.outputs, lowered.results or ())]
    return _Use(schema, operator.version, tuple(inputs), tuple(outputs))


@lru_cache(maxsize=4096)
def _type_fault(use: _Use) -> TypeFault | None:
    bound: dict[str, Operand] = {}
    for operand in _operands(use):
        parameter, found = operand.parameter, operand.dtype
        first = bound.setdefault(parameter.type, operand) if parameter.is_shared else operand
        if found in parameter.dtypes and found == first.dtype:
            continue
        role = f"{'output' if operand.input is None else 'input'} '{parameter.name}'"
        if first.dtype != found:
            wanted = f"the {first.dtype} of '{first.parameter.name}'"
            return TypeFault(
                f"expected {wanted} as its {role}, found {found}", operand, (first.dtype,)
            )
        wanted = _either(parameter.dtypes) or "a sequence, a map or an optional value"
        message = f"expected {wanted} as its {role} in opset {use.opset}, found {found}"
        return TypeFault(message, operand, parameter.dtypes)
    return None


@lru_cache(maxsize=4096)
def _missing_kernel(use: _Use) -> str | None:
    schema, opset = use.schema, use.opset
    if schema.deprecated or _type_fault(use):
        return None
    domain, newest = domain_name(schema.domain), releases()[-1]
    # ONNX Runtime makes initializers of constants, and spells out what is defined by other nodes.
    is_replaced = schema.name == "Constant" or _is_function(schema, opset)
    if is_replaced or opset > newest.opsets.get(domain, 0):
        return None
    lacks = f"ONNX Runtime {newest.release} has no CPU kernel for"
    offered = kernels(domain, schema.name)
    fitting = [each.types for each in offered if each.computes(schema.since_version)]
    if not offered:
        return f"{lacks} this operator. Export the model without it, or use another provider."
    if not fitting:
        first = min(each.first for each in offered)
        advice = f"opset {first} or later" if first > opset else "another opset"
        return f"{lacks} it in opset {opset}. Export the model with {advice}."
    for parameter, dtype, _ in _operands(use):
        taken = _kernel_types(fitting, parameter.type)
        # It computes f16 as f32 where it has to.
        if taken and dtype not in taken and not (dtype == "f16" and "f32" in taken):
            return f"{lacks} it with {dtype}. Cast to {_either(taken)}, or use another provider."
    return None


def _is_function(schema: defs.OpSchema, opset: int) -> bool:
    kinds = ("function_opset_versions", "context_dependent_function_opset_versions")
    return any(since <= opset for kind in kinds for since in getattr(schema, kind))


def _kernel_types(fitting: list[Mapping[str, frozenset[str]]], parameter: str) -> list[str]:
    """Empty if a kernel takes any."""
    if not all(parameter in each for each in fitting):
        return []
    return [d for d in CODES if any(_SPELLINGS[d] in each[parameter] for each in fitting)]


def _operands(use: _Use) -> Iterator[Operand]:
    """Those whose element type is known."""
    inputs, outputs = signature(use.schema)
    for index, (port, dtype) in enumerate(use.inputs):
        if dtype in CODES and not port.startswith(CAPTURE):
            yield Operand(parameter_at(inputs, int(port)), dtype, index)
    for port, dtype in use.outputs:
        if dtype in CODES:
            yield Operand(parameter_at(outputs, int(port)), dtype, None)


def _either(dtypes: Collection[str]) -> str:
    *others, last = list(dtypes) or [""]
    if len(others) >= _MAX_LISTED:
        return f"one of {', '.join(dtypes)}"
    return f"{', '.join(others)} or {last}" if others else last
