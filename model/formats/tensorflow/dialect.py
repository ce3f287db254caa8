"""Connects TensorFlow's ops to the shared analysis."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ...core.dims import OpenDim, symbol
from ...core.graph import Value
from ...core.source import SourceLayer
from ...core.tensor import TensorInfo
from ...inference.builder import Builder
from ...inference.dialect import Dialect, Unconvertible
from ...ops.data.boundary import ForeignConstant
from ...problems import Part, PortProblem, TypeProblem, Undecided
from .convertible import explain, is_convertible
from .files.checkpoint import Checkpoint
from .graph.functions import called_ops
from .graph.network import native_of
from .graph.nodes import Node
from .graph.pruning import VARIABLES
from .lowering import LOWERINGS
from .misspelling import meant_op
from .protos import Message
from .signatures import all_signatures, inputs_of
from .tensors import element_type, read_shape, type_name

_VERSIONED = re.compile(r"(\w+)V\d+")


@dataclass(frozen=True)
class TensorFlowDialect(Dialect):
    checkpoint: Checkpoint
    keys: Mapping[str, str] = field(hash=False)
    """The checkpoint's name for each variable that a Saver restores."""
    functions: Mapping[str, Message] = field(hash=False)
    is_text: bool
    """Whether the file is text, in which an op can be misspelt."""

    def lower(self, builder: Builder) -> Sequence[Value] | None:
        node, fed, is_result, _ = native_of(builder.layer)
        if is_result:
            return builder.ops("Result", *builder.inputs, outputs=0)
        if fed:
            return _lower_input(builder)
        if node.callee:
            return builder.inputs
        _check_inputs(builder, node)
        if node.op in VARIABLES:
            return self._lower_variable(builder, node)
        if node.op not in LOWERINGS:
            return None
        results = LOWERINGS[node.op](builder)
        return [results] if isinstance(results, Value) else results

    def ignores_spare_outputs(self) -> bool:
        # FusedBatchNorm has outputs that only its gradient reads.
        return True

    def standard_types(self, layer: SourceLayer) -> Collection[str]:
        op, known = layer.type, all_signatures()
        if not self.is_text or op in known or op in self.functions or op.startswith("_"):
            return ()
        # Another version of an op may well exist in another release.
        if (versioned := _VERSIONED.fullmatch(op)) and versioned[1] in known:
            return ()
        return [meant] if (meant := meant_op(op)) else ()

    def unconvertible(self, layer: SourceLayer) -> Unconvertible | None:
        node, fed, is_result, _ = native_of(layer)
        if fed or is_result or node.callee or node.is_unreadable:
            return None
        if not is_convertible(node.op) and node.op not in self.functions:
            is_misspelt = bool(self.standard_types(layer))
            return None if is_misspelt else explain(node.op, is_called=False)
        if not (node.op in self.functions or node.op.endswith(("If", "While", "Case", "Call"))):
            return None
        ops = called_ops(node.proto, self.functions)
        lacking = [op for op in ops if op not in self.functions and not is_convertible(op)]
        return explain(min(lacking), is_called=True) if lacking else None

    def variable(self, node: Node) -> tuple[str, TensorInfo]:
        """A variable's name in the checkpoint, and what it must hold."""
        attributes = node.proto.attr
        dtype = element_type(type_name(attributes["dtype"].type)) if "dtype" in attributes else None
        shape = read_shape(attributes["shape"].shape) if "shape" in attributes else None
        return self.keys.get(node.name, node.name), TensorInfo(dtype, shape)

    def _lower_variable(self, builder: Builder, node: Node) -> Sequence[Value]:
        key, info = self.variable(node)
        if info.dtype is None or info.static_shape is None:
            raise Undecided
        fetch = partial(self.checkpoint.read, key, info)
        return builder.add(
            ForeignConstant(element_type=info.dtype, shape=info.static_shape, fetch=fetch)
        )


def _lower_input(builder: Builder) -> Sequence[Value]:
    dtype, shape, _ = builder.layer.outputs[0].declared
    # Named, an open dim can be followed through the model.
    named = shape and tuple(
        symbol(f"{builder.layer.name}_{axis}") if isinstance(dim, OpenDim) else dim
        for axis, dim in enumerate(shape)
    )
    return builder.ops("Parameter", shape=named, element_type=dtype)


def _check_inputs(builder: Builder, node: Node) -> None:
    expected = inputs_of(node.proto)
    if expected is None:
        return
    if len(expected) != len(node.inputs):
        names = ", ".join(dict.fromkeys(argument.name for argument in expected))
        listed = f" ({names})" if names else ""
        raise PortProblem(
            f"expected {len(expected)} input{'s' * (len(expected) != 1)}{listed}, "
            f"found {len(node.inputs)}",
            advice="Check its op and its `input` entries.",
        )
    for index, (argument, value) in enumerate(zip(expected, builder.inputs)):
        dtype = element_type(argument.type)
        if dtype and value.dtype and dtype != value.dtype:
            raise TypeProblem(
                f"expected {dtype} ({argument.type}) as '{argument.name}', found {value.dtype}",
                input=index,
                part=Part("input", str(index)),
                advice="Cast the input, or correct the node's type attribute.",
            )
