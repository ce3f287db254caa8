"""Takes a comparison on from its first step, and blames the layer at the step where it starts."""

from __future__ import annotations

from collections.abc import Callable

from ....model.problems import IrlensError
from ...decoding.decoder import Decoder
from ...decoding.one_pass import agrees_with_one_pass, can_check, find_cache_fault
from ...formatting import format_error
from ...tolerances import TOLERANCES
from ..experiment import Experiment
from ..messages import Divergence
from ..verdict.outcome import Outcome
from .scan import Scan

# Rounding moves the steps of one text about equally far. A step that is this much worse stands out.
_SLACK = 3
# An edit was seen to remove these, so they are more telling than a check against one pass.
_EXACT_CAUSES = ("length", "attribute", "weights")


def follow_steps(first: Outcome, count: int, examine: Callable[[int], Experiment]) -> Outcome:
    """The outcome to show. `examine` runs both sides up to a step, counted from 1."""
    scan = Scan(first.experiment, count)
    shown = first if first.divergences else _find_start(first, scan, examine)
    if first.divergences and first.divergences[0].cause is None and first.step == 1:
        _blame_cache(first, scan.decoder, count, before=first.divergences[0].key)
    shown.steps = scan.result()
    return shown


def _find_start(first: Outcome, scan: Scan, examine: Callable[[int], Experiment]) -> Outcome:
    experiment, shown = first.experiment, first
    suspects = _suspect_steps(first, scan)
    if suspects and _is_cache_compressed(first, scan):
        first.excuse, suspects = "the plugin's default rounding of the KV cache", []
    for step in suspects:
        if not scan.are_alike:
            _judge_by_scores(first, scan, step)
            return first
        later = Outcome(examine(step))
        if later.divergences:
            if later.divergences[0].cause not in (*_EXACT_CAUSES, "device"):
                _blame_cache(later, scan.decoder, step)
            return later
        difference = scan.differences[step - 1]
        is_cached = scan.decoder is not None and scan.decoder.is_cached
        if is_cached and difference.exceeds(max(_tolerance(first), later.error * _SLACK)):
            later.doubts.append(
                f"at step {step} the output {difference.describe()}, but not when that step is "
                "run again. Check whether the engine gives the same from run to run."
            )
        shown = later if later.doubts and not shown.doubts else shown
    if scan.failure:
        step = len(scan.differences) + 1
        if _blame_cache(first, scan.decoder, step):
            return first
        if scan.are_alike and (later := Outcome(examine(step))).divergences:
            return later
        raise IrlensError(str(scan.failure))
    is_alone = experiment.own.model is experiment.other.model
    if is_alone and scan.decoder and can_check(scan.decoder, steps := len(scan.differences)):
        runner, shown.is_cache_checked = experiment.create_candidate_runner(), True
        if not agrees_with_one_pass(scan.decoder, runner, scan.scores):
            _blame_cache(shown, scan.decoder, steps)
    return shown


def _is_cache_compressed(first: Outcome, scan: Scan) -> bool:
    """A plugin keeps a KV cache in 16 or 8 bits unless it is told otherwise, whatever it says
    that it computes in. That shows from the second step on.
    """
    experiment, options = first.experiment, first.experiment.setup.options
    has_defaults = options.backend and options.precision == "declared" and options.tolerance is None
    if not (experiment.device and has_defaults and scan.decoder) or scan.failure:
        return False
    is_small = not any(each.exceeds(TOLERANCES["quantized"]) for each in scan.differences)
    return is_small and scan.agrees_in_f32()


def _suspect_steps(first: Outcome, scan: Scan) -> list[int]:
    """Those worth a look at every layer, in order."""
    experiment, tolerance = first.experiment, _tolerance(first)
    later = list(enumerate(scan.differences, 1))[1:]
    usual = _usual_distance(first, scan)
    past = [(each.error, step) for step, each in later if each.exceeds(tolerance)]
    found = {
        max(past)[1] if past else None,
        next((step for step, each in later if each.distance > usual), None),
        past[0][1] if past else None,
        # A last Softmax or choice can hide a wrong state, which logits cannot.
        2 if later and scan.decoder is None and experiment.candidate is not experiment.other else 0,
    }
    return sorted(filter(None, found))


def _tolerance(first: Outcome) -> float:
    chosen = first.experiment.setup.options.tolerance
    return TOLERANCES[first.experiment.format] if chosen is None else chosen


def _usual_distance(first: Outcome, scan: Scan) -> float:
    """Up to which a step is no worse than the first, which has passed."""
    experiment = first.experiment
    if experiment.setup.options.tolerance is not None:
        return float("inf")
    worst = max((each.difference.distance for each in first.blame.outputs), default=0.0)
    return max(TOLERANCES["f32"], 0 if experiment.format == "f32" else _SLACK * worst)


def _blame_cache(
    outcome: Outcome, decoder: Decoder | None, steps: int, before: str | None = None
) -> bool:
    """With `before`, the key of a layer that diverges, only a fault that leads to that one."""
    fault = find_cache_fault(decoder, steps) if decoder and can_check(decoder, steps) else None
    if decoder is None or fault is None:
        return False
    layer, model = fault.layer, decoder.model
    later = model.find(before) if before else None
    if later and later.position not in model.graph.downstream([layer.position]):
        return False
    found = Divergence(layer.key, layer.name, "cache", fault.message, fault.seen_at.key)
    outcome.blame_instead(found, fault.step)
    return True


def _judge_by_scores(first: Outcome, scan: Scan, step: int) -> None:
    """Where only one side has a cache, no later tensor but the logits has a counterpart."""
    decoder, tolerance = scan.decoder, _tolerance(first)
    if decoder is None or _blame_cache(first, decoder, len(scan.differences)):
        return
    is_exact = first.experiment.format == "f32"
    later = enumerate(scan.differences[step - 1 :], step)
    if failing := next(((n, d) for n, d in later if is_exact or d.exceeds(tolerance)), None):
        layer = decoder.model.top.layer(decoder.logits.layer)
        message = (
            f"at step {failing[0]}, its output {failing[1].describe()}, where "
            f"{format_error(tolerance)} is allowed. Only one side has a cache, so layers are "
            "paired at the first step alone. Compare with the whole text so far as the prompt."
        )
        first.blame_instead(Divergence(layer.key, layer.name, None, message, layer.key), failing[0])
