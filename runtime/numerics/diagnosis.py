"""Watches one run and says what it has shown. A 16-bit run is repeated in f32 for comparison."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...model.dtypes import Array
from ...model.graph import Layer
from ...model.model import Model
from ...model.ops.linear import MatMul
from ..computed import Computed, LayerError
from ..simulation import Simulation
from .losses import Losses
from .narrowing import DAMAGE, HALVES, name_set
from .observations import Observation
from .origins import Birth, Origins
from .sampling import Samples, output_error

# These leave a value out, or only look at it, which is how models deal with NaN and Inf.
_DISCARDING = name_set(
    "Select IsNaN IsInf IsFinite Equal NotEqual ShapeOf Gather GatherND GatherElements Slice "
    "StridedSlice Split VariadicSplit Softmax ScaledDotProductAttention"
)
_MOST_FEATURES = 4096


class Diagnosis:
    def __init__(self, model: Model, simulation: Simulation) -> None:
        self._model, self._simulation = model, simulation
        self._origins = Origins()
        self._samples = Samples()
        self._dtypes: dict[Layer, str] = {}
        self._offsets: dict[str, Array] = {}
        self._is_narrow = simulation.is_narrow
        simulation.watch(self._see)

    @property
    def birthplaces(self) -> list[Layer]:
        """Every NaN and Inf of the run lies in these layers, or in those that they feed."""
        return [birth.layer for birth in self._origins.births]

    def conclude(
        self, inputs: Mapping[int, Array], steps: int, stopped_at: Layer | None = None
    ) -> list[Observation]:
        """Takes what the run was given, and the layer at which it failed, if it did."""
        top, ends = self._model.top, self._simulation.outputs
        if stopped_at:
            top, ends = stopped_at.view, stopped_at.view.graph.sources[stopped_at.position]
        self._origins.finish((top.layer(end.layer), end.port) for end in ends if end)
        losses = self._compare(inputs, steps)
        found = [each for birth in self._origins.births for each in self._judge(birth, losses)]
        for each in losses.observe():
            offset = self._offsets.get(each.key) if each.kind == "cancellation" else None
            found.append(each if offset is None else replace(each, offset=offset.tolist()))
        return found

    def _see(self, computed: Computed) -> None:
        self._origins.see(computed)
        layer, outputs = computed.layer, computed.outputs
        if outputs and (dtype := self._simulation.dtype(layer, 0, outputs[0])) in HALVES:
            self._dtypes[layer] = dtype
        if not self._is_narrow:
            return
        self._samples.see(computed)
        if computed.inputs and layer.node(MatMul):
            data = computed.inputs[0]
            if data.ndim and data.size and data.shape[-1] <= _MOST_FEATURES:
                self._offsets[layer.key] = data.mean(axis=tuple(range(data.ndim - 1)))

    def _compare(self, inputs: Mapping[int, Array], steps: int) -> Losses:
        wide, errors = Samples(), dict[Layer, float]()
        if self._is_narrow:
            with suppress(LayerError), np.errstate(all="ignore"):
                expected = self._simulation.run_in_f32(inputs, steps, wide.see)
                actual = self._simulation.run.outputs
                for (at, _), pair in zip(self._simulation.outputs, zip(expected, actual)):
                    layer = self._model.top.layer(at)
                    error = output_error(*pair, self._dtypes.get(layer, "bf16"))
                    errors[layer] = max(errors.get(layer, 0.0), error)
        return Losses(self._samples, wide, self._dtypes, errors)

    def _judge(self, birth: Birth, losses: Losses) -> Iterator[Observation]:
        """Nothing for values that did no harm: masks, and those dropped or made up for."""
        layer = birth.layer
        dtype = self._dtypes.get(layer, "f32")
        is_narrow_only = losses.is_sound_in_f32(layer)
        found = Observation(
            birth.kind,
            layer.key,
            dtype,
            birth.output,
            birth.operands,
            birth.peak or max(map(losses.wide_peak, [layer, *filter(None, layer.producers)])),
            is_narrow_only,
            later=birth.nan_at.key if birth.nan_at else None,
            source=birth.source.key if birth.source else None,
            output_error=losses.output_error(layer),
        )
        if birth.kind == "overflow" and dtype in HALVES:
            found = replace(found, region=losses.overflow_region(layer, dtype))
        # Inf stands in well for a mask, but not for a large scale.
        if birth.escapes and (not birth.is_mask or (birth.kind == "constant" and found.peak > 0)):
            yield found
        elif birth.is_mask and birth.nan_at:
            # The layer that made NaN of it is the finding; a constant that overflowed is another.
            if birth.kind == "constant" and self._has_escaped(birth.nan_at):
                yield found
        elif hider := self._harmful_hider(birth, losses if is_narrow_only else None, dtype):
            error = losses.error(hider) if is_narrow_only else 0.0
            yield replace(found, fate="hidden", later=hider.key, error=error)

    def _has_escaped(self, layer: Layer) -> bool:
        return any(birth.layer == layer and birth.escapes for birth in self._origins.births)

    def _harmful_hider(self, birth: Birth, losses: Losses | None, dtype: str) -> Layer | None:
        """Without an f32 run to compare with, only a NaN is taken to be unintended."""
        for hider in birth.hiders:
            if not _DISCARDING.isdisjoint(node.op.name for node in hider.lowered.nodes[-1:]):
                continue
            if losses and losses.error(hider) >= DAMAGE.get(dtype, DAMAGE["f16"]):
                return hider
            if not losses and (birth.output.nan or birth.nan_at):
                return hider
        return None
