"""Prints the table of a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import typer

from ...analyzers.engine.finding import Finding
from ...model.core.dims import format_shape
from ...model.core.dtypes import is_float
from ...model.core.model import Model
from ...model.text import printable
from ...runtime.backends.computed import total_cost
from ...runtime.decoding.generation import quoted
from ...runtime.formatting import format_number, format_share
from ...runtime.numerics.precision import EXTREME, LARGEST
from ...runtime.run.metrics import Metric
from ...runtime.run.session import LayerResult
from ...runtime.worker.protocol import RunResult
from .columns import MAX_ROWS, aligned, output_name
from .findings import render_folded, summarize

_HEADINGS = ("layer", "type", "output", "min", "max", "mean", "std", "NaN", "Inf", "zeros")
_FIRST_NUMBER = 3
_NAN_COLUMNS = slice(7, 9)
_MAX_OF_A_KIND = 5


def print_run(result: RunResult, findings: Sequence[Finding], model: Model) -> None:
    for each in result.generated:
        lead = "Generated" if each.prompt is None else f"{quoted(each.prompt)} goes on"
        typer.echo(typer.style(printable(f"{lead}: {each.describe()}"), bold=True))
    if result.generated:
        typer.echo()
    marked = (
        [layer.key for layer in model.inputs],
        [model.top.layer(output.layer).key for output in model.graph.outputs],
        [each.subject.key for each in findings if each.subject],
    )
    print_layers(result, marked)
    if findings:
        rendered = render_folded(findings, model, shows_all=result.options.shows_all)
        typer.echo("\n".join(["", *rendered, f"Found {summarize(findings)}."]))


def print_layers(result: RunResult, marked: Sequence[Sequence[str]] = ()) -> None:
    """A long table keeps the first few of each list of keys in `marked`."""
    is_whole = result.options.shows_all or len(result.layers) <= MAX_ROWS
    _print_table(result, result.layers if is_whole else _notable(result.layers, marked))
    how, steps = result.method, result.options.steps
    pooled = f" over {result.input_count} inputs" if result.input_count > 1 else ""
    device = "Another device" if result.is_from_device else "A device"
    typer.echo(f"\n{how[0].upper()}{how[1:]}{pooled}, on this computer. {device} will differ.")
    if steps > 1:
        typer.echo(f"The table is of step {result.step} of {steps}; --step chooses another.")
    if not is_whole:
        typer.echo(
            "Shown: the inputs, the outputs, findings, the first NaN, the largest values and the "
            "slowest layers. --all shows every row."
        )
    for note in result.notes:
        typer.echo(printable(note))


def _print_table(result: RunResult, shown: Sequence[LayerResult]) -> None:
    layers, metrics = result.layers, result.metrics
    rows: list[tuple[str, ...]] = [(*_HEADINGS, *(each.heading for each in metrics))]
    rows += (row for layer in shown for row in _rows(layer, metrics))
    total = "total" if shown is layers else f"total of {len(layers):,} layers"
    rows.append((total, *[""] * (len(_HEADINGS) - 1), *(_total(each, layers) for each in metrics)))
    for row, line in zip(rows, aligned(rows, range(_FIRST_NUMBER, len(rows[0])))):
        if row is rows[0] or row is rows[-1]:
            line = typer.style(line, bold=True)
        elif row[_NAN_COLUMNS] != ("0", "0"):
            line = typer.style(line, fg="red")
        typer.echo(line)


def _notable(layers: Sequence[LayerResult], marked: Sequence[Sequence[str]]) -> list[LayerResult]:
    """In the order of the run."""

    def peak(layer: LayerResult) -> float:
        floats = (each for each in layer.outputs if is_float(each.dtype))
        sizes = (abs(end or 0) for each in floats for end in (each.min, each.max))
        # The lowest value of a type is a mask.
        return max((size for size in sizes if size < EXTREME and size != LARGEST["f16"]), default=0)

    by_peak = {peak(layer): layer.key for layer in reversed(layers)}
    slowest = sorted(layers, key=lambda layer: -(layer.seconds or 0))
    groups = (
        *marked,
        [layers[-1].key],
        [each.key for each in layers if any(output.nan or output.inf for output in each.outputs)],
        [by_peak[size] for size in sorted(by_peak, reverse=True)],
        [each.key for each in slowest if each.seconds],
    )
    keys = {key for group in groups for key in group[:_MAX_OF_A_KIND]}
    return [layer for layer in layers if layer.key in keys]


def _rows(layer: LayerResult, metrics: Sequence[Metric]) -> Iterator[tuple[str, ...]]:
    name = ("  " if layer.is_in_body else "") + printable(layer.name)
    values = [each.format(layer.metric(each.name)) for each in metrics]
    for port, output in enumerate(layer.outputs):
        yield (
            output_name(name, port),
            printable(layer.type),
            f"{output.dtype} {format_shape(output.shape)}",
            *map(format_number, (output.min, output.max, output.mean, output.std)),
            str(output.nan),
            str(output.inf),
            format_share(output.zeros, output.size),
            *([""] * len(values) if port else values),
        )


def _total(metric: Metric, layers: Sequence[LayerResult]) -> str:
    counted = (layer for layer in layers if metric.total == "all" or not layer.is_in_body)
    return (
        metric.format(total_cost(layer.metric(metric.name) for layer in counted))
        if metric.total
        else ""
    )
