"""Checks that decoding step by step gives what one pass over the whole text gives.

That needs no reference, and a wrong mask, position or cache length fails it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...model.core.dims import bounds
from ...model.core.dtypes import Array
from ...model.core.graph import Layer
from ...model.problems import IrlensError
from ..backends.backend import Runner
from ..backends.computed import Computed, LayerError
from ..backends.registry import stepping_backend
from ..inputs.roles import Kind, role_of
from ..measures import Difference, Meaning, output_difference
from ..number_formats import is_quantizer
from ..tolerances import TOLERANCES
from .culprit import Evidence, Tensors, find_culprit
from .decoder import Decoder
from .steps import Steps

_LOGITS = Meaning("logits")


class CacheFault(NamedTuple):
    layer: Layer
    step: int
    """From 1."""
    message: str
    """To follow the layer's type and name."""
    seen_at: Layer
    error: float


def can_check(decoder: Decoder, steps: int) -> bool:
    shape = decoder.tokens.lowered.outputs[0].shape
    fits = not shape or bounds(shape[-1])[1] >= decoder.width + steps - 1
    return decoder.is_cached and steps > 1 and fits


def agrees_with_one_pass(decoder: Decoder, runner: Runner, scores: Sequence[Array]) -> bool:
    """`scores` are those of each step on a runner like this one, which has not run yet."""
    with suppress(IrlensError):
        whole = _one_pass_scores(decoder, runner, len(scores))
        return all(_difference(decoder, *pair) is None for pair in zip(whole, scores))
    return False


def find_cache_fault(decoder: Decoder, steps: int) -> CacheFault | None:
    """Runs both ways in f32, so that rounding cannot be taken for a fault."""
    model = decoder.model
    run = Steps(_runner(decoder), model, decoder.first, steps)
    scores: list[Array] = []
    stopped_at: Layer | None = None
    try:
        scores += (run.scores for _ in run if run.scores is not None)
    except LayerError as error:
        stopped_at = error.layer.outermost
    if not scores:
        return None
    try:
        whole = _one_pass_scores(decoder, _runner(decoder), run.index + 1)
        for index, (expected, actual) in enumerate(zip(whole, scores)):
            if difference := _difference(decoder, expected, actual):
                return _blame(decoder, index, len(scores), difference)
        return stopped_at and _blame(decoder, run.index, run.index + 1, None)
    except LayerError:
        # A text that is too long for the model fails either way, and the run says so.
        return None


def _runner(decoder: Decoder) -> Runner:
    return stepping_backend(decoder.model).create_runner(decoder.model, "f32")


def pass_inputs(decoder: Decoder, steps: int) -> Mapping[int, Array]:
    return decoder.one_pass((decoder.first.continuation or ())[: steps - 1])


def _one_pass_scores(decoder: Decoder, runner: Runner, steps: int) -> list[Array | None]:
    """By step. A model that scores only its last position tells nothing of the earlier ones."""
    outputs = decoder.model.graph.outputs
    arrays = runner.infer(decoder.model.top, pass_inputs(decoder, steps), outputs)
    logits = arrays[outputs.index(decoder.logits)]
    by_position = logits.reshape(decoder.rows, -1, logits.shape[-1])
    last = list(by_position[:, -steps:].swapaxes(0, 1))
    return [*[None] * (steps - len(last)), *last] if _has_no_padding(decoder) else [None, *last[1:]]


def _has_no_padding(decoder: Decoder) -> bool:
    """At the end of the first step, where the logits of a padded position mean nothing."""
    masks = (
        each for each in decoder.model.inputs if role_of(decoder.model, each).kind is Kind.MASK
    )
    arrays = (decoder.first[each.position] for each in masks)
    return all(array[..., -1:].all() for array in arrays if array.ndim == 2)


def _difference(decoder: Decoder, expected: Array | None, actual: Array) -> Difference | None:
    """None if they agree. NaN has an analysis of its own."""
    if expected is None or not np.isfinite(expected).all():
        return None
    difference = output_difference(expected, actual, _LOGITS)
    if difference.distance <= TOLERANCES["f32"]:
        return None
    is_explained = _is_quantized(decoder) and not difference.exceeds(TOLERANCES["quantized"])
    return None if is_explained else difference


def _is_quantized(decoder: Decoder) -> bool:
    """A quantizer of activations turns the last bit of a sum into a step, and may take its range
    from all the positions at hand.
    """
    graph = decoder.model.graph
    varying = map(decoder.model.top.layer, graph.downstream(graph.inputs))
    return any(is_quantizer(each) or "DynamicQuantize" in each.source.type for each in varying)


def _blame(decoder: Decoder, index: int, steps: int, difference: Difference | None) -> CacheFault:
    """`index` is the first step that is wrong. Without a `difference`, it does not run."""
    model, stepped, whole = decoder.model, Tensors(), Tensors()
    runner = _runner(decoder)
    run = Steps(runner, model, decoder.first, index + 1)

    def watch(computed: Computed) -> None:
        if run.is_last:
            stepped.see(computed)

    runner.watch, end = watch, model.top.layer(decoder.logits.layer)
    try:
        run.finish()
    except LayerError as error:
        end = error.layer.outermost
    # The first step is wrong only beside a longer text, whose later tokens it must not see.
    covered = index + 1 if index else steps
    inputs, runner = pass_inputs(decoder, covered), _runner(decoder)
    runner.watch = whole.see
    runner.infer(model.top, inputs, model.graph.outputs)
    past = decoder.width + index - 1 if index else 0
    limit = TOLERANCES["quantized" if _is_quantized(decoder) else "f32"]
    new, total = 1 if index else decoder.width, decoder.width + covered - 1
    evidence = Evidence(model, stepped, whole, run.fed, inputs, past, new, total, limit)
    culprit = find_culprit(evidence, end)
    outcome = "That step does not run, although one pass over the whole text does."
    if difference:
        outcome = (
            f"Against one pass over the text, the output of that step {difference.describe()}."
        )
    message = f"at step {index + 1}, {culprit.fault}. {outcome} {culprit.advice}"
    error = difference.error if difference else np.inf
    return CacheFault(culprit.layer, index + 1, message, culprit.seen_at, error)
