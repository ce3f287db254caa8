"""Runs one node of an ONNX model in an ONNX Runtime session of its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, TypeProto, helper
from onnxruntime import InferenceSession

from ....model.core.dtypes import FLOAT16_TYPES, Array, compute_type, dtype_of
from ....model.formats.onnx.element_types import CODES
from ....model.ops.onnx_kernel import SETUP, open_session, raise_if_out_of_memory, reason_of
from ....model.problems import IrlensError

_IR_VERSION = 10
# NumPy has none of these, so they enter and leave a session through a Cast.
_PACKED = ("f8e4m3", "f8e5m2", "f8e8m0", "f4e2m1", "i4", "u4", "u2")
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")
_ERROR_CODE = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |Exception during initialization: ")
_CPP_PLACE = re.compile(
    # GCC gives a function's whole signature. MSVC, and some macros, give only its name.
    r"(/\S+\.(cc|h):\d+ .*?\)( const)?( \[with .*?\])?|\S+\.(cc|h):\d+ \S+) "
)


class Kernel(NamedTuple):
    """A node, and all else that its session depends on."""

    node: bytes
    opsets: tuple[tuple[str, int], ...]
    inputs: tuple[tuple[str, str | None], ...]
    """The name and the element type of each."""
    output_types: tuple[str | None, ...]
    needs_shapes: bool = False
    """Whether the operator is defined by nodes that depend on them. Else they are left open."""


class _Boxed:
    """A sequence, a map or an optional value. It travels in an array without axes."""

    def __init__(self, value: Any, kind: str) -> None:
        self.value = value
        self.kind = kind

    def __repr__(self) -> str:
        return repr(self.value)


def run_node(kernel: Kernel, arrays: Sequence[Array]) -> list[Array]:
    """16-bit floats are computed as f32: rounding them is the caller's choice."""
    feeds, kinds = {}, []
    for (name, _), array in zip(kernel.inputs, arrays):
        first = array.item() if array.dtype == object and array.size == 1 else None
        is_boxed = isinstance(first, _Boxed)
        feeds[name] = first.value if is_boxed else np.asarray(array, order="C")
        kinds.append(first.kind if is_boxed else dtype_of(array))
    shapes = tuple(array.shape if kernel.needs_shapes else None for array in arrays)
    with explaining_errors():
        with SETUP:
            session, output_kinds = _session(kernel, tuple(kinds), shapes)
        results = session.run(None, feeds)
    return [
        np.asarray(result if kind.startswith("tensor") else _Boxed(result, kind))
        for result, kind in zip(results, output_kinds)
    ]


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except (IrlensError, MemoryError):
        raise
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        raise IrlensError(f"ONNX Runtime says: {read_error(error)}") from error


def read_error(error: Exception) -> str:
    """Its words without codes and places in C++. Raises `MemoryError` if that is what it says."""
    raise_if_out_of_memory(error)
    return _CPP_PLACE.sub("", _ERROR_CODE.sub("", reason_of(error)))


@lru_cache(maxsize=2048)
def _session(
    kernel: Kernel, kinds: tuple[str, ...], shapes: tuple[tuple[int, ...] | None, ...]
) -> tuple[InferenceSession, list[str]]:
    node, graph = NodeProto.FromString(kernel.node), GraphProto(name="layer")
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in _tensors(node)):
        # ONNX Runtime would look for the file in the current folder.
        raise IrlensError("it holds external data; save the model with that tensor inside it")
    for attribute in node.attribute:
        if attribute.name in _TYPE_ATTRIBUTES and attribute.i in map(CODES.get, FLOAT16_TYPES):
            attribute.i = TensorProto.FLOAT
    # A tensor that the node takes twice is one input of the graph.
    distinct = dict(zip(kernel.inputs, zip(kinds, shapes)))
    for (name, dtype), (kind, shape) in distinct.items():
        graph.input.append(helper.make_value_info(name, _parse_type(kind, shape)))
        if dtype in _PACKED:
            graph.node.append(_cast(name, f"{name} packed", dtype))
            node.input[:] = [f"{name} packed" if each == name else each for each in node.input]
    graph.node.append(node)
    for name, dtype in zip(filter(None, node.output), kernel.output_types):
        if dtype in (*_PACKED, *FLOAT16_TYPES):
            wide = dtype_of(np.empty(0, compute_type(dtype)))
            graph.node.append(_cast(name, f"{name} wide", wide))
            name = f"{name} wide"
        graph.output.add(name=name)
    opsets = [helper.make_opsetid(*opset) for opset in kernel.opsets]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    session = open_session(model.SerializeToString())
    return session, [output.type for output in session.get_outputs()]


def _tensors(node: NodeProto) -> Iterator[TensorProto]:
    for attribute in node.attribute:
        body = attribute.g
        yield from (attribute.t, *attribute.tensors, *body.initializer)
        for sparse in (
            attribute.sparse_tensor,
            *attribute.sparse_tensors,
            *body.sparse_initializer,
        ):
            yield from (sparse.values, sparse.indices)
        for inner in body.node:
            yield from _tensors(inner)


def _cast(source: str, target: str, dtype: str) -> NodeProto:
    return helper.make_node("Cast", [source], [target], to=CODES[dtype])


def _parse_type(kind: str, shape: tuple[int, ...] | None = None) -> TypeProto:
    """`kind` is an element type of ours, or ONNX Runtime's spelling: `seq(tensor(float))`."""
    outer, _, inner = kind.removesuffix(")").partition("(")
    if outer == "seq":
        return helper.make_sequence_type_proto(_parse_type(inner))
    if outer == "optional":
        return helper.make_optional_type_proto(_parse_type(inner))
    code = TensorProto.DataType.Value(inner.upper()) if inner else CODES[kind]
    return helper.make_tensor_type_proto(code, shape)
