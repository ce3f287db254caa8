"""Times a model in ONNX Runtime, with its own profiler."""

from __future__ import annotations

import json
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import onnxruntime
from onnx import ModelProto, NodeProto, TensorProto

from ....model.core.dtypes import Array, dtype_of, storage_type
from ....model.core.graph import Layer
from ....model.core.model import Model
from ....model.formats.onnx.element_types import DTYPES
from ....model.formats.onnx.natives import Operator
from ....model.ops.traits import Trait
from ..timer import EngineNode, Timer
from .file_runner import session_options
from .sessions import explaining_errors

_BLOCKED = "com.microsoft.nchwc"
_ADDED = (
    "ReorderInput",
    "ReorderOutput",
    "Cast",
    "Transpose",
    "Reshape",
    "MemcpyFromHost",
    "MemcpyToHost",
)
_QUANTIZES_ITS_INPUT = re.compile("DynamicQuantize(?!Linear)|QAttention")
_SUM_INPUT = 3
_MIN_BYTES_SET_ASIDE = "256"


class OnnxTimer(Timer):
    def __init__(
        self, model: Model, inputs: Mapping[int, Array], *, has_counters: bool, fixes_dims: bool
    ) -> None:
        self._model, self._counts = model, list[int]()
        self._feeds = {}
        for at, array in inputs.items():
            layer = model.top.layer(at)
            dtype = layer.lowered.outputs[0].dtype or dtype_of(array)
            self._feeds[layer.name] = array.astype(storage_type(dtype), order="C")
        self._by_name: dict[str, int] = {}
        options = session_options(model)
        if has_counters:
            self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            options.enable_profiling = True
            options.profile_file_prefix = str(Path(self._folder.name, "profile"))
            options.optimized_model_filepath = str(Path(self._folder.name, "optimized.onnx"))
            key = "session.optimized_model_external_initializers"
            options.add_session_config_entry(f"{key}_file_name", "optimized.data")
            options.add_session_config_entry(f"{key}_min_size_in_bytes", _MIN_BYTES_SET_ASIDE)
        else:
            # It takes turns with another session, whose cores its idle threads would keep busy.
            options.add_session_config_entry("session.force_spinning_stop", "1")
        contents = self._prepared(fixes_dims).SerializeToString()
        with explaining_errors():
            providers = ["CPUExecutionProvider"]
            self._session = onnxruntime.InferenceSession(contents, options, providers=providers)

    def sample(self, count: int) -> float:
        self._counts.append(count)
        with explaining_errors():
            start = time.perf_counter()
            for _ in range(count):
                self._session.run(None, self._feeds)
            return (time.perf_counter() - start) / count

    def nodes(self) -> list[EngineNode]:
        events: dict[str, list[dict[str, Any]]] = {}
        with self._folder as folder:
            for event in json.loads(Path(self._session.end_profiling()).read_bytes(), strict=False):
                if event.get("cat") == "Node" and event["name"].endswith("_kernel_time"):
                    events.setdefault(event["name"].removesuffix("_kernel_time"), []).append(event)
            graph = ModelProto.FromString(Path(folder, "optimized.onnx").read_bytes()).graph
        model = self._model
        by_tensor = {
            port.names[0]: at
            for at, layer in enumerate(model.document.scope.layers)
            for port in layer.outputs
        }
        found = [
            EngineNode(layer.name, "Input", "", "", "idle", [layer.position], [], [])
            for layer in model.inputs
        ]
        producers = {node.name: place for place, node in enumerate(found)}
        for node in graph.node:
            own = events.get(node.name, [])
            layers = list(dict.fromkeys(self._layers(node, by_tensor)))
            sources = [producers[name] for name in node.input if name in producers]
            if node.op_type == "Reshape" and sources and node.name not in self._by_name:
                # A product and its bias become a Gemm between Reshapes, and the last has the name.
                computing = [at for at in layers if not model.top.layer(at).does(Trait.MOVES)]
                before = found[sources[0]]
                found[sources[0]] = before._replace(layers=[*before.layers, *computing])
                layers = [at for at in layers if at not in computing]
            is_reorder = node.op_type in _ADDED and (node.domain == _BLOCKED or not layers)
            found.append(
                EngineNode(
                    node.name,
                    node.op_type,
                    f"{node.domain or 'ai.onnx'}.{node.op_type}",
                    _precision(node, own),
                    "idle" if not own else "reorder" if is_reorder else "work",
                    [] if is_reorder else layers,
                    sources,
                    self._by_sample(own),
                )
            )
            producers |= dict.fromkeys(filter(None, node.output), len(found) - 1)
        return found

    def _prepared(self, fixes_dims: bool) -> ModelProto:
        """The profiler knows a node only by its name, which a file may leave out."""
        proto = ModelProto.FromString(self._model.document.to_bytes())
        taken = {node.name for node in proto.graph.node}
        for layer in self._model.top.layers():
            if isinstance(native := layer.source.native, Operator):
                node = proto.graph.node[native.position]
                if not node.name:
                    node.name = (
                        f"{layer.name}#{layer.position}" if layer.name in taken else layer.name
                    )
                self._by_name[node.name] = layer.position
        for value in proto.graph.input if fixes_dims else ():
            if value.name in self._feeds:
                shape = value.type.tensor_type.shape
                shape.ClearField("dim")
                for size in self._feeds[value.name].shape:
                    shape.dim.add(dim_value=size)
        return proto

    def _layers(self, node: NodeProto, by_tensor: Mapping[str, int]) -> Iterator[int]:
        """A fused node keeps the name of its first layer, or the tensor of its last, or both."""
        if node.name in self._by_name:
            yield self._by_name[node.name]
        yield from (by_tensor[name] for name in node.output if name in by_tensor)
        # A node in the blocked layout is named after the tensor that it gave before.
        stem = re.sub(r"(_(bn|mul))?_nchwc(_token_\d+)?$", "", node.name)
        if node.domain == _BLOCKED and stem in by_tensor:
            yield from _fused_afterwards(node, self._model.top.layer(by_tensor[stem]))

    def _by_sample(self, events: list[dict[str, Any]]) -> list[float]:
        ends = pairwise(accumulate(self._counts, initial=0))
        samples = ([event["dur"] for event in events[start:end]] for start, end in ends)
        return [fmean(each) / 1e6 for each in samples if each]


def _fused_afterwards(node: NodeProto, layer: Layer) -> Iterator[int]:
    """The layer, and the sum and the activation that a blocked convolution has taken in."""
    yield layer.position
    is_convolution = layer.source.type in ("Conv", "BatchNormalization", "Mul", "Add")
    has_activation = is_convolution and any(each.name == "activation" for each in node.attribute)
    for _ in range((len(node.input) > _SUM_INPUT) + has_activation):
        if len(users := layer.consumers()) == 1:
            layer = users[0][0]
            yield layer.position


def _precision(node: NodeProto, events: list[dict[str, Any]]) -> str:
    """The type of its first input; or of its output, where it looks values up or makes them."""
    if _QUANTIZES_ITS_INPUT.match(node.op_type):
        return "u8"
    facts = events[0].get("args", {}) if events else {}
    side = "output" if node.op_type in ("Where", "ConstantOfShape") else "input"
    name = next((name for typed in facts.get(f"{side}_type_shape", ()) for name in typed), "")
    names = dict(TensorProto.DataType.items())
    return DTYPES.get(names.get(name.upper(), 0), name)
