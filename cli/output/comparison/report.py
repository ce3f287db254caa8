"""Prints a comparison: its verdict, its steps, its pairs, its outputs and its findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate

import typer

from ....analyzers.comparing import CompareResult
from ....analyzers.config.loading import Config
from ....model.core.dims import format_shape
from ....model.text import printable
from ....runtime.compare.messages import Comparison, OutputMarks, Pair, PairedTensor
from ....runtime.formatting import format_number
from ....runtime.tolerances import TOLERANCES
from ..columns import MAX_ROWS, aligned, output_name
from ..findings import render_folded
from ..quantizer_report import describe_quantizers
from .steps import describe_steps, describe_texts

_HEADINGS = ("candidate", "reference", "shape", "max diff", "mean diff", "rel L2", "cosine", "")
_NUMBER_COLUMNS = range(3, 7)
_COLOURS = {"diverges": "red", "inherited": "yellow", "differs": "yellow"}
_VERDICT_COLOURS = {"agree": "green", "differ": "red", "inconclusive": "yellow"}
_FEW_NAMES, _MAX_NAMES = 3, 8
_MAX_OF_A_KIND = 5
_MYRIADS = ("myriad", "ncsdk")


def print_comparison(compared: CompareResult, config: Config) -> None:
    result, shows_all = compared.comparison, config.options.shows_all
    colour = _VERDICT_COLOURS[result.verdict]
    typer.echo(typer.style(printable(result.summary), fg=colour, bold=True))
    is_alone = not (result.setup.reference or result.setup.recording)
    is_same_run = is_alone and result.reference == result.candidate
    sides = [f"Reference: {result.reference}", f"Candidate: {result.candidate}"]
    _print_section([f"Model: {result.candidate}"] if is_same_run else sides)
    _print_section(describe_texts(result.steps, is_same_run=is_same_run))
    if not is_same_run:
        _print_section(describe_steps(result.steps, shows_all=shows_all))
        _print_pairs(result, shows_all=shows_all)
        _print_section(_unpaired(result, _MAX_NAMES if shows_all else _FEW_NAMES))
        _print_outputs(result, shows_all=shows_all, has_marks=_is_from_myriad(result, config))
    if result.quantization:
        _print_section(describe_quantizers(result.quantization, shows_all=shows_all))
    _print_section(result.notes)
    if compared.model and compared.findings:
        rendered = render_folded(compared.findings, compared.model, shows_all=shows_all)
        typer.echo("\n".join(["", *rendered]), nl=False)


def _print_section(lines: Iterable[str]) -> None:
    if shown := list(map(printable, lines)):
        typer.echo("\n".join(["", *shown]))


def _is_from_myriad(result: Comparison, config: Config) -> bool:
    """Unless the device is named, a recording that may be in f16 may be a Myriad's."""
    if "device" in config.given:
        return bool(result.setup.recording) and config.settings.device in _MYRIADS
    return bool(result.setup.recording) and config.options.precision in ("declared", "f16")


def _print_pairs(result: Comparison, *, shows_all: bool) -> None:
    pairs = result.pairs
    shown = list(range(len(pairs))) if shows_all or len(pairs) <= MAX_ROWS else _notable(result)
    rows = [_HEADINGS, *(_row(pairs[index]) for index in shown)]
    heading, *lines = aligned(rows, _NUMBER_COLUMNS)
    typer.echo(f"\nAt step {result.step}:" if result.steps.steps[1:] else "")
    typer.echo(typer.style(heading, bold=True))
    for index, line in zip(shown, lines):
        typer.echo(typer.style(line, fg=_COLOURS.get(pairs[index].status)))
    if len(shown) < len(pairs):
        counts = Counter(pair.status for pair in pairs)
        listed = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        typer.echo(f"{len(shown)} of {len(pairs):,} rows ({listed}); --all shows every one.")


def _notable(result: Comparison) -> list[int]:
    """The blamed rows with their neighbours, the outputs, and those where the error grows most."""
    pairs, indices = result.pairs, range(len(result.pairs))
    keys = {key for each in result.divergences[:_MAX_OF_A_KIND] for key in each.agreed_at}
    blamed = [at for at in indices if pairs[at].status == "diverges"][:_MAX_OF_A_KIND]
    peaks = [0.0, *accumulate((pair.error for pair in pairs), max)]
    growing = [at for at in indices if peaks[at + 1] > max(peaks[at], TOLERANCES["rewrite"])]
    growing.sort(key=lambda at: peaks[at] - peaks[at + 1])
    ranked = {at: pair.output.is_ranking for at, pair in enumerate(pairs) if pair.output}
    outputs = sorted(ranked, key=lambda at: (not ranked[at], -pairs[at].error))
    groups = (
        blamed,
        [at + 1 for at in blamed[:1] if at + 1 in indices],
        [at for at in indices if (pairs[at].candidate.key or pairs[at].reference.key) in keys],
        [at for at in indices if pairs[at].status != "agrees"][:1],
        growing,
        outputs,
    )
    return sorted({at for group in groups for at in group[:_MAX_OF_A_KIND]})


def _print_outputs(result: Comparison, *, shows_all: bool, has_marks: bool) -> None:
    outputs = [(pair, pair.output) for pair in result.pairs if pair.output]
    if not shows_all:
        outputs = [each for each in outputs if has_marks or each[1].is_ranking][:_MAX_OF_A_KIND]
    for pair, check in outputs:
        _print_section(_output(pair, check, has_marks=has_marks))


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


def _unpaired(result: Comparison, count: int) -> Iterator[str]:
    sides = (("reference", result.unpaired_reference), ("candidate", result.unpaired_candidate))
    for side, names in sides:
        if names:
            more = f", and {len(names) - count:,} more" if len(names) > count else ""
            yield f"Only in the {side}: {', '.join(names[:count])}{more}"


def _output(pair: Pair, check: OutputMarks, *, has_marks: bool) -> Iterator[str]:
    tokens = dict(check.tokens)
    yield f"Output '{_name(pair.candidate)}'" + (", for the next token" if tokens else "")
    for side, top in (("reference", check.reference_top), ("candidate", check.candidate_top)):
        listed = "  ".join(f"{tokens.get(at, at)}: {format_number(value)}" for at, value in top)
        yield f"  top 5 of the {side}  {listed}"
    for mark in check.marks if has_marks else ():
        value = "NaN" if mark.value is None else f"{mark.value:.3g}%"
        outcome = "pass" if mark.passed else "FAIL"
        yield f"  {mark.name:<27} {value:>9}  {outcome} (at most {mark.limit:g}%)"
