"""Runs a TensorFlow graph in TensorFlow, and reports every layer."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import cast

import numpy as np

from ....model.core.dims import bounds
from ....model.core.dtypes import FLOAT16_TYPES, Array, compute_type, dtype_of, storage_type
from ....model.core.graph import Layer, Output, View
from ....model.core.model import Model
from ....model.core.tensor import TensorInfo
from ....model.formats.tensorflow.document import GraphDocument
from ....model.formats.tensorflow.graph.network import native_of
from ....model.formats.tensorflow.graph.nodes import TensorRef
from ....model.formats.tensorflow.graph.program import Program
from ....model.formats.tensorflow.graph.pruning import VARIABLES
from ....model.problems import IrlensError
from ...options import Precision
from ..backend import Runner
from ..computed import Computed, LayerError, Observer, ensure_connected
from ..scheduling import checked_schedule
from .session import Session, SessionError

CHUNK_ELEMENTS = 32 * 2**20
_CHUNK_LAYERS = 512


class TensorFlowRunner(Runner):
    def __init__(self, model: Model, precision: Precision, observe: Observer | None) -> None:
        self._model, self._observe = model, observe
        self._widens = precision == "f32"

    def infer(
        self, view: View, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        order = [view.layer(at) for at in checked_schedule(view, outputs, frozenset(inputs))]
        given: dict[TensorRef, Array] = {}
        variables: dict[TensorRef, Array] = {}
        for layer in order:
            node, fed, *_ = native_of(layer.source)
            if (array := inputs.get(layer.position)) is not None:
                given[_tensor(layer)] = self._stored(array, layer.lowered.outputs[0].dtype)
                continue
            if fed:
                raise LayerError(layer, "no value was given for this input")
            ensure_connected(layer)
            if node.op in VARIABLES and layer.source.outputs:
                variables[_tensor(layer)] = self._stored(self._read_variable(layer))
        program = Program(
            self._document.network,
            (_tensor(layer) for layer in order if layer.source.outputs),
            {tensor: dtype_of(array) for tensor, array in given.items()},
        )
        # The contents of a TF1 TensorArray do not outlive the fetch that wrote them.
        has_arrays = any(node.op.startswith("TensorArray") for node in program.nodes)
        chunks = _chunks(order, given) if self._observe and not has_arrays else [order]
        with self._open(program, variables) as session:
            inference = _Inference(self._model, session, given, variables, self._observe)
            return inference.run(chunks, [(view.layer(at), port) for at, port in outputs])

    @property
    def _document(self) -> GraphDocument:
        assert isinstance(self._model.document, GraphDocument)
        return self._model.document

    def _stored(self, array: Array, dtype: str | None = None) -> Array:
        dtype = dtype or dtype_of(array)
        is_widened = self._widens and dtype in FLOAT16_TYPES
        return array.astype(storage_type("f32" if is_widened else dtype), copy=False)

    def _read_variable(self, layer: Layer) -> Array:
        dialect = self._document.graph_dialect
        key, info = dialect.variable(native_of(layer.source).node)
        array = dialect.checkpoint.read(key, info, math.prod(info.static_shape or ()))
        if array is None or info.static_shape is None:
            fault = dialect.checkpoint.fault(key, info)
            raise LayerError(layer, fault.message if fault else "its shape is open")
        return array.reshape(info.static_shape)

    def _open(self, program: Program, variables: Mapping[TensorRef, Array]) -> Session:
        try:
            return Session(program, variables, widens=self._widens)
        except SessionError as error:
            for layer in self._model.top.layers():
                if layer.name == error.node:
                    raise LayerError(layer, str(error)) from None
            raise IrlensError(f"cannot run the graph: {error}") from None


class _Inference:
    """Layers are fetched in chunks, each of which is fed what the earlier ones computed."""

    def __init__(
        self,
        model: Model,
        session: Session,
        given: dict[TensorRef, Array],
        variables: dict[TensorRef, Array],
        observe: Observer | None,
    ) -> None:
        self._model, self._session, self._observe = model, session, observe
        self._given, self._variables = given, variables
        self._alive: dict[TensorRef, Array] = {}
        self._infos: dict[TensorRef, TensorInfo] = {}

    def run(self, chunks: list[list[Layer]], outputs: Sequence[tuple[Layer, int]]) -> list[Array]:
        wanted = [_tensor(layer, port) for layer, port in outputs]
        for (layer, _), tensor in zip(outputs, wanted):
            if not self._has_value(tensor):
                raise LayerError(
                    layer, "it is a handle, or inside a loop or a branch; choose another output"
                )
        uses = Counter(tensor for chunk in chunks for layer in chunk for tensor in _sources(layer))
        uses.update(wanted)
        for chunk in chunks:
            for layer, arrays, seconds in self._fetch(chunk, wanted):
                self._report(layer, list(arrays.values()), seconds)
                uses.subtract(_sources(layer))
                self._alive |= arrays
                for tensor in (*arrays, *_sources(layer)):
                    if uses[tensor] <= 0:
                        self._alive.pop(tensor, None)
        return [_in_compute_type(self._alive[tensor]) for tensor in wanted]

    def _has_value(self, tensor: TensorRef) -> bool:
        return tensor in self._given or tensor in self._variables or self._session.can_fetch(tensor)

    def _tensors(self, layer: Layer, wanted: Sequence[TensorRef]) -> list[TensorRef]:
        every = [_tensor(layer, port) for port in range(len(layer.source.outputs))]
        shown = takewhile(self._has_value, every if self._observe else ())
        return list(dict.fromkeys([*shown, *(tensor for tensor in every if tensor in wanted)]))

    def _fetch(
        self, chunk: Sequence[Layer], wanted: Sequence[TensorRef]
    ) -> Iterator[tuple[Layer, dict[TensorRef, Array], float]]:
        known = self._given | self._variables
        tensors = {layer: self._tensors(layer, wanted) for layer in chunk}
        fetches = [t for each in tensors.values() for t in each if t not in known]
        fed = {t: a for t, a in (self._alive | self._given).items() if t not in self._variables}
        try:
            fetched, seconds = self._session.fetch(fetches, fed)
        except SessionError as error:
            if len(chunk) == 1:
                raise LayerError(chunk[0], str(error)) from None
            # Halving finds the layer at fault, and still reports those before it.
            for half in (chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]):
                yield from self._fetch(half, wanted)
            return
        known |= fetched
        for layer, own in tensors.items():
            yield layer, {tensor: known[tensor] for tensor in own}, seconds.get(layer.name, 0)

    def _report(self, layer: Layer, arrays: list[Array], seconds: float) -> None:
        if self._observe is None:
            return
        for port, array in enumerate(arrays):
            self._infos[_tensor(layer, port)] = TensorInfo.of(
                array, layer.lowered.outputs[port].dtype
            )
        flops = self._count_flops(layer) if arrays and _tensor(layer) not in self._given else 0
        taken = [self._alive.get(tensor) for tensor in _sources(layer)]
        # A handle has no value, and without it the positions of the others would mislead.
        inputs = [] if any(each is None for each in taken) else cast("list[Array]", taken)
        outputs = list(map(_in_compute_type, arrays))
        self._observe(Computed(layer, outputs, seconds, flops, list(map(_in_compute_type, inputs))))

    def _count_flops(self, layer: Layer) -> int:
        """Lowers the layer again, with the shapes that it really received."""
        if not layer.source.inputs:
            return 0
        infos = (self._infos.get(t, info) for t, info in zip(_sources(layer), layer.lowered.inputs))
        nodes = self._model.inference.lower(layer.source, tuple(infos)).nodes
        sides = (([v.info for v in n.inputs], [v.info for v in n.outputs], n.op) for n in nodes)
        return sum(
            int(bounds(op.flops(inputs, outputs))[0])
            for inputs, outputs, op in sides
            if all(info.shape is not None for info in inputs + outputs)
        )


def _chunks(order: Sequence[Layer], given: Mapping[TensorRef, Array]) -> list[list[Layer]]:
    """Stretches of layers whose outputs are small enough to be in memory together."""
    largest = max((array.size for array in given.values()), default=1)
    # Open dims count as 1 in the guesses, so they are scaled by as much as the inputs outgrow them.
    fed = (layer for layer in order if _tensor(layer) in given)
    ratios = (given[_tensor(layer)].size / max(_elements(layer, largest), 1) for layer in fed)
    growth = max(ratios, default=1)
    chunks: list[list[Layer]] = [[]]
    total = 0.0
    for layer in order:
        if total > CHUNK_ELEMENTS or len(chunks[-1]) == _CHUNK_LAYERS:
            chunks.append([])
            total = 0.0
        chunks[-1].append(layer)
        total += _elements(layer, largest) * (growth if layer.source.inputs else 1)
    return chunks


def _tensor(layer: Layer, port: int = 0) -> TensorRef:
    return native_of(layer.source).fed or TensorRef(layer.name, port)


def _sources(layer: Layer) -> list[TensorRef]:
    sources = layer.view.graph.sources[layer.position]
    return [_tensor(layer.view.layer(source.layer), source.port) for source in sources if source]


def _elements(layer: Layer, unknown: int) -> int:
    """A guess at the size of a layer's outputs."""
    return sum(
        unknown if info.shape is None else math.prod(d for d in info.shape if isinstance(d, int))
        for info in layer.lowered.outputs[:1]
    )


def _in_compute_type(array: Array) -> Array:
    if array.dtype == object:
        texts = [
            item.decode(errors="replace") if isinstance(item, bytes) else item
            for item in array.flat
        ]
        return np.array(texts, object).reshape(array.shape)
    return array.astype(compute_type(dtype_of(array)), copy=False)
