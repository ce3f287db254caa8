"""The run analysis for NaN, overflow and lost precision. It repeats a 16-bit run in f32."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...model.core.dtypes import FLOAT16_TYPES, Array
from ...model.core.graph import Layer, Output, View
from ...model.core.model import Model
from ...model.ops.math.linear import MatMul
from ...model.ops.traits import Trait
from ..backends.computed import Computed, LayerError
from ..decoding.caches import explicit_caches
from ..measures import Difference, Meaning, output_difference
from ..number_formats import model_format
from ..outputs import meanings_of
from ..run.analysis import Conclusion, RunAnalysis
from ..run.session import RunSession
from ..tolerances import TOLERANCES, coarsest
from .losses import Losses
from .nan_sources import NanSource, NanSources
from .observations import Observation
from .precision import LARGEST, SMALLEST_NORMAL, name_set
from .sampling import Samples

# These leave a value out, or only look at it, which is how models deal with NaN and Inf.
_DISCARDING = name_set(
    "Select IsNaN IsInf IsFinite Equal NotEqual ShapeOf Softmax ScaledDotProductAttention"
)
_MAX_FEATURES = 4096


class Diagnosis(RunAnalysis):
    def __init__(self, model: Model, session: RunSession) -> None:
        super().__init__(model, session)
        self._nan_sources = NanSources()
        self._samples = Samples()
        self._dtypes: dict[Layer, str] = {}
        self._offsets: dict[str, Array] = {}
        self._wrong_outputs: dict[Layer, Difference] = {}
        self._is_narrow = session.is_narrow
        self._first_steps: dict[NanSource, int] = {}
        self._step_outputs: list[dict[Output, Array]] = []
        """Of a 16-bit run. A cache that leaves the model is left out: the next steps show it."""
        self._caches = set(explicit_caches(model).values()) if self._is_narrow else set()

    @property
    def must_see_again(self) -> list[Layer]:
        """Every NaN and Inf of the run lies in these layers, or in those that they feed."""
        return [nan_source.layer for nan_source in self._nan_sources.nan_sources]

    def conclude(
        self, inputs: Mapping[int, Array], steps: int, stopped_at: Layer | None
    ) -> Conclusion:
        top, ends = self.model.top, self.session.outputs
        if stopped_at:
            top, ends = stopped_at.view, stopped_at.view.graph.sources[stopped_at.position]
        self._nan_sources.finish((top.layer(end.layer), end.port) for end in ends if end)
        losses = self._compare(inputs)
        judged = [
            (b.layer, each)
            for b in self._nan_sources.nan_sources
            for each in self._judge(b, losses)
        ]
        # Past a harmful overflow, a difference between the two runs says nothing about a layer.
        harmful = [at for at, each in judged if each.kind == "overflow" and each.output_error]
        after = _downstream(harmful)
        found = [
            each for at, each in judged if at not in after or _is_independent(each, at, losses)
        ]
        for each in losses.observe(after):
            offset = self._offsets.get(each.key) if each.kind == "cancellation" else None
            found.append(each if offset is None else replace(each, offset=offset.tolist()))
        return Conclusion(found, self._explain_outputs(found))

    def _explain_outputs(self, found: Sequence[Observation]) -> list[str]:
        """A sentence for each wrong output, unless a layer is blamed."""
        if any(each.output_error for each in found):
            return []
        return [
            f"Against f32, the output of '{layer.name}' {difference.describe()}, which is past the "
            "tolerance. No one layer causes it: small errors add up, or tip a choice."
            for layer, difference in self._wrong_outputs.items()
        ]

    def see(self, computed: Computed) -> None:
        self._nan_sources.see(computed)
        layer, outputs = computed.layer, computed.outputs
        is_known = not self._is_narrow and self.session.steps.index
        if (
            outputs
            and not is_known
            and (dtype := self.session.dtype(layer, 0, outputs[0])) in FLOAT16_TYPES
        ):
            self._dtypes[layer] = dtype
        if not self._is_narrow:
            return
        self._samples.see(computed)
        if computed.inputs and layer.node(MatMul):
            data = computed.inputs[0]
            if data.ndim and data.size and data.shape[-1] <= _MAX_FEATURES:
                self._offsets[layer.key] = data.mean(axis=tuple(range(data.ndim - 1)))

    def see_step(self, outputs: Sequence[Array]) -> None:
        top, ends = self.model.top, self.session.outputs
        self._nan_sources.finish((top.layer(end.layer), end.port) for end in ends)
        for nan_source in self._nan_sources.nan_sources:
            self._first_steps.setdefault(nan_source, self.session.steps.index)
        if self._is_narrow:
            skipped = () if self.session.steps.is_last else self._caches
            pairs = zip(ends, outputs)
            self._step_outputs.append({end: array for end, array in pairs if end not in skipped})

    def _compare(self, inputs: Mapping[int, Array]) -> Losses:
        wide = Samples()
        if self._is_narrow:
            with suppress(LayerError), np.errstate(all="ignore"):
                self._repeat_in_f32(inputs, wide)
        errors = {layer: difference.error for layer, difference in self._wrong_outputs.items()}
        return Losses(self._samples, wide, self._dtypes, errors)

    def _repeat_in_f32(self, inputs: Mapping[int, Array], wide: Samples) -> None:
        """Leaves the samples of both runs at the first step whose outputs are wrong."""
        session, done = self.session, self._step_outputs
        run = session.replay(inputs, session.steps.index + 1, "f32", wide.see)
        for arrays in run:
            if run.index < len(done):
                self._judge_outputs(run.fed, dict(zip(session.outputs, arrays)), done[run.index])
            if self._wrong_outputs:
                break
        if not run.is_last:
            self._samples = Samples()
            session.replay(inputs, run.index + 1, watch=self._samples.see).finish()

    def _judge_outputs(
        self,
        inputs: Mapping[int, Array],
        expected: Mapping[Output, Array],
        actual: Mapping[Output, Array],
    ) -> None:
        meanings = meanings_of(self.model, inputs)
        tolerance = TOLERANCES[coarsest("f16", model_format(self.model), *self._dtypes.values())]
        for output, narrow in actual.items():
            wide = expected[output]
            # Outputs that are all nearly zero, as unlikely classes are, may lose their digits.
            meaning = meanings.get(output, Meaning())._replace(min_scale=SMALLEST_NORMAL["f16"])
            difference = output_difference(wide, narrow.astype(wide.dtype), meaning)
            layer = self.model.top.layer(output.layer)
            worst = self._wrong_outputs.get(layer, difference)
            if difference.exceeds(tolerance) and difference.error >= worst.error:
                self._wrong_outputs[layer] = difference

    def _judge(self, nan_source: NanSource, losses: Losses) -> Iterator[Observation]:
        """Nothing for values that did no harm: masks, and those dropped or made up for."""
        layer = nan_source.layer
        dtype = self._dtypes.get(layer, "f32")
        is_16_bit_only = losses.is_sound_in_f32(layer)
        found = Observation(
            nan_source.kind,
            layer.key,
            dtype,
            nan_source.output,
            nan_source.operands,
            _true_peak(nan_source, losses, dtype),
            is_16_bit_only,
            later=nan_source.nan_at.key if nan_source.nan_at else None,
            source=nan_source.source.key if nan_source.source else None,
            output_error=losses.output_error(layer),
        )
        if (run := self.session.steps).count > 1:
            found = replace(found, step=self._first_steps.get(nan_source, run.index) + 1)
        if nan_source.kind == "overflow" and dtype in FLOAT16_TYPES:
            found = replace(found, region=losses.overflow_region(layer, dtype))
        # Inf stands in well for a mask, but not for a large scale.
        if nan_source.escapes and (
            not nan_source.is_mask or (nan_source.kind == "constant" and found.peak > 0)
        ):
            yield found
        elif nan_source.victim and nan_source.victim.is_certain:
            yield replace(found, kind="weights", later=nan_source.victim.layer.key)
        elif nan_source.is_mask and nan_source.nan_at:
            # The layer that made NaN of it is the finding; a constant that overflowed is another.
            if nan_source.kind == "constant" and self._has_escaped(nan_source.nan_at):
                yield found
        elif hider := self._harmful_hider(nan_source, losses if is_16_bit_only else None, dtype):
            error = losses.error(hider) if is_16_bit_only else 0.0
            yield replace(found, fate="hidden", later=hider.key, error=error)

    def _has_escaped(self, layer: Layer) -> bool:
        return any(
            nan_source.layer == layer and nan_source.escapes
            for nan_source in self._nan_sources.nan_sources
        )

    def _harmful_hider(
        self, nan_source: NanSource, losses: Losses | None, dtype: str
    ) -> Layer | None:
        """Without an f32 run to compare with, only a NaN is taken to be unintended."""
        for hider in nan_source.hiders:
            if any(
                op.name in _DISCARDING or Trait.SELECTS in op.traits
                for op, *_ in hider.lowered.nodes[-1:]
            ):
                continue
            if losses and losses.error(hider) > TOLERANCES["bf16" if dtype == "bf16" else "f16"]:
                return hider
            if not losses and (nan_source.output.nan or nan_source.nan_at):
                return hider
        return None


def _true_peak(nan_source: NanSource, losses: Losses, dtype: str) -> float:
    """An earlier fault may have changed the values of the 16-bit run, so the f32 run's count."""
    wide = losses.wide_peak(nan_source.layer)
    if nan_source.kind == "overflow" and nan_source.peak and wide > LARGEST.get(dtype, math.inf):
        return math.copysign(wide, nan_source.peak)
    return nan_source.peak or _peak_around(nan_source.layer, losses)


def _peak_around(layer: Layer, losses: Losses) -> float:
    return max(map(losses.wide_peak, [layer, *filter(None, layer.producers)]))


def _is_independent(seen: Observation, layer: Layer, losses: Losses) -> bool:
    """Whether the f32 run shows that the layer fails even when nothing before it is wrong."""
    is_too_large = _peak_around(layer, losses) > LARGEST.get(seen.dtype, math.inf)
    return not seen.is_16_bit_only or (seen.kind == "overflow" and is_too_large)


def _downstream(layers: Sequence[Layer]) -> set[Layer]:
    """What these layers feed, in their own scopes and in those around them."""
    starts: dict[View, set[int]] = {}
    for layer in layers:
        at: Layer | None = layer
        while at:
            starts.setdefault(at.view, set()).update(user.position for user, _ in at.consumers())
            at = at.view.owner
    return {view.layer(at) for view, own in starts.items() for at in view.graph.downstream(own)}
