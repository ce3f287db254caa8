"""Prints what `irlens fix` did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from ...analyzers.engine.finding import Finding
from ...analyzers.fixes.driver import FixDriver
from ...model.text import plural, printable
from .console import CANNOT_DO, FOUND_FAULT, print_json
from .findings import is_failure, summarize
from .unified_diff import diff_of, print_diff


def exit_status(driver: FixDriver, remaining: Sequence[Finding], *, strict: bool) -> int:
    statuses = {verdict.status for verdict in driver.goals.values()}
    if driver.refusal or statuses - {"verified", "not-run"} or is_failure(remaining, strict):
        return FOUND_FAULT
    return CANNOT_DO if "not-run" in statuses else 0


def print_outcome(
    driver: FixDriver,
    remaining: Sequence[Finding],
    written: Path | None,
    *,
    shows_diff: bool,
    as_json: bool,
) -> None:
    if as_json:
        diff = {"diff": _diff(driver)} if shows_diff else {}
        print_json(_to_json(driver, remaining, written) | diff)
        return
    if shows_diff:
        print_diff(_diff(driver), driver.original)
    for line in _describe(driver, remaining, written):
        typer.echo(printable(line), err=shows_diff)


def _describe(
    driver: FixDriver, remaining: Sequence[Finding], written: Path | None
) -> Iterator[str]:
    # The last stage to give a verdict says it for all that share it.
    last = {stage.verdict: stage for stage in driver.stages}
    for stage in driver.stages:
        yield from (*stage.describe_changes(), *stage.remarks)
        if last[stage.verdict] is stage:
            yield stage.describe_verdict()
    yield from (f"{finding.message} [{finding.rule}]" for finding in driver.obstacles)
    if driver.refusal:
        yield f"Nothing was written: {driver.refusal}"
        return
    if not driver.has_changed:
        is_sound = all(stage.verdict.status == "verified" for stage in driver.stages)
        yield "Nothing to fix." if is_sound and not remaining else "No fix was applied."
    outcome = f"Wrote {written}." if written else "Nothing was written."
    if added := len(driver.model.weights.appended):
        outcome += f" The weights {'grew' if written else 'would grow'} by {plural(added, 'byte')}."
    yield outcome
    if remaining:
        unsafe = sum(f.fix == "unsafe" and f.is_fixed_in_bulk(unsafe=True) for f in remaining)
        advice = f"--unsafe fixes {unsafe} of them" if unsafe else "`irlens check` shows them"
        yield f"Left: {summarize(remaining)}; {advice}."


def _to_json(
    driver: FixDriver, remaining: Sequence[Finding], written: Path | None
) -> dict[str, Any]:
    stages, requantized = driver.stages, driver.requantized
    return {
        "fixes": driver.fixes_json(),
        "notes": [note for stage in stages for note in (*stage.changes, *stage.remarks)],
        "verifications": [vars(stage.verdict) for stage in stages],
        "ignored_scope": list(requantized.ignored_scope) if requantized else [],
        "still_quantized": requantized and requantized.kept and vars(requantized.kept),
        "refusal": driver.refusal,
        "written": written and str(written),
        "findings": [finding.to_json() for finding in remaining],
    }


def _diff(driver: FixDriver) -> str:
    return "" if driver.refusal else diff_of(driver.original, driver.model)
