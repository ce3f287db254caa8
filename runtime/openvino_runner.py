"""Runs a model in real OpenVINO, on a device, with the output of every layer exposed."""

from __future__ import annotations

import importlib
import io
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ..model.dtypes import Array, compute_type, dtype_of, storage_type
from ..model.formats.ir.document import IrDocument
from ..model.formats.listing import BinaryDocument
from ..model.graph import Layer, Output, View
from ..model.model import Model
from ..model.problems import IrlensError
from ..model.upgrade import upgrade
from .computed import Computed, Observer
from .executor import Precision
from .scheduling import schedule

_PRECISION_HINT = "INFERENCE_PRECISION_HINT"
_PLACE_IN_SOURCE = re.compile(r"^(Exception from|Check '.*' failed at) \S+:\d+:?\s*")


class _Compiled(NamedTuple):
    request: Any
    fetched: list[Output]
    """The tensor behind each of the request's results."""
    fed: list[int]
    """The position of the layer behind each of its inputs."""


class OpenVinoRunner:
    """Only inputs can be given. Layers that OpenVINO does not know by name are not reported."""

    def __init__(
        self, model: Model, precision: Precision, observe: Observer | None, device: str
    ) -> None:
        self._library = _import_openvino()
        self._core = self._library.Core()
        _ensure_available(device, self._core)
        self._model, self._device = model, device
        self._precision, self._observe = precision, observe
        self.used_precision: str = precision
        """What the device says that it computes in, which need not be what was asked for."""
        self._compiled: dict[tuple[Output, ...], _Compiled] = {}

    def infer(
        self, view: View, inputs: Mapping[int, Array], outputs: Sequence[Output]
    ) -> list[Array]:
        order = [view.layer(at) for at in schedule(view.graph, outputs, frozenset(inputs))]
        with self._explained():
            # The request holds the state, so the next step needs the same one.
            if (key := tuple(outputs)) not in self._compiled:
                self._compiled[key] = self._compile(order, outputs)
            request, fetched, fed = self._compiled[key]
            results = request.infer([self._stored(view.layer(at), inputs[at]) for at in fed])
            arrays = {t: _in_compute_type(a) for t, a in zip(fetched, results.to_tuple())}
        arrays |= {Output(at, 0): a for at, a in inputs.items() if Output(at, 0) not in arrays}
        if self._observe:
            for layer in order:
                ports = (Output(layer.position, port) for port in range(len(layer.source.outputs)))
                own = [arrays[tensor] for tensor in takewhile(arrays.__contains__, ports)]
                self._observe(Computed(layer, own, 0, 0))
        return [arrays[output] for output in outputs]

    def _compile(self, order: Sequence[Layer], outputs: Sequence[Output]) -> _Compiled:
        model, network = self._model, self._read()
        known = _Names(model, network)
        shown = [
            Output(layer.position, port)
            for layer in order
            if self._observe and layer.source.inputs and not layer.is_constant
            for port in range(len(layer.source.outputs))
        ]
        found = {tensor: known.find(tensor) for tensor in (*outputs, *shown)}
        if lost := next((tensor for tensor in outputs if found[tensor] is None), None):
            raise IrlensError(f"OpenVINO has no tensor for {model.top.layer(lost.layer).label}")
        ports = {tensor: port for tensor, port in found.items() if port is not None}
        inputs = {at: port for at in model.graph.inputs if (port := known.find(Output(at, 0)))}
        results = [self._library.opset13.result(port) for port in ports.values()]
        parameters = [port.get_node() for port in inputs.values()]
        exposed = self._library.Model(results, network.get_sinks(), parameters)
        # Left alone, a recent CPU would compute in bf16.
        settings = {"EXECUTION_MODE_HINT": "ACCURACY"}
        if self._precision != "declared":
            settings = {_PRECISION_HINT: self._precision}
        compiled = self._core.compile_model(exposed, self._device, settings)
        if _PRECISION_HINT in compiled.get_property("SUPPORTED_PROPERTIES"):
            self.used_precision = compiled.get_property(_PRECISION_HINT).get_type_name()
        return _Compiled(compiled.create_infer_request(), list(ports), list(inputs))

    def _read(self) -> Any:
        model, document = self._model, self._model.document
        if isinstance(document, IrDocument) and document.is_legacy:
            upgraded, file = upgrade(model), io.BytesIO()
            upgraded.write_weights(file)
            return self._core.read_model(upgraded.xml.encode(errors="replace"), file.getvalue())
        if isinstance(document, IrDocument):
            weights = model.weights
            stored = weights.read_bytes(0, weights.file_size)
            if stored is None and any(layer.source.blobs for layer in model.layers()):
                raise IrlensError(f"cannot run the model: {weights.explain_absence()}")
            text = document.text.content.lstrip("\ufeff").encode(errors="replace")
            return self._core.read_model(text, (stored or b"") + weights.appended)
        if document.backend == "simulator":
            raise IrlensError(
                f"OpenVINO cannot read {document.description}; use --backend simulator"
            )
        if isinstance(document, BinaryDocument) and (name := document.outside_data()):
            raise IrlensError(
                f"cannot run the model: its data file '{name}' is outside its folder; "
                "put a copy beside the model"
            )
        if document.backend == "onnxruntime" and not document.data_files():
            return self._core.read_model(document.contents, b"")
        return self._core.read_model(str(model.path))

    def _stored(self, layer: Layer, array: Array) -> Array:
        dtype = layer.lowered.outputs[0].dtype or dtype_of(array)
        return array.astype(str if dtype == "string" else storage_type(dtype), order="C")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IrlensError:
            raise
        except Exception as error:
            lines = (_PLACE_IN_SOURCE.sub("", line).strip() for line in str(error).splitlines())
            reason = " ".join(filter(None, lines))[:400]
            raise IrlensError(
                f"OpenVINO cannot run the model on {self._device}: {reason}"
            ) from None


class _Names:
    """Finds a layer's output in OpenVINO's graph."""

    def __init__(self, model: Model, network: Any) -> None:
        self._model = model
        nodes = [node for node in network.get_ordered_ops() if node.get_type_name() != "Result"]
        ports = (port for node in nodes for port in node.outputs())
        self._by_tensor = {name: port for port in ports for name in port.get_names()}
        # A framework's node becomes several, of which the one with its name need not be the last.
        counts = Counter(layer.name for layer in model.top.layers() if layer.source.outputs)
        named = ((node.get_friendly_name(), node) for node in nodes)
        is_ir = model.document.is_ir
        self._by_layer = {name: node for name, node in named if is_ir and counts[name] == 1}

    def find(self, tensor: Output) -> Any:
        layer = self._model.top.layer(tensor.layer)
        # The layer's name goes first: layers that Caffe ran in place share their tensor's.
        node = self._by_layer.get(layer.name)
        if node is not None and node.get_output_size() == len(layer.source.outputs):
            return node.output(tensor.port)
        names = self._model.tensor_names(layer, tensor.port)
        return next((self._by_tensor[name] for name in names if name in self._by_tensor), None)


def _import_openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    try:
        return importlib.import_module("openvino")
    except ImportError:
        raise IrlensError(
            "the backend openvino needs the openvino extra: run `pip install 'irlens[openvino]'`"
        ) from None


def _ensure_available(device: str, core: Any) -> None:
    """AUTO, and lists such as HETERO:GPU,CPU, are left for OpenVINO to judge."""
    if device == "AUTO" or ":" in device:
        return
    available = core.available_devices
    if device.partition(".")[0] not in (name.partition(".")[0] for name in available):
        devices = ", ".join(available) or "none"
        raise IrlensError(f"OpenVINO finds no device {device} here; it has {devices}")


def _in_compute_type(array: Array) -> Array:
    is_text = array.dtype.kind in "SU"
    return np.array(array, object if is_text else compute_type(dtype_of(array)))
