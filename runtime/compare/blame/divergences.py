"""Decides whether the model, the device or rounding causes a wrong output, and at which layer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from ....model.core.graph import Layer, Output
from ....model.edit.packing import pack_edits
from ...kinds import is_deciding
from ...number_formats import is_quantizer
from ...run.job import Runs
from ...tolerances import TOLERANCES
from ...worker.protocol import ModelSource, RunRequest, RunResult
from ..experiment import Experiment
from ..messages import Cause, Divergence
from ..pairing.names import Basis, is_numbered
from ..pairing.pairs import Pairing, TensorLink
from ..random_layers import unshared_noise
from ..sides import data_sources, upstream
from ..verdict.output_checks import CheckedOutput, check_outputs
from ..verdict.rounding_effect import RoundingEffect
from . import wording
from .causes import OF_INPUTS, OF_MODELS, HypothesisSource, ProvenCause, find_cause
from .quantizers import QuantizerBlame
from .regions import Region
from .tracing import Tracer

_MAX_DIVERGENCES = 8
# A simulation of rounding may well miss this few changed choices. It does explain more.
_MAX_TIES = 3


class Blame:
    """Making one checks the outputs, traces what is wrong, and leaves it in `divergences`.

    Each output that fails gets a divergence, or is `undecided`: that no one layer can be blamed
    never makes it pass. `is_partial` says that some outputs have no counterpart.
    """

    def __init__(self, experiment: Experiment, *, is_partial: bool) -> None:
        self._experiment, self._own, self._is_partial = experiment, experiment.own, is_partial
        self._effect = RoundingEffect(experiment)
        self.divergences: list[Divergence] = []
        self.blamed: set[Output] = set()
        self.undecided: list[str] = []
        """Why outputs that differ show no fault, in sentences."""
        self.quantizers = QuantizerBlame(experiment)
        self.outputs = check_outputs(experiment, self._effect)
        in_f32 = self._check_in_f32()
        self._random = unshared_noise(
            experiment.pairing, experiment.shared_noise, experiment.device
        )
        self.of_device = experiment.device_pairing and self._tracer(
            experiment.device_pairing, self.outputs, is_device=True
        )
        self.of_model = (experiment.is_recorded and self.of_device) or self._tracer(
            experiment.pairing, in_f32, is_device=False
        )
        if self._own.model is None:
            self.divergences += self._between_recordings()
            return
        self.divergences += self._other_noise()
        if not self.divergences and self._blame_quantizers():
            return
        if not experiment.is_recorded:
            self._trace(self.of_model, in_f32, is_device=False)
            self._pair_when_fixed()
        if self.of_device and not (self.divergences and experiment.device is not experiment.other):
            self._trace(self.of_device, self.outputs, is_device=True)
        if not self.divergences:
            self._blame_outputs()

    @cached_property
    def numeric_run(self) -> RunResult:
        """A watched run of the own model, which tells where 16 bits or a NaN do their harm."""
        experiment, model = self._experiment, self._own.model
        assert model is not None
        precision, backend = experiment.simulation
        options = replace(
            experiment.setup.options,
            precision=precision,
            backend=backend,
            outputs=(),
            steps=experiment.steps,
        )
        runs = Runs(RunRequest(ModelSource.of(model), options), experiment.report)
        runs.add(options, self._own.feed)
        return runs.result()

    def _blame_quantizers(self) -> bool:
        """Tracing would only find the layer after each quantizer, and not which one matters."""
        is_failing = any(not (e.passes or e.link.own in self._random) for e in self.outputs)
        if not (is_failing and (faults := self.quantizers.explain())):
            return False
        self.divergences += (Divergence(f.key, f.layer, "quantization", f.message) for f in faults)
        keys = {fault.key for fault in faults}
        self.blamed |= {each for each in self._own.tensors if self._own.layer(each).key in keys}
        tolerance = self.quantizers.tolerance
        self.outputs = [
            replace(each, tolerance=tolerance, is_explained=True)
            if each.difference.error > tolerance and each.tolerance is None
            else each
            for each in self.outputs
        ]
        return True

    def _check_in_f32(self) -> list[CheckedOutput]:
        """A fault of the model must not hide in its rounding. A real device has the last word."""
        experiment = self._experiment
        if experiment.candidate in (experiment.own, experiment.other):
            return self.outputs
        has_last_word = (
            experiment.device
            or experiment.setup.options.tolerance is not None
            or not experiment.other.model
        )
        if has_last_word and all(each.passes for each in self.outputs):
            return self.outputs
        in_f32 = check_outputs(experiment, self._effect, experiment.own)
        if len(in_f32) == len(self.outputs) and not has_last_word:
            self.outputs = [a if a.passes <= b.passes else b for a, b in zip(self.outputs, in_f32)]
        return in_f32

    def _tracer(
        self, pairing: Pairing, outputs: Sequence[CheckedOutput], *, is_device: bool
    ) -> Tracer:
        """Where an output fails, a tensor may be off only by what its rounding is seen to cause."""
        experiment, passing = self._experiment, {each.link.own for each in outputs if each.passes}
        is_strict = not all(each.passes or each.is_explained for each in outputs)

        def limit(link: TensorLink) -> float:
            if link.own in passing or link.own in self._random:
                return math.inf
            # Values alone may have paired tensors that are merely close.
            is_sure = is_strict and link.basis is not Basis.EQUAL_VALUES
            if not is_sure and link.error <= pairing.limit:
                return pairing.limit
            simulated = self._effect.limit(link, pairing, is_device=is_device)
            return simulated if is_sure else max(simulated, pairing.limit)

        is_lossy = (experiment.format if is_device else experiment.stored_format) != "f32"
        return Tracer(pairing, limit, is_lossy=is_lossy, is_converted=not is_device)

    def _trace(self, tracer: Tracer, outputs: Sequence[CheckedOutput], *, is_device: bool) -> None:
        report, unexplained = self._experiment.report, set[Output]()
        failing = [each for each in outputs if not each.passes and not self._is_uncalibrated(each)]
        for region in tracer.faults(lambda link: report(1, f"tracing {self._own.name(link.own)}")):
            tensor = region.link.own
            if not (failing or self._counts_beside_outputs(region, tracer)):
                tracer.statuses[tensor] = "differs"
                continue
            if len(self.divergences) >= _MAX_DIVERGENCES:
                continue
            found = self._of_device(region) if is_device else self._of_model(region, tracer)
            # What stood in for a tensor that was not understood may itself have misled.
            is_doubtful = not unexplained.isdisjoint(region.tensors)
            if found.cause in (None, "device", "quantization"):
                unexplained.add(tensor)
                if is_doubtful:
                    tracer.statuses[tensor] = "differs"
                    continue
            self.divergences.append(found)
            self.blamed.add(tensor)

    def _counts_beside_outputs(self, region: Region, tracer: Tracer) -> bool:
        """Whether a fault inside the model counts although no output that was compared fails."""
        experiment, link = self._experiment, region.link
        if experiment.other.model is None and is_numbered(experiment.other.name(link.other)):
            return False
        if self._is_partial or self._own.failure or experiment.other.failure:
            return True
        if experiment.setup.options.tolerance is not None or not all(
            each.passes for each in self.outputs
        ):
            return False
        # What a device records of the very IR that it ran are all results of its own.
        is_result = experiment.is_recorded and not region.model.format.is_source
        return is_result or (experiment.device is None and link.own in tracer.hidden)

    def _is_uncalibrated(self, output: CheckedOutput) -> bool:
        """Whether random values may simply lie outside the ranges that quantizers were given."""
        experiment = self._experiment
        is_rounding = (
            output.is_explained and experiment.is_generated and experiment.format == "quantized"
        )
        return is_rounding and any(is_quantizer(self._own.layer(t)) for t in self._own.tensors)

    def _pair_when_fixed(self) -> None:
        """Past a fault, equal values can pair tensors only once it is gone."""
        experiment, statuses = self._experiment, self.of_model.statuses
        first = self.divergences[0] if self.divergences else None
        if not (first and first.edits) or len(experiment.pairing.links) == len(self._own.tensors):
            return
        for link in experiment.links_after(first.edits):
            statuses[link.own] = "agrees" if link.error <= experiment.pairing.limit else "inherited"
        # The difference may now show nearer to its cause.
        shown = [
            t
            for t in experiment.pairing.links
            if self._own.layer(t).key in (first.key, first.seen_at)
        ]
        if len(shown) == 2 and statuses[shown[0]] == "inherited":
            self.blamed ^= set(shown)
            statuses[shown[1]] = "inherited"

    def _find_cause(
        self, region: Region, hypotheses: Sequence[HypothesisSource], *, is_device: bool
    ) -> ProvenCause | None:
        limit = self._effect.limit(region.link, region.pairing, is_device=is_device)
        return find_cause(
            region,
            hypotheses,
            limit,
            lambda hypothesis: self._experiment.report(1, f"trying {hypothesis.cause}"),
        )

    def _of_model(self, region: Region, tracer: Tracer) -> Divergence:
        quantizer = next(filter(is_quantizer, region.layers), None)
        if quantizer and self._is_quantized_alone(region):
            found = self._divergence(
                region, "quantization", wording.of_quantizer(region, quantizer)
            )
            return replace(found, key=quantizer.key, layer=quantizer.name)
        ending = self._of_ending(region)
        # Spare layers that only scale have a narrower cause, and a fix.
        if ending and ending.cause != "extra-layers":
            return ending
        if proven := self._find_cause(region, OF_MODELS, is_device=False):
            found = self._proven(
                region, proven, wording.of_proven_cause(region, proven, "the reference")
            )
            if found.cause == "weights" and self._is_quantized_alone(region):
                message = f"{found.message} Rounding them to integers causes that much."
                found = replace(found, cause="quantization", message=message)
            fix = proven.fix
            return (
                replace(found, fix_title=fix.title, edits=pack_edits(fix.edits)) if fix else found
            )
        if region.own.alignment and tracer.is_shuffled(region):
            return self._divergence(region, "layout", wording.of_shuffle(region))
        return ending or self._divergence(region, None, wording.of_unknown_cause(region))

    def _is_quantized_alone(self, region: Region) -> bool:
        """Whether quantization is all that is wrong with a region."""
        is_quantized = self._experiment.stored_format == "quantized"
        return is_quantized and self._effect.explains(region.link, region.own.error, is_exact=True)

    def _of_ending(self, region: Region) -> Divergence | None:
        """For an output that holds another of the reference's tensors than it should."""
        pairing, link, other = region.pairing, region.link, region.pairing.other
        if link not in pairing.outputs or other.model is None:
            return None

        def agrees(own: Output, theirs: Output) -> bool:
            found = pairing.link(own, theirs, link.basis)
            return found.error <= min(pairing.limit, link.error / 10)

        blame = partial(self._divergence, region)
        if swapped := next((o for o in pairing.outputs if agrees(link.own, o.other)), None):
            return blame("swapped-outputs", wording.of_swap(region, swapped.other))
        if end := next((t for t in region.other_tensors[::-1] if agrees(link.own, t)), None):
            return blame("missing-layers", wording.of_early_end(region, end))
        before = (t for t in region.tensors[::-1] if t != link.own)
        if end := next((t for t in before if agrees(t, link.other)), None):
            return blame("extra-layers", wording.of_late_end(region, end))
        return None

    def _of_device(self, region: Region) -> Divergence:
        experiment, tensor, pairing = self._experiment, region.link.own, region.pairing
        computed = (link for link in pairing.links.values() if not self._own.is_input(link.own))
        is_all_wrong = experiment.is_recorded and all(
            link.error > pairing.limit for link in computed
        )
        if is_all_wrong and (proven := self._find_cause(region, OF_INPUTS, is_device=True)):
            message = wording.of_proven_cause(region, proven, "the recording")
            return self._proven(region, proven, f"{message} Check how the device's input is made.")
        rounded = experiment.rounded and experiment.rounded.tensors.get(tensor)
        exact = self._own.tensors[tensor]
        simulated = None if rounded is None else pairing.error(tensor, exact, rounded)
        is_converted = experiment.is_recorded and region.model.format.is_source
        message = wording.of_device(
            region, experiment.assumed_half or "f16", simulated, is_converted=is_converted
        )
        return self._divergence(region, "device", message)

    def _proven(self, region: Region, proven: ProvenCause, message: str) -> Divergence:
        region.fixed = proven.link
        found, layer = (
            self._divergence(region, proven.hypothesis.cause, message),
            proven.hypothesis.layer,
        )
        return replace(found, key=layer.key, layer=layer.name)

    def _divergence(self, region: Region, cause: Cause | None, message: str) -> Divergence:
        layer = self._own.layer(region.link.own)
        entries = [self._own.layer(entry.own).key for entry in region.entries]
        return Divergence(layer.key, layer.name, cause, message, layer.key, entries)

    def _other_noise(self) -> Iterator[Divergence]:
        shared = self._experiment.shared_noise
        if shared and not all(each.passes for each in self.outputs):
            for layer in sorted(shared.mismatched, key=lambda each: each.position):
                self.blamed.add(Output(layer.position, 0))
                yield Divergence(layer.key, layer.name, None, wording.OF_OTHER_NOISE, layer.key)

    def _blame_outputs(self) -> None:
        """For failing outputs where no stretch of layers makes an error of its own."""
        self.outputs = [self._excuse_ties(each) for each in self.outputs]
        for output in (each for each in self.outputs if not each.passes):
            if reason := self._why_undecided(output):
                self.undecided.append(reason)
            elif not self.divergences:
                self.divergences.append(self._of_output(output))

    def _excuse_ties(self, output: CheckedOutput) -> CheckedOutput:
        """Among the many choices of a mask or a map of classes, a few are always near ties."""
        experiment, difference = self._experiment, output.difference
        share = _MAX_TIES / max(self._own.tensors[output.link.own].size, 1)
        tolerance = min(max(share, TOLERANCES["rewrite"]), TOLERANCES["f16"])
        is_few = difference.is_discrete and difference.error <= tolerance
        if output.passes or not is_few or experiment.setup.options.tolerance is not None:
            return output
        choice = self._tipped_choice(output)
        sources = data_sources(self._own, choice.position) if choice else ()
        if not sources or not all(each in experiment.pairing.links for each in sources):
            return output
        return replace(
            output, passes=True, tolerance=tolerance, is_explained=experiment.format != "f32"
        )

    def _why_undecided(self, output: CheckedOutput) -> str | None:
        if random := self._random.get(output.link.own):
            return wording.of_chance(output, random)
        if self._is_uncalibrated(output):
            return wording.of_uncalibrated(output)
        is_harmed = self._experiment.half and self._harmful_layer()
        if not is_harmed and (choice := self._tipped_choice(output)):
            return wording.of_tie(output, choice)
        return None

    def _tipped_choice(self, output: CheckedOutput) -> Layer | None:
        """A layer that chooses otherwise from values that are seen to agree."""
        own, pairing = self._own, self._experiment.pairing
        before, statuses = upstream(own, [output.link.own])[0], self.of_model.statuses
        for tensor in (each for each in own.tensors if each in before):
            layer, sources = own.layer(tensor), data_sources(own, tensor.layer)
            if not is_deciding(layer) or is_quantizer(layer):
                continue
            is_changed = tensor == output.link.own or statuses.get(tensor) != "agrees"
            _, entries = upstream(own, [tensor], pairing.links.__contains__)
            errors = [pairing.links[entry].error for entry in entries]
            takes_floats = any(own.tensors[source].dtype.kind == "f" for source in sources)
            if is_changed and takes_floats and max(errors, default=math.inf) <= pairing.limit:
                return layer
        return None

    def _harmful_layer(self) -> Layer | None:
        """Where the run in 16 bits first goes wrong, as `irlens run` would say."""
        model = self._own.model
        assert model is not None
        harmful = (
            model.find(each.key)
            for each in self.numeric_run.observations
            if each.kind != "headroom" and each.output_error
            if each.kind not in ("given", "undefined") or each.is_16_bit_only
        )
        order = model.graph.wiring.order
        return min(
            filter(None, harmful), key=lambda at: order.index(at.outermost.position), default=None
        )

    def _of_output(self, output: CheckedOutput) -> Divergence:
        experiment, tensor = self._experiment, output.link.own
        last, half = self._own.layer(tensor), experiment.assumed_half
        self.blamed.add(tensor)
        if half and self._effect.is_mostly_computing(output.link, output.difference.distance):
            layer = self._harmful_layer()
            message = wording.of_half(output, half, is_located=layer is not None)
            return Divergence(
                (layer or last).key, (layer or last).name, "rounding", message, last.key
            )
        if output.is_explained:
            is_quantized = experiment.stored_format == "quantized"
            message = wording.of_storage(output, experiment.stored_format)
            cause = "quantization" if is_quantized else "rounding"
            return Divergence(last.key, last.name, cause, message, last.key)
        states = (
            t for t in experiment.pairing.links if self._own.is_input(t) and experiment.steps > 1
        )
        if state := next((t for t in states if self.of_model.statuses[t] == "differs"), None):
            layer = self._own.layer(state)
            return Divergence(layer.key, layer.name, None, wording.of_state(output), last.key)
        is_device = experiment.device is not None and (
            experiment.is_recorded or output.link.error <= experiment.pairing.limit
        )
        message = wording.of_untraced(output, is_device=is_device)
        return Divergence(last.key, last.name, "device" if is_device else None, message, last.key)

    def _between_recordings(self) -> Iterator[Divergence]:
        """Without a graph, the order in the candidate's file stands for that of the layers."""
        for link in self._experiment.pairing.links.values():
            agrees = link.error <= self._experiment.pairing.limit
            self.of_model.statuses[link.own] = "agrees" if agrees else "differs"
        if first := next((each for each in self.outputs if not each.passes), None):
            self.blamed.add(first.link.own)
            yield Divergence(None, first.name, None, "is the first array in the file that differs.")
