"""Keeps the shapes that a model declares true when an edit changes what it computes.

ONNX Runtime believes them: it folds Shape nodes and shares buffers by what they say.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias, cast

from onnx import GraphProto, ModelProto, TensorShapeProto, TypeProto

from ....core.dims import UNKNOWN, Dim, Shape, is_anonymous, same
from ....core.graph import Layer, View
from ....core.tensor import TensorInfo
from ....core.weights import Weights
from ....inference.propagation import Inference
from ..dialect import OnnxDialect
from ..element_types import CODES
from ..natives import FUNCTION_BODY, Operator
from ..scopes import read_scope

_Key: TypeAlias = tuple[str, str, str]
"""A tensor: the key of the layer whose body it is in, that body's name, and its own."""


class Declarations:
    """Made before the model is changed. What the change does not reach stays as it is written."""

    def __init__(self, model: ModelProto, path: Path | None) -> None:
        self._model = model
        self._path = path
        layers = (layer for view in self._infer().walk() for layer in view.layers())
        self._before = {key: info for layer in layers for key, info in _tensors(layer)}

    def refresh(self) -> None:
        self._refresh_graph(self._infer(), self._model.graph, is_reached=False)

    def _infer(self) -> View:
        scope = read_scope(self._model, self._path, trusts_shapes=False)
        return View(Inference(OnnxDialect(), Weights()).graph(scope))

    def _refresh_graph(self, view: View, graph: GraphProto, *, is_reached: bool) -> None:
        declared: dict[str, list[TypeProto]] = {}
        for value in (*graph.value_info, *graph.output, *(graph.input if view.owner else ())):
            declared.setdefault(value.name, []).append(value.type)
        reached: set[int] = set()
        for position in view.graph.wiring.order:
            layer = view.layer(position)
            is_fed = any(s and s.layer in reached for s in view.graph.sources[position])
            is_fed |= is_reached and position in view.graph.inputs
            for key, info in _tensors(layer):
                before = self._before.get(key, info)
                if is_fed or before != info:
                    reached.add(position)
                    for kind in declared.get(key[-1], ()):
                        _refresh_type(kind, before, info)
            self._refresh_bodies(layer, is_reached=is_fed)

    def _refresh_bodies(self, layer: Layer, *, is_reached: bool) -> None:
        for name, body in layer.lowered.bodies.items():
            node = cast(Operator, layer.source.native).node
            if name != FUNCTION_BODY:
                graph = next(attribute.g for attribute in node.attribute if attribute.name == name)
                self._refresh_graph(View(body, layer, name), graph, is_reached=is_reached)
            elif is_reached:
                # Its calls share one definition, so no size can be stated for all of them.
                for function in (f for f in self._model.functions if f.name == node.op_type):
                    for value in function.value_info:
                        _refresh_type(value.type, TensorInfo(), TensorInfo())


def declare(kind: TypeProto, dims: Shape) -> None:
    """An open dim without a name keeps the name that it has in the file."""
    for written, size in zip(_dims_of(kind.tensor_type.shape, len(dims)), dims):
        _write(written, size)


def _tensors(layer: Layer) -> Iterator[tuple[_Key, TensorInfo]]:
    view = layer.view
    for port, info in zip(layer.source.outputs, layer.lowered.outputs):
        for name in port.names:
            # NaN among the contents would make a tensor differ from itself.
            known = info._replace(values=info.values and tuple(map(str, info.values)))
            yield (view.owner.key if view.owner else "", view.body, name), known


def _refresh_type(kind: TypeProto, before: TensorInfo, after: TensorInfo) -> None:
    if kind.HasField("sequence_type"):
        kind = kind.sequence_type.elem_type
    tensor = kind.tensor_type
    if after.dtype and after.dtype != before.dtype and kind.HasField("tensor_type"):
        tensor.elem_type = CODES[after.dtype]
    if not tensor.HasField("shape"):
        return
    new = (UNKNOWN,) * len(tensor.shape.dim) if after.shape is None else after.shape
    old = before.shape if before.shape and len(before.shape) == len(new) else (UNKNOWN,) * len(new)
    is_kept = len(tensor.shape.dim) == len(new)
    if not is_kept and before.shape == after.shape:
        return
    for written, was, size in zip(_dims_of(tensor.shape, len(new)), old, new):
        if not (is_kept and same(was, size)):
            if not is_anonymous(was):
                written.ClearField("value")
            _write(written, size)


def _dims_of(shape: TensorShapeProto, rank: int) -> list[TensorShapeProto.Dimension]:
    shape.SetInParent()
    if len(shape.dim) != rank:
        del shape.dim[:]
        shape.dim.extend(TensorShapeProto.Dimension() for _ in range(rank))
    return list(shape.dim)


def _write(written: TensorShapeProto.Dimension, size: Dim) -> None:
    if isinstance(size, int):
        written.dim_value = size
    elif not is_anonymous(size):
        written.dim_param = str(size)
    elif written.HasField("dim_value"):
        written.ClearField("dim_value")
