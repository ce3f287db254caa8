"""Runs both sides through all the steps, and looks only at their outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ....model.core.dtypes import Array
from ....model.core.graph import Output
from ....model.problems import IrlensError
from ...backends.backend import Runner
from ...backends.registry import create_runner
from ...decoding.caches import explicit_caches
from ...decoding.decoder import Decoder
from ...decoding.generation import Generation, token_label
from ...decoding.steps import Steps
from ...inputs.prepare import Inputs
from ...measures import Difference, Meaning, finite, kl_divergence, output_difference
from ...outputs import meanings_of
from ...text.tokenizer import optional_tokenizer
from ...tolerances import TOLERANCES
from ..experiment import Experiment
from ..feeding import share_decoding
from ..pairing.alignment import align_output
from ..sides import Side
from .messages import StepResult, StepsResult


class _Step(NamedTuple):
    inputs: Mapping[int, Array]
    outputs: Mapping[Output, Array]
    scores: Array | None


class Scan:
    """`first` is the experiment on the first step, which has paired the outputs."""

    def __init__(self, first: Experiment, count: int) -> None:
        own, other = first.own, first.other
        assert own.model is not None and other.model is not None
        self._first, self._count, self._model = first, count, own.model
        theirs, self._inputs = _fresh(other), _fresh(first.device or own)
        decoders = share_decoding(other.model, theirs, own.model, self._inputs, count)
        self.decoder: Decoder | None = decoders and decoders[1]
        self.are_alike = not decoders or decoders[0].is_cached == decoders[1].is_cached
        """False if only one side has a cache: its later steps then have other tensors."""
        self.failure: IrlensError | None = None
        """Why the candidate did not run the step after the last of `differences`."""
        caches = set(explicit_caches(own.model).values())
        # A cache that is wrong shows in the next step, and keeping each would take much memory.
        links = (link for link in first.pairing.outputs if link.own not in caches)
        logits = self.decoder and self.decoder.logits
        self._links = [link for link in links if link.own != logits and self.are_alike]

        wanted = [link.other for link in self._links]
        reference = Steps(create_runner(other.model, "f32"), other.model, theirs, count)
        self._expected = list(self._run(reference, wanted, other.title))
        self._actual = self._expected
        if first.candidate is not other:
            self._actual, wanted = [], [link.own for link in self._links]
            try:
                for step in self._run(self._candidate(self._inputs), wanted, own.title):
                    self._actual.append(step)
            except IrlensError as error:
                self.failure = error
        self.differences = list(map(self._difference, self._expected, self._actual))
        """That of the worst output, for each step."""

    @property
    def scores(self) -> list[Array]:
        """The candidate's for the next token, by step."""
        return [step.scores for step in self._actual if step.scores is not None]

    def agrees_in_f32(self) -> bool:
        """Whether the candidate's device agrees at every step once it is told to round nothing."""
        runner = create_runner(self._model, "f32", None, self._first.setup.options.backend)
        run = Steps(runner, self._model, self._inputs, self._count)
        actual = self._run(run, [link.own for link in self._links], self._first.own.title)
        differences = map(self._difference, self._expected, actual)
        return all(each.distance <= TOLERANCES["f32"] for each in differences)

    def result(self) -> StepsResult:
        steps = [
            _step_result(number, *parts)
            for number, parts in enumerate(zip(self.differences, self._expected, self._actual), 1)
        ]
        if self.decoder is None:
            return StepsResult(steps)
        options = self._first.setup.options
        prompt, tokenizer = self._inputs.prompt, optional_tokenizer(options, self._model)
        tokenizer, text = (
            prompt.tokenizer if prompt else tokenizer,
            next(iter(options.prompts), None),
        )
        choices = [scores.argmax(-1) for scores in self.scores]
        index = StepsResult(steps).first_differing_token
        return StepsResult(
            steps,
            Generation.of(text, self._inputs.continuation or (), tokenizer),
            Generation.of(
                text, choices if index is None else self._go_on(choices, index), tokenizer
            ),
            [token_label(int(rows[0]), tokenizer) for rows in choices],
        )

    def _go_on(self, choices: Sequence[Array], index: int) -> list[Array]:
        """The candidate's own text, which leaves the reference's at `index`."""
        inputs = self._inputs.with_values(self._inputs)
        inputs.continuation = own = list(choices[: index + 1])
        if len(own) < self._count:
            with suppress(IrlensError):
                self._candidate(inputs).finish()
        return own

    def _candidate(self, inputs: Inputs) -> Steps:
        runner: Runner = self._first.create_candidate_runner()
        return Steps(runner, self._model, inputs, self._count)

    def _run(self, run: Steps, wanted: Sequence[Output], title: str) -> Iterator[_Step]:
        try:
            for arrays in run:
                self._first.report((run.index + 1) / run.count, f"step {run.index + 1}")
                outputs = {t: array for t, array in zip(run.outputs, arrays) if t in wanted}
                masks = {at: a for at, a in run.fed.items() if a.ndim <= 2} if wanted else {}
                yield _Step(masks, outputs, run.scores)
        except IrlensError as error:
            raise IrlensError(f"{title}: at step {run.index + 1}, {error}") from None

    def _difference(self, expected: _Step, actual: _Step) -> Difference:
        found = [Difference(0.0, 0.0, 0.0, "is the same")]
        if expected.scores is not None and actual.scores is not None:
            scores = actual.scores
            # Rounding moves the common offset of one row by chance, and that changes no token.
            if self._first.format != "f32" and scores.shape == expected.scores.shape:
                offsets = (expected.scores - scores).mean(-1, keepdims=True)
                scores = scores + np.where(np.isfinite(offsets), offsets, 0)
            found.append(output_difference(expected.scores, scores, Meaning("logits")))
        meanings = meanings_of(self._model, actual.inputs) if self._links else {}
        for link in self._links:
            ours, theirs = actual.outputs[link.own], expected.outputs[link.other]
            is_turned = bool(link.alignment and link.alignment.is_transposed)
            if alignment := align_output(ours, theirs, has_tensorflow=is_turned):
                theirs = alignment.apply(theirs)
            found.append(output_difference(theirs, ours, meanings[link.own]))
        return max(found, key=lambda each: (each.error, each.distance))


def _fresh(side: Side) -> Inputs:
    inputs = Inputs(side.feed)
    inputs.prompt = side.feed.prompt if isinstance(side.feed, Inputs) else None
    return inputs


def _step_result(number: int, difference: Difference, expected: _Step, actual: _Step) -> StepResult:
    error, theirs, ours = finite(difference.error), expected.scores, actual.scores
    if theirs is None or ours is None:
        return StepResult(number, error)
    best, chosen = theirs.argmax(-1), ours.argmax(-1)
    kl = finite(kl_divergence(theirs, ours)) if theirs.shape == ours.shape else None
    agreement = float((best == chosen).mean())
    return StepResult(number, error, kl, agreement, int(best[0]), int(chosen[0]))
