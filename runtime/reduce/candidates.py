"""Writes the parts of a model that the search tries."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, zip_longest
from pathlib import Path

import numpy as np

from ...model.core.dims import UNKNOWN
from ...model.core.dtypes import Array, compute_type, dtype_of
from ...model.core.graph import Output
from ...model.core.model import Model
from ...model.core.tensor import TensorInfo
from ...model.files.folders import NewFolder, write_arrays
from ...model.files.saving import write_export
from ...model.formats.loading import load
from ...model.formats.part import Part, as_constant, enclose, exits
from ...model.ops.data.boundary import Result
from ...model.ops.data.state import ReadValue
from ..compare.sides import data_tensors
from ..kinds import is_random
from ..outputs import output_name
from .messages import EXPECTED_FILE, INPUTS_FILE
from .tensors import TensorFolder

_MIN_LARGE_WEIGHTS = 10_000


@dataclass(eq=False)
class Candidate:
    """A model in a scratch folder; or the user's own file, with a scratch folder for its arrays."""

    path: Path
    folder: Path
    inputs: Sequence[Output]
    outputs: Sequence[Output]
    """The tensors of the whole model that it takes and gives, in its own order."""
    layers: Sequence[int]
    """Those of the whole model that it has, but for inputs, constants and outputs."""
    files: list[Path]
    """Those that irlens has written. A test command may add others."""
    known: Model | None = None
    expected: dict[str, int] | None = None
    """Once its arrays are written: the number of the output that each expected one stands for."""

    @property
    def is_original(self) -> bool:
        return self.path.parent != self.folder

    @cached_property
    def model(self) -> Model:
        return self.known or load(self.path)

    @cached_property
    def size(self) -> int:
        """That of the model with its weights, in bytes."""
        return sum(file.stat().st_size for file in self.files if file.stem.startswith("model"))


class Candidates:
    def __init__(self, model: Model, folder: NewFolder) -> None:
        self.tensors = TensorFolder(folder.scratch("tensors"))
        self.needs_values = True
        """Whether a part can only start at a tensor that was captured."""
        self._model, self._folder, self._numbers = model, folder, count()
        graph = model.graph
        self.varying = graph.downstream([*graph.inputs, *graph.positions_of(ReadValue)])
        self.data = data_tensors(model)
        self._random = graph.downstream(
            layer.outermost.position for layer in model.layers() if is_random(layer)
        )
        idle = {*graph.inputs, *graph.positions_of(Result)}
        idle.update(layer.position for layer in model.top.layers() if layer.is_constant)
        self.working = set(range(len(graph.lowered))) - idle
        """The layers that compute."""

    def original(self) -> Candidate:
        model, graph = self._model, self._model.graph
        assert model.path is not None
        inputs = [Output(at, 0) for at in graph.inputs]
        folder = self._folder.scratch("whole")
        return Candidate(
            model.path.absolute(), folder, inputs, graph.outputs, sorted(self.working), [], model
        )

    def whole(self) -> Part:
        graph = self._model.graph
        return Part(frozenset(range(len(graph.lowered))), graph.outputs)

    def start(self, layers: Collection[int]) -> Part:
        """These layers and all that they depend on."""
        return enclose(self._model.graph, layers, self._outputs(layers), lambda tensor: None)

    def only(self, layers: Collection[int], *, simplifies: bool, has_weights: bool = True) -> Part:
        """These layers, with what the whole model gave in the place of the others.

        If it `simplifies`, dims are fixed, sizes become constants, and remarks are left out.
        Unless it `has_weights`, large constants become inputs, which are given zeros.
        """
        kept = set(layers)

        def supply(tensor: Output) -> TensorInfo | Array | None:
            layer = self._model.top.layer(tensor.layer)
            if layer.is_constant:
                info = layer.lowered.outputs[tensor.port]
                return None if has_weights or not _is_large(info) else info
            return None if tensor.layer in kept else self._stand_in(tensor, simplifies)

        part = enclose(self._model.graph, kept, self._outputs(kept), supply)
        return part._replace(keeps_remarks=not simplifies)

    def write(self, part: Part) -> Candidate:
        model, folder = self._model, self._folder.scratch(f"trial-{next(self._numbers)}")
        path = folder / self._folder.main_file.name
        write_export(model, model.format.export_part(model, part, path), path)
        inputs = [*part.inputs, *(Output(at, 0) for at in model.graph.inputs if at in part.layers)]
        layers = [at for at in model.graph.wiring.order if at in part.layers and at in self.working]
        return Candidate(path, folder, inputs, part.outputs, layers, sorted(folder.iterdir()))

    def add_arrays(self, candidate: Candidate) -> dict[str, int]:
        """Writes the inputs and the expected outputs that are known. Gives `Candidate.expected`."""
        if candidate.expected is not None:
            return candidate.expected
        model, numbers = candidate.model, dict[str, int]()
        given = zip(model.inputs, map(self.tensors.get, candidate.inputs))
        inputs = {layer.name: array for layer, array in given if array is not None}
        # A part without layers passes one number through, and weights may have become inputs.
        made_up = [
            layer
            for layer, tensor in zip_longest(model.inputs, candidate.inputs)
            if layer and (tensor is None or self._model.top.layer(tensor.layer).is_constant)
        ]
        for layer in made_up:
            info = layer.lowered.outputs[0]
            inputs[layer.name] = np.zeros(
                info.static_shape or (), compute_type(info.dtype or "f32")
            )
        expected: dict[str, Array] = {}
        for number, (own, tensor) in enumerate(zip(model.graph.outputs, candidate.outputs)):
            name = output_name(model, own)
            name = f"{name} ({number})" if name in expected else name
            array = None if made_up or tensor.layer in self._random else self.tensors.get(tensor)
            if array is not None:
                expected[name], numbers[name] = array, number
        for name, arrays in ((INPUTS_FILE, inputs), (EXPECTED_FILE, expected)):
            if arrays or not model.inputs:
                # An interrupt may have left half of it.
                self._folder.remove(path := candidate.folder / name)
                write_arrays(path, arrays)
                candidate.files.append(path)
        candidate.expected = numbers
        return numbers

    def remove(self, candidate: Candidate) -> None:
        self._folder.remove(candidate.folder)

    def _outputs(self, layers: Collection[int]) -> list[Output]:
        """Whatever other layers took, so that an engine can fuse no more than in the whole."""
        graph = self._model.graph
        unused = (at for at in layers if not graph.wiring.consumers[at])
        ends = [Output(at, 0) for at in unused if graph.lowered[at].source.outputs]
        are_sinks = set(graph.roots)
        outputs = [*exits(graph, set(layers)), *(end for end in ends if end.layer not in are_sinks)]
        # A layer that only writes state gives nothing, and an engine wants an output.
        fed = (source for at in layers for source in graph.sources[at] if source)
        return sorted(outputs or set(fed))

    def _stand_in(self, tensor: Output, simplifies: bool) -> TensorInfo | Array | None:
        layer = self._model.top.layer(tensor.layer)
        info, array = layer.lowered.outputs[tensor.port], self.tensors.get(tensor)
        if tensor.layer not in self.working:
            is_open = info.static_shape is None and info.dtype is not None
            return (
                info.with_shape(array.shape)
                if simplifies and is_open and array is not None
                else None
            )
        is_varying = tensor.layer in self.varying
        if array is None:
            is_declared = is_varying and info.dtype is not None and info.shape is not None
            return info if is_declared and not self.needs_values else None
        dtype = info.dtype or dtype_of(array)
        if tensor not in self.data and (simplifies or not is_varying):
            return as_constant(array, dtype)
        open_shape = (UNKNOWN,) * array.ndim if info.shape is None else info.shape
        return TensorInfo(dtype, array.shape if simplifies else open_shape)


def _is_large(info: TensorInfo) -> bool:
    """Only for types that an input can have, and that NumPy saves."""
    is_plain = info.dtype in ("f32", "f64", "i8", "u8", "i32", "i64")
    return is_plain and math.prod(info.static_shape or ()) >= _MIN_LARGE_WEIGHTS
