"""One side of a comparison: the tensors of a run, or of a recording."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ...model.core.traversal import reach
from ...model.names import NameMapping
from ...model.ops.data.state import ReadValue
from ...model.ops.traits import Trait
from ...model.problems import IrlensError
from ..backends.backend import Adjuster, Runner
from ..backends.computed import Computed, LayerError
from ..backends.registry import create_runner
from ..decoding.steps import Steps
from ..inputs.array_files import MANIFEST_KEY, read_npz
from ..inputs.prepare import Inputs
from ..kinds import NOISE_TYPES
from ..limits import HeapTrimmer
from ..measures import is_numeric
from ..options import Precision
from ..outputs import output_name, output_names
from ..pytorch.manifest import Manifest, ModuleCall, read_manifest
from ..run.cache import array_digest
from ..verify.engines import Engine, EngineSession

_MAX_BYTES_IN_MEMORY = 1 << 29


@dataclass(eq=False)
class Side:
    """In a recording, the `layer` of an `Output` is the array's place in the file."""

    title: str
    model: Model | None = None
    tensors: dict[Output, Array] = field(default_factory=dict)
    """Those that depend on the inputs' values, in the order in which they were computed."""
    feed: Mapping[int, Array] = field(default_factory=dict)
    """What it takes to repeat the run from its first step."""
    inputs: Mapping[int, Array] = field(default_factory=dict)
    """What the last step started from: the model's inputs, its state and any noise."""
    branches: set[tuple[str, str]] = field(default_factory=set)
    """The bodies that ran, each by the key of its layer and its own name."""
    names: list[str] = field(default_factory=list)
    """The keys of a recording."""
    manifest: Manifest | None = None
    """For the recording of a PyTorch module."""
    modules: dict[Output, list[ModuleCall]] = field(default_factory=dict)
    """The calls that gave a recorded tensor: the innermost, then those that handed it on."""
    runner: Runner | None = None
    failure: str | None = None
    _bytes: int = 0

    def layer(self, tensor: Output) -> Layer:
        assert self.model is not None
        return self.model.top.layer(tensor.layer)

    def name(self, tensor: Output) -> str:
        return self.layer(tensor).name if self.model else self.names[tensor.layer]

    def output_name(self, tensor: Output) -> str:
        return output_name(self.model, tensor) if self.model else self.name(tensor)

    def is_input(self, tensor: Output) -> bool:
        """Whether the run was given the tensor, or had it as state."""
        return tensor.layer in self.inputs

    def is_model_input(self, tensor: Output) -> bool:
        return self.model is not None and tensor.layer in self.model.graph.inputs

    @cached_property
    def outputs(self) -> set[Output]:
        return set(self.model.graph.outputs if self.model else self.named_outputs)

    @cached_property
    def named_outputs(self) -> dict[Output, set[str]]:
        """The outputs that were reached, in order. Only a module's recording marks its own."""
        if model := self.model:
            reached = (tensor for tensor in model.graph.outputs if tensor in self.tensors)
            return {tensor: set(output_names(model, tensor)) for tensor in reached}
        names = self.manifest.outputs if self.manifest else {}
        return {t: {names[self.name(t)]} for t in self.tensors if self.name(t) in names}

    @cached_property
    def mapping(self) -> NameMapping:
        return (self.model and self.model.format.name_mapping(self.model)) or NameMapping()

    def sources(self, position: int) -> list[Output]:
        return [s for s in self.model.graph.sources[position] if s] if self.model else []

    def give(self, noise: Mapping[int, Array]) -> None:
        """Makes what these layers drew a part of the input, so that other runs get it too."""
        if noise:
            self.feed, self.inputs = self.refeed({**self.feed, **noise}), {**self.inputs, **noise}

    def refeed(self, values: Mapping[int, Array]) -> Mapping[int, Array]:
        """`values` in the place of the `feed`, with the same tokens after them."""
        return self.feed.with_values(values) if isinstance(self.feed, Inputs) else values

    def keep(self, tensor: Output, array: Array) -> None:
        """Past a budget, tensors go to a temporary file."""
        self._bytes += array.nbytes
        if self._bytes > _MAX_BYTES_IN_MEMORY and array.nbytes >= 1 << 20 and is_numeric(array):
            try:
                with tempfile.TemporaryFile() as file:
                    array.tofile(file)
                    file.flush()
                    array = np.asarray(np.memmap(file, array.dtype, "r", shape=array.shape))
            except OSError as error:
                raise IrlensError(f"cannot write a temporary file: {error}") from None
        self.tensors[tensor] = array


def upstream(
    side: Side, starts: Iterable[Output], is_entry: Callable[[Output], bool] = lambda _: False
) -> tuple[set[Output], list[Output]]:
    """The tensors from which `starts` are computed, and the entries at which the search ended."""
    entries: dict[Output, None] = {}

    def inner_sources(tensor: Output) -> Iterator[Output]:
        for source in () if side.is_input(tensor) else data_sources(side, tensor.layer):
            if is_entry(source) and not side.is_model_input(source):
                entries[source] = None
            else:
                yield source

    return set(reach(starts, inner_sources)), list(entries)


def data_sources(side: Side, position: int) -> list[Output]:
    return [source for source in side.sources(position) if source in side.tensors]


def foldable_after(side: Side, tensor: Output, traits: Trait = Trait.AFFINE) -> list[Output]:
    """The results of the biases and scales that follow, which converters fold into a layer."""
    chain: list[Output] = []
    while side.model and len(uses := side.layer(tensor).consumers(tensor.port)) == 1:
        layer = uses[0][0]
        before, tensor = side.tensors[tensor], Output(layer.position, 0)
        if not (
            tensor in side.tensors
            and side.tensors[tensor].shape == before.shape
            and len(data_sources(side, layer.position)) == 1
            and layer.does_only(traits | Trait.MOVES)
            and (layer.does(traits) or not layer.active_ops)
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
    steps: int = 1,
    adjusters: Sequence[Adjuster] = (),
) -> Side:
    """A run that stops early keeps what it reached: the fault often lies before that place."""
    side = Side(title_of(model), model, feed=inputs)
    if not model.graph.outputs:
        raise IrlensError(f"{side.title} has no outputs; add a Result")
    wanted, heap = data_tensors(model) | side.outputs, HeapTrimmer()

    def observe(computed: Computed) -> None:
        layer = computed.layer
        if owner := layer.view.owner:
            side.branches.add((owner.key, layer.view.body))
            return
        on_layer(layer)
        heap.count(computed.outputs)
        for port, array in enumerate(computed.outputs if run.is_last else ()):
            if (layer.position, port) in wanted:
                side.keep(Output(layer.position, port), array)

    side.runner = create_runner(model, precision, observe, backend)
    side.runner.adjusters = adjusters
    run = Steps(side.runner, model, inputs, steps)
    try:
        run.finish()
    except LayerError as error:
        side.failure = f"{side.title}: {error}"
    side.inputs = run.fed
    if steps > 1:
        state = (Output(at, 0) for at in model.graph.positions_of(ReadValue))
        side.inputs = {
            **side.inputs,
            **{t.layer: side.tensors[t] for t in state if t in side.tensors},
        }
    return side


def run_whole(engine: Engine, model: Model, inputs: Mapping[int, Array], steps: int) -> Side:
    """Only the outputs: asking for more would turn an engine's fusions off."""
    arrays = EngineSession(engine, model).run(inputs, steps)[-1]
    return Side(title_of(model), model, dict(zip(model.graph.outputs, arrays)), inputs, inputs)


def read_recording(path: str) -> Side:
    """A tensor that several modules hand on is kept once."""
    side = Side(path, manifest=read_manifest(path))
    manifest, seen = side.manifest or Manifest(), dict[Hashable, Output]()
    for name, array in read_npz(path):
        tensor, call = Output(len(side.names), 0), manifest.modules.get(name)
        first = seen.setdefault(array_digest(array), tensor) if side.manifest else tensor
        if call:
            side.modules.setdefault(first, []).append(call)
        elif first in side.modules and side.name(first) in manifest.modules:
            side.modules[tensor] = side.modules.pop(first)
            seen[array_digest(array)] = tensor
            del side.tensors[first]
        if name != MANIFEST_KEY and (first == tensor or not call):
            side.names.append(name)
            side.keep(tensor, array.astype(np.float32) if array.dtype == np.float16 else array)
    return side


def data_tensors(model: Model, *, follows_noise: bool = True) -> set[Output]:
    """Those that depend on the values of inputs, of state, or of noise.

    Shapes are left out: they follow the layout, and so differ in healthy conversions.
    """
    graph, found = model.graph, set[Output]()
    for position in graph.wiring.order:
        sources = graph.sources[position]
        slots = {slot for slot, source in enumerate(sources) if source in found}
        layer = model.top.layer(position)
        if layer.source.type not in NOISE_TYPES:
            found.update(Output(position, port) for port in layer.lowered.varying_outputs(slots))
        elif follows_noise:
            found.add(Output(position, 0))
    return found
