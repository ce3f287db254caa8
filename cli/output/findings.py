"""Prints findings as a compiler does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import typer

from ...analyzers.engine.finding import Finding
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
