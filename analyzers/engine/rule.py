"""What a rule is. Each module of `rules` holds one: its documentation, its check and its fix."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, get_args

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.core.source import SyntaxProblem
from ...model.discovery import import_all
from ...model.problems import IrlensError, Part, Problem
from ...model.text import Span, printable
from .. import rules
from .finding import Category, Fix, Severity

if TYPE_CHECKING:
    from .context import Context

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


Check: TypeAlias = Callable[["Context"], Iterable[Report]]


@dataclass(frozen=True)
class Rule:
    name: str
    category: Category
    severity: Severity
    check: Check
    spares_dead_layers: bool

    @property
    def documentation(self) -> str:
        return inspect.cleandoc(self.check.__doc__ or "")

    @property
    def summary(self) -> str:
        return self.documentation.partition("\n")[0]


_RULES: dict[str, Rule] = {}


def rule(
    name: str, category: Category, severity: Severity, *, spares_dead_layers: bool = False
) -> Callable[[Check], Check]:
    """Registers a check, whose docstring is the rule's page.

    OpenVINO never builds a layer that no output needs. With `spares_dead_layers`, an error in
    such a layer is only a warning.
    """

    def decorate(check: Check) -> Check:
        _RULES[name] = Rule(name, category, severity, check, spares_dead_layers)
        return check

    return decorate


@cache
def all_rules() -> dict[str, Rule]:
    import_all(rules.__name__)
    return dict(sorted(_RULES.items()))


def find_rules(name: str) -> list[Rule]:
    """The rule of this name, or the rules of this category."""
    found = [each for each in all_rules().values() if name in (each.name, each.category)]
    if not found:
        close = get_close_matches(name, [*all_rules(), *get_args(Category)], 1)
        advice = f"did you mean '{close[0]}'?" if close else "`irlens rule` lists them"
        shown = printable(name[:60])
        raise IrlensError(f"there is no rule or category called '{shown}'; {advice}")
    return found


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


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
