"""The verdict of a comparison, and the sentences that sum it up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....model.core.graph import Output
from ....model.problems import IrlensError
from ...formatting import format_error
from ...numerics.int64 import describe_overflow, widest
from ...tolerances import TOLERANCES
from ..blame.divergences import Blame
from ..blame.wording import describe_failure
from ..experiment import Experiment
from ..messages import Divergence
from ..pairing.names import Basis
from ..sides import Side
from ..steps.messages import StepsResult
from .coverage import Coverage, unmatched_outputs
from .output_checks import CheckedOutput

_MAX_NAMES = 3
_ROUNDINGS = {
    "f16": "16-bit rounding (f16)",
    "bf16": "16-bit rounding (bf16)",
    "quantized": "quantization",
}


class Outcome:
    """What one input has shown. Making one checks the outputs and traces their faults."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._ours, self._theirs = unmatched_outputs(experiment)
        has_extras_only = experiment.other.model is not None and not self._theirs
        self.extra_outputs = self._ours if has_extras_only else []
        """Those that the candidate has beside all of the reference's."""
        self._is_partial = not has_extras_only and bool(self._ours or self._theirs)
        self.blame = Blame(experiment, is_partial=self._is_partial)
        _ensure_meaningful(experiment, self.blame)
        self.divergences = (
            self.blame.divergences or list(self._lost_outputs()) or list(self._wrapped())
        )
        self.divergences = list(map(self._with_module, self.divergences))
        self.step = experiment.steps
        """The one at which the divergence starts, from 1."""
        self.steps = StepsResult()
        self.excuse: str | None = None
        """What a run without it has shown to cause the errors of the later steps."""
        self.is_cache_checked = False
        """Whether the steps were held against one pass over the whole text."""
        self.doubts = [] if self.divergences else list(self._doubts())
        """Why the two cannot be said to agree, in sentences."""

    @property
    def error(self) -> float:
        return max((each.difference.error for each in self.blame.outputs), default=0.0)

    def blame_instead(self, divergence: Divergence, step: int) -> None:
        """For a fault that only several steps together have shown."""
        own, self.step = self.experiment.own, step
        self.divergences, self.doubts = [divergence], []
        self.blame.blamed = {t for t in own.tensors if own.layer(t).key == divergence.key}
        statuses = self.blame.of_model.statuses
        statuses |= {t: "inherited" for t, status in statuses.items() if status == "diverges"}

    def add_doubts(self, coverage: Coverage) -> None:
        """For what all the inputs together have left untried."""
        experiment = self.experiment
        is_unchecked = experiment.candidate is experiment.other and not self.is_cache_checked
        if is_unchecked and not experiment.setup.reference:
            self.doubts.append(
                "a model alone is checked only if it is a decoder with a cache, over two steps or "
                "more. Name a reference before it, or another --precision or --backend."
            )
        given = "generated inputs" if experiment.is_generated else "other inputs"
        if idle := coverage.idle_outputs(experiment, self.blame.outputs):
            self.doubts.append(
                f"{given} do not change {_outputs(idle)}, or too little for a fault to show. "
                "Give an input that the model responds to, with --input."
            )
        if experiment.is_generated:
            self.doubts += (
                f"the {body} of {layer.label} never ran on generated inputs. "
                "Give a folder of inputs that take both branches, with --input."
                for layer, body in coverage.untaken_branches(experiment)
            )

    def summary(self) -> str:
        if self.divergences:
            return f"{self._of_outputs()}{self._of_blame(self.divergences[0])}"
        if self.doubts:
            return f"Inconclusive: {self.doubts[0]}"
        experiment, worst = self.experiment, self.error
        errors = [each.error or 0.0 for each in self.steps.steps]
        worst, lead = max([worst, *errors]), "No divergence"
        lead += f" in {len(errors)} steps" if errors[1:] else ""
        if self.is_cache_checked and experiment.candidate is experiment.other:
            return f"{lead}: they agree with one pass over the whole text."
        if worst <= TOLERANCES["rewrite"] and not any(o.is_explained for o in self.blame.outputs):
            return f"{lead}: the two agree, to an error of {worst:.1g} at the outputs."
        lead += f": the outputs differ by {'up to ' if errors[1:] else ''}{format_error(worst)}"
        if self.excuse:
            return f"{lead}, which {self.excuse} explains."
        if any(each.is_explained for each in self.blame.outputs):
            reason = _ROUNDINGS[experiment.format]
            if not experiment.assumed_half and experiment.format != "quantized":
                reason += " of the stored values"
            return f"{lead}, which {reason} explains."
        tolerance = max(each.tolerance or 0 for each in self.blame.outputs)
        if worst > tolerance:
            tolerance = TOLERANCES[experiment.format]
        return f"{lead}, within the tolerance of {format_error(tolerance)}."

    def _of_outputs(self) -> str:
        failing = [each for each in self.blame.outputs if not each.passes]
        if not failing:
            return ""
        worst = max(failing, key=lambda each: each.difference.error)
        step = f" at step {self.experiment.steps}" if self.experiment.steps > 1 else ""
        others = [each.name for each in failing if each is not worst]
        rest = (
            f", and {_listed(others)} {'differ' if others[1:] else 'differs'} too" if others else ""
        )
        return f"The output '{worst.name}'{step} {describe_failure(worst)}{rest}. "

    def _of_blame(self, first: Divergence) -> str:
        is_located = first.key != first.seen_at
        match first.cause:
            case "missing-output":
                return f"The candidate {first.message}"
            case "cache":
                return (
                    f"Decoding differs from one pass over the whole text at step {self.step}. "
                    f"The fault is at '{first.layer}'."
                )
            case "int64-overflow":
                return (
                    "The two agree in 64 bits, but not with the 32-bit integers of OpenVINO's CPU "
                    f"plugin simulated. They diverge at '{first.layer}'."
                )
            case "device":
                # An output without a tolerance has already said that rounding is not the cause.
                is_said = any(not each.passes and not each.tolerance for each in self.blame.outputs)
                half = "16-bit rounding does not explain the difference. "
                lead = half if self.experiment.rounded and not is_said else ""
                return (
                    f"{lead}The device or its plugin is the likely cause, first at '{first.layer}'."
                )
            case "rounding":
                place = f"; the harm is done at '{first.layer}'" if is_located else ""
                return f"16-bit rounding explains the difference{place}."
            case "quantization" if faults := self.blame.quantizers.faults:
                return (
                    "Quantization explains the difference, most of all at "
                    f"'{first.layer}' [{faults[0].cause}]."
                )
            case "quantization":
                place = f", first at '{first.layer}'" if is_located else ""
                return f"Quantization explains the difference{place}."
        cause = f"Proven cause: {first.cause}." if first.cause else "No cause was proven."
        module = f", in the module '{first.module}'" if first.module else ""
        step = f" at step {self.step}," if self.step != self.experiment.steps else ""
        return f"The models diverge{step} at '{first.layer}'{module}. {cause}"

    def _with_module(self, divergence: Divergence) -> Divergence:
        """Names what the user wrote, if the reference is a recording of it."""
        own, other = self.experiment.own, self.experiment.other
        links = self.experiment.pairing.links.values() if own.model and other.modules else ()
        seen = (link.other for link in links if own.layer(link.own).key == divergence.seen_at)
        calls = [call for tensor in seen for call in other.modules.get(tensor, ())]
        call = next((each for each in calls if each.computes), None)
        if call is None or divergence.is_rounding:
            return divergence
        message = f"{divergence.message} In PyTorch, that is the output of {call.label}."
        return replace(divergence, message=message, module=call.path)

    def _lost_outputs(self) -> Iterator[Divergence]:
        """Other outputs in their place, or loose ends that were never declared, prove no loss."""
        reference = self.experiment.other.model
        if reference and self._theirs and not self._ours and reference.graph.has_result_layers:
            message = f"lacks {_outputs(self._theirs)} of the reference. Convert the whole model."
            yield Divergence(None, self._theirs[0], "missing-output", message)

    def _wrapped(self) -> Iterator[Divergence]:
        """The simulator computes int64 as the reference does, but the IR's engine does not."""
        own, other = self.experiment.own, self.experiment.other
        if own.model is None or self.experiment.device or not _wraps(own) or _wraps(other):
            return
        for seen in self.blame.numeric_run.observations:
            if seen.kind == "int64" and (layer := own.model.find(seen.key)):
                self.blame.blamed.add(Output(layer.position, 0))
                message = describe_overflow(int(seen.peak), seen.output_error)
                yield Divergence(layer.key, layer.name, "int64-overflow", message, layer.key)

    def _doubts(self) -> Iterator[str]:
        experiment, outputs = self.experiment, self.blame.outputs
        yield from self.blame.undecided
        if self._is_partial:
            yield self._of_unmatched()
        elif not outputs:
            yield "no output was compared. Check that the two are the same network."
        if unusable := [each.name for each in outputs if each.is_mostly_nan]:
            given = "generated inputs" if experiment.is_generated else "this input"
            yield (
                f"the reference gives NaN for {_outputs(unusable)} on {given}, so there is nothing "
                "to compare with. `irlens run` finds where the NaN starts."
            )

    def _of_unmatched(self) -> str:
        own, other = self.experiment.own, self.experiment.other
        sides = ((own, self._ours), (other, self._theirs))
        listed = " and ".join(f"{_listed(names)} of {side.title}" for side, names in sides if names)
        advice = "Compare models that end in the same outputs"
        if other.model is None:
            advice = "Record each output under its name, as `irlens run --save` does"
        rest = "What both sides have agrees, but nothing" if self.blame.outputs else "Nothing"
        return f"no counterpart was found for {listed}. {rest} is known about that part. {advice}."


def _wraps(side: Side) -> bool:
    is_converted = side.model is not None and not side.model.format.is_source
    return is_converted and any(map(widest, side.tensors.values()))


def _ensure_meaningful(experiment: Experiment, blame: Blame) -> None:
    """A comparison that has seen nothing must not pass, nor blame a layer."""
    own, other, pairing = experiment.own, experiment.other, experiment.pairing
    links = [link for link in pairing.links.values() if not own.is_input(link.own)]
    passing = {each.link.own for each in blame.outputs if each.passes or each.is_explained}
    agreeing = [link for link in links if link.error <= pairing.limit or link.own in passing]
    is_proven = any(each.cause not in (None, "device") for each in blame.divergences)
    if (failure := own.failure or other.failure) and not blame.divergences:
        raise IrlensError(failure)
    is_named = any(link.basis != Basis.OUTPUT_ORDER for link in links)
    if not (agreeing or is_proven or is_named or blame.undecided):
        advice = "put the .mapping file beside the IR"
        if not (own.model and other.model):
            advice = "key the recording by layer name, as `irlens run --save` does"
        elif experiment.mapping_notes:
            advice = f"fix the .mapping file. {' '.join(experiment.mapping_notes).rstrip('.')}"
        raise IrlensError(
            f"the two share no tensor, by name or by value: {_sample(other)}, and {_sample(own)}. "
            f"Check that they are the same network, and {advice}"
        )
    if other.model is None and own.model and not agreeing:
        inputs = (
            link
            for link in pairing.links.values()
            if own.is_input(link.own) and link.basis != Basis.MAPPING
        )
        wrong = next((link for link in inputs if link.error > pairing.limit), None)
        if experiment.is_generated:
            raise IrlensError(
                f"{other.title} does not hold its input, and random values give other results; "
                "name the input that it was recorded with, with --input"
            )
        if wrong and not is_proven:
            raise IrlensError(
                f"{other.title} was recorded with other values for '{own.name(wrong.own)}' than "
                "--input gives; leave --input out to use the recorded ones"
            )


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(f"'{name}'" for name in names[:_MAX_NAMES]) + more


def _outputs(names: Sequence[str]) -> str:
    return f"the output{'s' if names[1:] else ''} {_listed(names)}"


def _sample(side: Side) -> str:
    names = [f"'{side.name(tensor)}'" for tensor in list(side.tensors)[-_MAX_NAMES:]]
    return f"{side.title} has {', '.join(names) or 'no arrays'}"


def describe_pairing(experiment: Experiment, outcome: Outcome) -> Iterator[str]:
    """Notes on outputs that were paired without a name, or that only the candidate has."""
    if outcome.extra_outputs:
        yield f"Not compared: {_outputs(outcome.extra_outputs)}, which the reference lacks."
    other, paired = experiment.other, {link.other for link in experiment.pairing.links.values()}
    left = (names for tensor, names in other.named_outputs.items() if tensor not in paired)
    if other.manifest and (dropped := [name for names in left for name in names]):
        yield f"Not compared: {_outputs(dropped)} of the module, which the model lacks."
    unnamed: list[CheckedOutput] = [
        each for each in outcome.blame.outputs if each.link.basis >= Basis.EQUAL_VALUES
    ]
    for each in unnamed[:_MAX_NAMES] if len(outcome.blame.outputs) > 1 else ():
        theirs = experiment.other.output_name(each.link.other)
        yield f"The output '{each.name}' was paired with '{theirs}' by {each.link.basis.label}."
