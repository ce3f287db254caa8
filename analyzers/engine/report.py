"""What a rule yields for each fault. `check.py` places it in the file and makes a finding of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.core.source import SyntaxProblem
from ...model.problems import Part, Problem
from ...model.text import Span, plural
from .finding import Fix, Severity

MAX_RELATED = 8
"""How many of a report's notes are shown."""
MAX_MARKED = 5
"""A few layers are each worth a mark; more with one cause are `summarized`."""


class Note(NamedTuple):
    """The other party of a disagreement."""

    layer: Layer | None
    message: str
    at: Part | Span | None = None


class Report(NamedTuple):
    """A finding as a rule states it. The message gets the layer's type and name put before it."""

    layer: Layer | None
    message: str
    at: Part | Span | None = None
    """By default the layer's start tag, or the file's."""
    related: Sequence[Note] = ()
    fix: Fix | None = None
    severity: Severity | None = None
    """By default the rule's."""


def report_problem(layer: Layer, problem: Problem, advice: str) -> Report:
    """Reports a problem where it lies, linking the layer that feeds the input at fault."""
    related = []
    if problem.input is not None and (
        source := layer.view.graph.sources[layer.position][problem.input]
    ):
        producer = layer.view.layer(source.layer)
        given = producer.lowered.outputs[source.port]
        related.append(Note(producer, f"gives {given} to input {problem.input}"))
    return Report(layer, f"{problem.message}. {problem.advice or advice}", problem.part, related)


def report_syntax(model: Model, problem: SyntaxProblem, message: str) -> Report:
    """Reports text that could not be read, on its layer if it lies in one."""
    layer = model.layer_at(problem.span.start) if problem.is_in_layer else None
    return Report(layer, message, problem.span)


def summarized(first: Report, others: Sequence[Layer]) -> Report:
    """One report for a cause that many layers share."""
    if not others:
        return first
    return first._replace(
        message=f"{first.message} The same goes for {plural(len(others), 'more layer')}.",
        related=[*first.related, *(Note(layer, "is affected too") for layer in others)],
    )
