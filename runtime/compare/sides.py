"""One side of a comparison: the tensors of a run, or of a recording."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...model.dtypes import Array
from ...model.graph import Layer, Output
from ...model.model import Model
from ...model.problems import IrlensError
from ..array_files import read_npz
from ..computed import Computed, LayerError
from ..executor import Precision
from ..kinds import AFFINE, MOVING, does_only, ops_of
from ..measures import is_numeric
from ..runners import Runner, create_runner
from .mapping import NameMapping, read_mapping

_MOST_BYTES_IN_MEMORY = 1 << 29


@dataclass(eq=False)
class Side:
    """In a recording, the `layer` of an `Output` is the array's place in the file."""

    title: str
    model: Model | None = None
    tensors: dict[Output, Array] = field(default_factory=dict)
    """Those that depend on the inputs' values, in the order in which they were computed."""
    inputs: Mapping[int, Array] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    """The keys of a recording."""
    runner: Runner | None = None
    failure: str | None = None
    _bytes: int = 0

    def layer(self, tensor: Output) -> Layer:
        assert self.model is not None
        return self.model.top.layer(tensor.layer)

    def name(self, tensor: Output) -> str:
        return self.layer(tensor).name if self.model else self.names[tensor.layer]

    def is_input(self, tensor: Output) -> bool:
        return tensor.layer in self.inputs

    @cached_property
    def outputs(self) -> set[Output]:
        return set(self.model.graph.outputs) if self.model else set()

    @cached_property
    def mapping(self) -> NameMapping:
        return read_mapping(self.model) if self.model else NameMapping()

    def sources(self, position: int) -> list[Output]:
        return [s for s in self.model.graph.sources[position] if s] if self.model else []

    def keep(self, tensor: Output, array: Array) -> None:
        """Past a budget, tensors go to a temporary file."""
        self._bytes += array.nbytes
        if self._bytes > _MOST_BYTES_IN_MEMORY and array.nbytes >= 1 << 20 and is_numeric(array):
            try:
                with tempfile.TemporaryFile() as file:
                    array.tofile(file)
                    file.flush()
                    array = np.asarray(np.memmap(file, array.dtype, "r", shape=array.shape))
            except OSError as error:
                raise IrlensError(f"cannot write a temporary file: {error}") from None
        self.tensors[tensor] = array


def data_sources(side: Side, position: int) -> list[Output]:
    return [source for source in side.sources(position) if source in side.tensors]


def foldable_after(side: Side, tensor: Output, ops: frozenset[str] = AFFINE) -> list[Output]:
    """The results of the biases and scales that follow, which converters fold into a layer."""
    chain: list[Output] = []
    while side.model and len(uses := side.layer(tensor).consumers(tensor.port)) == 1:
        layer = uses[0][0]
        before, tensor = side.tensors[tensor], Output(layer.position, 0)
        if not (
            tensor in side.tensors
            and side.tensors[tensor].shape == before.shape
            and len(data_sources(side, layer.position)) == 1
            and does_only(layer, ops | MOVING)
            and (ops_of(layer) & ops or not ops_of(layer))
        ):
            break
        chain.append(tensor)
    return chain


def title_of(model: Model) -> str:
    return str(model.path or "the model")


def run_side(
    model: Model,
    inputs: Mapping[int, Array],
    precision: Precision,
    backend: str | None,
    on_layer: Callable[[Layer], None],
) -> Side:
    """A run that stops early keeps what it reached: the fault often lies before that place."""
    side = Side(title_of(model), model, inputs=inputs)
    if not model.graph.outputs:
        raise IrlensError(f"{side.title} has no outputs; add a Result")
    wanted = _data_tensors(model) | side.outputs

    def observe(computed: Computed) -> None:
        layer = computed.layer
        if layer.view.owner is None:
            on_layer(layer)
            for port, array in enumerate(computed.outputs):
                if (layer.position, port) in wanted:
                    side.keep(Output(layer.position, port), array)

    side.runner = create_runner(model, precision, observe, backend)
    try:
        side.runner.infer(model.top, inputs, model.graph.outputs)
    except LayerError as error:
        side.failure = f"{side.title}: {error}"
    return side


def read_recording(path: str) -> Side:
    side = Side(path)
    for index, (name, array) in enumerate(read_npz(path)):
        side.names.append(name)
        wide = array.astype(np.float32) if array.dtype == np.float16 else array
        side.keep(Output(index, 0), wide)
    return side


def _data_tensors(model: Model) -> set[Output]:
    """Shapes are left out: they follow the layout, and so differ in healthy conversions."""
    graph, found = model.graph, set[Output]()
    for position in graph.wiring.order:
        sources = graph.sources[position]
        slots = {slot for slot, source in enumerate(sources) if source in found}
        layer = model.top.layer(position)
        found.update(Output(position, port) for port in _data_ports(layer, slots))
    return found


def _data_ports(layer: Layer, slots: set[int]) -> Iterator[int]:
    lowered = layer.lowered
    if lowered.results is None:
        return iter(range(len(lowered.outputs) if slots else 0))
    lowered.varying_nodes(slots)
    return (port for port, value in enumerate(lowered.results) if value.slot in slots)
