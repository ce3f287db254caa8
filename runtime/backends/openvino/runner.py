"""Runs a model in real OpenVINO, on a device."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ....model.core.dtypes import Array, compute_type, dtype_of, storage_type
from ....model.core.graph import Layer, Output, View
from ....model.core.model import Model
from ....model.ops.data.state import Assign
from ....model.problems import IrlensError
from ...options import Precision
from ..backend import Runner
from ..computed import Computed, Observer
from ..scheduling import schedule
from .library import ensure_available, import_openvino, reason_lines
from .reading import read_network

_PRECISION_HINT = "INFERENCE_PRECISION_HINT"
_DEVICES = "DEVICE_PROPERTIES"


class _Compiled(NamedTuple):
    model: Any
    request: Any
    """It holds the state, so the next step needs the same one."""
    fetched: list[Output]
    """The tensor behind each of the request's results."""
    fed: list[int]
    """The position of the layer behind each of its inputs."""


class OpenVinoRunner(Runner):
    """Only inputs can be given. Layers that OpenVINO does not know by name are not reported.

    The outputs always come from the model as it would be deployed. The other layers come from a
    second compilation that exposes them all, which keeps the plugin from fusing them.
    """

    def __init__(
        self, model: Model, precision: Precision, observe: Observer | None, device: str
    ) -> None:
        self._library = import_openvino()
        self._core = self._library.Core()
        ensure_available(device, self._core)
        self._model, self._device = model, device
        self._precision, self._observe = precision, observe
        self._outputs: Sequence[Output] = ()
        self._compiled: list[_Compiled] = []
        """For `_outputs`: with every layer exposed if there is an observer, then as deployed."""

    def infer(
        self, view: View, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        if inner := inputs.keys() - set(view.graph.inputs):
            label = view.layer(min(inner)).label
            raise IrlensError(f"OpenVINO takes values only for the model's inputs, not for {label}")
        order = [view.layer(at) for at in schedule(view.graph, outputs, frozenset(inputs))]
        arrays = {Output(at, 0): array for at, array in inputs.items()}
        with self._explained():
            if tuple(outputs) != self._outputs:
                self._prepare(order, outputs)
            for _, request, fetched, fed in self._compiled:
                results = request.infer([self._stored(view.layer(at), inputs[at]) for at in fed])
                arrays |= zip(fetched, map(_in_compute_type, results.to_tuple()))
        if self._observe:
            for layer in order:
                own = [arrays[tensor] for tensor in takewhile(arrays.__contains__, _tensors(layer))]
                self._observe(Computed(layer, own, seconds=None, flops=None))
        return [arrays[output] for output in outputs]

    def twin(self) -> OpenVinoRunner:
        twin = copy(self)
        twin._observe, twin._compiled = (
            None,
            [
                each._replace(request=each.model.create_infer_request())
                for each in self._compiled[-1:]
            ],
        )
        return twin

    def _prepare(self, order: Sequence[Layer], outputs: Sequence[Output]) -> None:
        compiled = [self._compile(outputs)]
        if self._observe:
            varying = (layer for layer in order if not layer.is_constant)
            inner = (layer for layer in varying if layer.position not in self._model.graph.inputs)
            compiled.insert(
                0, self._compile(outputs, [t for each in inner for t in _tensors(each)])
            )
        for old, new in zip(self._compiled, compiled):
            states = {state.name: state.state for state in old.request.query_state()}
            for state in new.request.query_state():
                state.state = states[state.name]
        self._outputs, self._compiled = tuple(outputs), compiled

    def _compile(self, outputs: Sequence[Output], exposed: Iterable[Output] = ()) -> _Compiled:
        model, network = self._model, self._network[0].clone()
        known = Names(model, network)
        found = {tensor: known.find(tensor) for tensor in (*outputs, *exposed)}
        if lost := next((tensor for tensor in outputs if found[tensor] is None), None):
            raise IrlensError(f"OpenVINO has no tensor for {model.top.layer(lost.layer).label}")
        ports = {tensor: port for tensor, port in found.items() if port is not None}
        for result in network.get_results():
            network.remove_result(result)
        network.add_results([self._library.opset13.result(port) for port in ports.values()])
        inputs = {known.find(Output(at, 0)): at for at in model.graph.inputs}
        compiled = self._core.compile_model(network, self._device, self.settings())
        self.used_precision = precision_of(compiled)
        fed = [inputs[port] for port in network.inputs]
        return _Compiled(compiled, compiled.create_infer_request(), list(ports), fed)

    @cached_property
    def _network(self) -> tuple[Any, object]:
        return read_network(self._model, self._library, self._core)

    def settings(self) -> dict[str, str]:
        """None unless a precision is given: a deployment gets the plugin's defaults."""
        precision = self._precision
        if precision == "declared":
            return {}
        settings = {_PRECISION_HINT: precision}
        if precision == "f32":
            settings["EXECUTION_MODE_HINT"] = "ACCURACY"
        # Whatever the hint, a plugin may quantize activations and the KV cache to 8 bits.
        unquantized = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "0", "KV_CACHE_PRECISION": precision}
        supported = self._core.get_property(self._device.partition(":")[0], "SUPPORTED_PROPERTIES")
        return settings | {name: value for name, value in unquantized.items() if name in supported}

    def _stored(self, layer: Layer, array: Array) -> Array:
        dtype = layer.lowered.outputs[0].dtype or dtype_of(array)
        return array.astype(str if dtype == "string" else storage_type(dtype), order="C")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (IrlensError, MemoryError):
            raise
        except Exception as error:
            reason = " ".join(reason_lines(error))[:400]
            raise IrlensError(
                f"OpenVINO cannot run the model on {self._device}: {reason}"
            ) from None


def _tensors(layer: Layer) -> list[Output]:
    """The layer's outputs. That of an Assign cannot be fetched, so its input stands in."""
    if layer.node(Assign):
        sources = layer.view.graph.sources[layer.position]
        return [source for source in sources if source][: len(layer.source.outputs)]
    return [Output(layer.position, port) for port in range(len(layer.source.outputs))]


def precision_of(compiled: Any) -> str | None:
    """Several where devices of different precision share the work. None if no plugin says."""
    supported = compiled.get_property("SUPPORTED_PROPERTIES")
    if _PRECISION_HINT in supported:
        return compiled.get_property(_PRECISION_HINT).get_type_name()
    devices = compiled.get_property(_DEVICES).values() if _DEVICES in supported else ()
    names = {each[_PRECISION_HINT].get_type_name() for each in devices if _PRECISION_HINT in each}
    return " and ".join(sorted(names)) or None


class Names:
    """Finds a layer's output in OpenVINO's graph."""

    def __init__(self, model: Model, network: Any) -> None:
        self._model = model
        nodes = [node for node in network.get_ordered_ops() if node.get_type_name() != "Result"]
        ports = (port for node in nodes for port in node.outputs())
        self._by_tensor = {name: port for port in ports for name in port.get_names()}
        # A framework's node becomes several, of which the one with its name need not be the last.
        counts = Counter(layer.name for layer in model.top.layers() if layer.source.outputs)
        named = ((node.get_friendly_name(), node) for node in nodes)
        is_one_to_one = not model.format.is_source
        self._by_layer = {name: node for name, node in named if is_one_to_one and counts[name] == 1}

    def find(self, tensor: Output) -> Any:
        layer = self._model.top.layer(tensor.layer)
        # The layer's name goes first: layers that Caffe ran in place share their tensor's.
        node = self._by_layer.get(layer.name)
        if node is not None and node.get_output_size() == len(layer.source.outputs):
            return node.output(tensor.port)
        names = self._model.tensor_names(layer, tensor.port)
        return next((self._by_tensor[name] for name in names if name in self._by_tensor), None)


def _in_compute_type(array: Array) -> Array:
    is_text = array.dtype.kind in "SU"
    return np.array(array, object if is_text else compute_type(dtype_of(array)))
