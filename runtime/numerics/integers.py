"""The run analyses for integers: indices past their table, and values past 32 bits."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache

from ...model.core.dtypes import Array
from ...model.core.graph import Layer, Output
from ...model.core.model import Model
from ..backends.backend import Adjuster
from ..backends.computed import Computed, LayerError
from ..decoding.steps import Steps
from ..measures import output_difference
from ..run.analysis import Conclusion, RunAnalysis
from ..run.session import RunSession
from .indices import find_misses, gathering_node
from .int64 import Int32Arithmetic, widest
from .observations import Observation


class IndexRanges(RunAnalysis):
    """For the engines that give zeros. The others stop the run at the layer."""

    def __init__(self, model: Model, session: RunSession) -> None:
        super().__init__(model, session)
        self._found: dict[Layer, Observation] = {}
        self._gathering_node = cache(gathering_node)
        self._integers: dict[Output, Array] = {}
        """From a device, which shows a layer's outputs but not its inputs."""

    @property
    def must_see_again(self) -> list[Layer]:
        return list(self._found)

    def see(self, computed: Computed) -> None:
        layer = computed.layer
        for port, array in enumerate(computed.outputs if self.session.backend.is_device else ()):
            if array.dtype.kind in "iu" and any(
                gathering_node(u) for u, _ in layer.consumers(port)
            ):
                self._integers[Output(layer.position, port)] = array
        if layer in self._found or not (gathering := self._gathering_node(layer)):
            return
        (node, index), inputs = gathering, computed.inputs
        table, source = node.inputs[0], layer.view.graph.sources[layer.position][index]
        shape = inputs[table.slot].shape if table.slot < len(inputs) else table.info.shape
        indices = inputs[index] if inputs else self._integers.get(source or Output(-1, 0))
        if shape and indices is not None and (misses := find_misses(layer, node, shape, indices)):
            self._found[layer] = Observation(
                "index", layer.key, "f32", peak=misses.worst, misses=list(misses)
            )

    def conclude(
        self, inputs: Mapping[int, Array], steps: int, stopped_at: Layer | None
    ) -> Conclusion:
        return Conclusion(list(self._found.values()))


class Int64Overflow(RunAnalysis):
    """If a value is too wide, it repeats the run in 32 bits to see whether that does harm."""

    def __init__(self, model: Model, session: RunSession) -> None:
        super().__init__(model, session)
        self._wide: dict[Layer, None] = {}

    @classmethod
    def applies(cls, model: Model, session: RunSession) -> bool:
        return session.backend.steps_layers

    @property
    def must_see_again(self) -> list[Layer]:
        return list(self._wide)

    def see(self, computed: Computed) -> None:
        if any(map(widest, computed.outputs)):
            self._wide[computed.layer] = None

    def conclude(
        self, inputs: Mapping[int, Array], steps: int, stopped_at: Layer | None
    ) -> Conclusion:
        if stopped_at or not self._wide:
            return Conclusion()
        narrowing, ends = Int32Arithmetic(self.model), self.session.outputs
        exact = self._outputs(inputs, steps)
        try:
            narrow = self._outputs(inputs, steps, narrowing)
            errors = [output_difference(*pair).error for pair in zip(exact, narrow)]
        except LayerError:
            errors = [math.inf] * len(ends)
        found, reached = list[Observation](), set[int]()
        for layer, peak in narrowing.spoiled.items():
            after = self.model.graph.downstream([layer.outermost.position])
            error = max((e for end, e in zip(ends, errors) if end.layer in after), default=0.0)
            if error and layer.outermost.position not in reached:
                reached |= after
                found.append(Observation("int64", layer.key, "f32", peak=peak, output_error=error))
        return Conclusion(found)

    def _outputs(
        self, inputs: Mapping[int, Array], steps: int, *adjusters: Adjuster
    ) -> Sequence[Array]:
        runner = self.session.create_runner("f32")
        runner.adjusters = adjusters
        return Steps(runner, self.model, inputs, steps, self.session.outputs).finish()
