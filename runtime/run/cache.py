"""Keeps tensors of the last run, so that the next one redoes only what has changed."""

from __future__ import annotations

import hashlib
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.edit.text_changes import spanning_edit
from ..backends.computed import Computed
from ..backends.registry import choose_backend
from ..options import Precision

if TYPE_CHECKING:
    from ..worker.protocol import ModelSource
    from .session import LayerResult

MAX_KEPT_BYTES = 32 * 2**20
# Some file systems count time in steps of two seconds, and a second write may leave no trace.
_SETTLING_NANOSECONDS = 2 * 10**9


class Trace:
    """A run's results and its latest tensors, by the position of the layer outside the bodies."""

    def __init__(self, model: Model, precision: Precision, inputs: Mapping[int, Array]) -> None:
        self.results: dict[int, list[LayerResult]] = {}
        """Of each layer that has run: those of its bodies, then its own."""
        self.tensors = OrderedDict[int, Array]()
        self._model, self._precision = model, precision
        self._digests = {at: array_digest(array) for at, array in inputs.items()}
        self._varying = set(inputs)
        self._size = 0

    def inherit(self, earlier: Trace) -> None:
        """Takes over the layers that are the same, and are fed by such layers in the same way."""
        if self._precision != earlier._precision:
            return
        graph, old = self._model.graph, earlier._model.graph
        # Analysis hands a `Lowered` on only while its text, its inputs and the weights stay.
        places = {old.lowered[at]: at for at in earlier.results}
        moved: dict[int, int] = {}
        for at in graph.wiring.order:
            was = places.get(graph.lowered[at])
            if was is None or self._digests.get(at) != earlier._digests.get(was):
                continue
            sources = tuple(s and (moved.get(s.layer), s.port) for s in graph.sources[at])
            if sources == old.sources[was]:
                moved[at] = was
                self.results[at] = earlier.results[was]
                self._follow(at)
        now = {was: at for at, was in moved.items()}
        for was, array in earlier.tensors.items():
            if was in now:
                self._keep(now[was], array)

    def see(self, computed: Computed) -> None:
        layer = computed.layer
        if layer.view.owner is None:
            self._follow(layer.position)
            # An early tensor that a late layer takes is as valuable as a late one.
            for source, array in zip(layer.view.graph.sources[layer.position], computed.inputs):
                if source:
                    self._keep(source.layer, array)
            if computed.outputs:
                self._keep(layer.position, computed.outputs[0])

    def forget(self, layers: Iterable[Layer]) -> None:
        """These layers, and so all that they feed, will run again."""
        for layer in layers:
            self.results.pop(layer.outermost.position, None)

    def _follow(self, at: int) -> None:
        if any(s and s.layer in self._varying for s in self._model.graph.sources[at]):
            self._varying.add(at)

    def _keep(self, at: int, array: Array) -> None:
        """Weights are quick to read again, and a runner takes no layer with several outputs."""
        if at not in self._varying or len(self._model.graph.lowered[at].outputs) != 1:
            return
        if at in self.tensors:
            self.tensors.move_to_end(at)
        elif footprint(array) <= MAX_KEPT_BYTES:
            self.tensors[at] = array
            self._size += footprint(array)
            while self._size > MAX_KEPT_BYTES:
                self._size -= footprint(self.tensors.popitem(last=False)[1])


class RunCache:
    """Holds only formats that irlens runs itself, whose whole content is text and one file."""

    def __init__(self) -> None:
        self._model: Model | None = None
        self._trace: Trace | None = None

    def read(self, source: ModelSource) -> Model:
        earlier, self._model = self._model, None
        if earlier and str(earlier.path) == source.path and isinstance(source.content, str):
            edit = spanning_edit(earlier.document.text.content, source.content)
            is_same = edit.start == edit.end and not edit.replacement
            document = earlier.document if is_same else earlier.document.edited(edit)
            weights = document.open_weights(earlier.path).extended(source.appended)
            model = Model(earlier.path, document, weights, earlier)
        else:
            self._trace = earlier = None
            model = source.read()
        is_settled = abs(time.time_ns() - model.weights.stamp.modified) > _SETTLING_NANOSECONDS
        if is_settled and choose_backend(model).uses_own_kernels:
            self._model = model
        return model

    def trace(self, model: Model, precision: Precision, inputs: Mapping[int, Array]) -> Trace:
        """The trace of a run that is about to start, with all that still holds of the last."""
        earlier, trace = self._trace, Trace(model, precision, inputs)
        if earlier:
            trace.inherit(earlier)
        self._trace = None
        return trace

    def remember(self, trace: Trace) -> None:
        self._trace = trace if self._model else None


def footprint(array: Array) -> int:
    """A view keeps all of its base alive."""
    return array.base.nbytes if isinstance(array.base, np.ndarray) else array.nbytes


def array_digest(array: Array) -> Hashable:
    contents = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
    return array.dtype, array.shape, hashlib.sha256(contents).digest()
