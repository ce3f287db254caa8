"""Prints a comparison: its pairs, its outputs, its findings and its verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import typer

from ...analyzers.engine.finding import Finding
from ...model.core.dims import format_shape
from ...model.core.model import Model
from ...model.text import printable
from ...runtime.compare.messages import Comparison, OutputMarks, Pair, PairedTensor
from ...runtime.formatting import format_number
from .columns import aligned, output_name
from .findings import render
from .quantizer_report import describe_quantizers

_HEADINGS = ("candidate", "reference", "shape", "max diff", "mean diff", "rel L2", "cosine", "")
_NUMBER_COLUMNS = range(3, 7)
_COLOURS = {"diverges": "red", "inherited": "yellow", "differs": "yellow"}
_VERDICT_COLOURS = {"agree": "green", "differ": "red", "inconclusive": "yellow"}
_MAX_NAMES = 8


def print_comparison(result: Comparison, findings: Sequence[Finding], model: Model | None) -> None:
    lines = [f"Reference: {result.reference}", f"Candidate: {result.candidate}", ""]
    typer.echo("\n".join(map(printable, lines)))
    _print_table(result.pairs)
    lines = [*_unpaired(result)]
    for pair in result.pairs:
        lines += _output(pair, pair.output) if pair.output else ()
    if result.quantization:
        shows_all = result.setup.options.shows_all
        lines += ["", *describe_quantizers(result.quantization, shows_all=shows_all)]
    typer.echo("\n".join(map(printable, [*lines, ""])))
    if model:
        for finding in findings:
            typer.echo(render(finding, model.document.text))
    for note in result.notes:
        typer.echo(printable(note))
    typer.echo(
        typer.style(printable(result.summary), fg=_VERDICT_COLOURS[result.verdict], bold=True)
    )


def _print_table(pairs: Sequence[Pair]) -> None:
    rows = [_HEADINGS, *map(_row, pairs)]
    for row, line in zip(rows, aligned(rows, _NUMBER_COLUMNS)):
        typer.echo(typer.style(line, fg=_COLOURS.get(row[-1]), bold=row is rows[0]))


def _row(pair: Pair) -> tuple[str, ...]:
    names, metrics = (_name(pair.candidate), _name(pair.reference)), pair.metrics
    shape = format_shape(pair.candidate.statistics.shape)
    if metrics is None:
        shape += f" against {format_shape(pair.reference.statistics.shape)}"
        numbers = ["-"] * len(_NUMBER_COLUMNS)
    else:
        errors = (metrics.max_difference, metrics.mean_difference, metrics.relative_l2)
        numbers = ["-" if error is None else f"{error:.2g}" for error in errors]
        numbers.append("-" if metrics.cosine is None else f"{metrics.cosine:.4f}")
        numbers[0] = "NaN/Inf" if metrics.mismatched else numbers[0]
    return names[0], "=" if names[0] == names[1] else names[1], shape, *numbers, pair.status


def _name(tensor: PairedTensor) -> str:
    return printable(output_name(tensor.name, tensor.port))


def _unpaired(result: Comparison) -> Iterator[str]:
    sides = (("reference", result.unpaired_reference), ("candidate", result.unpaired_candidate))
    if any(names for _, names in sides):
        yield ""
    for side, names in sides:
        if names:
            more = f", and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
            yield f"Only in the {side}: {', '.join(names[:_MAX_NAMES])}{more}"


def _output(pair: Pair, check: OutputMarks) -> Iterator[str]:
    yield ""
    yield f"Output '{_name(pair.candidate)}'"
    for side, top in (("reference", check.reference_top), ("candidate", check.candidate_top)):
        listed = "  ".join(f"{index}: {format_number(value)}" for index, value in top)
        yield f"  top 5 of the {side}  {listed}"
    for mark in check.marks:
        value = "NaN" if mark.value is None else f"{mark.value:.3g}%"
        outcome = "pass" if mark.passed else "FAIL"
        yield f"  {mark.name:<27} {value:>9}  {outcome} (at most {mark.limit:g}%)"
