"""Prints findings as a compiler does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import typer

from ...analyzers.engine.finding import Finding
from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.modules import ModulePath, block_pattern, module_path
from ...model.text import Text, plural, printable

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue", "hint": "cyan"}
_WIDEST_EXCERPT = 160


def render(finding: Finding, text: Text) -> str:
    colour = _COLOURS[finding.severity]
    place = f"{finding.path}:{finding.line}:{finding.column}" if finding.line else finding.path
    label = typer.style(f"{finding.severity}[{finding.rule}]", fg=colour, bold=True)
    lines = [f"{typer.style(printable(place), bold=True)}: {label}: {finding.message}"]
    margin = " " * (len(str(finding.line or "")) + 2)
    if finding.line:
        excerpt, start, length = _excerpt(text, finding)
        lines.append(f"  {finding.line} | {excerpt}")
        lines.append(f"{margin} | {' ' * start}{typer.style('^' * length, fg=colour)}")
    lines += [f"{margin} = {note}" for note in describe_notes(finding)]
    return "\n".join(lines) + "\n"


def render_folded(findings: Sequence[Finding], model: Model, *, shows_all: bool) -> list[str]:
    """What is found alike in each of a model's repeated blocks is shown once."""
    groups: dict[Hashable, list[Finding]] = {}
    for index, finding in enumerate(findings):
        place = None if shows_all or not finding.subject else _place(finding.subject, model)
        key = (finding.rule, finding.severity, place.role) if place else index
        groups.setdefault(key, []).append(finding)
    return [render(_folded(group, model), model.document.text) for group in groups.values()]


class _Place(NamedTuple):
    block: ModulePath
    role: Hashable
    """The same for a layer's counterparts in the other blocks."""


def _place(layer: Layer, model: Model) -> _Place | None:
    path = module_path(layer, model)
    pattern = block_pattern(path)
    depth = next((at for at, pair in enumerate(zip(path, pattern), 1) if len(set(pair)) > 1), 0)
    return _Place(path[:depth], (pattern, layer.source.type)) if depth else None


def _folded(group: Sequence[Finding], model: Model) -> Finding:
    first, places = group[0], [each.subject and _place(each.subject, model) for each in group]
    if len(group) == 1 or not (first.subject and places[0]):
        return first
    alike = (each for each in model.layers() if each.source.type == first.subject.source.type)
    others = (_place(layer, model) for layer in alike)
    total = len({place.block for place in others if place and place.role == places[0].role})
    count = len({place.block for place in places if place})
    times = "" if count == len(group) else f"{len(group)} times, "
    blocks = ".".join(block_pattern(places[0].block))
    found = f"Found {times}in {count} of {plural(total, 'block')} ({printable(blocks)})"
    return replace(first, message=f"{first.message} {found}; --all shows each.")


def describe_notes(finding: Finding) -> list[str]:
    """A line for each related place, and one for the fix."""
    notes = [f"line {n.line}: {n.message}" if n.line else n.message for n in finding.related]
    if finding.offered_fix:
        alone = f", only with --select {finding.rule}" if finding.offered_fix.may_hide_typo else ""
        notes.append(f"fix ({finding.fix}{alone}): {printable(finding.offered_fix.title)}")
    return notes


def summarize(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = [plural(counts[severity], severity) for severity in _COLOURS if severity in counts]
    return ", ".join(parts) or "no findings"


def is_failure(findings: Sequence[Finding], strict: bool) -> bool:
    failing = ("error", "warning") if strict else ("error",)
    return any(finding.severity in failing for finding in findings)


def _excerpt(text: Text, finding: Finding) -> tuple[str, int, int]:
    """The finding's line, cut to fit; and where in it to underline."""
    line, (start, end) = text.line_span((finding.line or 1) - 1), finding.span
    first = max(line.start, start - _WIDEST_EXCERPT // 2)
    last = min(line.end, first + _WIDEST_EXCERPT)
    end = max(min(end, last), start)
    before, marked, after = (
        printable(text.content[a:b].replace("\t", " "))
        for a, b in ((first, start), (start, end), (end, last))
    )
    before = "..." + before if first > line.start else before.lstrip()
    return (
        before + marked + after + ("..." if last < line.end else ""),
        len(before),
        max(len(marked), 1),
    )
