"""Times a model in OpenVINO, with the counters that `benchmark_app -pc` prints."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....model.core.dtypes import Array
from ....model.core.graph import Output
from ....model.core.model import Model
from ....model.ops.data.state import ReadValue
from ...options import Precision
from ..timer import EngineNode, Timer
from .runner import Names, OpenVinoRunner, precision_of

_MARK = re.compile(r"<irlens:(\d+)>")
_OPS = {"MemoryInput": "ReadValue", "MemoryOutput": "Assign"}
_WORK_IN_PLACE = frozenset(
    ("Input", "Output", "Const", "Reshape", "Reorder", "Concat", "Split", "Transpose", "Convert")
)
# The CPU plugin calls these kernels "ref" as well, although they copy memory or are tuned by hand.
_NO_FALLBACKS = frozenset(
    (
        *("Gather", "Convert", "Concat", "Concatenation", "Split", "StridedSlice", "Broadcast"),
        *("Tile", "Pad", "Reorder", "Transpose", "ShapeOf", "MemoryInput", "MemoryOutput", "If"),
        *("TensorIterator", "RNNCell", "RNNSeq", "ScaledDotProductAttention", "PagedAttention"),
        *("RoPE", "RMS", "LLMMLP", "QKVProjection"),
    )
)


class OpenVinoTimer(OpenVinoRunner, Timer):
    def __init__(
        self,
        model: Model,
        inputs: Mapping[int, Array],
        precision: Precision,
        device: str,
        *,
        has_counters: bool,
        fixes_dims: bool,
    ) -> None:
        super().__init__(model, precision, None, device)
        self._has_counters, self._count = has_counters, 0
        self._seconds: dict[str, list[float]] = {}
        self._totals: dict[str, float] = {}
        with self._explained():
            network = self._network[0]
            known = Names(model, network)
            positions = {known.find(Output(at, 0)): at for at in model.graph.inputs}
            fed = [positions[port] for port in network.inputs]
            self._inputs = [self._stored(model.top.layer(at), inputs[at]) for at in fed]
            if fixes_dims:
                shape = self._library.PartialShape
                network.reshape({n: shape(list(a.shape)) for n, a in enumerate(self._inputs)})
            self._names = dict(self._mark_layers(known)) if has_counters else {}
            settings = self.settings() | ({"PERF_COUNT": "YES"} if has_counters else {})
            self._deployed = self._core.compile_model(network, device, settings)
            self._request = self._deployed.create_infer_request()
            self.used_precision = precision_of(self._deployed)

    def sample(self, count: int) -> float:
        request, milliseconds = self._request, 0.0
        has_state = bool(self._model.graph.positions_of(ReadValue))
        with self._explained():
            for _ in range(count):
                if has_state:
                    request.reset_state()
                request.infer(self._inputs, share_outputs=True)
                milliseconds += request.latency
            if self._has_counters:
                self._read_counters(count)
        return milliseconds / count / 1e3

    def nodes(self) -> list[EngineNode]:
        with self._explained():
            operations = self._deployed.get_runtime_model().get_ordered_ops()
        places = {each.get_instance_id(): place for place, each in enumerate(operations)}
        facts = [
            {key: each.rt_info[key].astype(str) for key in each.rt_info} for each in operations
        ]
        parts = [each.get("originalLayersNames", "").split(",") for each in facts]
        placed = {int(mark[1]) for own in parts for name in own if (mark := _MARK.fullmatch(name))}
        found = []
        for operation, known, names in zip(operations, facts, parts):
            name, kind = operation.get_friendly_name(), known.get("layerType", "")
            seconds, layers = self._seconds.get(name, []), list[int]()
            for part in names if seconds else ():
                # The plugin names new nodes after old ones, and may move them into another's.
                mark = _MARK.match(part)
                if mark and (mark[0] == part or int(mark[1]) not in placed):
                    layers.append(int(mark[1]))
                    placed.add(layers[-1])
            is_idle = not seconds or (kind in _WORK_IN_PLACE and not any(seconds))
            is_added = kind == "Reorder" or (kind == "Convert" and not layers)
            kernel = known.get("primitiveType", "")
            sources = (port.get_node().get_instance_id() for port in operation.input_values())
            found.append(
                EngineNode(
                    _MARK.sub(lambda mark: self._names.get(int(mark[1]), mark[0]), name),
                    _OPS.get(kind, kind),
                    kernel,
                    known.get("runtimePrecision", ""),
                    "idle" if is_idle else "reorder" if is_added else "work",
                    list(dict.fromkeys(layers)),
                    [places[each] for each in sources if each in places],
                    seconds,
                    "ref" in kernel.split("_") and kind not in _NO_FALLBACKS,
                )
            )
        return found

    def _mark_layers(self, known: Names) -> Iterator[tuple[int, str]]:
        """Gives each layer's node a name that no other has, and yields the name that it had.

        Files repeat names, and a plugin makes up names like those that the converter made up.
        """
        graph = self._model.graph
        for at in sorted(graph.downstream([*graph.inputs, *graph.positions_of(ReadValue)])):
            port: Any = known.find(Output(at, 0)) if graph.lowered[at].source.outputs else None
            node = None if port is None else port.get_node()
            if node is not None and not _MARK.match(name := node.get_friendly_name()):
                node.set_friendly_name(f"<irlens:{at}>")
                yield at, name

    def _read_counters(self, count: int) -> None:
        self._count += count
        for info in self._request.profiling_info:
            name, seconds = info.node_name, info.real_time.total_seconds()
            # The CPU plugin's counters are means over every inference so far.
            if self._device == "CPU":
                total = seconds * self._count
                seconds = max(total - self._totals.get(name, 0), 0) / count
                self._totals[name] = total
            self._seconds.setdefault(name, []).append(seconds)
