"""Prints a comparison's steps: the two texts, and how far each step is off."""

from __future__ import annotations

from collections.abc import Iterator

from ....runtime.compare.steps.messages import StepResult, StepsResult
from ....runtime.decoding.generation import quoted
from ....runtime.formatting import format_error
from ..columns import aligned, elided

_MAX_STEPS = 16
_FEW_STEPS = 4


def describe_texts(result: StepsResult, *, is_same_run: bool) -> Iterator[str]:
    reference, candidate = result.reference, result.candidate
    if reference is None or candidate is None:
        return
    if reference.prompt is not None:
        yield f"Prompt:              {quoted(reference.prompt)}"
    if is_same_run:
        yield f"It generates         {reference.describe()}"
    elif (index := result.first_differing_token) is None and len(candidate.tokens) == len(
        reference.tokens
    ):
        yield f"Both generate        {reference.describe()}"
    else:
        yield f"The reference gives  {reference.describe()}"
        yield f"The candidate gives  {candidate.describe()}"
        if index is not None:
            yield (
                f"The first token that differs is that of step {index + 1}: "
                f"{candidate.labels[index]} in the place of {reference.labels[index]}."
            )


def describe_steps(result: StepsResult, *, shows_all: bool) -> Iterator[str]:
    steps = result.steps
    if len(steps) < 2:
        return
    rows = [("step", "error")]
    if result.reference:
        rows = [("step", "error", "KL", "top 1", "reference", "candidate")]
    heading, *lines = aligned([*rows, *(_row(result, each) for each in steps)], range(3))
    shown = range(len(steps)) if shows_all or len(steps) <= _MAX_STEPS else _notable(result)
    yield from (heading, *elided(lines, shown))
    if result.reference:
        same = sum(each.top1 == 1 for each in steps)
        yield f"With the reference's tokens fed to both, {same} of {len(steps)} steps choose alike."


def _notable(result: StepsResult) -> set[int]:
    """The first steps, the first that choose another token, and the worst."""
    steps, indices = result.steps, range(len(result.steps))
    differing = [at for at in indices if steps[at].top1 not in (None, 1)]
    worst = min(indices, key=lambda at: (steps[at].error is not None, -(steps[at].error or 0)))
    return {*indices[:_FEW_STEPS], *differing[:_FEW_STEPS], worst, indices[-1]}


def _row(result: StepsResult, step: StepResult) -> tuple[str, ...]:
    cells = str(step.step), "NaN/Inf" if step.error is None else format_error(step.error)
    if result.reference is None or step.top1 is None:
        return cells
    return (
        *cells,
        "-" if step.kl is None else f"{step.kl:.2g}",
        {0.0: "other", 1.0: "same"}.get(step.top1, f"{step.top1:.0%}"),
        result.reference.labels[step.step - 1],
        result.candidate_labels[step.step - 1],
    )
