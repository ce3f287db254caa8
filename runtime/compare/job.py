"""The worker's job for a comparison."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ...model.core.dtypes import Array
from ...model.core.graph import Output
from ...model.core.model import Model
from ...model.problems import IrlensError
from ..backends.registry import choose_backend, find_backend
from ..decoding.caches import has_memory
from ..decoding.decoder import Decoder
from ..formatting import quote
from ..inputs.prepare import Inputs, input_sets
from ..measures import finite, measure, relative_error
from ..options import Precision
from ..pytorch.manifest import read_manifest
from ..run.statistics import summarize
from ..text.tokenizer import optional_tokenizer, tokenizer_path
from ..tolerances import TOLERANCES
from ..verify.engines import STATE_STEPS
from ..worker.protocol import ReportProgress
from .blame.divergences import Blame
from .experiment import Experiment, read_models
from .feeding import data_inputs
from .messages import (
    CompareRequest,
    CompareSetup,
    Comparison,
    OutputMarks,
    OutputResult,
    Pair,
    PairedTensor,
    PairStatus,
)
from .pairing.pairs import TensorLink
from .sides import Side
from .steps.following import follow_steps
from .verdict.coverage import Coverage
from .verdict.marks import check_output
from .verdict.outcome import Outcome, describe_pairing
from .verdict.output_checks import CheckedOutput


def compare(request: CompareRequest, report: ReportProgress) -> Comparison:
    """Of several inputs, the first that shows a divergence; or else a doubt, or else the worst."""
    request = _with_module_as_reference(request)
    models, coverage, shown = read_models(request), Coverage(), list[Outcome]()
    cases = _cases(request.setup, *models)
    with np.errstate(all="ignore"):
        for setup, steps in cases:
            case = replace(request, setup=setup)
            if (outcome := _outcome(case, models, report)) is None:
                continue
            if not outcome.divergences:
                coverage.add(outcome.experiment, outcome.blame.outputs)
            if steps > 1 or (setup.options.prompts and models[1]):
                examine = partial(Experiment, case, models, report)
                outcome = follow_steps(outcome, steps, examine)
            # A folder may be large, so only the worst so far is kept.
            shown = [max([*shown, outcome], key=_gravity)]
            if outcome.divergences:
                break
        (outcome,) = shown
        if not (outcome.divergences or outcome.doubts):
            outcome.add_doubts(coverage)
        notes = [*_notes(outcome, coverage), *_describe_cases(outcome, cases)]
        return _comparison(outcome, notes)


def _with_module_as_reference(request: CompareRequest) -> CompareRequest:
    """What PyTorch computed is what is meant, on whichever side it is named."""
    setup = request.setup
    if request.model and setup.recording and read_manifest(setup.recording):
        return replace(request, setup=replace(setup, reference=setup.recording, recording=None))
    return request


def _cases(
    setup: CompareSetup, model: Model | None, reference: Model | None
) -> list[tuple[CompareSetup, int]]:
    """How each comparison is set up, and its number of steps.

    A second seed pads the masks and takes the other branch of an If; signed values reach the other
    side of a ReLU or a clip; later steps read a cache.
    """
    options = setup.options
    setup = replace(setup, all_inputs=setup.all_inputs or options)
    setups = [replace(setup, options=each, is_signed=False) for each in input_sets(options)]
    if model is None or reference is None:
        if len(setups) > 1:
            raise IrlensError(
                "a recording holds the tensors of one input; name a file, not a folder"
            )
        if options.steps > 1:
            raise IrlensError(
                "a recording holds one step; leave out --steps, or check the model's steps "
                "against one pass with `irlens compare MODEL --steps N`"
            )
        return [(setups[0], 1)]
    steps = options.steps
    if steps == 1 and not setup.are_steps_chosen and any(map(has_memory, (model, reference))):
        steps = STATE_STEPS
    cases = [(each, steps) for each in setups]
    if not options.has_inputs:
        second = replace(setups[0], options=replace(options, seed=options.seed + 1))
        data = data_inputs(reference)
        cases += [(second, 1)] if len(data) < len(reference.inputs) else []
        cases += [(replace(second, is_signed=True), 1)] if data else []
    return cases


def _outcome(
    request: CompareRequest, models: tuple[Model | None, Model | None], report: ReportProgress
) -> Outcome | None:
    """None if signed values do not suit the model: it may never be meant to get any."""
    if not request.setup.is_signed:
        return Outcome(Experiment(request, models, report))
    with suppress(IrlensError):
        experiment = Experiment(request, models, report)
        floats = (each for each in experiment.other.tensors.values() if each.dtype.kind == "f")
        if not any(np.isnan(each).any() for each in floats):
            outcome = Outcome(experiment)
            if not (outcome.doubts or any(each.is_rounding for each in outcome.divergences)):
                return outcome
    return None


def _gravity(outcome: Outcome) -> tuple[bool, bool, bool, float]:
    """Errors that only f32 rounds count as equal, so that the first input is the one shown."""
    error = max(outcome.error, TOLERANCES["f32"])
    return bool(outcome.divergences), bool(outcome.doubts), bool(outcome.steps.steps), error


def _describe_cases(outcome: Outcome, cases: Sequence[tuple[CompareSetup, int]]) -> Iterator[str]:
    experiment, count = outcome.experiment, len(cases)
    options = experiment.setup.options
    if count > 1 and (options.has_inputs or experiment.setup != cases[0][0]):
        shown = "the first that shows a divergence" if outcome.divergences else "the worst"
        generated = (
            "generated values around 0" if experiment.setup.is_signed else "generated values"
        )
        name = ", ".join([*options.files, *map(quote, options.prompts)]) or generated
        yield f"Of {count} inputs this is {shown}: {name}."
    if outcome.steps.steps[1:] and outcome.steps.reference is None:
        yield "Each step repeats the input, with the state that the step before it left."


def _comparison(outcome: Outcome, notes: Sequence[str]) -> Comparison:
    experiment, blame = outcome.experiment, outcome.blame
    pairs, quantization = list(_pairs(experiment, blame)), blame.quantizers.result()
    verdict = "differ" if outcome.divergences else "inconclusive" if outcome.doubts else "agree"
    links = experiment.pairing.links.values()
    title, other_title = _title_of_own(experiment), _title(experiment.other, "f32", None)
    unpaired = _unpaired(experiment.own, {link.own for link in links if experiment.arrays(link)})
    other_unpaired = _unpaired(experiment.other, {link.other for link in links})
    is_own_reference = experiment.is_recorded
    return Comparison(
        title if is_own_reference else other_title,
        other_title if is_own_reference else title,
        pairs,
        outcome.divergences,
        verdict,
        outcome.summary(),
        [_output_result(each) for each in blame.outputs],
        unpaired_reference=unpaired if is_own_reference else other_unpaired,
        unpaired_candidate=other_unpaired if is_own_reference else unpaired,
        notes=[*notes, *blame.quantizers.notes],
        run=blame.numeric_run if _needs_numeric_run(experiment, blame, pairs) else None,
        setup=experiment.setup,
        quantization=quantization,
        step=experiment.steps,
        steps=outcome.steps,
    )


def _output_result(output: CheckedOutput) -> OutputResult:
    difference = output.difference
    error, description = finite(difference.error), difference.describe()
    return OutputResult(output.name, error, output.tolerance, output.passes, description)


def _pairs(experiment: Experiment, blame: Blame) -> Iterator[Pair]:
    depths, outputs = dict[int, int](), {each.link.own for each in blame.outputs}
    for place, tensor in enumerate(experiment.own.tensors):
        before = (depths.get(source.layer, -1) for source in experiment.own.sources(tensor.layer))
        depths[tensor.layer] = 1 + max(before, default=-1) if experiment.own.model else place
    for tensor, link in experiment.pairing.links.items():
        if (arrays := experiment.arrays(link)) is None:
            continue
        own = _tensor(experiment.own, tensor, arrays[0 if experiment.is_recorded else 1])
        other = _tensor(experiment.other, link.other, experiment.other.tensors[link.other])
        fits, arrays = arrays[0].shape == arrays[1].shape, experiment.pairing.unpadded(*arrays)
        is_output = tensor in outputs and experiment.own.model is not None
        own_error = blame.of_model.own_errors.get(tensor)
        yield Pair(
            *((own, other) if experiment.is_recorded else (other, own)),
            depths[tensor.layer],
            link.basis.label,
            _status(experiment, blame, link, arrays),
            measure(*arrays) if fits else None,
            own_error if own_error is not None and np.isfinite(own_error) else None,
            bool(link.alignment and link.alignment.is_transposed),
            _marks(experiment, tensor, arrays) if fits and is_output else None,
        )


def _marks(
    experiment: Experiment, tensor: Output, arrays: tuple[Array, Array]
) -> OutputMarks | None:
    model, feed = experiment.own.model, experiment.own.feed
    assert model is not None
    decoder = Decoder.of(model, feed if isinstance(feed, Inputs) else Inputs(feed))
    tokenizer = None
    if decoder and decoder.logits == tensor:
        path = tokenizer_path(experiment.setup.options, experiment.other.model, model)
        options = replace(experiment.setup.options, tokenizer=path and str(path))
        tokenizer = optional_tokenizer(options, model)
    return check_output(*arrays, experiment.pairing.meanings.get(tensor), tokenizer)


def _tensor(side: Side, tensor: Output, array: Array) -> PairedTensor:
    key = side.layer(tensor).key if side.model else None
    return PairedTensor(key, side.name(tensor), tensor.port, summarize(array))


def _status(
    experiment: Experiment, blame: Blame, link: TensorLink, arrays: tuple[Array, Array]
) -> PairStatus:
    if link.own in blame.blamed:
        return "diverges"
    tracers = (tracer for tracer in (blame.of_model, blame.of_device) if tracer)
    for tracer in tracers:
        status = tracer.statuses.get(link.own, "agrees")
        if status == "inherited" and not (blame.divergences or blame.undecided):
            return "rounding"
        if status != "agrees":
            return status
    error = (
        link.error
        if experiment.candidate in (experiment.own, experiment.other)
        else relative_error(*arrays)
    )
    if error <= TOLERANCES["f32"]:
        return "agrees"
    is_harmed = error > TOLERANCES[experiment.format] and bool(blame.divergences or blame.undecided)
    return "inherited" if is_harmed else "rounding"


def _unpaired(side: Side, paired: set[Output]) -> list[str]:
    layers = {tensor.layer for tensor in paired}
    return list(dict.fromkeys(side.name(t) for t in side.tensors if t.layer not in layers))


def _title(side: Side, precision: Precision, backend: str | None) -> str:
    if side.model is None:
        return f"{side.title} (recorded{' from PyTorch' if side.manifest else ''})"
    chosen = find_backend(backend) if backend else choose_backend(side.model, None, precision)
    return f"{side.title} ({chosen.describe(precision)})"


def _title_of_own(experiment: Experiment) -> str:
    options = experiment.setup.options
    if experiment.device and options.backend:
        how = find_backend(options.backend).describe(options.precision, experiment.device_precision)
        return f"{experiment.own.title} ({how})"
    half = None if experiment.is_recorded else experiment.half
    return _title(experiment.own, half or "f32", experiment.setup.options.backend)


def _notes(outcome: Outcome, coverage: Coverage) -> Iterator[str]:
    experiment = outcome.experiment
    own = experiment.own
    yield from (*experiment.input_notes, *experiment.mapping_notes)
    for side in (experiment.other, own):
        if side.failure:
            yield f"The run stopped early. {side.failure}."
    yield from describe_pairing(experiment, outcome)
    if experiment.shared_noise and experiment.shared_noise.given and experiment.device is None:
        yield "The candidate was given the random numbers that the reference drew."
    if not (experiment.is_generated or outcome.divergences):
        for layer, body in coverage.untaken_branches(experiment):
            yield f"Not compared: the {body} of {layer.label}, which no input took."


def _needs_numeric_run(experiment: Experiment, blame: Blame, pairs: list[Pair]) -> bool:
    """The rules on precision need a run that was watched, which is worth it only in these cases."""
    if experiment.own.model is None:
        return False
    if experiment.device:
        return any(each.cause == "rounding" for each in blame.divergences) and bool(
            experiment.rounded
        )
    return bool(experiment.half) or any(pair.candidate.statistics.nan for pair in pairs)
