"""Ranks the candidate's quantizers, and blames them where a run without them agrees."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.model import Model
from ....model.problems import IrlensError
from ....model.quantization.inventory import Inventory
from ....model.quantization.parts import ActivationQuantizer
from ....model.text import plural
from ...decoding.decoder import Decoder
from ...decoding.one_pass import can_check, pass_inputs
from ...formatting import format_error
from ...inputs.prepare import Inputs, input_sets, prepare_inputs
from ...number_formats import model_format
from ...options import RunOptions
from ...quantization.causes import find_faults, saturation_faults
from ...quantization.messages import QuantizationResult, QuantizerFault, QuantizerResult
from ...quantization.plan import Plan
from ...quantization.ranking import Impact, rank
from ...quantization.samples import Harm, Outputs, Sample, spread
from ...quantization.saturation import find_saturation
from ...quantization.study import Study
from ...tolerances import TOLERANCES
from ...verify.engines import real_engine
from ..experiment import Experiment
from ..sides import Side, run_side, run_whole

# Of the harm, which is the square of an error. Two sound runs of one INT8 model differ, too.
_MARGIN = 4
# In the units of `Sweep.costs`. A ranking on generated values says too little to take longer.
_MAX_COST_ON_GENERATED = 2.0


class QuantizerBlame:
    """Runs nothing until it is asked."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        chosen = experiment.setup.options.tolerance
        self.tolerance = TOLERANCES["quantized"] if chosen is None else chosen
        self.faults: Sequence[QuantizerFault] = ()
        """Those that `explain` has found."""
        self.notes: list[str] = []
        self._is_alone = experiment.other.model is experiment.own.model

    def explain(self) -> Sequence[QuantizerFault]:
        """For outputs that fail. Nothing if quantization is not shown to be why."""
        experiment = self._experiment
        if (study := self._study) is None:
            return ()
        sample, actual = self._samples[0], self._placed(self._outputs_of(experiment.candidate))
        harm = Harm(sample.expected, sample.meanings)
        seen, (simulated,) = harm.of(actual), study.outputs(sample, [study.variant(Plan())])
        if harm.of(simulated) * _MARGIN < seen:
            with suppress(IrlensError):
                if saturation := find_saturation(study, Plan(), sample, actual, self._run):
                    self.faults = list(saturation_faults(study, saturation))
        elif harm.of(study.baseline(sample)) * _MARGIN <= seen and self._ranking:
            # Generated values are unlike those that activations were calibrated for.
            is_fair = not (experiment.is_generated and study.inventory.activations)
            if is_fair and sample.error(actual) > self.tolerance:
                self.faults = find_faults(study, self._ranking, sample)
        return self.faults

    def result(self) -> QuantizationResult | None:
        if not (self.faults or self._experiment.setup.ranks_quantizers):
            return None
        if (study := self._study) is None:
            return None
        sample, ranking, faults = self._samples[0], self._ranking, self.faults
        counts = sorted({0, len(ranking), *(round(1.6**n) for n in range(20))})
        counts = [count for count in counts if count <= len(ranking)]
        plans = (Plan(floats=frozenset(e.quantizer for e in ranking[:count])) for count in counts)
        expected = study.baseline(sample) if self._is_alone else sample.expected
        outputs = study.outputs(sample, list(map(study.variant, plans)))
        errors = [sample.error(each, expected) for each in outputs]
        is_harmed = self._is_alone and ranking and errors[0] > self.tolerance
        if is_harmed and not (faults or self._experiment.is_generated):
            faults = find_faults(study, ranking, sample)
        return QuantizationResult(
            [self._describe(study, each) for each in ranking],
            self._describe_baseline(study, errors),
            list(zip(counts, errors)),
            self.tolerance,
            faults,
            bool(self.faults),
            self._experiment.other.model is not None and not self._experiment.is_generated,
        )

    @cached_property
    def _study(self) -> Study | None:
        experiment, model = self._experiment, self._experiment.own.model
        if model is None or experiment.is_recorded or model_format(model) != "quantized":
            return None
        if experiment.own.failure or experiment.other.failure:
            return None
        # One inference has to stand for the step, which only a decoder's whole text can do.
        if experiment.steps > 1 and self._decoder is None:
            return None
        inventory = Inventory(model)
        if not inventory.quantizers:
            return None
        source, sample = None if self._is_alone else experiment.other.model, self._samples[0]
        try:
            study = Study(inventory, source, experiment.report)
            if not self._is_alone:
                study.check_rectifiers(sample, sample.expected)
            if experiment.is_generated and inventory.activations and _is_slow(study, sample):
                self.notes.append("To rank the quantizers, give real inputs with --input.")
                return None
            study.observe(self._samples)
            study.baseline(sample)
        except IrlensError as error:
            self.notes.append(f"No quantizer was ranked: {error}.")
            return None
        return study

    @cached_property
    def _ranking(self) -> list[Impact]:
        return rank(self._study, Plan(), self._samples) if self._study else []

    @cached_property
    def _samples(self) -> list[Sample]:
        """That of this experiment, and then the other inputs."""
        experiment, model = self._experiment, self._experiment.own.model
        assert model is not None
        first, pairing = Sample.of(model, self._feed), experiment.pairing
        theirs = {link.own: pairing.counterpart(link) for link in pairing.outputs}
        first.expected = self._placed([theirs.get(output) for output in model.graph.outputs])
        if (is_last := self._last_position) is not None:
            first.meanings = [each._replace(valid=is_last) for each in first.meanings]
        return [first, *self._other_samples(model)]

    @cached_property
    def _decoder(self) -> Decoder | None:
        """Of an experiment at a later step of decoding."""
        model, feed = self._experiment.own.model, self._experiment.own.feed
        is_later = self._experiment.steps > 1 and isinstance(feed, Inputs) and feed.continuation
        decoder = (
            Decoder.of(model, feed) if model and is_later and isinstance(feed, Inputs) else None
        )
        fits = decoder and (not decoder.is_cached or can_check(decoder, self._experiment.steps))
        return decoder if fits else None

    @cached_property
    def _feed(self) -> Mapping[int, Array]:
        """For a step of decoding, the whole text so far, of which only the last position counts."""
        own, decoder = self._experiment.own, self._decoder
        if decoder is None:
            return own.feed
        return pass_inputs(decoder, self._experiment.steps) if decoder.is_cached else own.inputs

    @cached_property
    def _last_position(self) -> Array | None:
        """[rows, length], if the whole text has logits for more positions than the step has."""
        if not ((decoder := self._decoder) and decoder.is_cached):
            return None
        layer = decoder.model.top.layer(decoder.logits.layer)
        shape = layer.lowered.outputs[decoder.logits.port].shape
        if shape is not None and (len(shape) < 3 or shape[1] == 1):
            return None
        length = decoder.width + self._experiment.steps - 1
        return np.tile(np.arange(length) == length - 1, (decoder.rows, 1))

    def _placed(self, outputs: Outputs) -> Outputs:
        """A step's logits, in the shape that the `_feed` gives them."""
        decoder, is_last = self._decoder, self._last_position
        if decoder is None or not decoder.is_cached:
            return outputs
        ends = decoder.model.graph.outputs
        logits = outputs[ends.index(decoder.logits)]
        if logits is not None and is_last is not None:
            logits = np.broadcast_to(logits, (*is_last.shape, logits.shape[-1]))
        return [logits if end == decoder.logits else None for end in ends]

    def _other_samples(self, model: Model) -> Iterator[Sample]:
        setup = self._experiment.setup
        others = input_sets(setup.all_inputs) if setup.all_inputs else []
        others = [each for each in others if _inputs_of(each) != _inputs_of(setup.options)]
        for at in spread(len(others)):
            # Some of the files may be for inputs that only the reference has.
            with suppress(IrlensError):
                yield Sample.of(model, prepare_inputs(model, others[at]))

    def _run(self, model: Model) -> Outputs:
        """As the candidate was run."""
        experiment, feed = self._experiment, self._samples[0].feed(model)
        options = experiment.setup.options
        if experiment.setup.is_on_real_engine and (engine := real_engine(model)):
            return self._outputs_of(run_whole(engine, model, feed, 1))
        return self._outputs_of(
            run_side(model, feed, options.precision, options.backend, lambda _: None)
        )

    @staticmethod
    def _outputs_of(side: Side) -> Outputs:
        return [side.tensors.get(each) for each in (side.model.graph.outputs if side.model else ())]

    def _describe(self, study: Study, ranked: Impact) -> QuantizerResult:
        quantizer, impact, is_measured = ranked
        layer = study.inventory.shown(study.inventory.layer_of(quantizer))
        if isinstance(quantizer, ActivationQuantizer):
            seen, ends = study.observed[quantizer], quantizer.grid and quantizer.grid.ends
            figures = seen.clipped, seen.levels_used, seen.levels, seen.size, is_measured
            return QuantizerResult(
                layer.key, layer.name, "activations", impact, *figures, ends, seen.histogram()
            )
        found, size = study.counterparts[quantizer], math.prod(quantizer.shape)
        figures = found.clipped, found.levels_used, found.levels, size, is_measured
        return QuantizerResult(layer.key, layer.name, "weights", impact, *figures)

    def _describe_baseline(self, study: Study, errors: Sequence[float]) -> str:
        count = len(self._samples)
        inputs = "generated values" if self._experiment.is_generated else plural(count, "input")
        text = f"Impacts are simulated on {inputs}, against this model with its quantizers off"
        if missing := len(study.inventory.weights) - len(study.counterparts):
            why = "for want of a source" if self._is_alone else "the reference has none like them"
            text += f". {plural(missing, 'tensor')} of weights stayed quantized: {why}"
        if self._is_alone:
            return f"{text}. With them on, the outputs are {format_error(errors[0])} off."
        return f"{text}. That leaves it {format_error(errors[-1])} from the reference."


def _is_slow(study: Study, sample: Sample) -> bool:
    study.baseline(sample)
    whole = max(study.sweep.costs.values(), default=0.0)
    return whole * len(study.quantizers) / 2 > _MAX_COST_ON_GENERATED


def _inputs_of(options: RunOptions) -> object:
    return list(options.files), list(options.prompts)
