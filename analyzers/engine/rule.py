"""Registers rules. Each lives in a module below `rules`, with its documentation and its fix."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Literal, TypeAlias, get_args

from ...model.discovery import import_all
from ...model.formats.format import Format
from ...model.formats.registry import FORMATS
from ...model.problems import IrlensError
from ...model.text import printable
from .. import rules
from .context import Context
from .finding import Category, Severity
from .report import Report

EvidenceKind: TypeAlias = Literal["run", "comparison", "load", "timings"]
"""Each is an attribute of `Context`."""
Check: TypeAlias = Callable[[Context], Iterable[Report]]


@dataclass(frozen=True)
class Rule:
    name: str
    category: Category
    severity: Severity
    check: Check
    formats: Collection[Format]
    needs: EvidenceKind | None
    uses: EvidenceKind | None
    spares_dead_layers: bool

    def applies_to(self, context: Context) -> bool:
        has_evidence = self.needs is None or getattr(context, self.needs) is not None
        return context.model.format in self.formats and has_evidence

    @property
    def documentation(self) -> str:
        return inspect.cleandoc(self.check.__doc__ or "")

    @property
    def summary(self) -> str:
        return self.documentation.partition("\n")[0]


_RULES: dict[str, Rule] = {}


def rule(
    name: str,
    category: Category,
    severity: Severity,
    *,
    formats: Collection[Format] = FORMATS,
    needs: EvidenceKind | None = None,
    uses: EvidenceKind | None = None,
    spares_dead_layers: bool = False,
) -> Callable[[Check], Check]:
    """Registers a check, whose docstring is the rule's page.

    It is called only for a model in one of `formats`, and only with the evidence that it `needs`:
    a run, a comparison, a load by a real engine, or the timings of a profile. One that merely
    `uses` it also reports without.

    OpenVINO never builds a layer that no output needs. With `spares_dead_layers`, an error in
    such a layer is only a warning.
    """

    def decorate(check: Check) -> Check:
        _RULES[name] = Rule(
            name, category, severity, check, formats, needs, uses or needs, spares_dead_layers
        )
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
